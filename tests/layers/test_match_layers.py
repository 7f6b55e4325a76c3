import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes, Vectors
from npe2 import PluginManager

import napari_robust_templates as rt
from napari_robust_templates.io.napari_results import read_results, write_result
from napari_robust_templates.layers import apply_warp, layer_data
from napari_robust_templates.layers.point_extras import covariances_of, directions_of
from napari_robust_templates.layers.world import MOST_SHOWN
from napari_robust_templates.plots.overviews import overview
from napari_robust_templates.samples.gels import gel_experiment
from napari_robust_templates.samples.point_sets import point_sets

TURN = rt.warps.AffineWarp(np.array([[0.0, 2], [-2, 0]]), np.array([5.0, 100]))


@pytest.fixture(scope="module", params=[2, 3])
def match(request):
    sets = point_sets(request.param, 120)
    return rt.match_points(sets.source, sets.target)


def test_lines_join_the_pairs_and_the_rest_are_marked(match):
    viewer = ViewerModel()
    lines = rt.show(match, viewer)[-1]
    np.testing.assert_allclose(lines.data[:, 0], match.source[match.pairs[:, 0]])
    np.testing.assert_allclose(lines.data.sum(1), match.target[match.pairs[:, 1]])
    np.testing.assert_allclose(lines.features["probability"], match.probability)
    assert len(viewer.layers["fit unmatched target"].data) == len(match.target) - len(match.pairs)
    assert rt.show(match, viewer, lines="warped")[-1] is lines
    assert np.median(abs(lines.data[:, 1])) < 2


def test_a_match_with_no_pairs_shows_and_is_replaced(match):
    viewer, empty = ViewerModel(), replace(match, pairs=match.pairs[:0], probability=match.probability[:0])
    for result in (empty, match, empty, match):
        lines = rt.show(result, viewer)[-1]
        assert len(lines.data) == len(result.pairs)
    assert lines.edge_color_mode == "colormap"


def test_a_posterior_has_warps_on_a_slider_and_survives_its_file(match, tmp_path):
    viewer = ViewerModel()
    shown = rt.show(match.sample(20), viewer, draws="slider")
    assert viewer.layers["fit draws"].ndim == match.warp.ndim + 1
    (path,) = write_result(str(tmp_path / "m.npz"), [layer.as_layer_data_tuple() for layer in shown])
    opened = {settings["name"]: data for data, settings, _ in read_results(path)}
    np.testing.assert_allclose(opened["m ellipses"], viewer.layers["fit ellipses"].data)


def test_one_gels_spots_are_ringed_and_counted():
    gel = gel_experiment(replicates=1, proteins=20, shape=(96, 112)).gels[0]
    spots = rt.detect_spots(gel.data, spacing=0.5)
    (layer,) = rt.show(spots, ViewerModel())
    assert layer.name == "gel spots" and len(spots) > 10
    np.testing.assert_allclose(layer.data, spots.positions)
    np.testing.assert_allclose(layer.size, 4 * np.sqrt(spots.widths.prod(1)))
    assert overview(spots, 0.95)["estimate"]["spots"] == len(spots)


def test_large_sets_are_thinned(match):
    points, rows = np.random.default_rng(0).uniform(0, 400, (100_000, match.warp.ndim)), np.arange(70_000)
    large = replace(match, source=points, target=points, pairs=np.c_[rows, rows], probability=rows / 7e4)
    assert max(len(data) for data, _, _ in layer_data(large)) == MOST_SHOWN


@pytest.mark.parametrize("like", [None, Image(np.zeros((150, 150)), scale=(1, 1), translate=(-9, -9))])
@pytest.mark.parametrize("kind", [Image, Labels])
def test_a_warped_pixel_lies_where_its_position_goes(kind, like):
    data = np.zeros((3, 20, 30), np.uint8)
    data[1, 6:9, 11:14] = 7
    layer = kind(data, scale=(1, 1.5, 1.5), translate=(0, 2, 3))
    warped = apply_warp(layer, TURN, like)
    centre = warped.data_to_world(np.argwhere(warped.data > 3).mean(0))
    assert type(warped) is kind
    assert centre == pytest.approx([1, *TURN(layer.data_to_world([1, 7, 12])[1:])], abs=0.6)


def test_a_colour_image_keeps_its_colours():
    warped = apply_warp(Image(np.full((20, 30, 3), [1, 2, 3], np.uint8), rgb=True), TURN)
    assert warped.rgb and warped.data.shape == (30, 20, 3) and (warped.data == [1, 2, 3]).all()


def test_points_and_shapes_keep_their_features():
    points = apply_warp(
        Points([[1, 2], [3, 4]], scale=(2, 2), size=3, features={"a": [5, 6]}), TURN, unit="mm"
    )
    np.testing.assert_allclose(points.data, TURN([[2, 4], [6, 8]]))
    assert list(points.features["a"]) == [5, 6] and str(points.units[0]) == "millimeter"
    assert points.size == pytest.approx([12, 12])
    box = np.array([[0, 0], [0, 10], [10, 10], [10, 0]])
    shapes = Shapes(
        [box, box, box[:2]], shape_type=["ellipse", "rectangle", "line"], features={"a": [1, 2, 3]}
    )
    shapes = apply_warp(shapes, TURN)
    assert shapes.shape_type == ["polygon", "polygon", "path"] and list(shapes.features["a"]) == [1, 2, 3]
    np.testing.assert_allclose(np.linalg.norm(shapes.data[0] - TURN([5, 5]), axis=1), 10, rtol=1e-4)
    assert not len(apply_warp(Shapes(), TURN).data) and not len(apply_warp(Points(), TURN).data)


def test_what_cannot_be_warped_is_refused():
    with pytest.raises(rt.InputError, match="Image, Labels, Points or Shapes"):
        apply_warp(Vectors(), TURN)
    with pytest.raises(rt.InputError, match="is 2-D, but the warp is 3-D"):
        apply_warp(Points(), rt.warps.AffineWarp.identity(3))


@pytest.mark.parametrize(("key", "count"), [("points_2d", 2), ("points_3d", 2), ("gels", 6)])
def test_the_samples_for_matching_open_from_the_menu(key, count):
    PluginManager.instance().discover()
    assert len(ViewerModel().open_sample("napari-robust-templates", key)) == count


def test_directions_and_errors_follow_their_layers_transforms():
    points = Points([[1, 2]], scale=(2, 3), rotate=90, features={"a": [1.0], "b": [2.0], "bad": [-1.0]})
    vectors = Vectors([[[1, 2], [1, 0]]], scale=(2, 3), rotate=90)
    np.testing.assert_allclose(abs(directions_of(points, vectors)), [[0, 2]], atol=1e-9)
    np.testing.assert_allclose(covariances_of(points, ["a", "b"]), [np.diag([36, 4])], atol=1e-9)
    with pytest.raises(rt.InputError, match="for each of the 1 points"):
        directions_of(points, Vectors())
    with pytest.raises(rt.InputError, match="for each of its 2 axes"):
        covariances_of(points, ["a", "missing"])
    with pytest.raises(rt.InputError, match="negative"):
        covariances_of(points, ["a", "bad"])


def test_showing_and_sampling_an_outline_loads_no_matching():
    program = """
import sys
import napari_robust_templates as rt
from napari_robust_templates.layers import layer_data
from napari_robust_templates.plots.overviews import overview
from napari_robust_templates.samples.simulations import ball
from napari_robust_templates.widgets import fit_template, posterior

fit = rt.fit_template(ball(2), rt.Template.circle((12, 12), 6))
layer_data(fit), overview(fit, 0.9)
print(*{name.split(".")[1] for name in sys.modules if name.startswith("napari_robust_templates.")})
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "outlines" in loaded and not loaded & {"matching", "warps", "gels"}

"""Layers and measures of results that are not one plain outline."""

import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image, Labels, Points, Shapes
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

import napari_robust_templates as rt
from napari_robust_templates.core.images import layer_frame
from napari_robust_templates.core.running import finish
from napari_robust_templates.io.napari_results import read_results
from napari_robust_templates.plots.outlines import posterior_figure
from napari_robust_templates.plots.shape_measures import measure_steps

pytestmark = pytest.mark.filterwarnings("error::UserWarning:napari", "error::RuntimeWarning:napari")

CORNERS = np.array([[0.0, 0, 0], [3, 0, 40], [9, 22, 50], [2, 35, 25], [12, 25, -5]])
PATH = np.array([[5.0, 10, 8], [6, 12, 20], [7, 14, 32]])
SAMPLING = {"draws": 100, "chains": 2, "temperatures": 1}


def completed(ndim=2, joins=None, count=5):
    """Far from the origin, with no image, and with its last landmark unknown."""
    examples = np.random.default_rng(0).normal(CORNERS[:count, -ndim:], 1, (8, count, ndim))
    known = examples[0] + 300
    known[-1] = np.nan
    return rt.complete_shape(rt.train_model(examples, joins=joins), known, error=0.3)


def in_world(layer, points=None):
    basis, origin = layer_frame(layer)
    return (layer.data if points is None else points) @ basis + origin


def roles(layers):
    return {layer.name.removeprefix("fit "): layer for layer in layers}


def noisy(mask):
    return gaussian_filter(1.0 * mask, 1) + np.random.default_rng(0).normal(0, 0.05, mask.shape)


def rod(radius):
    """Along PATH."""
    places = np.moveaxis(np.indices((13, 24, 42)), 0, -1)[..., None, :]
    return np.linalg.norm(places - np.linspace(PATH[0], PATH[-1], 40), axis=-1).min(-1) < radius


@pytest.mark.parametrize("ndim", [2, 3])
def test_landmarks_are_points_whose_ellipses_hold_their_draws(ndim, tmp_path):
    posterior = completed(ndim).sample(**SAMPLING | {"draws": 400})
    shown = roles(rt.show(posterior, ViewerModel(), level=0.8, colour="curvature", ridges=True))
    assert list(shown) == ["landmark draws", "ellipses", "landmarks"]
    assert_allclose(in_world(shown["landmarks"]), posterior.mean)
    assert_allclose(shown["landmarks"].features["uncertainty"], posterior.uncertainty)
    assert list(shown["landmarks"].text.values) == list("01234")
    ring = in_world(shown["ellipses"], shown["ellipses"].data[80:100, 0])  # the unknown landmark's
    inverse = np.linalg.inv(posterior.covariances[-1])
    rim, draws = (
        ((x - posterior.mean[-1]) @ inverse * (x - posterior.mean[-1])).sum(1)
        for x in (ring, posterior.vertices[:, -1])
    )
    assert (draws < rim.mean()).mean() == pytest.approx(0.8, abs=0.1)
    assert [kind for *_, kind in read_results(str(posterior.save(tmp_path / "a")))] == [
        "points",
        "vectors",
        "points",
    ]


def test_one_group_shows_every_kind_of_landmarks_in_turn():
    viewer, common = ViewerModel(), {"landmark draws", "ellipses", "landmarks"}
    joined = common | {"draws", "region bounds", "outline"}
    for joins, count, expected in (
        (None, 5, common),
        ("closed", 4, joined | {"probability", "region"}),
        ("open", 5, joined),
        ([[0, 1], [2, 3]], 5, joined),
        (None, 4, common),
    ):
        posterior = completed(2, joins, count).sample(**SAMPLING)
        rt.show(posterior, viewer, colour="curvature", draws="slider")
        assert set(roles(viewer.layers)) == expected
        assert len(viewer.layers["fit landmarks"].text.values) == count
        assert viewer.dims.ndim == 3
    posterior_figure(posterior).canvas.draw()


def test_a_curve_in_a_stack_has_hoops_and_shows_in_both_views():
    viewer = ViewerModel()
    image = viewer.add_image(noisy(rod(1.5)), translate=(4, 0, 100))
    posterior = rt.fit_template(image, rt.Template.open_curve(PATH + image.translate)).sample(**SAMPLING)
    shown = roles(rt.show(posterior, viewer, colour="curvature", ridges=True))
    assert set(shown) - {"ridges"} == {"region bounds", "draws", "outline"}
    assert_allclose(in_world(shown["outline"], shown["outline"].data[:, 0]), posterior.mean[:-1], atol=1e-4)
    hoops = shown["region bounds"].data[:, 1]
    assert abs(hoops @ (PATH[-1] - PATH[0])).mean() < 0.2 * 24 * np.linalg.norm(hoops, axis=1).mean()
    viewer.dims.ndisplay = 3
    assert all(layer.visible for layer in shown.values())


def test_a_boxes_corners_are_its_ridges_and_its_squareness_is_measured():
    fit = rt.fit_template(noisy(np.pad(np.ones((16, 24)), 9)), rt.Template.superquadric((17, 21), 10))
    posterior, viewer = fit.sample(**SAMPLING | {"draws": 40}), ViewerModel()
    shown = roles(rt.show(posterior, viewer, colour="curvature", ridges=True))
    ridges = shown["ridges"]
    corners = ridges.data[ridges.features["kind"] == "ridge"][:4]
    assert_allclose(abs(corners - (16.5, 20.5)), [(7.3, 11.3)] * 4, atol=1)
    assert len(shown["ridge spread"].data) == len(ridges.data)
    low, high = shown["outline"].edge_contrast_limits
    assert -low == high > 0.2
    rt.show(posterior, viewer)
    assert "fit ridges" not in viewer.layers
    measured = finish(measure_steps(posterior, 0.8))
    assert list(measured.draws) == list(measured.table.index)
    assert measured.draws["squareness"].mean() > 8


def test_paths_and_points_become_curves_tubes_and_landmarks():
    placed = {"scale": (2, 2, 2), "translate": (0, 5, 0)}
    world = 2 * PATH + (0, 5, 0)
    for layer in (Shapes([PATH], shape_type="path", **placed), Points(PATH, **placed)):
        curve = rt.template_from_layer(layer, kind="curve", ends="free")
        assert_allclose(curve.vertices, world)
        assert curve.ends == ("free", "free")
        assert_allclose(rt.template_from_layer(layer, kind="tube", radius=3).path, world)
    line = Shapes([PATH[:2, 1:]], shape_type="line")
    assert_allclose(rt.template_from_layer(line, kind="curve").vertices, PATH[:2, 1:])
    frames = Points(np.column_stack([[1, 0, 1, 1, 1], CORNERS[:, 1:]]), features={"name": list("abcde")})
    marks = rt.template_from_layer(frames, kind="landmarks", like=Image(np.zeros((2, 60, 60))), plane={0: 1})
    assert marks.names == tuple("acde")
    assert_allclose(marks.vertices, CORNERS[[0, 2, 3, 4], 1:], atol=1e-9)


@pytest.mark.parametrize("placed", [{"rotate": 30}, {"scale": (-2, 1)}])
def test_a_rectangle_becomes_a_superquadric_with_its_sides(placed):
    layer = Shapes([np.array([[10.0, 20], [10, 50], [20, 50], [20, 20]])], shape_type="rectangle", **placed)
    box = rt.template_from_layer(layer, kind="superquadric")
    assert_allclose(abs((in_world(layer, layer.data[0]) - box.centre) @ box.rotation), [box.radii] * 4)
    assert_array_equal(rt.template_from_layer(Points([[4, 5]], size=6), kind="superquadric").radii, (3, 3))


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (lambda: Points(PATH), {"kind": "worm"}, "kind must be one of"),
        (lambda: Points(PATH), {"kind": "tube"}, "a tube needs one"),
        (lambda: Points(PATH), {"kind": "curve", "plane": {0: 0}}, "no points in this plane"),
        (lambda: Points(), {"kind": "landmarks"}, "no points"),
        (lambda: Labels(np.ones((9, 9), int)), {"kind": "curve"}, "needs a Shapes or Points layer"),
        (lambda: Shapes([PATH], shape_type="path"), {"kind": "landmarks"}, "needs a Points layer"),
        (lambda: Shapes([PATH], shape_type="path"), {"kind": "curve", "plane": {0: 5}}, "several frames"),
        (lambda: Shapes([CORNERS[:, 1:]], shape_type="polygon"), {"kind": "curve"}, "needs a path or a line"),
        (
            lambda: Shapes([CORNERS[:, 1:]], shape_type="polygon"),
            {"kind": "superquadric"},
            "needs a rectangle",
        ),
    ],
)
def test_a_layer_that_cannot_be_that_kind_is_refused(make, arguments, message):
    with pytest.raises(rt.InputError, match=message):
        rt.template_from_layer(make(), **arguments)

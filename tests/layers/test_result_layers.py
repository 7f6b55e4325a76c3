import copy
import os
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from napari.components import ViewerModel
from napari.layers import Image
from npe2 import PluginManager
from numpy.testing import assert_allclose, assert_array_equal

import napari_robust_templates as rt
from napari_robust_templates.core.images import layer_frame
from napari_robust_templates.io.napari_results import get_result_reader, write_result
from napari_robust_templates.layers import keep, layer_data
from napari_robust_templates.layers.sections import segments
from napari_robust_templates.plots.outlines import posterior_figure
from napari_robust_templates.samples.simulations import ball

PLUGIN = "napari-robust-templates"
PADDED = np.pad(ball(2), [(40, 10), (60, 5)], mode="edge")  # the disc is at (52, 72)
TRANSFORMS = {
    "scaled": {"scale": (0.5, 0.4), "translate": (7, -3), "units": ("um", "um")},
    "turned": {"scale": (2, 2), "rotate": 30, "shear": [0.1], "translate": (1, 2)},
    "affine": {"scale": (-1, 1), "affine": np.array([[1, 0.2, 5], [0, 1.2, 2], [0, 0, 1]])},
}

pytestmark = pytest.mark.filterwarnings("error:Non-orthogonal slicing", "error:Inconsistent units")


@pytest.fixture
def viewer():
    PluginManager.instance().discover()  # only a full viewer does this by itself
    return ViewerModel()


@pytest.fixture(scope="module")
def posterior():
    return rt.fit_template(PADDED, rt.Template.circle((52, 72), 6)).sample(40)


@pytest.fixture(scope="module")
def solid():
    return rt.fit_template(ball(3), rt.Template.sphere((24, 24, 24), 12), spacing=2).sample(20)


def world(layer, points):
    basis, origin = layer_frame(layer)
    return points @ basis + origin


def fit_disc(layer, index=(52, 72), **axes):
    radius = 6.5 * abs(np.linalg.det(layer_frame(layer)[0][-2:, -2:])) ** 0.5
    return rt.fit_template(layer, rt.Template.circle(layer.data_to_world(index)[-2:], radius), **axes)


@pytest.mark.parametrize("draws", ["overlaid", "slider"])
@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_layers_lie_on_the_object_whatever_the_transform(viewer, transform, draws):
    image = viewer.add_image(PADDED, **transform)
    result = fit_disc(image).sample(40)
    rt.show(result, viewer, draws=draws)
    outline, probability = viewer.layers["fit outline"], viewer.layers["fit probability"]
    assert_allclose(world(outline, outline.data[:, 0]), result.mean[result.cells[:, 0]], atol=1e-4)
    centre = image.data_to_world((52, 72))
    for layer in (probability, viewer.layers["fit region"]):
        assert_allclose(world(layer, np.argwhere(layer.data > 0.5)).mean(0), centre, atol=0.5)
    drawn = viewer.layers["fit draws"]
    assert_allclose(world(drawn, drawn.data[:, 0]).mean(0)[-2:], centre, atol=0.5)
    assert viewer.dims.ndim == (3 if draws == "slider" else 2)
    assert viewer.layers.extent.units[-2:] == image.units
    assert all(layer.metadata["result"] is result for layer in viewer.layers[1:])


def test_a_result_shows_in_its_frame_only_but_in_every_channel(viewer):
    data = np.broadcast_to(PADDED, (4, 3, *PADDED.shape))
    image = viewer.add_image(data, scale=(5, 1, 1, 1), axis_labels=("t", "c", "y", "x"))
    steps = viewer.dims.nsteps
    rt.show(fit_disc(image, (2, 0, 52, 72), channel_axis=1, channels=1, plane={0: 2}).sample(20), viewer)
    assert viewer.dims.nsteps == steps
    for frame, channel in [(2, 0), (2, 2), (1, 1)]:
        viewer.dims.current_step = (frame, channel, 0, 0)
        point = (5 * frame, channel, 52, 72)
        assert bool(viewer.layers["fit probability"].get_value(point, world=True)) == (frame == 2)
        outline = viewer.layers["fit outline"]
        assert (abs(outline.world_to_data(point) - outline.data[0, 0])[:2] <= 0.5).all() == (frame == 2)


def test_an_rgb_array_gives_flat_layers(viewer):
    fit = rt.fit_template(np.dstack([PADDED] * 3), rt.Template.circle((26, 36), 3), 0.5, channel_axis=-1)
    (outline,) = rt.show(fit, viewer)
    assert_allclose(world(outline, outline.data[:, 0]).mean(0), (26, 36), atol=0.2)


def test_layers_of_a_huge_image_are_small():
    huge = da.pad(da.from_array(PADDED), [(9000, 11000), (12000, 8000)])
    result = rt.fit_template(huge, rt.Template.circle((9052, 12072), 6)).sample(20)
    rasters = [(data, settings) for data, settings, kind in layer_data(result) if kind in ("image", "labels")]
    assert len(rasters) == 2
    for data, settings in rasters:
        assert data.size < 60**2
        assert_array_equal(settings["translate"], result.fit.corner)


def test_a_rerun_updates_in_place_and_spares_the_users_layers(viewer, posterior):
    own = viewer.add_points([[1, 2]], name="fit outline")
    outline = rt.show(posterior, viewer)[-1]
    outline.opacity = 0.4
    duplicate = viewer.add_layer(copy.copy(outline))
    viewer.layers.selection.active = own
    other = fit_disc(Image(PADDED, scale=(3, 3), rotate=20))
    assert rt.show(other, viewer, colour="weight") == [outline]
    assert list(viewer.layers) == [own, outline, duplicate]
    assert viewer.layers.selection.active is own
    assert (outline.opacity, outline.metadata["result"]) == (0.4, other)
    assert duplicate.metadata["result"] is posterior
    assert_allclose(world(outline, outline.data[:, 0]), other.vertices[other.cells[:, 0]], atol=1e-4)
    assert_allclose(outline.edge_color, outline.edge_colormap.map(outline.features["weight"]), atol=1e-6)


def test_kept_and_named_results_stay(viewer, posterior):
    rt.show(posterior.fit, viewer)
    assert keep(viewer) == "object 1"
    rt.show(posterior.fit, viewer)
    rt.show(posterior.fit, viewer, name="other")
    assert [layer.name for layer in viewer.layers] == ["object 1 outline", "fit outline", "other outline"]


@pytest.mark.parametrize("region", ["whole", "pointwise"])
def test_the_region_is_the_posteriors(viewer, posterior, region):
    rt.show(posterior, viewer, level=0.5)
    rt.show(posterior, viewer, level=0.99, region=region)
    inner, outer = posterior.region(0.99, region == "pointwise", crop=True)
    assert_array_equal(viewer.layers["fit region"].data, inner.astype(int) + outer)
    assert ("fit region bounds" in viewer.layers) == (region == "whole")


def test_sections_of_a_sphere_are_its_circles():
    sphere = rt.Template.sphere((2, 0, 0), 5)
    cuts = segments(np.column_stack([sphere.vertices, 2 * sphere.vertices[:, 1]]), sphere.cells, depth=6)
    assert set(cuts[..., 0].ravel()) == set(range(6))
    assert_allclose(cuts[..., 3], 2 * cuts[..., 1])
    for z in range(6):
        ring = cuts[cuts[:, 0, 0] == z, :, 1:3]
        length = np.linalg.norm(ring[:, 1] - ring[:, 0], axis=1).sum()
        assert length == pytest.approx(2 * np.pi * np.sqrt(25 - (z - 2) ** 2), rel=0.01)


def test_a_surface_gives_way_to_its_sections_in_the_slice_view(viewer, solid):
    rt.show(solid, viewer)
    surface, outline = viewer.layers["fit surface"], viewer.layers["fit outline"]
    assert_allclose(world(surface, surface.vertices), solid.mean, atol=1e-4)
    assert (surface.visible, outline.visible) == (False, True)
    viewer.dims.ndisplay = 3
    assert [layer for layer in viewer.layers if layer.visible] == [surface]
    rt.show(solid, viewer, draws="slider")
    assert [layer.name for layer in viewer.layers if layer.visible] == ["fit surface draws"]
    assert viewer.dims.nsteps[0] == 16
    rt.show(solid, viewer)
    assert viewer.dims.ndim == 3


@pytest.mark.parametrize("kind", ["flat", "solid"])
def test_a_saved_result_opens_as_the_same_layers(viewer, tmp_path, solid, kind):
    image = Image(PADDED, name="Jane Doe", **TRANSFORMS["turned"])
    shown = rt.show(solid if kind == "solid" else fit_disc(image).sample(20), viewer, name="Jane Doe")
    viewer.layers.select_all()
    (path,) = viewer.layers.save(str(tmp_path / "a.npz"), selected=True, plugin=PLUGIN)
    assert b"Jane" not in (tmp_path / "a.npz").read_bytes()
    for before, after in zip(shown, ViewerModel().open(path, plugin=PLUGIN), strict=True):
        assert after.name == before.name.replace("Jane Doe", "a")
        np.testing.assert_equal(after.data, before.data)
        np.testing.assert_equal(layer_frame(after), layer_frame(before))
        assert (after.units, after.visible) == (before.units, before.visible)


def test_the_reader_declines_other_archives_and_explains_a_truncated_result(tmp_path, posterior):
    np.savez(tmp_path / "other.npz", image=PADDED)
    np.savez(tmp_path / "lookalike.npz", manifest=PADDED)
    (tmp_path / "text.npz").write_text("not an archive")
    for name in ("other", "lookalike", "text", "missing"):
        assert get_result_reader(str(tmp_path / f"{name}.npz")) is None
    path = posterior.save(tmp_path / "cut.npz")
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(rt.InputError, match="truncated"):
        get_result_reader(str(path))(str(path))


def test_only_results_can_be_shown_or_written(viewer, tmp_path):
    with pytest.raises(rt.InputError, match="result must be"):
        rt.show(PADDED, viewer)
    with pytest.raises(rt.InputError, match="one result"):
        write_result(str(tmp_path / "a.npz"), [Image(PADDED).as_layer_data_tuple()])


@pytest.mark.parametrize("turned_first", [False, True])
@pytest.mark.parametrize("order", [(1, 0, 2), (2, 0, 1)])
def test_sections_follow_the_sliced_axis(viewer, solid, order, turned_first):
    viewer.add_image(ball(3), scale=(2, 2, 2))
    if not turned_first:
        rt.show(solid, viewer)
    viewer.dims.order = order
    if turned_first:
        rt.show(solid, viewer)
    for axis in (order[0], 0):
        for name in ("fit outline", "fit draws", "fit region bounds"):
            assert not viewer.layers[name].data[:, 1, axis].any()
        outline = viewer.layers["fit outline"]
        ring = outline.data[outline.data[:, 0, axis] == 12, 1]
        assert np.linalg.norm(ring, axis=1).sum() == pytest.approx(2 * np.pi * 7, rel=0.05)
        shares = outline.features["uncertainty"] / outline.edge_contrast_limits[1]
        assert_allclose(outline.edge_color, outline.edge_colormap.map(shares), atol=1e-5)
        viewer.dims.order = (0, 1, 2)


def test_the_sliders_go_to_a_result_when_it_is_first_shown(viewer, solid):
    image = viewer.add_image(
        np.broadcast_to(PADDED, (9, *PADDED.shape)), scale=(5, 1, 1), translate=(3, 0, 0)
    )
    fit = fit_disc(image, (7, 52, 72), plane={0: 7})
    rt.show(fit, viewer)
    assert viewer.dims.current_step[0] == 7
    viewer.dims.set_current_step(0, 2)
    rt.show(fit, viewer, colour="weight")
    assert viewer.dims.current_step[0] == 2
    viewer.layers.clear()
    viewer.add_image(ball(3), scale=(2, 2, 2))
    viewer.dims.set_current_step(0, 0)
    rt.show(solid, viewer)
    assert viewer.dims.current_step[0] == 12


def test_with_no_display_show_raises_and_python_lives(posterior, tmp_path):
    code = f"import napari_robust_templates as rt; rt.show(rt.load({str(posterior.save(tmp_path / 'a'))!r}))"
    environment = os.environ | {"QT_QPA_PLATFORM": "xcb", "DISPLAY": ""}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert run.returncode == 1
    assert "InputError: viewer: none is open" in run.stderr


def test_uncertainty_colours_start_at_zero(viewer, posterior):
    assert rt.show(posterior, viewer)[-1].edge_contrast_limits[0] == 0
    assert posterior_figure(posterior).axes[-1].get_ylim() == (0, posterior.uncertainty.max())


def test_a_result_loads_by_the_name_it_was_saved_under(posterior, tmp_path):
    posterior.save(tmp_path / "nucleus_0.5")
    assert_array_equal(rt.load(tmp_path / "nucleus_0.5").vertices, posterior.vertices)

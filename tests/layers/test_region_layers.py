import numpy as np
import pytest
from napari.components import ViewerModel
from scipy.ndimage import gaussian_filter

import napari_robust_templates as rt
from napari_robust_templates.io.napari_results import read_results


def photographed(mask):
    noise = np.random.default_rng(0).normal(0, 0.08, mask.shape)
    return 100 * (1 + gaussian_filter(mask.astype(float), 1) + noise)


def bar():
    """Along the diagonal of a 48 × 64 image."""
    y, x = np.indices((48, 64))
    return photographed(abs(y - x + 8) < 5)


def roles(layers):
    return {layer.name.partition(" ")[2]: layer for layer in layers}


def visible(layers):
    return {role for role, layer in roles(layers).items() if layer.visible}


@pytest.fixture(scope="module")
def posterior():
    return rt.segment_regions(bar(), 1).sample(20, chains=2)


def test_sampling_adds_its_layers_and_keeps_what_the_user_has_shown(posterior):
    viewer, regions = ViewerModel(), posterior.regions
    first = roles(rt.show(regions, viewer))
    assert list(first) == ["model", "residual", "membership", "orientation", "Wulff shapes", "labels"]
    assert visible(viewer.layers) == {"labels"}
    np.testing.assert_allclose(first["model"].data + first["residual"].data, bar(), atol=1e-3)
    assert first["labels"].features["area"].tolist() == regions.table["area"].tolist()
    assert first["labels"].get_color(0) is None and first["labels"].get_color(1)[3] == 1

    first["residual"].visible = True
    second = roles(rt.show(posterior, viewer, level=0.8))
    assert second["labels"] is first["labels"] and len(viewer.layers) == 8
    assert visible(viewer.layers) == {"labels", "confidence", "residual"}
    inner, outer = posterior.region(0.8)
    np.testing.assert_array_equal(second["confidence"].data, 1 * outer + inner)
    np.testing.assert_array_equal(second["probability"].data, posterior.probability())


def test_marks_lie_along_a_bar_in_a_frame_of_a_scaled_and_shifted_movie():
    viewer = ViewerModel()
    image = viewer.add_image(np.stack([bar()] * 3), scale=(5, 0.4, 0.2), translate=(10, -3, 7))
    layers = roles(rt.show(rt.segment_regions(image, (0.4, 0.2), plane={0: 2}), viewer))
    assert viewer.dims.point[0] == 20
    for role in ("model", "membership", "labels"):
        np.testing.assert_allclose(layers[role].data_to_world((0, 5, 9)), image.data_to_world((2, 5, 9)))
    for role in ("orientation", "Wulff shapes"):
        np.testing.assert_allclose(layers[role].data_to_world((2, 5, 9)), image.data_to_world((2, 5, 9)))
        starts, steps = layers[role].data.transpose(1, 0, 2)
        near = steps[abs(starts[:, 1] - starts[:, 2] + 8) < 8]
        assert (starts[:, 0] == 2).all()
        along, across = (abs(near @ (0, 1, sign)).sum() for sign in (1, -1))
        assert along > 3 * across


def test_every_slice_of_a_volume_has_marks_whichever_axis_is_sliced():
    _, y, x = np.indices((12, 24, 28))
    viewer = ViewerModel()
    image = viewer.add_image(photographed(np.hypot(y - 12, x - 14) < 4), scale=(2, 1, 1))
    stops = viewer.dims.range
    layers = roles(rt.show(rt.segment_regions(image, (2, 1, 1)), viewer))
    assert viewer.dims.range == stops
    for axis, order in ((0, (0, 1, 2)), (2, (2, 0, 1))):
        viewer.dims.order = order
        for role in ("orientation", "Wulff shapes"):
            assert set(layers[role].data[:, 0, axis]) == set(range(image.data.shape[axis]))
    viewer.dims.ndisplay = 3
    assert visible(layers.values()) == {"labels"}


def test_an_image_with_no_objects_shows():
    regions = rt.segment_regions(photographed(np.zeros((32, 32))), 1)
    assert not rt.show(regions.sample(20, chains=2), ViewerModel())[-1].data.any()


def test_saved_results_open_as_the_same_layers(posterior, tmp_path):
    for result in (posterior, posterior.regions, rt.orientation_field(bar())):
        shown = rt.show(result, ViewerModel(), name="saved")
        opened = read_results(str(result.save(tmp_path / "saved.npz")))
        for layer, (data, settings, _) in zip(shown, opened, strict=True):
            assert (layer.name, layer.visible) == (settings["name"], settings["visible"])
            np.testing.assert_allclose(layer.data, data, atol=1e-3)

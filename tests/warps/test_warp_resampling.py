"""Resampled images against formulas evaluated at the true source of each pixel."""

import numpy as np
import pytest
from known_warps import make_warp
from napari.layers import Image, Labels
from numpy.testing import assert_allclose, assert_array_equal

from napari_robust_templates import InputError, warps
from napari_robust_templates.io.scan import Axis, Scan

SHIFT = warps.AffineWarp(np.eye(2), [2, -3])


def pixels(shape):
    return np.moveaxis(np.indices(shape), 0, -1)


def shifted(image, fill=0):
    """By SHIFT, along the last two axes."""
    out = np.full_like(image, fill)
    out[..., 2:, :-3] = image[..., :-2, 3:]
    return out


@pytest.mark.parametrize("kind", ["affine", "bspline", "thin_plate", "flow"])
@pytest.mark.parametrize("shape", [(90,), (500, 300), (60, 40, 30)])
def test_an_image_of_coordinates_becomes_the_inverse(kind, shape):
    ndim = len(shape)
    warp, spacing, like_spacing = make_warp(kind, ndim), np.array([2, 2.5, 3])[:ndim], 110 / np.array(shape)
    image = pixels((40,) * ndim) * spacing
    out = warp.resample(image, shape, spacing, like_spacing, fill=np.nan, channel_axis=-1)[::3]
    truth = warp.inverse(pixels(shape)[::3] * like_spacing) / spacing
    beyond = abs(truth - 19.5).max(-1) - 20
    assert_allclose(out[beyond < -0.05] / spacing, truth.clip(0, 39)[beyond < -0.05], atol=0.03)
    assert np.isnan(out[beyond > 0.05]).all()


def test_cubic_interpolation_is_closer():
    warp, image = warps.AffineWarp([[1]], [0.5]), np.sin(np.arange(60) / 2)
    truth = np.sin((np.arange(60) - 0.5) / 2)
    assert (
        abs(warp.resample(image, order=3) - truth)[8:-8].max()
        < 1e-3
        < abs(warp.resample(image) - truth).max()
    )


@pytest.mark.parametrize("dtype", ["?", "u1", ">u2", "i4", "f2", "f4", "f8"])
def test_the_dtype_is_kept(dtype):
    image = np.random.default_rng(0).integers(0, 3, (20, 30)).astype(dtype)
    out = SHIFT.resample(image, fill=1)
    assert out.dtype == image.dtype
    assert_allclose(out, shifted(image, 1), atol=1e-9)


def test_labels_are_never_mixed():
    labels = (2**60 + 1) * (pixels((50, 50)).sum(-1) // 9 % 2)
    warp = make_warp("bspline", 2)
    assert set(np.unique(warp.resample(labels, labels=True))) == {0, 2**60 + 1}
    assert set(np.unique(warp.resample(Labels(7 * (labels > 0))))) == {0, 7}
    assert np.isnan(SHIFT.resample(labels, fill=np.nan)[0]).all()


def test_layers_are_placed_in_the_world():
    source = Image(np.zeros((80, 90)), scale=(2, 1.5), translate=(-10, -30), rotate=10)
    source.data = np.array([source.data_to_world(p)[1] for p in pixels((80, 90)).reshape(-1, 2)]).reshape(
        80, 90
    )
    like, warp = (
        Image(np.zeros((9, 11)), scale=(3, 4), translate=(40, 30), rotate=-15),
        make_warp("bspline", 2),
    )
    truth = warp.inverse([like.data_to_world(p) for p in pixels((9, 11)).reshape(-1, 2)])
    assert_allclose(warp.resample(source, like).ravel(), truth[:, 1], atol=0.03)


def test_colours_channels_and_frames_are_carried():
    data = np.random.default_rng(0).integers(0, 255, (4, 20, 12, 14), np.uint8)
    rgba = Image(np.moveaxis(data[:, 0], 0, -1), rgb=True)
    assert_array_equal(np.moveaxis(SHIFT.resample(rgba, rgba), -1, 0), shifted(data[:, 0]))
    assert_array_equal(SHIFT.resample(data, data[0, 0], time_axis=0, channel_axis=1), shifted(data))
    scan = Scan.from_axes(data, "scan", [Axis(label) for label in "tcyx"])
    assert_array_equal(SHIFT.resample(scan, scan), shifted(data))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": np.zeros((4, 4, 4))}, "the warp has 2"),
        ({"image": "gel.tif"}, "array or a layer"),
        ({"like": np.zeros(4)}, "like has 1"),
        ({"like": (5, 5), "spacing": 2}, "like_spacing"),
        ({"like_spacing": 2}, "needs like"),
        ({"spacing": -1}, "spacing"),
        ({"order": 7}, "order"),
        ({"labels": True, "fill": -1}, "fill"),
        ({"image": np.full((4, 4), np.nan), "order": 3}, "NaN"),
    ],
)
def test_bad_input(arguments, words):
    with pytest.raises(InputError, match=words):
        SHIFT.resample(**{"image": np.zeros((4, 4), np.uint8)} | arguments)

"""Orientations of patterns whose direction is known."""

import numpy as np
import pytest

import napari_robust_templates as rt
from napari_robust_templates.regions.orientation import robust_slopes


def stripes(angle, spacing=(1, 1), noise=0.5):
    rows, columns = np.indices((96, 96)) * np.array(spacing)[:, None, None]
    across = rows * np.cos(np.radians(angle)) - columns * np.sin(np.radians(angle))
    return np.sin(across / 3.5) + np.random.default_rng(0).normal(0, noise, rows.shape)


@pytest.mark.parametrize(("angle", "spacing"), [(3, (1, 1)), (35, (1, 1)), (90, (1, 1)), (125, (2, 1))])
def test_stripes(angle, spacing):
    field = rt.orientation_field(stripes(angle, spacing), spacing=spacing)
    assert np.median(abs((field.angles - angle + 90) % 180 - 90)) < 2 and np.median(field.coherence) > 0.8
    assert abs((field.directions * field.normals).sum(-1)).max() < 1e-5 and field.verdict.ok
    assert field.table["estimate"]["angle"] == pytest.approx(angle, abs=1.5)
    assert field.table["low"]["order"] > 0.9


def test_noise_has_no_orientation(tmp_path):
    field = rt.load(
        rt.orientation_field(np.random.default_rng(0).normal(size=(128, 128))).save(tmp_path / "f")
    )
    assert not field.verdict.ok and field.table["estimate"]["order"] < 0.3


def test_a_tube_in_a_volume():
    way = np.array([1, 2, 2]) / 3
    offsets = np.moveaxis(np.indices((32, 32, 32)), 0, -1) - 15.5
    tube = np.exp(-(np.linalg.norm(np.cross(offsets, way), axis=-1) ** 2) / 12)
    field = rt.orientation_field(tube + np.random.default_rng(0).normal(0, 0.05, tube.shape), 1.5)
    assert np.median(abs(field.directions[tube > 0.5] @ way)) > 0.99


def test_a_robust_plane_ignores_outliers_that_bend_least_squares():
    rows, columns = np.indices((1, 40, 40), np.float32)[1:]
    image = 0.1 * rows - 0.2 * columns + 5 * (np.random.default_rng(0).random(rows.shape) < 0.04)
    arguments = image.astype(np.float32), np.ones(image.shape, bool), np.array([0, 1.5, 1.5]), 0.2
    robust, plain = (
        abs(robust_slopes(*arguments, rho)[..., 1:-1, 1:-1].T - (0, 0.1, -0.2)).mean()
        for rho in (rt.rho.Tukey(), rt.rho.Quadratic())
    )
    assert robust < 0.1 * plain


def test_a_scale_beyond_the_image_is_refused():
    with pytest.raises(rt.InputError, match="scale"):
        rt.orientation_field(stripes(0), 50)


def test_the_interval_of_no_order_holds_its_estimate():
    table = rt.orientation_field(np.cos(np.hypot(*np.indices((64, 64)) - 31.5) / 2), scale=1).table
    assert table["low"]["order"] <= table["estimate"]["order"] < 0.05


def test_the_borders_of_a_noisy_volume_give_no_orientation():
    field = rt.orientation_field(np.random.default_rng(0).normal(size=(20, 40, 40)))
    assert not field.verdict.ok and field.table["estimate"]["order"] < 0.4


@pytest.mark.parametrize("ndim", [2, 3])
def test_sparse_faint_fibres_have_one(ndim):
    assert rt.orientation_field(rt.samples.blurred_fibres(ndim, snr=1.5).image).verdict.ok

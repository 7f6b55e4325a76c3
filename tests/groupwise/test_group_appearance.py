"""The appearance model, and fitting it."""

import numpy as np
import pytest
from known_groups import CELLS, GRID, SHAPE, dice, plain, register
from scipy import ndimage

import napari_robust_templates as rt


def test_the_modes_rebuild_each_member():
    group, model = plain(), plain().model
    assert model.modes == 7 and model.table["share"].sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(np.cov(model.parameters.T), np.eye(7), atol=1e-3)
    for texture, parameters in zip(group.textures, model.parameters, strict=True):
        assert (
            np.nanmax(abs(model.texture(parameters) - model.scale[0] - model.scale[1] * texture))
            < 1e-3 * model.scale[1]
        )
    assert np.nanmedian(abs(model.synthesise() - group.mean)) < 0.005 * model.scale[1]
    assert not model.warp([8, -8, 8]).folds(GRID).any()


def test_a_synthetic_image_gives_its_parameters_back():
    model, truth = plain().model, np.array([1.2, -0.8, 0.5, 0, 0.7, 0, 0])
    fit = model.fit(0.3 * np.pad(model.synthesise(truth), [(9, 2), (0, 6)], "edge") + 50)
    np.testing.assert_allclose(fit.parameters, truth, atol=0.25)
    np.testing.assert_allclose(fit.warp([24, 28]), model.warp(truth)([24, 28]) + np.array([9, 0]), atol=0.3)
    assert fit.verdict.ok and (fit.table["sd"] < 0.5).all()


@pytest.mark.parametrize("cover", [0.0, 1.0])
def test_a_fit_survives_occlusion(cover, tmp_path):
    group, scores = plain(), []
    drawn = ndimage.map_coordinates(CELLS.labels[0], np.moveaxis(group.warps[0](GRID), -1, 0), order=0)
    for image, labels in zip(CELLS.images[8:11], CELLS.labels[8:11], strict=True):
        hidden = image.copy()
        hidden[26:44, 8:30] = cover * image.max()
        fit = group.model.fit(hidden)
        scores.append(
            [dice(fit.warp.resample(drawn, labels=True) > 0, labels > 0), fit.outliers[28:34, 16:24].mean()]
        )
    assert np.mean(scores, 0)[0] > 0.94 and np.mean(scores, 0)[1] > 0.7
    assert np.array_equal(rt.load(fit.save(tmp_path / "fit")).outliers, fit.outliers)


def test_a_patch_is_an_outlier_where_no_pixel_of_it_would_be():
    model = plain().model
    image = model.synthesise() + 0.1 * model.scale[1] * np.random.default_rng(0).normal(size=SHAPE)
    assert model.fit(image).outliers.mean() < 0.01
    image[18:30, 22:34] -= 0.3 * model.scale[1]
    assert model.fit(image).outliers[20:28, 24:32].mean() > 0.6


def test_masked_pixels_are_neither_modelled_nor_outliers():
    mask, image = GRID[..., 0] > 14, CELLS.images[8]
    assert not plain().model.fit(np.where(mask, image, 9000), mask=mask).outliers[~mask].any()
    model = register(masks=[mask] * 8, sweeps=8).model
    assert np.isnan(model.synthesise()[:8]).all() and np.isfinite(model.synthesise([1])[20:-4, 4:-4]).all()
    fit = model.fit(image)
    assert fit.verdict.ok and not fit.outliers[:8].any()


def test_what_is_unlike_the_group_is_doubted_or_refused():
    model = plain().model
    for image in (np.random.default_rng(0).normal(size=SHAPE), np.sin(GRID[..., 0] / 2)):
        assert not model.fit(image).verdict.ok
    with pytest.raises(rt.InputError, match="3-D"):
        model.fit(CELLS.images)
    with pytest.raises(rt.InputError, match="at most 7"):
        model.synthesise(np.zeros(9))

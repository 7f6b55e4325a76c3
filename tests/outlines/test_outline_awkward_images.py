"""Awkward but valid input simply works, and its intervals still cover the truth."""

from functools import cache

import numpy as np
import pytest
from phantoms import BALL, BLOB, SIZE, VOLUME, Ellipsoid, boundary_error, enclosed, fewest_hits, noisy, render

from napari_robust_templates import Template, fit_template

START = Template.circle((33, 35), 14)
CLEAN = render(BLOB, SIZE)
OCTAGON = np.array([(18, 30), (27, 21), (38, 21), (47, 30), (47, 41), (38, 50), (27, 50), (18, 41)])
TRIALS = 16


@cache
def coarse_rows():
    return render(BLOB, (22, 72), spacing=(3, 1))


def awkward_fit(name, seed):
    image, template, spacing = noisy(CLEAN, 0.1, seed), START, None
    if name == "scattered NaN":
        image[np.random.default_rng(1000 + seed).random(SIZE) < 0.2] = np.nan
    elif name == "a block of NaN":
        image[24:38, 44:] = np.nan
    elif name == "cut by the border":
        image = image[:42]
    elif name == "dark object":
        image = 1 - image
    elif name == "coarse rows":
        image, spacing = noisy(coarse_rows(), 0.1, seed), (3, 1)
    elif name == "saturated":
        image = image.clip(None, 0.7)
    elif name == "clipped at the floor":
        image = image.clip(0.2, None)
    else:
        template = Template.from_polygon(
            {"integer polygon": OCTAGON, "clockwise polygon": OCTAGON[::-1]}[name]
        )
    return fit_template(image, template, spacing)


@pytest.mark.parametrize(
    "name",
    [
        "scattered NaN",
        "a block of NaN",
        "cut by the border",
        "dark object",
        "coarse rows",
        "saturated",
        "clipped at the floor",
        "integer polygon",
        "clockwise polygon",
    ],
)
@pytest.mark.usually("scattered NaN", "saturated", "clockwise polygon")
def test_the_fit_is_accurate_and_the_area_interval_covers_the_truth(name):
    fits = [awkward_fit(name, seed) for seed in range(TRIALS)]
    assert [fit.verdict.reasons for fit in fits] == [()] * TRIALS
    assert np.mean([boundary_error(fit.vertices, BLOB) for fit in fits]) < 0.25
    low, high = np.transpose([fit.sample(120, temperatures=1).interval("area") for fit in fits])
    assert ((low < BLOB.size) & (BLOB.size < high)).sum() >= fewest_hits(TRIALS, 0.95)
    assert np.median(high - low) < (0.12 if name == "saturated" else 0.08) * BLOB.size


def test_thick_slices():
    shape, spacing = Ellipsoid((17.2, 15.4, 16.1), (8, 7, 7.5)), (3, 1, 1)
    clean = render(shape, (12, 32, 32), (1.5, 0.8, 0.8), spacing)
    fits = [fit_template(noisy(clean, 0.1, s), Template.sphere((16, 16, 15), 7), spacing) for s in range(8)]
    assert all(fit.verdict.ok for fit in fits)
    assert max(boundary_error(fit.vertices, shape) for fit in fits) < 0.2
    low, high = np.transpose([fit.sample(60, temperatures=1).interval("volume") for fit in fits])
    assert ((low < shape.size) & (shape.size < high)).sum() >= fewest_hits(8, 0.95)
    assert np.median(high - low) < 0.1 * shape.size


def test_a_ball_cut_by_the_last_slice_is_completed():
    fit = fit_template(noisy(render(BALL, VOLUME))[:18], Template.sphere((14, 15, 15), 6.5))
    assert fit.verdict.ok and boundary_error(fit.vertices, BALL) < 0.1
    assert enclosed(fit.vertices, fit.cells) == pytest.approx(BALL.size, rel=0.02)


def test_where_pixels_are_missing_the_outline_has_no_weight_and_is_less_sure():
    fit = fit_template(noisy(CLEAN, 0.1)[:39], START)
    posterior, rows = fit.sample(200), fit.vertices[:, 0]
    beyond, within = rows > 44, rows < 33  # the last row of pixels says something about the next few
    for result in (fit, posterior):
        assert result.weights[beyond].max() == 0 and result.weights[within].min() > 0.8
        assert result.uncertainty[beyond].mean() > 2 * result.uncertainty[within].mean()


def test_infinite_and_masked_pixels_count_as_missing_too():
    image, missing = noisy(CLEAN), np.random.default_rng(1).random(SIZE) < 0.1
    expected = fit_template(np.where(missing, np.nan, image), START).vertices
    for same in (np.where(missing, np.inf, image), np.ma.array(image + 99 * missing, mask=missing)):
        np.testing.assert_allclose(fit_template(same, START).vertices, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("image", "tolerance"), [(CLEAN, 0.03), (CLEAN > 0.5, 0.2)], ids=["blurred", "binary"]
)
def test_an_image_without_noise(image, tolerance):
    fit = fit_template(image, START)
    assert fit.verdict.ok and boundary_error(fit.vertices, BLOB) < tolerance
    assert boundary_error(fit.sample(40).vertices, BLOB) < 1.5 * tolerance

"""Input that cannot work raises an error that names the argument and the cause."""

import numpy as np
import pytest
from phantoms import DISC, SIZE, noisy, render

from napari_robust_templates import InputError, Template, fit_template, likelihoods, priors

START = Template.circle((33, 35), 14)
IMAGE = noisy(render(DISC, SIZE))
STACK = np.stack([IMAGE] * 3)
BAD_FITS = {
    "template outside": ({"template": START.moved((200, 35))}, "template lies outside the image"),
    "template in pixels": ({"spacing": 0.01}, "template lies outside.*physical units"),
    "tiny template": ({"template": START.moved(scale=0.01)}, "template is too small"),
    "huge template": ({"template": START.moved(scale=100)}, "template is far larger"),
    "bare vertices": ({"template": START.vertices}, "template must be a Template"),
    "constant image": ({"image": np.full(SIZE, 7)}, "image is constant.*7"),
    "all missing": ({"image": np.full(SIZE, np.nan)}, "image has no data.*NaN"),
    "circle in a volume": ({"image": STACK}, "image has 3 spatial dimensions.*template has 2"),
    "sphere in a plane": ({"template": Template.sphere((1, 33, 35), 9)}, "image has 2 spatial.*has 3"),
    "one row": ({"image": IMAGE[33]}, "image has 1 spatial"),
    "complex image": ({"image": IMAGE + 1j}, "image must hold real numbers"),
    "file name": ({"image": "cells.tif"}, "image must be an array or a layer"),
    "zero spacing": ({"spacing": (1, 0)}, "spacing must be greater than zero"),
    "negative spacing": ({"spacing": -1}, "spacing must be greater than zero"),
    "NaN spacing": ({"spacing": (1, np.nan)}, "spacing must be finite"),
    "three spacings": ({"spacing": (1, 1, 1)}, "spacing must be one number or 2"),
    "prior": ({"prior": "smooth"}, "prior must be one of .*'matern'.*got 'smooth'"),
    "likelihood": ({"likelihood": "edges"}, "likelihood must be one of .*'ridge'.*got 'edges'"),
    "rho": ({"rho": "biweight"}, "rho must be one of .*'tukey'.*got 'biweight'"),
    "a prior as likelihood": ({"likelihood": priors.Matern()}, "likelihood must be one of"),
    "not probabilities": ({"image": 255 * IMAGE, "likelihood": "probability_map"}, "image must hold probab"),
    "zero blur": ({"psf_sigma": 0}, "psf_sigma must be one positive"),
    "three blurs": ({"psf_sigma": (1, 1, 1)}, "psf_sigma must be one number or 2"),
    "blur in other units": ({"psf_sigma": 250}, "psf_sigma is wider than the template"),
    "reach": ({"reach": 10}, "reach must be from"),
    "3-D pin": ({"pins": [(1, 2, 3)]}, "pins must be .* 2 coordinates"),
    "NaN pin": ({"pins": [(np.nan, 2)]}, "pins must be finite"),
    "far pin": ({"pins": [(33, 300)]}, "pins must lie within"),
    "no frame": ({"image": STACK, "time_axis": 0}, "time_axis and frame go together"),
    "late frame": ({"image": STACK, "time_axis": 0, "frame": 3}, "frame must be less than 3"),
    "no channel axis": ({"image": STACK, "channels": 0}, "channels needs channel_axis"),
    "no such channel": ({"image": STACK, "channel_axis": 0, "channels": [0, 5]}, "channels must be less"),
    "axis named twice": ({"image": STACK, "channel_axis": 0, "plane": {0: 1}}, "axis 0 is named twice"),
}


@pytest.fixture(scope="module")
def posterior():
    return fit_template(IMAGE, START).sample(20)


@pytest.mark.parametrize("name", BAD_FITS)
def test_fitting(name):
    arguments, message = BAD_FITS[name]
    with pytest.raises(InputError, match=message):
        fit_template(**{"image": IMAGE, "template": START} | arguments)


def test_a_polygon_that_crosses_itself():
    with pytest.raises(InputError, match="vertices: the polygon crosses"):
        fit_template(IMAGE, Template.from_polygon([(20, 20), (45, 50), (45, 20), (20, 45)]))


def test_a_likelihoods_own_options():
    with pytest.raises(InputError, match=r"polarity must be one of .*'dark'"):
        likelihoods.Ridge(polarity="black")
    with pytest.raises(InputError, match="strength must be from"):
        likelihoods.ConditionedEdge(strength=-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be .* 20"),
        ({"draws": 100.5}, "draws must be a whole number"),
        ({"draws": 10**9}, "draws must be .* 20"),
        ({"draws": 40, "chains": 16}, "draws must be at least 5 for each of the 16 chains"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"chains": 1}, "chains must be .* 2"),
        ({"temperatures": 0}, "temperatures must be .* 1"),
    ],
    ids=str,
)
def test_sampling(posterior, options, message):
    with pytest.raises(InputError, match=message):
        posterior.fit.sample(**options)


def test_more_draws_of_a_surface_than_memory_should_hold():
    fit = fit_template(noisy(np.zeros((24, 24, 24))), Template.sphere((12, 12, 12), 7))
    with pytest.raises(InputError, match=r"draws: at most [\d,]+ draws"):
        next(fit.sample_steps(1_000_000))


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, np.nan, "0.95", None])
def test_a_level_that_is_no_probability(posterior, level):
    for summary in (
        posterior.region,
        posterior.envelopes,
        posterior.table_at,
        lambda level: posterior.interval("area", level),
    ):
        with pytest.raises(InputError, match="level must lie between 0 and 1"):
            summary(level)


@pytest.mark.parametrize("measure", ["volume", "roundness", 0.95])
def test_an_unknown_measure(posterior, measure):
    with pytest.raises(InputError, match=r"measure must be a function or, in 2-D, one of 'area'"):
        posterior.interval(measure)


def test_an_unknown_estimate(posterior):
    with pytest.raises(InputError, match="estimate must be 'mpm'"):
        posterior.mask("median")

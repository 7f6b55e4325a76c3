"""Every likelihood, prior and ρ-function in a whole fit; what is learnt; and how channels add up."""

import numpy as np
import pytest
from phantoms import (
    BALL,
    BLOB,
    DISC,
    SIZE,
    VOLUME,
    Ellipsoid,
    Lobed,
    Membrane,
    boundary_error,
    enclosed,
    noisy,
    render,
)
from scipy import special

from napari_robust_templates import Template, fit_template, likelihoods
from napari_robust_templates.robust.rho import Rho
from napari_robust_templates.shapes.priors import Matern, Prior

START = Template.circle((33, 35), 14)
CLEAN, LINE = render(BLOB, SIZE), 2 * render(Membrane(BLOB), SIZE)
IMAGE = noisy(CLEAN)
TOLERANCES = {
    "auto": 0.085,
    "levels": 0.085,
    "ridge": 0.085,
    "nearest_edge": 0.2,
    "conditioned_edge": 0.2,
    "probability_map": 0.2,
}


def image_for(likelihood, shape, size):
    if likelihood == "ridge":
        return noisy(2 * render(Membrane(shape), size))
    image = noisy(render(shape, size))
    return special.expit(8 * (image - 0.5)) if likelihood == "probability_map" else image


def check_fit_and_draws(fit, tolerance):
    assert fit.verdict.ok, fit.verdict
    assert boundary_error(fit.vertices, BLOB) < tolerance
    posterior = fit.sample(100)
    assert boundary_error(posterior.mean, BLOB) < tolerance
    areas = enclosed(posterior.vertices, posterior.cells)
    assert abs(areas.mean() - BLOB.size) < 4 * areas.std() < 0.08 * BLOB.size


@pytest.mark.parametrize("name", likelihoods.Likelihood.members)
def test_every_likelihood_fits_and_samples(name):
    check_fit_and_draws(fit_template(image_for(name, BLOB, SIZE), START, likelihood=name), TOLERANCES[name])


@pytest.mark.parametrize("name", likelihoods.Likelihood.members)
def test_every_likelihood_fits_a_surface(name):
    fit = fit_template(image_for(name, BALL, VOLUME), Template.sphere((14, 15, 15), 6.5), likelihood=name)
    assert fit.verdict.ok, fit.verdict
    assert boundary_error(fit.vertices, BALL) < TOLERANCES[name]


@pytest.mark.parametrize(
    ("clean", "choice"),
    [
        (CLEAN, "levels (bright inside)"),
        (-CLEAN, "levels (dark inside)"),
        (LINE, "ridge (bright)"),
        (-LINE, "ridge (dark)"),
    ],
    ids=["bright", "dark", "bright line", "dark line"],
)
def test_the_default_likelihood_reports_its_choice(clean, choice):
    assert {fit_template(noisy(clean, 0.1, seed), START).likelihood for seed in range(5)} == {(choice,)}


@pytest.mark.parametrize("kind", [likelihoods.Levels, likelihoods.ConditionedEdge])
@pytest.mark.parametrize(("polarity", "radius"), [("bright", 20), ("dark", 12)])
def test_polarity_chooses_between_the_two_edges_of_a_ring(kind, polarity, radius):
    ring = render(Ellipsoid(DISC.centre, 20), SIZE) - render(Ellipsoid(DISC.centre, 12), SIZE)
    fit = fit_template(noisy(ring), Template.circle(DISC.centre, 16), likelihood=kind(polarity=polarity))
    assert boundary_error(fit.vertices, Ellipsoid(DISC.centre, radius)) < 0.2


@pytest.mark.parametrize(("strength", "radius"), [(40, 19), (100, 12)])
def test_the_expected_strength_chooses_between_two_edges_of_one_polarity(strength, radius):
    steps = 40 * render(Ellipsoid(DISC.centre, 19), SIZE) + 100 * render(Ellipsoid(DISC.centre, 12), SIZE)
    likelihood = likelihoods.ConditionedEdge(strength=strength)
    fit = fit_template(noisy(steps, 2), Template.circle(DISC.centre, 15.5), likelihood=likelihood)
    assert boundary_error(fit.vertices, Ellipsoid(DISC.centre, radius)) < 0.25


@pytest.mark.parametrize("flat_top", [0, 1.5])
@pytest.mark.parametrize("name", Prior.members)
def test_every_prior_fits_and_samples(name, flat_top):
    check_fit_and_draws(fit_template(IMAGE, START, prior=Prior.members[name](flat_top=flat_top)), 0.085)


def test_a_flat_top_frees_the_outline_from_too_tight_a_prior():
    fits = [fit_template(IMAGE, START, prior=Matern(flat_top=top, amplitude=0.01)) for top in (0, 4)]
    tight, freed = (boundary_error(fit.vertices, BLOB) for fit in fits)
    assert freed < 0.8 * tight


@pytest.mark.parametrize("name", Rho.members)
def test_every_rho_function_fits_and_samples(name):
    check_fit_and_draws(fit_template(IMAGE, START, rho=name), 0.085)


@pytest.mark.parametrize("prior", Prior.members)
def test_the_size_of_the_deviations_is_learnt(prior):
    shapes = [Lobed(DISC.centre, 15, {3: (a, 0.0), 4: (a, 1.0), 5: (a / 2, 2.0)}) for a in (0, 0.02, 0.08)]
    round_, wavy, lumpy = (fit_template(noisy(render(s, SIZE)), START, prior=prior).deviation for s in shapes)
    assert round_ < wavy < lumpy and 4 * round_ < lumpy
    assert 0.085 / 3 < lumpy < 0.085 * 3  # its root-mean-square deviation is 0.085 radii


def mean_error(images, **options):
    return np.mean([boundary_error(fit_template(image, START, **options).vertices, BLOB) for image in images])


def test_two_noisy_channels_beat_one():
    pairs = [noisy(np.stack([CLEAN, CLEAN]), 0.25, seed) for seed in range(20)]
    assert mean_error(pairs, channel_axis=0) < 0.85 * mean_error(pairs, channel_axis=0, channels=0)
    one, both = (fit_template(pairs[0], START, channel_axis=0, channels=c) for c in (0, None))
    assert 0.55 < both.uncertainty.mean() / one.uncertainty.mean() < 0.85  # about 1 / √2


@pytest.mark.parametrize("order", [1, -1], ids=["noise last", "noise first"])
def test_a_channel_of_loud_noise_does_no_harm(order):
    images = [noisy(CLEAN, 0.1, seed) for seed in range(12)]
    pairs = [np.stack([x, noisy(0 * x, 50, 100 + seed)][::order]) for seed, x in enumerate(images)]
    assert mean_error(pairs, channel_axis=0) < 1.15 * mean_error(images)


def test_a_constant_channel_is_passed_over():
    fit = fit_template(np.stack([0 * IMAGE, IMAGE]), START, channel_axis=0)
    np.testing.assert_allclose(fit.vertices, fit_template(IMAGE, START).vertices, atol=1e-6)


def test_each_channel_gets_its_own_likelihood_and_blur():
    fit = fit_template(noisy(np.stack([CLEAN, -render(BLOB, SIZE, 2.0), LINE])), START, channel_axis=0)
    assert fit.likelihood == ("levels (bright inside)", "levels (dark inside)", "ridge (bright)")
    np.testing.assert_allclose(fit.psf_sigma[:2], [[1.04, 1.04], [2.02, 2.02]], rtol=0.12)
    assert boundary_error(fit.vertices, BLOB) < 0.06

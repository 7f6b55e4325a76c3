"""The posterior's draws: simple curves, rival edges, and calibration by simulation."""

import numpy as np
import pytest
from phantoms import (
    BLOB,
    DISC,
    SIZE,
    Ellipsoid,
    Hollow,
    Horseshoe,
    Lobed,
    curve_crosses_itself,
    enclosed,
    fewest_hits,
    mask,
    most_hits,
    noisy,
    render,
)
from scipy import stats

from napari_robust_templates import Template, fit_template, priors

START = Template.circle((33, 35), 14)
TRIALS = 40


def test_the_reference_check_tells_a_bow_tie_from_a_square():
    square, cells = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), np.array([(0, 1), (1, 2), (2, 3), (3, 0)])
    assert curve_crosses_itself(square[[0, 2, 1, 3]], cells) and not curve_crosses_itself(square, cells)


@pytest.mark.parametrize("seen", [True, False], ids=["faint", "no object"])
@pytest.mark.parametrize("name", ["thin C", "thin ring"])
def test_no_fit_or_draw_crosses_itself(name, seen):
    if name == "thin C":
        shape = Horseshoe(DISC.centre, 16, 2, 168)
        template = Template.from_polygon(shape.corners())
    else:
        shape = Hollow(Ellipsoid(DISC.centre, 16), Ellipsoid(DISC.centre, 13))
        template = Template.nested(*(Template.circle(DISC.centre, radius) for radius in (16, 13)))
    fit = fit_template(noisy(seen * render(shape, SIZE), 0.4), template)
    posterior = fit.sample(100)
    assert posterior.uncertainty.mean() > 0.1
    for outline in (fit.vertices, posterior.mean, *posterior.vertices):
        assert not curve_crosses_itself(outline, fit.cells) and enclosed(outline, fit.cells) > 0


def concentric_steps(inner_step, outer_step):
    inner, outer = (render(Ellipsoid(DISC.centre, radius), SIZE) for radius in (12, 20))
    return fit_template(noisy(inner_step * inner + outer_step * outer), Template.circle(DISC.centre, 16))


def test_two_equally_plausible_edges_both_show():
    posterior = concentric_steps(1, 1).sample(400)
    radii = np.linalg.norm(posterior.vertices - DISC.centre, axis=-1)
    shares = [(abs(radii - radius).max(1) < 1).mean() for radius in (12, 20)]
    assert min(shares) > 0.2 and sum(shares) > 0.95
    assert 0.2 < posterior.probability()[31, 36 + 17] < 0.8
    low, high = posterior.interval("area")
    assert low < 1.01 * np.pi * 12**2 and high > 0.99 * np.pi * 20**2
    inner, outer = posterior.region()
    assert (outer & ~inner)[
        mask(Hollow(Ellipsoid(DISC.centre, 19.8), Ellipsoid(DISC.centre, 12.2)), SIZE)
    ].all()


@pytest.mark.parametrize(("steps", "radius"), [((1, 0.2), 12), ((0.2, 1), 20)])
def test_a_much_fainter_edge_is_no_rival(steps, radius):
    draws = concentric_steps(*steps).sample(100).vertices
    assert abs(Ellipsoid(DISC.centre, radius).distance(draws)).max() < 1


def test_with_no_evidence_the_draws_spread_about_the_template():
    draws = (
        fit_template(noisy(np.zeros(SIZE)), START, prior=priors.Matern(amplitude=0.05)).sample(400).vertices
    )
    radii = np.linalg.norm(draws - START.centre, axis=-1)
    assert abs(np.median(radii) - 14) < 0.5 and radii.std(0).min() > 0.04 * 14


def test_the_spread_follows_the_noise_and_agrees_with_the_gaussian_approximation():
    fits = [fit_template(noisy(render(BLOB, SIZE), sigma), START) for sigma in (0.05, 0.2)]
    quiet, loud = spreads = [fit.sample(400).uncertainty.mean() for fit in fits]
    assert 2.5 < loud / quiet < 5
    np.testing.assert_allclose(spreads, [fit.uncertainty.mean() for fit in fits], rtol=0.25)


@pytest.fixture(scope="module")
def trials():
    """Random smooth shapes of varied size, blur and noise, each with its posterior."""
    rng, made = np.random.default_rng(0), []
    for seed in range(TRIALS):
        roughness = rng.uniform(0.02, 0.1)
        waves = {k: (rng.normal(0, roughness * (2 / k) ** 2), rng.uniform(0, 7)) for k in range(2, 9)}
        shape = Lobed(24 + rng.uniform(-2, 2, 2), rng.uniform(9, 13), waves)
        image = noisy(render(shape, (48, 48), rng.uniform(0.8, 1.5)), rng.uniform(0.1, 0.3), seed)
        made.append((shape, fit_template(image, Template.circle((24, 24), 11)).sample(200, seed)))
    return made


def test_the_true_area_ranks_uniformly_among_the_draws(trials):
    ranks = [(posterior.values("area") < shape.size).mean() for shape, posterior in trials]
    assert stats.kstest(ranks, "uniform").pvalue > 0.005


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_area_intervals_cover_the_truth_as_often_as_they_claim(trials, level):
    intervals = [(shape.size, *posterior.interval("area", level)) for shape, posterior in trials]
    hits = sum(low < truth < high for truth, low, high in intervals)
    assert fewest_hits(TRIALS, level) <= hits <= most_hits(TRIALS, level)


def test_the_whole_true_outline_lies_in_a_narrow_region(trials):
    hits, widths = 0, []
    for shape, posterior in trials:
        truth, (inner, outer) = mask(shape, (48, 48)), posterior.region(0.95)
        hits += (inner <= truth).all() and (truth <= outer).all()
        widths.append((outer & ~inner).sum() / (2 * np.pi * shape.radius))
    assert hits >= fewest_hits(TRIALS, 0.95) and np.median(widths) < 1.5


def test_each_vertex_errs_by_about_its_stated_uncertainty(trials):
    scores = np.concatenate([shape.distance(p.mean) / p.uncertainty for shape, p in trials])
    assert 0.75 < np.sqrt(np.mean(scores**2)) < 1.25

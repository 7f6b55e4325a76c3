"""Posteriors over warps, against dense Gaussian-process formulas and simulation."""

import numpy as np
import pytest
from known_warps import ripple, scatter
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator
from scipy.special import gamma, kv, logsumexp
from scipy.stats import multivariate_normal

from napari_robust_templates import warps
from napari_robust_templates.warps.regression import Design, regress

every_prior = pytest.mark.parametrize("name", list(warps.WarpPrior.members))
bent_priors = pytest.mark.parametrize("name", ["bspline", "thin_plate", "clamped_plate", "fluid"])
dimensions = pytest.mark.parametrize("ndim", [2, 3])


def model_of(name, points, pose=None):
    pose = pose or warps.AffineWarp.identity(points.shape[1])
    return warps.WarpPrior.resolve(name, "prior").model(points, pose)


def noisy(points, sigma=0.3, seed=2):
    return points + sigma * np.random.default_rng(seed).standard_normal(points.shape)


def learnt(model, destinations, precision, rounds=8):
    return [model.fit(destinations, precision) for _ in range(rounds)][-1]


@pytest.mark.parametrize("name", ["affine", "bspline", "thin_plate", "clamped_plate"])
@dimensions
def test_regression_is_the_dense_gaussian_process(name, ndim):
    x, precision = scatter(40, ndim), np.append(np.linspace(1, 9, 30), np.zeros(10))
    y = noisy(ripple(x))
    fit = model_of(name, x).fit(np.where(precision[:, None] > 0, y, np.nan), precision)
    prior, gaps = fit.design.features * fit.prior @ fit.design.features.T, (y - x)[:30]
    total = prior[:30, :30] + np.diag(1 / precision[:30])
    gain = np.linalg.solve(total, prior[:30]).T
    assert_allclose(fit.moved, x + gain @ gaps, atol=1e-6)
    assert_allclose(fit.variances, (prior - gain @ prior[:30]).diagonal(), rtol=1e-5)
    density = multivariate_normal(cov=total).logpdf(gaps.T).sum()
    assert fit.log_evidence == pytest.approx(density + ndim / 2 * np.log(2 * np.pi / precision[:30]).sum())


@dimensions
def test_spline_prior_is_matern(ndim):
    line = 50 + np.outer([0, 5, 10, 20], np.eye(ndim)[0])
    model = model_of("bspline", scatter(500, ndim))
    amplitude, reach, order, radius = 0.1, 0.5, 3.0, model.basis.radius
    model.settings = np.log([amplitude, *[reach] * ndim, order])
    prior = model.fit(model.points, np.full(500, 1e6), learn=False).prior
    waves = model.basis.features(line, len(prior))[:, ndim + 1 :]
    r = np.sqrt(2 * order) * np.maximum(line[:, 0] - 50, 1e-6) / (reach * radius)
    matern = 2 ** (1 - order) / gamma(order) * r**order * kv(order, r)
    # The coarse control grid of 3-D damps the waves a little.
    covariance = waves * prior[ndim + 1 :] @ waves[0]
    assert_allclose(covariance, (amplitude * radius) ** 2 * matern, rtol={2: 0.1, 3: 0.25}[ndim])


@pytest.mark.parametrize(("ndim", "kernel"), [(1, "cubic"), (2, "thin_plate_spline"), (3, "linear")])
def test_thin_plate_interpolates_as_scipy_does(ndim, kernel):
    x, between = scatter(15, ndim), scatter(50, ndim, 3)
    model = model_of("thin_plate", x)
    model.basis.affine.pose_prior *= 1000  # SciPy's affine part is free
    warp = model.fit(ripple(x), np.full(15, 1e5)).warp
    assert_allclose(warp(between), RBFInterpolator(x, ripple(x), kernel=kernel, degree=1)(between), atol=0.03)


@pytest.mark.parametrize("name", ["thin_plate", "clamped_plate"])
def test_plate_amplitude_has_the_highest_evidence(name):
    x, precision = scatter(100, 2), np.full(100, 11.0)
    model, y, evidences = model_of(name, x), noisy(ripple(x)), []
    learnt(model, y, precision, 2)
    for amplitude in model.amplitude * np.array([0.85, 1, 1.15]):
        model.amplitude = amplitude
        evidences.append(model.fit(y, precision, learn=False).log_evidence)
    assert np.argmax(evidences) == 1


@pytest.mark.parametrize("name", ["rigid", "similarity"])
def test_rotation_evidence_is_the_average_over_the_prior(name):
    x, rng = scatter(6, 2), np.random.default_rng(0)
    y, centre, radius = noisy(x, 12), (x.min(0) + x.max(0)) / 2, np.sqrt(x.var(0).sum())
    shifts, turns = rng.standard_normal((2, 200_000, 2)) @ [1, 1j]
    turns *= 0.2 / np.sqrt(2)
    factors = np.exp(1j * turns.imag) if name == "rigid" else 1 + turns
    gaps = np.outer(factors, (x - centre) @ [1, 1j]) + radius * shifts[:, None] - (y - centre) @ [1, 1j]
    truth = logsumexp(-(abs(gaps) ** 2).sum(1) / 288) - np.log(len(gaps))
    assert model_of(name, x).fit(y, np.full(6, 1 / 144)).log_evidence == pytest.approx(truth, abs=0.15)


@every_prior
@dimensions
def test_a_fit_agrees_with_itself_and_its_draws(name, ndim):
    x, rng = scatter(60, ndim), np.random.default_rng(0)
    fit = learnt(model_of(name, x), noisy(ripple(x)), np.full(60, 11.0))
    close = 1e-3 if name == "bspline" else 1e-7  # a spline follows its cosines far within the noise of 0.3
    assert_allclose(fit.warp(x), fit.moved, atol=close)
    assert_allclose(fit.variances_at(x), fit.variances, rtol=0.05)
    draws = [fit.draw(rng) for _ in range(300)]
    assert_allclose(draws[0].warp(x), draws[0].moved, atol=close)
    spread = np.mean([(draw.moved - fit.moved) ** 2 for draw in draws], (0, 2))
    assert_allclose(spread, fit.variances, rtol=0.3)
    if name in ("rigid", "similarity"):
        for warp in (fit.warp, draws[0].warp):
            size = 1 if name == "rigid" else warp.scale
            assert_allclose(warp.matrix @ warp.matrix.T, size**2 * np.eye(ndim), atol=1e-12)


@every_prior
def test_variances_are_calibrated_on_draws_from_the_prior(name):
    x, unseen, rng, scores = scatter(80, 2), scatter(30, 2, 5), np.random.default_rng(0), []
    # One precise point keeps the fine bends in the draws.
    vague = model_of(name, x).fit(x, np.append(11.0, np.zeros(79)), learn=False)
    for seed in range(40):
        truth = vague.draw(rng).warp
        fit = learnt(model_of(name, x), noisy(truth(x), seed=seed), np.full(80, 1 / 0.09), 4)
        scores.append((fit.warp(unseen) - truth(unseen)) ** 2 / fit.variances_at(unseen)[:, None])
    assert 0.7 < np.mean(scores) < 1.4


@every_prior
def test_a_mirrored_pose_and_no_data(name):
    x, pose = scatter(30, 3), warps.AffineWarp(np.diag([1, -1, 1]), [1, 2, 3])
    fit = model_of(name, x, pose).fit(np.full((30, 3), np.nan), np.zeros(30))
    assert_allclose(fit.moved, pose(x), atol=1e-9)
    assert fit.log_evidence == pytest.approx(0, abs=1e-9)


@every_prior
@pytest.mark.parametrize("unit", [1e-6, 1e4])
def test_the_unit_of_length_does_not_matter(name, unit):
    x = scatter(50, 2)
    y = noisy(ripple(x))
    scaled = warps.fit_warp(unit * (x + 1000), unit * y, name)
    assert_allclose(scaled(unit * (x + 1003)) / unit, warps.fit_warp(x, y, name)(x + 3), atol=1e-5)


@bent_priors
@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_fit_warp_finds_a_bend_and_invents_none(name, ndim):
    x, unseen = scatter(200, ndim), 0.8 * scatter(100, ndim, 5) + 10
    assert (warps.fit_warp(x, noisy(ripple(x)), name)(unseen) - ripple(unseen)).std() < 0.35
    assert (warps.fit_warp(x, noisy(2 * x), name)(unseen) - 2 * unseen).std() < 0.1
    assert_allclose(warps.fit_warp(x, 2 * x, name)(unseen), 2 * unseen, atol=1e-4)


@every_prior
@pytest.mark.parametrize(("count", "rank"), [(2, 3), (20, 1), (20, 2)])
def test_few_flat_and_repeated_points(name, count, rank):
    x = np.tile(scatter(count, rank) @ scatter(rank, 3, 4) / 100, (2, 1))
    fit = learnt(model_of(name, x), x + 2, np.full(len(x), 100.0), 3)
    assert_allclose(fit.moved, x + 2, atol=0.05)
    assert (fit.variances_at(x + 9) > 0).all()
    assert_allclose(warps.fit_warp(x, x + 2, name)(x + 9), x + 11, atol=0.01)


def test_fluid_follows_a_swirl_without_folding():
    def swirl(points):
        z = (points - 50) @ [1, 1j]
        z = z * np.exp(2j * np.exp(-(abs(z) ** 2) / 900))
        return np.column_stack([z.real, z.imag]) + 50

    x, unseen = scatter(400, 2), scatter(200, 2, 5)
    warp = warps.fit_warp(x, noisy(swirl(x), 0.2), "fluid")
    assert (warp(unseen) - swirl(unseen)).std() < 0.3
    assert warp.folded_share([-50, -50], [150, 150], 4000) == 0


def test_fluid_converges_on_a_large_shear():
    x = 2.5 * scatter(600, 2)
    truth = x + 25 * np.sin(x[:, ::-1] / 40)
    fit = learnt(model_of("fluid", x), noisy(truth, 0.5), np.full(600, 4.0), 5)
    assert ((fit.moved - truth) ** 2).mean() < 1.5 * fit.variances.mean()


@dimensions
@pytest.mark.parametrize("count", [49, 300, 700])
def test_cosine_moments_give_the_plain_sums(ndim, count):
    x, rng = scatter(200, ndim), np.random.default_rng(count)
    basis = model_of("bspline", x).basis
    fast, precision = basis.design(x, 700).first(count), rng.random(200) * (rng.random(200) < 0.7)
    prior, destinations = 100 / (1 + np.arange(count)) ** 2, noisy(ripple(x))
    ours, plain = (
        regress(basis, x, d, prior, destinations, precision) for d in (fast, Design(fast.features))
    )
    assert_allclose(ours.coefficients, plain.coefficients, atol=1e-8)
    assert_allclose(ours.variances, plain.variances, rtol=1e-8)
    assert ours.log_evidence == pytest.approx(plain.log_evidence)

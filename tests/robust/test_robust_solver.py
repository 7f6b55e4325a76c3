"""The solver and the choice of smoothness against dense linear algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from napari_robust_templates.robust.rho import Huber, Quadratic, Tukey
from napari_robust_templates.robust.scale import robust_scale
from napari_robust_templates.robust.smoothness import score_spectra
from napari_robust_templates.robust.solver import normal_equations, reweighted_regression, solve

seeds = st.integers(0, 2**32 - 1)


def log_evidence(design, data, variances):
    """log p(data) - log p(data | x = 0), for unit noise and x ~ N(0, variances)."""
    marginal = stats.multivariate_normal(cov=design * variances @ design.T + np.eye(len(data)))
    return marginal.logpdf(data) - stats.norm.logpdf(data).sum()


def posterior(design, data, variances):
    return solve(np.tril(design.T @ design), design.T @ data, 1 / variances)


def scores(design, data, current, spectra):
    found = posterior(design, data, current)
    return score_spectra(found.mean, found.variance, 1 / current, spectra, np.zeros(len(spectra)))


@given(seeds, st.sampled_from([0, 1, 31, 32, 33, 70]), st.integers(1, 12), st.integers(1, 4))
def test_normal_equations(seed, groups, size, local):
    rng = np.random.default_rng(seed)
    design, owner = rng.normal(size=(groups, size)), np.sort(rng.integers(local, size=size))
    roots, gradient = rng.normal(size=(groups, local, local)), rng.normal(size=(groups, local))
    curvature, weights, at = roots @ roots.mT, rng.random(groups), rng.normal(size=size)
    jacobian = design[:, None] * (owner == np.arange(local)[:, None])
    dense = np.einsum("i,iak,iab,ibl->kl", weights, jacobian, curvature, jacobian)
    hessian, pull = normal_equations(design, owner, curvature, gradient, weights, at)
    np.testing.assert_allclose(hessian, np.tril(dense), atol=1e-10)
    np.testing.assert_allclose(
        dense @ at - pull, np.einsum("i,iak,ia->k", weights, jacobian, gradient), atol=1e-10
    )


@given(seeds, st.integers(1, 40), st.integers(1, 30))
def test_mean_covariance_and_evidence(seed, count, size):
    rng = np.random.default_rng(seed)
    design, data = rng.normal(size=(count, size)), 3 * rng.normal(size=count)
    variances = 10 ** rng.uniform(-4, 2, size)
    found = posterior(design, data, variances)
    covariance = np.linalg.inv(design.T @ design + np.diag(1 / variances))
    np.testing.assert_allclose(found.mean, covariance @ design.T @ data, atol=1e-7)
    np.testing.assert_allclose(found.root.T @ found.root, covariance, atol=1e-7)
    np.testing.assert_allclose(found.variance, np.diag(covariance), rtol=1e-7)
    assert not np.triu(found.root, 1).any()
    assert found.log_evidence == pytest.approx(log_evidence(design, data, variances), abs=1e-6)


def test_without_data_the_posterior_is_the_prior():
    found = solve(np.zeros((3, 3)), np.zeros(3), np.array([0.25, 1, 1e12]))
    np.testing.assert_allclose(found.variance, [4, 1, 1e-12])
    assert not found.mean.any() and found.log_evidence == pytest.approx(0, abs=1e-12)


def test_repeated_columns_and_a_weak_prior_still_predict_the_data():
    rng = np.random.default_rng(0)
    design = np.tile(rng.normal(size=(50, 6)), 3) * 1e3
    data = design @ rng.normal(size=18)
    found = posterior(design, data, np.full(18, 1e4))
    np.testing.assert_allclose(design @ found.mean, data, atol=1e-2)


def line_with_outliers():
    rng = np.random.default_rng(2)
    design = np.column_stack([np.ones(200), rng.normal(size=200)])
    return design, design @ [1, -2] + 0.1 * rng.normal(size=200) + 8 * (np.arange(200) < 30)


def test_quadratic_regression_is_weighted_ridge_regression():
    (design, targets), precision = line_with_outliers(), np.array([3.0, 20.0])
    weights = np.linspace(0, 2, 200)
    expected = np.linalg.solve(design.T * weights @ design + np.diag(precision), design.T * weights @ targets)
    found = reweighted_regression(design, targets, weights, precision, Quadratic(), 1e-9, 3)
    np.testing.assert_allclose(found, expected)


def test_huber_regression_agrees_with_scipy():
    design, targets = line_with_outliers()
    found = reweighted_regression(design, targets, np.ones(200), np.full(2, 1e-9), Huber(), 1e-9, 60)
    corner = Huber().constant * robust_scale(targets - design @ found)
    expected = optimize.least_squares(lambda x: design @ x - targets, [0, 0], loss="huber", f_scale=corner)
    np.testing.assert_allclose(found, expected.x, atol=1e-4)


def test_tukey_regression_ignores_outliers():
    found = reweighted_regression(*line_with_outliers(), np.ones(200), np.full(2, 1e-9), Tukey(), 1e-9, 12)
    np.testing.assert_allclose(found, [1, -2], atol=0.025)


@given(seeds, st.sampled_from([1, 5, 32, 33, 70]))
def test_scores_are_exact_for_an_orthogonal_design(seed, size):
    rng = np.random.default_rng(seed)
    design = np.linalg.qr(rng.normal(size=(80, size)))[0] * rng.uniform(0, 20, size)
    data, spectra = 2 * rng.normal(size=80), 10 ** rng.uniform(-4, 1, (4, size))
    expected = [log_evidence(design, data, row) for row in spectra]
    np.testing.assert_allclose(scores(design, data, spectra[0], spectra), expected, atol=1e-6)


@given(seeds)
def test_scores_have_the_exact_gradient_for_any_design(seed):
    rng = np.random.default_rng(seed)
    design, data = rng.normal(size=(12, 8)) + 1, 2 * rng.normal(size=12)
    current = 10 ** rng.uniform(-2, 0, 8)
    pair = current * np.exp(np.outer([-1e-5, 1e-5], rng.normal(size=8)))
    expected = np.diff([log_evidence(design, data, row) for row in pair])
    np.testing.assert_allclose(np.diff(scores(design, data, current, pair)), expected, atol=1e-10)


def test_repeating_the_choice_climbs_to_the_exact_optimum():
    rng = np.random.default_rng(3)
    design, profile = rng.normal(size=(60, 20)) + 0.3, 1 / np.arange(1, 21) ** 2
    data = design @ rng.normal(0, np.sqrt(profile)) + rng.normal(size=60)
    spectra, chosen = np.outer(np.geomspace(1e-3, 1e3, 31), profile), 0
    for _ in range(6):
        chosen = scores(design, data, spectra[chosen], spectra).argmax()
    assert chosen == np.argmax([log_evidence(design, data, row) for row in spectra])


def test_very_precise_data_do_not_overflow_and_the_log_prior_adds():
    variance, spectra = np.full(64, 1e-14), np.array([np.full(64, 1e-2), np.full(64, 1e-1)])
    found = score_spectra(np.zeros(64), variance, np.ones(64), spectra, np.array([1.0, -3.0]))
    np.testing.assert_allclose(found, [1, -3] - 32 * np.log([1e12, 1e13]), rtol=1e-9)

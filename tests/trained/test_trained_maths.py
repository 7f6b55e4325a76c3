"""The solver, the priors, completion, the filters and the sampler, against slow and dense versions."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.optimize import minimize
from scipy.stats import chi2
from trained_cases import PRIORS, apart, comma_model, commas, fit_with, model_of, random_turn

import napari_robust_templates as rt
from napari_robust_templates.core.rotations import rotation, turn_angle
from napari_robust_templates.robust.rho import Tukey
from napari_robust_templates.shapes.template import Pose
from napari_robust_templates.trained.deformation import Deformation
from napari_robust_templates.trained.lens import SUMMARIES, Lens
from napari_robust_templates.trained.solver import PosePrior, Sightings, Solver
from napari_robust_templates.trained.starts import best_distinct

SEEDS, DIMENSIONS = st.integers(0, 10**6), st.sampled_from([2, 3])


def problem(seed, ndim, count=40):
    rng = np.random.default_rng(seed)
    shape = Deformation(rng.normal(size=(12, ndim)), rng.normal(0, 0.05, (12, ndim, 5)).astype(np.float32))
    prior = PosePrior(Pose(rng.normal(size=ndim), 7 * random_turn(rng, ndim)), 0.5, 0.1, 0.2)
    directions, spreads = rng.normal(size=(count, ndim)), rng.uniform(0.02, 0.05, count)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    sites, gaps = rng.integers(0, 12, count), rng.normal(0, spreads)
    return Solver(shape, prior), Sightings(
        sites, directions, gaps, spreads, rng.uniform(0.3, 1, count), spreads
    )


def moved(shape, parameters):
    """The points after a shift, a growth, turns in each plane, and the coefficients."""
    ndim = shape.mean.shape[1]
    shift, growth, angles, coefficients = np.split(parameters, [ndim, ndim + 1, 3 * ndim - 2])
    skew = np.zeros((ndim, ndim))
    skew[np.triu_indices(ndim, 1)] = angles
    return (shape.mean + shape.basis @ coefficients) @ expm(skew - skew.T) * np.exp(growth) + shift


def differences(function, at, step=1e-5):
    return np.stack([function(at + h) - function(at - h) for h in step * np.eye(len(at))], -1) / (2 * step)


@given(SEEDS, DIMENSIONS)
def test_a_step_gives_the_dense_gaussian_posterior(seed, ndim):
    solver, seen = problem(seed, ndim)
    spreads = np.repeat([0.5, 0.1, 0.2, 1], [ndim, 1, 2 * ndim - 3, 5])
    slopes = differences(lambda p: moved(solver.deformation, p), 0 * spreads)
    rows, weights = (
        np.einsum("rd,rdp->rp", seen.directions, slopes[seen.sites]),
        seen.shares / seen.spreads**2,
    )
    covariance = np.linalg.inv(rows.T * weights @ rows + np.diag(spreads**-2))
    mean = covariance @ rows.T @ (weights * seen.gaps)
    solver.step(seen)
    np.testing.assert_allclose(solver.root.T @ solver.root, covariance, atol=1e-4)
    np.testing.assert_allclose(solver.world, solver.prior.centre(moved(solver.deformation, mean)), atol=1e-3)
    np.testing.assert_allclose(solver.deviations[ndim:], mean[ndim:], atol=1e-4)


def test_wild_sightings_get_no_weight_unless_they_are_certain():
    (solver, seen), (clean, _), (pinned, _) = (problem(0, 2, 80) for _ in range(3))
    seen.gaps[:4] = 1
    solver.step(seen, Tukey(), 10)
    clean.step(seen.take(np.arange(4, 80)), Tukey(), 10)
    assert not solver.weights[:4].any()
    np.testing.assert_allclose(solver.world, clean.world, atol=1e-3)
    pinned.step(seen.joined(Sightings.of_points(np.array([3]), np.array([[0.3, 0]]), 1e-5)), Tukey(), 3)
    assert abs(pinned.misses[-2:]).max() < 1e-4


def test_a_flat_topped_prior_reaches_its_true_mode():
    plain, seen = problem(1, 2)
    solver = Solver(replace(plain.deformation, flat=5, flat_top=1.0), plain.prior)
    rows = solver.rows(seen).astype(float)
    seen = seen._replace(gaps=rows[:, 4:] @ [0.5, -3, 2, 0, -0.7])

    def cost(parameters):
        misses = (seen.gaps - rows @ parameters) / seen.spreads
        return solver.prior_cost(parameters)[0].sum() + seen.shares @ misses**2 / 2

    best = minimize(cost, np.zeros(9)).x
    solver.step(seen, rounds=3)
    np.testing.assert_allclose(solver.coefficients, best[4:], atol=0.01)


@given(SEEDS, st.sampled_from([1, 3]), st.floats(0, 3))
def test_a_rotation_turns_by_its_angle(seed, count, angle):
    axis = np.random.default_rng(seed).normal(size=count)
    turn = rotation(angle * axis / np.linalg.norm(axis))
    np.testing.assert_allclose(turn @ turn.T, np.eye(len(turn)), atol=1e-12)
    assert turn_angle(turn) == pytest.approx(angle, abs=1e-7)


@pytest.mark.parametrize("prior", PRIORS)
def test_derivatives_match_finite_differences(prior):
    shape = comma_model(prior).deformation
    at = np.random.default_rng(0).normal(0, 2, shape.size)
    np.testing.assert_allclose(shape.linearised(at)[1], differences(shape.points, at, 0.01), atol=1e-5)


def test_the_fluid_does_not_fold_where_a_straight_move_would():
    axis = np.linspace(-1.5, 1.5, 30)
    grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), -1)
    flow = replace(comma_model("fluid").deformation, mean=grid.reshape(-1, 2))

    def least_area(points):
        return np.linalg.det(np.stack(np.gradient(points.reshape(grid.shape), axis=(0, 1)), -1)).min()

    draws, slopes = (
        np.random.default_rng(0).normal(0, 8, (10, flow.size)),
        flow.linearised(np.zeros(flow.size))[1],
    )
    assert min(least_area(flow.mean + slopes @ row) for row in draws) < 0
    assert min(least_area(flow.points(row)) for row in draws) > 0


@pytest.mark.parametrize("prior", PRIORS)
def test_draws_vary_about_as_much_as_the_examples(prior):
    model = comma_model(prior)
    draws, examples = model.draw(300), model.poses.size * model.alignment.aligned
    # A flat top three deviations wide has three times the variance, and more with its tails.
    assert 0.6 < draws.var(0).sum() / examples.var(0).sum() < (7 if prior == "clamped" else 1.6)
    assert apart(draws.mean(0), examples.mean(0)).max() < 1
    np.testing.assert_array_equal(model.draw(3, seed=1), model.draw(3, seed=1))


def test_completion_is_the_conditional_normal():
    model, known = comma_model("normal"), np.arange(16) % 3 == 0
    shape, size, poses = model.deformation, model.poses.size, model.poses
    spreads = np.concatenate([[100, 100, poses.growth, poses.turn], np.ones(shape.size)])
    root = size * differences(lambda p: moved(shape, p), 0 * spreads).reshape(32, -1) * spreads
    rows = np.repeat(known, 2)
    covariance = root @ np.linalg.solve(np.eye(len(spreads)) + root[rows].T @ root[rows] / 0.2**2, root.T)
    gain = covariance[:, rows] / 0.2**2
    # A small move, since the pose is linear only near the mean.
    offsets = 0.1 * (model.shape([1, -1, 1]) - model.mean)
    fit = rt.complete_shape(model, np.where(known[:, None], model.mean + offsets, np.nan), error=0.2)
    np.testing.assert_allclose((fit.vertices - model.mean).ravel(), gain @ offsets.ravel()[rows], atol=0.003)
    expected = np.einsum("nanb->nab", covariance.reshape(16, 2, 16, 2))
    np.testing.assert_allclose(fit.covariances, expected, atol=0.03 * expected.max())


@pytest.mark.parametrize("prior", PRIORS)
def test_completed_landmarks_lie_in_their_ellipses(prior):
    known, squares, trusted = np.isin(np.arange(16), [0, 3, 5, 9, 14]), [], []
    for truth in commas(20, seed=1):
        fit = rt.complete_shape(comma_model(prior), np.where(known[:, None], truth, np.nan))
        misses = (truth - fit.vertices)[~known]
        squares += [*np.einsum("na,nab,nb->n", misses, np.linalg.inv(fit.covariances[~known]), misses)]
        trusted.append(fit.verdict.ok)
    # Smooth maps of space can only approximate the three modes that made these shapes.
    least = 0.8 if prior in ("thin_plate", "fluid") else 0.87
    assert np.mean(np.less(squares, chi2.ppf(0.95, 2))) > least and np.mean(trusted) > 0.9
    assert np.median(squares) > 0.25 * chi2.median(2)


@given(SEEDS, st.floats(-3, 3))
def test_completion_keeps_the_known_landmarks_in_any_frame(seed, power):
    rng = np.random.default_rng(seed)
    truth, hidden = commas(1, seed)[0] @ random_turn(rng, 2), rng.permutation(16) < 8
    fit = rt.complete_shape(comma_model(), 10**power * np.where(hidden[:, None], np.nan, truth))
    errors = apart(fit.vertices / 10**power, truth)
    assert errors[~hidden].max() < 0.02 and errors[hidden].mean() < 1


def test_a_mirror_image_is_completed_when_declared_and_doubted_when_not():
    truth = commas(1, seed=2)[0] * [1, -1]
    given = np.where(np.arange(16)[:, None] % 2, np.nan, truth)
    fit = rt.complete_shape(comma_model(), given, mirrored=True)
    assert fit.verdict.ok and apart(fit.vertices, truth).max() < 1
    assert fit.table.estimate["area"] > 0
    assert "mirror" in str(rt.complete_shape(comma_model(), given).verdict)


@given(SEEDS, DIMENSIONS, st.integers(1, 3))
def test_responses_are_windows_times_filters(seed, ndim, channels):
    rng = np.random.default_rng(seed)
    window, reach = tuple(rng.choice([1, 3, 5], ndim).tolist()), (2, *rng.integers(0, 3, ndim - 1).tolist())
    lens = Lens(0.1, np.arange(3), window, reach, False, np.zeros((0, 0), int))
    blocks = rng.standard_normal((3, channels, np.prod(lens.block)), np.float32)
    filters = rng.standard_normal((3, channels * (np.prod(window) + SUMMARIES)), np.float32)
    windows = lens.windows(blocks, np.arange(len(lens.offsets)))
    np.testing.assert_allclose(
        lens.responses(blocks, filters), (windows @ filters[..., None])[..., 0], atol=1e-3
    )
    views = np.lib.stride_tricks.sliding_window_view(blocks[1, 0].reshape(lens.block), window)
    plain = views.reshape(len(lens.offsets), -1)
    expected = (plain - plain.mean(1, keepdims=True)) / np.sqrt(plain.var(1, keepdims=True) + 0.25)
    np.testing.assert_allclose(windows[1, :, : plain.shape[1]], expected, atol=1e-4)


@pytest.mark.parametrize("source", ["landmarks", "image"])
def test_with_a_quadratic_rho_the_draws_are_the_gaussian(source):
    if source == "image":
        fit = fit_with(model_of("leaf"), "leaf", rho="quadratic")
    else:
        fit = rt.complete_shape(
            comma_model(), np.where(np.arange(16)[:, None] % 3, np.nan, commas(1, 5)[0]), 0.3
        )
    posterior, whiten = fit.sample(3000), np.linalg.inv(np.linalg.cholesky(fit.covariances))
    assert abs(whiten @ (posterior.mean - fit.vertices)[..., None]).max() < 0.12
    assert abs(whiten @ posterior.covariances @ whiten.transpose(0, 2, 1) - np.eye(2)).max() < 0.2
    np.testing.assert_allclose(posterior.uncertainty, fit.uncertainty, rtol=0.07)
    assert posterior.verdict.ok


def test_the_best_distinct_trials_pass_over_near_copies_and_poor_scores():
    scores, places = np.array([5, 10, 9, -np.inf, 8]), np.array([6, 0, 0.5, 9, 3]).reshape(5, 1, 1)
    assert best_distinct(scores, places, 1.0, 9) == [1, 4, 0]
    assert best_distinct(scores, places, 1.0, 2) == best_distinct(scores, places, 1.0, 9, slack=0.3) == [1, 4]

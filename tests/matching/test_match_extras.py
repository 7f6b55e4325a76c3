"""Features, directions, covariances, pins, bans and a start."""

import numpy as np
import pytest
from scatter import Scatter, observe, scatter, turn, uniform, waves

import napari_robust_templates as rt
from napari_robust_templates.warps import AffineWarp

TWINS = 60


def twinned(ndim, degrees=0):
    """Rows i and TWINS + i lie in one place, and each source row's partner is the same target row."""
    rng = np.random.default_rng(ndim)
    points = uniform(400, ndim, rng)
    points[TWINS : 2 * TWINS] = points[:TWINS] + rng.normal(0, 1e-3, (TWINS, ndim))
    warp = waves(points, rng, 0.01, turn(degrees, ndim))
    return Scatter(points, warp(points) + rng.normal(0, 0.04, points.shape), np.arange(400), warp), rng


def twins_right(truth, **extras):
    pairs = rt.match_points(*truth.sets, **extras).pairs
    return truth.right(pairs[pairs[:, 0] < 2 * TWINS]).sum() / (2 * TWINS)


def as_set(pairs):
    return set(map(tuple, np.asarray(pairs).tolist()))


@pytest.mark.parametrize("ndim", [2, 3])
def test_features_tell_twins_apart_on_any_scale(ndim):
    truth, rng = twinned(ndim)
    sizes = rng.normal(size=400)
    sizes[TWINS : 2 * TWINS] = sizes[:TWINS] - 1.5 * np.sign(sizes[:TWINS])
    assert twins_right(truth) < 0.7
    assert twins_right(truth, features=(sizes, 50 * np.exp(sizes + rng.normal(0, 0.1, 400)))) > 0.95


def test_features_that_mean_nothing_do_no_harm():
    truth, rng = scatter(500), np.random.default_rng(1)
    features = [rng.normal(size=(len(points), 3)) for points in truth.sets]
    assert truth.f1(rt.match_points(*truth.sets, features=features)) > 0.96


@pytest.mark.parametrize("ndim", [2, 3])
def test_directions_tell_twins_apart_turn_with_the_warp_and_have_no_sign(ndim):
    truth, rng = twinned(ndim, 70)
    ours = rng.normal(size=(400, ndim))
    ours /= np.linalg.norm(ours, axis=1, keepdims=True)
    first, second = ours[:TWINS], ours[TWINS : 2 * TWINS]
    second -= np.vecdot(first, second)[:, None] * first
    second /= np.linalg.norm(second, axis=1, keepdims=True)
    theirs = (ours @ turn(70, ndim).T + rng.normal(0, 0.1, ours.shape)) * rng.choice([-3, 2], (400, 1))
    assert twins_right(truth) < 0.7
    assert twins_right(truth, directions=(ours, theirs)) > 0.95


@pytest.mark.parametrize("side", ["source", "target"])
def test_covariances_tell_twins_apart(side):
    """Each twin errs along one axis, and its partner can lie only on that line."""
    truth, rng = twinned(2, 60)
    spreads = np.full((400, 2), 0.005)
    spreads[:TWINS, 0] = spreads[TWINS : 2 * TWINS, 1] = 0.15
    errors, none = spreads * rng.normal(size=(400, 2)), np.zeros(400)
    carried = turn(60) @ (spreads[:, None] ** 2 * np.eye(2)) @ turn(60).T
    if side == "source":
        sets, covariances = (truth.source, truth.warp(truth.source + errors)), (spreads**2, none)
    else:
        sets, covariances = (truth.source + errors, truth.warp(truth.source)), (none, carried)
    truth = Scatter(*sets, truth.partner, truth.warp)
    assert twins_right(truth) < 0.7
    assert twins_right(truth, covariances=covariances) > 0.9


def test_noise_is_what_the_covariances_leave_unexplained():
    truth = scatter(800, noise=0.05)
    covariances = np.zeros(len(truth.source)), np.full(len(truth.target), 0.04**2)
    np.testing.assert_allclose(rt.match_points(*truth.sets, covariances=covariances).noise, 0.03, rtol=0.25)


def test_pinning_one_twin_settles_the_other():
    truth, _ = twinned(2)
    assert twins_right(truth, pinned=truth.pairs[:TWINS]) > 0.95


def test_forbidding_the_wrong_twin_settles_both():
    truth, _ = twinned(2)
    assert twins_right(truth, forbidden=truth.pairs[:TWINS] + np.array([0, TWINS])) > 0.95


def test_forbidden_pairs_are_never_made_or_drawn():
    truth = scatter()
    match = rt.match_points(*truth.sets, forbidden=truth.pairs[:20])
    for result in (match, match.sample(40)):
        assert not as_set(result.pairs) & as_set(truth.pairs[:20])
        assert len(as_set(result.pairs) & as_set(truth.pairs)) > 0.95 * (len(truth.pairs) - 20)


@pytest.mark.parametrize("rank", [1, 12, -1], ids=["next door", "a few spacings off", "across the set"])
def test_a_wrong_pin_holds_and_spoils_no_other_pairs(rank):
    truth = scatter(500)
    row, partner = truth.pairs[0]
    pin = row, np.linalg.norm(truth.target - truth.target[partner], axis=1).argsort()[rank]
    match = rt.match_points(*truth.sets, pinned=[pin])
    assert pin in as_set(match.pairs)
    assert match.probability[match.pairs[:, 0] == row] > 0.99
    assert truth.f1(match) > 0.95


@pytest.mark.parametrize("rank", [1, -1], ids=["next door", "across the set"])
def test_a_wrong_pin_holds_in_the_draws(rank):
    truth = scatter(500)
    row, partner = truth.pairs[0]
    pin = row, np.linalg.norm(truth.target - truth.target[partner], axis=1).argsort()[rank]
    posterior = rt.match_points(*truth.sets, pinned=[pin]).sample(40)
    assert pin in as_set(posterior.pairs)
    assert truth.f1(posterior) > 0.95


def test_pins_hold_in_a_set_too_large_to_fit_whole():
    truth = scatter(25_000, bend=0.005)
    pins = np.column_stack([truth.pairs[:2, 0], truth.pairs[1::-1, 1]])
    match = rt.match_points(*truth.sets, pinned=pins)
    assert as_set(pins) <= as_set(match.pairs)
    assert truth.f1(match) > 0.97


def half_turn_symmetric():
    """A set that fits itself just as well either way up. The truth is upside down."""
    rng = np.random.default_rng(3)
    half = uniform(200, 2, rng) * [1, 2] - [0, 200**0.5]
    return observe(np.concatenate([half, -half]) * 0.7, np.negative, rng, noise=0.03, missing=0)


def test_pins_choose_between_poses_that_fit_alike():
    truth = half_turn_symmetric()
    assert truth.f1(rt.match_points(*truth.sets)) < 0.1
    assert truth.f1(rt.match_points(*truth.sets, pinned=truth.pairs[:4])) > 0.97


def test_a_rough_start_chooses_between_poses_that_fit_alike():
    truth = half_turn_symmetric()
    match = rt.match_points(*truth.sets, start=AffineWarp(turn(175), np.array([0.4, -0.3])))
    assert truth.f1(match) > 0.97


def test_an_earlier_warp_is_a_start():
    truth = scatter(500, matrix=turn(120), bend=0.03)
    start = rt.match_points(*truth.sets).warp
    assert truth.f1(rt.match_points(*truth.sets, start=start)) > 0.96


@pytest.mark.parametrize("matrix", [np.diag([3.0, 1, 1]), np.diag([-1.0, 1])], ids=["stretched", "mirrored"])
def test_a_start_carries_what_the_search_does_not_try(matrix):
    truth = scatter(500, len(matrix), matrix=matrix, bend=0.01)
    centre = truth.source.mean(0)
    match = rt.match_points(*truth.sets, start=AffineWarp(matrix, centre - matrix @ centre))
    assert truth.f1(match) > 0.96

"""The pairs, the warp and the noise, against the simulated truth."""

import numpy as np
import pytest
from scatter import observe, scatter, turn, uniform, waves

import napari_robust_templates as rt
from napari_robust_templates.robust.rho import Rho
from napari_robust_templates.warps import WarpPrior

LINEAR = {
    "rigid": lambda ndim: turn(25, ndim),
    "similarity": lambda ndim: 1.4 * turn(25, ndim),
    "affine": lambda ndim: turn(25, ndim) @ (np.diag([1.1, 0.9, 1][:ndim]) + 0.1 * np.eye(ndim, k=1)),
}


def assert_recovered(truth, match, f1=0.96, error=0.03):
    assert truth.f1(match) > f1
    assert truth.warp_error(match.warp) < error
    assert match.verdict.ok, match.verdict


@pytest.mark.parametrize("missing", [0, 0.15, 0.3])
@pytest.mark.parametrize("ndim", [2, 3])
def test_bent_sets_with_missing_points(ndim, missing):
    truth = scatter(600, ndim, missing=missing, noise=0.03)
    match = rt.match_points(*truth.sets)
    assert_recovered(truth, match)
    assert all(len(set(side)) == len(match.pairs) for side in match.pairs.T)


@pytest.mark.parametrize("degrees", [40, 90, 180, 250])
@pytest.mark.parametrize("ndim", [2, 3])
def test_any_rotation(ndim, degrees):
    truth = scatter(500, ndim, degrees, matrix=turn(degrees, ndim), shift=100.0)
    assert_recovered(truth, rt.match_points(*truth.sets))


@pytest.mark.parametrize("degrees", [0, 130])
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.usually("2-130", "3-0")
def test_sets_that_only_half_overlap(ndim, degrees):
    truth = scatter(900, ndim, 1, overlap=0.5, matrix=turn(degrees, ndim), bend=0.01)
    assert_recovered(truth, rt.match_points(*truth.sets), f1=0.95)


def test_a_heavy_tailed_rho_keeps_the_pairs_in_heavy_tails():
    rng = np.random.default_rng(6)
    points = uniform(800, 3, rng)
    spread = 0.02 / np.sqrt(rng.chisquare(3, (800, 1)) / 3)
    truth = observe(points, waves(points, rng), rng, noise=spread)
    gaussian, student = (truth.f1(rt.match_points(*truth.sets, rho=rho)) for rho in ("quadratic", "cauchy"))
    assert student > max(gaussian, 0.98)


@pytest.mark.parametrize("scale", [1e-3, 0.6, 1.5, 250])
@pytest.mark.parametrize("ndim", [2, 3])
def test_sets_in_different_units(ndim, scale):
    truth = scatter(500, ndim, 2, matrix=scale * turn(15, ndim), noise=0.04 * scale)
    match = rt.match_points(*truth.sets)
    assert_recovered(truth, match, error=0.03 * scale)
    np.testing.assert_allclose(match.noise, 0.04 * scale, rtol=0.2)


@pytest.mark.parametrize(("count", "ndim"), [(4000, 2), (4000, 3), (30_000, 2), (30_000, 3)])
def test_sets_too_large_to_search_or_to_fit_whole(count, ndim):
    truth = scatter(count, ndim, 3, bend=0.01)
    match = rt.match_points(*truth.sets)
    assert_recovered(truth, match, f1=0.97)
    assert match.source_unmatched.shape == match.uncertainty.shape == (len(truth.source),)
    assert match.source_unmatched.mean() == pytest.approx((truth.partner < 0).mean(), abs=0.01)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("prior", WarpPrior.members)
def test_every_prior_on_data_of_its_kind(prior, ndim):
    kind = {"bend": 0, "matrix": LINEAR[prior](ndim)} if prior in LINEAR else {}
    truth = scatter(400, ndim, 4, **kind)
    match = rt.match_points(*truth.sets, prior)
    assert_recovered(truth, match, error=0.01 if prior in LINEAR else 0.04)
    if prior in LINEAR:
        np.testing.assert_allclose(match.warp.matrix, kind["matrix"], atol=0.005)


@pytest.mark.parametrize("rho", Rho.members)
def test_every_rho(rho):
    truth = scatter(500, 2, 5)
    assert_recovered(truth, rt.match_points(*truth.sets, rho=rho))


@pytest.mark.parametrize("noise", [(0.01, 0.01), (0.03, 0.09), (0.12, 0.04, 0.04)], ids=str)
def test_the_noise_is_estimated_on_each_axis(noise):
    match = rt.match_points(*scatter(1000, len(noise), 7, noise=np.array(noise)).sets)
    np.testing.assert_allclose(match.noise, noise, rtol=0.12)


@pytest.mark.parametrize(("count", "ndim"), [(30, 2), (200, 2), (500, 2), (200, 3)])
@pytest.mark.usually("30-2", "200-3")
def test_unrelated_sets_are_not_ok(count, ndim):
    rng = np.random.default_rng(count)
    verdict = rt.match_points(uniform(count, ndim, rng), uniform(count, ndim, rng)).verdict
    assert not verdict.ok
    assert "unrelated" in str(verdict)


@pytest.mark.parametrize("prior", LINEAR)
def test_a_prior_that_is_too_stiff_is_not_ok(prior):
    verdict = rt.match_points(*scatter(500, 2, 8, bend=0.03).sets, prior).verdict
    assert not verdict.ok
    assert "prior" in str(verdict)


def test_noise_beyond_the_spacing_still_lays_one_outline_on_the_other():
    turns = np.linspace(0, 2 * np.pi, 90, endpoint=False)
    radii = 1 + 0.4 * np.cos(2 * turns) + 0.25 * np.sin(3 * turns)
    points = radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    rng = np.random.default_rng(0)
    truth = observe(points, waves(points, rng, 0.04), rng, noise=0.15, missing=0)
    match = rt.match_points(*truth.sets)
    assert not match.verdict.ok
    assert truth.warp_error(match.warp) < 0.09
    assert match.noise.mean() == pytest.approx(0.15, rel=0.3)

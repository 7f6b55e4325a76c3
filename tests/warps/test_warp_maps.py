"""Each kind of warp against an independent formula, and what all of them share."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_warps import KINDS, make_warp, scatter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import NdBSpline
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from napari_robust_templates import InputError, warps
from napari_robust_templates.core.storage import load

dimensions = pytest.mark.parametrize("ndim", [1, 2, 3])
kinds = pytest.mark.parametrize("kind", KINDS)


def scipy_field(warp):
    sizes = np.array(warp.coefficients.shape[:-1])
    spline = NdBSpline(tuple(np.arange(-2.0, size + 2) for size in sizes), warp.coefficients, 3)
    return lambda x: spline(((x - warp.origin) / warp.step).clip(1, sizes - 2))


@dimensions
def test_bspline_is_scipys_within_the_grid_and_constant_beyond(ndim):
    warp, points = make_warp("bspline", ndim), 4 * scatter(500, ndim) - 150
    assert_allclose(warp(points), warp.linear(points) + scipy_field(warp)(points), atol=1e-11)


@dimensions
def test_flow_solves_its_differential_equation(ndim):
    warp, points = make_warp("flow", ndim, strength=6), scatter(10, ndim)
    field = scipy_field(warp)
    path = solve_ivp(lambda t, x: field(x.reshape(-1, ndim)).ravel(), (0, 1), points.ravel(), rtol=1e-8)
    assert_allclose(warp(points), warp.linear(path.y[:, -1].reshape(-1, ndim)), atol=2e-3)


@dimensions
def test_thin_plate_kernel(ndim):
    warp, points = make_warp("thin_plate", ndim), 30 * scatter(200, ndim) - 1500
    r = cdist(points, warp.knots) / warp.radius
    green = {1: r**3, 2: r**2 * np.log(r), 3: -r}[ndim]
    assert_allclose(warp(points), warp.linear(points) + green @ warp.weights, rtol=1e-11)
    assert np.isfinite(warp.jacobian(warp.knots)).all()


@dimensions
def test_clamped_plate_is_boggios_integral_and_affine_outside(ndim):
    warp = make_warp("clamped_plate", ndim)

    def boggio(x, y):
        r = np.linalg.norm(x - y)
        top = np.sqrt((x @ x) * (y @ y) - 2 * x @ y + 1) / r
        return r ** (4 - ndim) * quad(lambda v: (v * v - 1) * v ** (1 - ndim), 1, top)[0]

    points = scatter(5, ndim)
    green = np.array([[boggio((x - 50) / 90, (y - 50) / 90) for y in warp.knots] for x in points])
    assert_allclose(warp(points) - warp.linear(points), (2 - ndim / 2) * green @ warp.weights)
    rim = 50 + 89.9999 * np.eye(ndim)
    assert_allclose(warp.jacobian(rim), warp.linear.jacobian(rim), atol=1e-6)
    assert_array_equal(warp(points + 200), warp.linear(points + 200))


@kinds
@dimensions
def test_jacobian_is_the_finite_difference(kind, ndim):
    warp, points = make_warp(kind, ndim), 3 * scatter(100, ndim) - 100
    columns = [(warp(points + step) - warp(points - step)) / 2e-3 for step in 1e-3 * np.eye(ndim)]
    assert_allclose(warp.jacobian(points), np.stack(columns, -1), atol=3e-5)


@given(st.sampled_from(KINDS), st.integers(1, 3), st.integers(0, 1000))
def test_round_trip(kind, ndim, seed):
    warp, points = make_warp(kind, ndim, seed), scatter(50, ndim, seed)
    assert_allclose(warp.inverse(warp(points)), points, atol=1e-6)
    assert_allclose(warp.then(warp.inverted)(points), points, atol=1e-6)
    assert not warp.folds(points).any()


@given(st.sampled_from(KINDS), st.sampled_from(KINDS))
def test_composition(first, second):
    a, b, points = make_warp(first, 2), make_warp(second, 2, seed=5), scatter(20, 2)
    assert_allclose(a.then(b)(points), b(a(points)))


@kinds
def test_shapes_missing_points_and_saving(kind, tmp_path):
    warp, points = make_warp(kind, 2), scatter(12, 2).reshape(3, 4, 2)
    assert warp.jacobian(points).shape == (3, 4, 2, 2) and warp.folds(points).shape == (3, 4)
    assert warp([1, 2]).shape == (2,) and warp.inverse(np.zeros((0, 2))).shape == (0, 2)
    for direction in (warp, warp.inverse):
        assert np.isfinite(direction([[np.nan, 1], [np.inf, 1], [1, 1]])).all(1).tolist() == [0, 0, 1]
    assert_array_equal(load(warp.save(tmp_path / "warp"))(points), warp(points))


def test_many_points_agree_with_few():
    warp, points = make_warp("bspline", 2), scatter(50_000, 2)
    assert_allclose(warp.inverse(points)[::999], warp.inverse(points[::999]))


@dimensions
def test_a_field_that_folds_a_spline_does_not_fold_a_flow(ndim):
    spline, flow = make_warp("bspline", ndim, 2, strength=20), make_warp("flow", ndim, 2, strength=20)
    box, points = ([0] * ndim, [100] * ndim, 2000), scatter(1000, ndim)
    assert spline.folded_share(*box) > 0.02 and flow.folded_share(*box) == 0
    # A bounded displacement leaves every point with a preimage.
    assert_allclose(spline(spline.inverse(points)), points, atol=1e-4)
    assert_allclose(flow.inverse(flow(points)), points, atol=1e-4)


def test_folded_share_of_a_parabola_and_of_a_mirror():
    controls = np.arange(-1.0, 12)[:, None]  # y = x - x² / 8 + constant, which turns back at 4
    warp = warps.BSplineWarp(warps.AffineWarp.identity(1), [-1], 1, -(controls**2) / 8)
    mirror = warps.AffineWarp([[-1]], [0])
    assert warp.folded_share([0], [10]) == pytest.approx(0.6, abs=1e-3)
    assert warp.then(mirror).folded_share([0], [10]) == pytest.approx(0.6, abs=1e-3)
    assert not mirror.folds([0])


def test_fit_linear_agrees_with_scipy_and_numpy():
    x, y, weights = scatter(30, 3), scatter(30, 3, 2), scatter(30, 1, 3)[:, 0]
    centred = [p - np.average(p, 0, weights) for p in (y, x)]
    turn = Rotation.align_vectors(*centred, weights)[0].as_matrix()
    assert_allclose(warps.fit_linear(x, y, weights, "rigid").matrix, turn, atol=1e-10)
    assert_allclose(warps.fit_linear(x, 3 * x @ turn.T + 1, weights, "similarity").matrix, 3 * turn)
    design, root = np.column_stack([x, np.ones(30)]), np.sqrt(weights)[:, None]
    assert_allclose(warps.fit_linear(x, y, weights)(x), design @ np.linalg.lstsq(design * root, y * root)[0])


@pytest.mark.parametrize("kind", ["rigid", "similarity", "affine"])
@pytest.mark.parametrize("rank", [0, 1, 2])
def test_fit_linear_invents_nothing_for_flat_points(kind, rank):
    points = scatter(20, rank) @ scatter(rank, 3, 4) / 50 + 0.1
    assert_allclose(warps.fit_linear(points, points + 7, kind=kind).matrix, np.eye(3), atol=1e-6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda w: w(np.zeros((4, 3))), "2 coordinates"),
        (lambda w: w("here"), "numbers"),
        (lambda w: w.then(warps.AffineWarp.identity(3)), "3-D"),
        (lambda w: w.then(np.eye(2)), "only by a warp"),
        (lambda w: w.folded_share([0], [1]), "corner"),
        (lambda w: replace(w, step=0), "step"),
        (lambda w: replace(w, origin=[0]), "origin"),
        (lambda w: replace(w, coefficients=np.zeros((3, 5, 2))), "at least 4"),
        (lambda w: replace(make_warp("clamped_plate", 2), radius=1), "inside the ball"),
        (lambda w: replace(make_warp("thin_plate", 2), weights=np.zeros((2, 2))), "weights"),
        (lambda w: make_warp("flow", 2, strength=1e9)([0, 0]), "too steep"),
        (lambda w: warps.AffineWarp(np.eye(3), [0, 0]), "matrix"),
        (lambda w: warps.AffineWarp(np.ones((2, 2)), [0, 0]).inverted, "singular"),
        (lambda w: warps.fit_linear(np.eye(2), np.eye(3)), "target"),
        (lambda w: warps.fit_linear(np.eye(2), np.eye(2), [0, 0]), "weights"),
        (lambda w: warps.fit_linear(np.eye(2), np.eye(2), kind="bent"), "kind"),
        (lambda w: warps.fit_warp(np.zeros((0, 2)), np.zeros((0, 2))), "at least one"),
        (lambda w: warps.fit_warp(np.ones((5, 2)), scatter(5, 2)), "distinct"),
        (lambda w: warps.fit_warp(scatter(5, 2), scatter(5, 2) * [1, 0]), "flat"),
        (lambda w: warps.fit_warp(np.eye(2), np.eye(2) * np.nan), "finite"),
        (lambda w: warps.fit_warp(np.eye(2), np.eye(2), "rubber"), "thin_plate"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(InputError, match=words):
        call(make_warp("bspline", 2))

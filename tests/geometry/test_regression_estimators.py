import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import napari_robust_templates as rt

# Brownlee's stack loss data (1965). The expected fits are those that R's robustbase prints.
STACK_LOSS = pd.DataFrame(
    {
        "air": [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70],
        "water": [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20],
        "acid": [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91],
    }
)
LOSS = np.array([42, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15])
HIGH_BREAKDOWN = ["lmeds", "lts", "s", "mm", "cm"]
ESTIMATORS = [*HIGH_BREAKDOWN, "m", "gm", "l1", "student_t", "least_squares"]


def _sample(count=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 2))
    return x, 1 + x @ [2, -3] + rng.normal(0, 0.5, count)


@pytest.mark.parametrize(
    ("method", "printed"),
    [
        ("s", [-36.92542, 0.84957, 0.43047, -0.07354]),
        ("mm", [-41.52462, 0.93885, 0.57955, -0.11292]),
        ("lts", [-37.32333, 0.74092, 0.39153, 0.01113]),
    ],
)
def test_stack_loss_as_published(method, printed):
    fit = rt.regress(STACK_LOSS, LOSS, method)
    np.testing.assert_allclose(fit.coefficients, printed, rtol=1e-3, atol=1e-3)
    assert list(fit.parameters) == ["intercept", "air", "water", "acid"]
    assert method == "lts" or fit.scale == pytest.approx(1.912, abs=2e-3)


def test_least_squares_has_the_closed_form_and_its_covariance():
    x, y = _sample(30)
    design, fit = np.column_stack([np.ones(30), x]), rt.regress(x, y, "least_squares")
    coefficients, (squares,), *_ = np.linalg.lstsq(design, y)
    np.testing.assert_allclose(fit.coefficients, coefficients, atol=1e-8)
    np.testing.assert_allclose(fit.covariance, squares / 27 * np.linalg.inv(design.T @ design), rtol=1e-4)


def test_known_errors_give_weighted_least_squares():
    (x, y), sigma = _sample(30), np.linspace(0.2, 3, 30)
    expected = np.linalg.lstsq(np.column_stack([np.ones(30), x]) / sigma[:, None], y / sigma)[0]
    np.testing.assert_allclose(
        rt.regress(x, y, "least_squares", sigma=sigma).coefficients, expected, atol=1e-5
    )


def test_l1_reaches_the_linear_programme():
    design = np.column_stack([np.ones(21), STACK_LOSS])
    best = optimize.linprog(-LOSS, A_eq=design.T, b_eq=np.zeros(4), bounds=(-1, 1))
    assert abs(rt.regress(STACK_LOSS, LOSS, "l1").residuals).sum() == pytest.approx(-best.fun, rel=1e-3)


def test_student_t_maximises_its_likelihood():
    x, y = _sample(60)
    y[:6] += 5
    best = optimize.minimize(
        lambda p: -stats.t.logpdf(y, 4, p[0] + x @ p[1:3], np.exp(p[3])).sum(), [1, 2, -3, 0]
    )
    np.testing.assert_allclose(rt.regress(x, y, "student_t").coefficients, best.x[:3], atol=1e-3)


@pytest.mark.parametrize(
    ("method", "efficiency"), [("mm", 0.95), ("s", 0.287), ("lts", 0.071), ("l1", 2 / np.pi)]
)
def test_efficiencies_are_the_textbook_ones(method, efficiency):
    assert rt.regress(*_sample(), method).efficiency == pytest.approx(efficiency, abs=0.01)


@pytest.mark.parametrize("method", ESTIMATORS)
def test_the_scale_is_the_noise(method):
    assert rt.regress(*_sample(1500), method).scale == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize("method", [*HIGH_BREAKDOWN, "auto"])
def test_a_third_of_bad_leverage_points_is_survived(method):
    x, y = _sample()
    x[:66] += [8, -8]
    fit = rt.regress(x, y, method)
    np.testing.assert_allclose(fit.coefficients, [1, 2, -3], atol=0.35)
    assert fit.verdict.ok and fit.inliers[66:].mean() > 0.95


def test_gm_resists_the_leverage_that_breaks_m():
    x, y = _sample()
    x[:12] += 30
    assert abs(rt.regress(x, y, "gm", "huber").coefficients - [1, 2, -3]).max() < 0.2
    assert "pulled" in str(rt.regress(x, y, "m", "huber").verdict)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.floats(1e-3, 1e3), st.floats(-1e6, 1e6))
def test_regression_is_equivariant(factor, shift):
    x, y = _sample(40)
    moved = rt.regress(x + shift, factor * y)
    np.testing.assert_allclose(moved.coefficients[1:], factor * rt.regress(x, y).coefficients[1:], rtol=1e-4)


@pytest.mark.parametrize("method", [*ESTIMATORS, "auto", "ransac"])
def test_an_exact_fit_has_no_scale(method):
    x = _sample(40)[0]
    y = 1 + x @ [2, -3]
    y[:3] += 9 * (method != "least_squares")
    fit = rt.regress(x, y, method)
    np.testing.assert_allclose(fit.coefficients, [1, 2, -3], atol=1e-5)
    assert fit.scale < 1e-5


def test_scatter_ignores_a_far_cluster():
    rng, covariance = np.random.default_rng(0), np.array([[4, 1.5], [1.5, 1]])
    points = rng.multivariate_normal([1e6, 5], covariance, 2000)
    points[:600] = rng.normal([1e6 + 5, -3], 0.3, (600, 2))
    scatter = rt.robust_scatter(points)
    np.testing.assert_allclose(scatter.location - [1e6, 5], 0, atol=0.15)
    np.testing.assert_allclose(scatter.covariance, covariance, rtol=0.2)
    assert not scatter.inliers[:600].any() and scatter.inliers[600:].mean() > 0.96
    assert (scatter.table.low < [1e6, 5]).all() and (scatter.table.high > [1e6, 5]).all()

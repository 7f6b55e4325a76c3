"""Every ρ-function against calculus, quadrature and the published tuning constants."""

from dataclasses import fields

import numpy as np
import pytest
from scipy import integrate, stats

from napari_robust_templates import InputError
from napari_robust_templates.robust import rho as rhos
from napari_robust_templates.robust.rho import TABLE_REACH, TABLE_STEPS, Rho

TUNED = [name for name, kind in Rho.members.items() if "efficiency" in {f.name for f in fields(kind)}]
every_rho = pytest.mark.parametrize("rho", [kind() for kind in Rho.members.values()], ids=list(Rho.members))


def gaussian_mean(function, rho):
    """E[function(r)] of an even function, by adaptive quadrature between the corners of ψ."""
    corners = [k * rho.constant for k in (1, 2, 4) if k * rho.constant < 10]
    return integrate.quad(lambda r: function(r) * np.exp(-r * r / 2), 0, 10, points=corners)[0] * (
        2 / np.sqrt(2 * np.pi)
    )


def slope_and_spread(rho):
    """E[ψ'], as the second derivative of E[ρ(r + shift)], which needs no smoothness of ψ; and E[ψ²]."""
    slope = gaussian_mean(lambda r: rho.rho(r) * (r * r - 1), rho)
    return slope, gaussian_mean(lambda r: rho.psi(r) ** 2, rho)


def test_the_family_is_complete():
    assert set(Rho.members) >= {
        *("quadratic", "l1", "huber", "cauchy", "student_t", "tukey", "hampel", "welsch"),
        *("geman_mcclure", "truncated_quadratic", "gaussian_mixture"),
    }


@every_rho
def test_psi_and_weight_are_the_derivative(rho):
    r, step = np.random.default_rng(0).uniform(-12, 12, 400), 1e-6
    slope = (rho.rho(r + step) - rho.rho(r - step)) / (2 * step)
    np.testing.assert_allclose(rho.psi(r), slope, atol=1e-6)
    np.testing.assert_allclose(rho.weight(r), slope / r, atol=1e-5)


@every_rho
def test_rho_is_the_integral_of_psi_so_it_starts_at_zero_and_never_jumps(rho):
    r = np.linspace(0, 12, 24001)
    np.testing.assert_allclose(
        rho.rho(r), integrate.cumulative_trapezoid(rho.psi(r), r, initial=0), atol=2e-3
    )


@every_rho
def test_weights_never_rise_so_reweighting_descends(rho):
    weight = rho.weight(np.concatenate([[0], np.geomspace(1e-3, 1e30, 500)]))
    assert np.isfinite(weight).all() and weight.min() >= 0
    assert np.diff(weight).max() <= 1e-15


@every_rho
def test_numbers_and_lists_are_accepted(rho):
    for method in (rho.rho, rho.psi, rho.weight):
        expected = method(np.array([-2.0, 1.0]))
        np.testing.assert_allclose(method([-2, 1]), expected)
        assert method(-2) == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("rho", "published"),
    [
        (rhos.Huber(), 1.345),
        (rhos.Huber(0.9), 0.982),
        (rhos.Cauchy(), 2.385),
        (rhos.Tukey(), 4.685),
        (rhos.Tukey(0.85), 3.444),
        (rhos.Welsch(), 2.985),
        (rhos.TruncatedQuadratic(), 2.795),
        (rhos.StudentT(), 2.385**2),
    ],
    ids=repr,
)
def test_published_tuning_constants(rho, published):
    assert rho.constant == pytest.approx(published, rel=1e-3)


@pytest.mark.parametrize("name", TUNED)
def test_every_efficiency_on_offer_is_reached(name):
    (declared,) = fields(Rho.members[name])
    for efficiency in (declared.default, *declared.metadata["between"]):
        slope, spread = slope_and_spread(Rho.members[name](efficiency))
        assert slope**2 / spread == pytest.approx(efficiency, abs=5e-4)


@pytest.mark.parametrize(("rho", "efficiency"), [(rhos.Quadratic(), 1), (rhos.L1(), 2 / np.pi)])
def test_fixed_efficiencies(rho, efficiency):
    slope, spread = slope_and_spread(rho)
    assert slope**2 / spread == pytest.approx(efficiency, abs=1e-6)


@pytest.mark.parametrize("rho", [rhos.Tukey(0.8), rhos.Huber(0.9)], ids=repr)
def test_a_simulated_location_estimate_has_that_efficiency(rho):
    data = np.random.default_rng(1).normal(size=(3000, 80))
    location = np.median(data, 1)
    for _ in range(20):
        location = np.average(data, 1, rho.weight(data - location[:, None]))
    assert data.mean(1).var() / location.var() == pytest.approx(rho.efficiency, abs=0.035)


def test_student_t_is_the_negative_log_density():
    rho, r = rhos.StudentT(), np.linspace(-30, 30, 41)
    np.testing.assert_allclose(rho.rho(r), stats.t.logpdf(0, rho.constant) - stats.t.logpdf(r, rho.constant))


def test_the_mixtures_weight_is_the_chance_of_an_inlier():
    rho, r = rhos.GaussianMixture(), np.linspace(-8, 8, 41)
    inlier, outlier = stats.norm.pdf(r), stats.norm.pdf(rho.constant)
    np.testing.assert_allclose(rho.weight(r), inlier / (inlier + outlier), atol=1e-12)


@every_rho
def test_the_table(rho):
    table = rho.table()
    r = np.arange(len(table.rows)) / TABLE_STEPS
    assert r[-1] == TABLE_REACH
    np.testing.assert_allclose(table.rows.T, [rho.rho(r), rho.psi(r), np.minimum(rho.weight(r), 5)])
    slope, spread = slope_and_spread(rho)
    # The curvature of information · ρ is the inverse of the sandwich variance.
    assert table.information * slope == pytest.approx(slope**2 / spread, rel=1e-3)
    weight = gaussian_mean(lambda r: min(rho.weight(r), 5), rho)
    assert table.newton * weight == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("efficiency", [0, 0.5, 1, 95, np.nan, None, "high"])
def test_an_impossible_efficiency_is_refused(efficiency):
    with pytest.raises(InputError, match="efficiency"):
        rhos.Tukey(efficiency)

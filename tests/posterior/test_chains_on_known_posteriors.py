"""The chain driver on posteriors that are known exactly, and by simulation-based calibration."""

import numpy as np
import pytest
from scipy import special, stats

from napari_robust_templates.posterior.chains import Chains, Replicas, accept


class Model:
    """A Gaussian prior of standard deviation `spread`, times exp(-`data`)."""

    spread = 1.0

    def first_labels(self, count, rng):
        return np.zeros(count, int)

    def evaluate(self, position, labels):
        cost, gradient = self.data(position, labels)
        pull = position / self.spread**2
        return Replicas(position, labels, (position * pull).sum(1) / 2, cost, pull, gradient, position.sum(1))

    def jump(self, replicas, beta, rng):
        return replicas


class Correlated(Model):
    """A Gaussian that is off centre, with axes from a fifth to twice as long as the driver assumes."""

    size, spread = 5, 3.0
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    lengths, mean = np.array([0.2, 0.5, 1, 1.5, 2]), np.array([1.0, -2, 0, 0.5, 1])

    def data(self, position, labels):
        white = (position - self.mean) @ self.axes / self.lengths
        pull = position / self.spread**2
        cost = (white**2).sum(1) / 2 - (position * pull).sum(1) / 2
        return cost, white / self.lengths @ self.axes.T - pull


class SkewedAndHeavy(Model):
    """A log-gamma likelihood for one parameter and a Cauchy one for the other."""

    size, spread = 2, 4.0

    def data(self, position, labels):
        a, b = position.T
        return np.exp(a) - a + np.log1p(b**2), np.column_stack([np.exp(a) - 1, 2 * b / (1 + b**2)])


class TwoPeaks(Model):
    """Narrow peaks at ±1.5, with a barrier of over 100 between them. The upper holds a fifth of the mass."""

    size = 1

    def data(self, position, labels):
        white = (position - [-1.5, 1.5]) / 0.1
        parts = np.log([0.8, 0.2]) - white**2 / 2
        total = np.logaddexp(*parts.T)
        return -total, (np.exp(parts - total[:, None]) * white).sum(1, keepdims=True) / 0.1


class Switching(Model):
    """The label picks which of three readings, each with its own noise, is the true one."""

    size, readings, noises = 1, np.array([-1.0, 0.5, 2.0]), np.array([0.5, 1.0, 0.7])

    def data(self, position, labels):
        noise = self.noises[labels]
        white = (position[:, 0] - self.readings[labels]) / noise
        return white**2 / 2 + np.log(noise), (white / noise)[:, None]

    def jump(self, replicas, beta, rng):
        new = self.evaluate(replicas.position.copy(), rng.integers(3, size=len(beta)))
        return new.or_else(accept(replicas.cost(beta) - new.cost(beta), rng), replicas)


class Walled(Model):
    """A half-normal: the other half has no finite cost."""

    size = 1

    def __init__(self, beyond):
        self.beyond = beyond

    def data(self, position, labels):
        return np.where(position[:, 0] > 0, 0, self.beyond), np.zeros_like(position)


class Flat(Model):
    size = 50

    def data(self, position, labels):
        return np.zeros(len(position)), np.zeros_like(position)


class Counts(Model):
    """Poisson regression, with its own counts for each chain."""

    size, design = 2, np.column_stack([np.ones(4), np.linspace(-1, 1, 4)])

    def __init__(self, counts):
        self.counts = counts

    def data(self, position, labels):
        counts, linear = (
            np.tile(self.counts, (len(position) // len(self.counts), 1)),
            position @ self.design.T,
        )
        return (np.exp(linear) - counts * linear).sum(1), (np.exp(linear) - counts) @ self.design


def run(target, chains=64, temperatures=1, draws=200, seed=0, warm_up=100):
    """The driver, and its states stacked as (draws, chains, ...)."""
    driver = Chains(target, chains, temperatures, np.random.default_rng(seed))
    for _ in driver.warm_up(warm_up):
        pass
    return driver, Replicas(*map(np.array, zip(*(driver.draw() for _ in range(draws)), strict=True)))


def assert_mean(values, expected):
    """Chains are independent, so the spread of their own means gives the Monte Carlo error."""
    means = values.mean(0)
    error = means.std(0, ddof=1) / np.sqrt(len(means))
    assert (error < 0.05).all()
    np.testing.assert_array_less(abs(means.mean(0) - expected), 4.5 * error)


def test_acceptance_follows_metropolis():
    ratios = np.repeat([np.log(0.3), 0, 5, np.inf, -np.inf, np.nan], 20000)
    shares = accept(ratios, np.random.default_rng(0)).reshape(6, -1).mean(1)
    assert shares[0] == pytest.approx(0.3, abs=0.012) and shares[1:].tolist() == [1, 1, 1, 0, 0]


def test_a_standard_normal_is_followed_exactly():
    driver, states = run(Flat(), draws=50)
    assert driver.acceptance == 1 and driver.thinning == 1
    assert_mean((states.position**2).mean(2), 1)
    # A little over a quarter turn: successive draws are mildly anticorrelated.
    assert -0.5 < (states.position[1:] * states.position[:-1]).mean() < 0


@pytest.mark.parametrize("temperatures", [1, 3])
def test_a_correlated_and_badly_whitened_gaussian(temperatures):
    target = Correlated()
    driver, states = run(target, temperatures=temperatures)
    white = (states.position - target.mean) @ target.axes / target.lengths
    assert_mean(white, 0)
    assert_mean(white[..., None] * white[..., None, :], np.eye(5))
    assert 0.5 < driver.acceptance < 0.97


def test_skewed_and_heavy_tails():
    _, states = run(SkewedAndHeavy(), temperatures=2, draws=300)
    grid, levels = np.linspace(-25, 25, 20001), np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    for axis, likelihood in enumerate([stats.loggamma(1), stats.cauchy()]):
        mass = np.cumsum(likelihood.pdf(grid) * stats.norm.pdf(grid, 0, 4))
        assert_mean(states.position[..., axis, None] < np.interp(levels, mass / mass[-1], grid), levels)


def test_only_tempering_weighs_two_peaks():
    upper = run(TwoPeaks(), temperatures=1, draws=50)[1].position[..., 0] > 0
    assert upper.mean() > 0.3
    upper = run(TwoPeaks(), temperatures=4)[1].position[..., 0] > 0
    assert_mean(upper, 0.2)
    assert (upper.any(0) & ~upper.all(0)).all()


@pytest.mark.parametrize("temperatures", [1, 3])
def test_a_discrete_jump(temperatures):
    target = Switching()
    _, states = run(target, temperatures=temperatures)
    chances = special.softmax(stats.norm.logpdf(target.readings, 0, np.hypot(1, target.noises)))
    assert_mean(states.labels[..., None] == np.arange(3), chances)
    assert_mean(states.position, chances @ (target.readings / (1 + target.noises**2)))
    # Whatever was moved, swapped or rejected, every part of a state still belongs to it.
    fresh = target.evaluate(states.position.reshape(-1, 1), states.labels.ravel())
    for kept, expected in zip(states, fresh, strict=True):
        np.testing.assert_allclose(kept.ravel(), expected.ravel())


@pytest.mark.parametrize("beyond", [np.inf, np.nan])
def test_chains_leave_a_start_with_no_finite_cost_and_never_return(beyond):
    _, states = run(Walled(beyond), temperatures=2, draws=100)
    assert states.position.min() > 0
    assert_mean(states.position, np.sqrt(2 / np.pi))


def test_simulation_based_calibration():
    """A truth drawn from the prior has a uniform rank among draws given its own data."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(600, 2))
    target = Counts(rng.poisson(np.exp(truth @ Counts.design.T)))
    _, states = run(target, chains=600, temperatures=2, draws=19 * 4)
    exact = target.evaluate(truth, np.zeros(600, int))
    # The data's cost shows errors that the parameters miss, such as ignoring the data.
    below = np.dstack([states.position < truth, states.data_cost < exact.data_cost])
    for ranks in below[::4].sum(0).T:
        assert stats.chisquare(np.bincount(ranks // 2, minlength=10)).pvalue > 0.001


def test_chains_start_dispersed():
    assert Chains(Flat(), 8, 2, np.random.default_rng(0)).replicas.position.std() > 1.5


def test_tuning_stops_after_warm_up():
    early, late = (run(Correlated(), 4, 3, draws, warm_up=30)[0] for draws in (1, 20))
    assert np.array_equal(early.step_sizes, late.step_sizes) and np.array_equal(early.rungs, late.rungs)


def test_the_seed_decides_the_draws():
    first, again, other = (run(Switching(), 4, 3, 20, seed, 20)[1] for seed in (1, 1, 2))
    assert np.array_equal(first.position, again.position) and np.array_equal(first.labels, again.labels)
    assert not np.array_equal(first.position, other.position)

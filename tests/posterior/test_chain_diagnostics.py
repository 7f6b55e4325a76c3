"""Diagnostics on series whose autocorrelation and disagreement are known."""

import numpy as np
import pytest
from scipy import signal

from napari_robust_templates.posterior.diagnostics import diagnose


def series(memory, shape=(4, 2000)):
    noise = np.random.default_rng(0).normal(size=shape)
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_effective_size_of_an_autoregression(memory):
    found = diagnose({"area": series(memory, (4, 10000))}, 0.8)
    assert found.min_ess == pytest.approx(40000 * (1 - memory) / (1 + memory), rel=0.15)
    assert found.max_rhat < 1.01 and found.complaints == () and found.acceptance == 0.8


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x + np.array([[0], [0], [0], [2]]),
        lambda x: x * np.array([[1], [1], [1], [6]]),
        lambda x: x + np.linspace(0, 4, 2000),
        lambda x: 0 * x + np.arange(4)[:, None],
        lambda x: 0 * x,
        lambda x: np.where(x > 3, np.nan, x),
    ],
    ids=["shifted", "wider", "drifting", "stuck apart", "stuck together", "nan"],
)
def test_disagreement_is_reported(spoil):
    found = diagnose({"area": series(0), "perimeter": spoil(series(0))}, 0.8)
    assert found.rhat["area"] < 1.01 and found.max_rhat > 1.05
    assert "disagree" in found.complaints[0]


def test_the_worst_of_several_series_is_reported():
    traces = series(0, (4, 2000, 3))
    traces[..., 1] = series(0.95)
    together, alone = diagnose({"x": traces}, 1), diagnose({"x": traces[..., 1]}, 1)
    assert (together.min_ess, together.max_rhat) == pytest.approx((alone.min_ess, alone.max_rhat))


def test_too_few_draws_are_reported():
    repeated = np.tile(series(0, (1, 8)), (2, 2))  # all four halves agree exactly
    assert "effective draws" in diagnose({"x": repeated}, 1).complaints[0]

"""Pixels at an end of the detector's range, which say only that the true value lies beyond it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..robust.rho import TABLE_REACH, TABLE_STEPS, Rho

_FEWEST_LEVELS = 8


class Clipping(NamedTuple):
    """The levels at which pixels pile up (infinite where they do not), and what such a pixel costs.

    The table's middle row is for a model that expects the level itself; later rows, for one that falls
    short of it. Columns: cost, pull, curvature, and the expected squared residual.
    """

    low: float
    high: float
    table: Array


def find_clipping(values: Array, rho: Rho) -> Clipping:
    """`values` run from 0 to 1."""
    low, high = int(np.count_nonzero(values <= 0)), int(np.count_nonzero(values >= 1))
    floored, saturated = low > 0.1 * len(values), high >= max(0.01 * len(values), 4)
    if floored or saturated:
        # Dim integer images pile up on every level, not only at the ends; and two levels are a drawing.
        counts = np.unique(values, return_counts=True)[1]
        floored = floored and len(counts) > _FEWEST_LEVELS and low > 4 * counts[1]
        saturated = saturated and len(counts) > _FEWEST_LEVELS and high > 2 * counts[-2]
    if min(low, high) > 0.1 * len(values) or not (floored or saturated):
        return Clipping(-np.inf, np.inf, np.zeros((1, 4)))
    return Clipping(0.0 if floored else -np.inf, 1.0 if saturated else np.inf, _table(rho))


@lru_cache(maxsize=16)
def _table(rho: Rho) -> Array:
    """A clipped pixel pulls by the mean of ψ over the values it may have had, so the fit is unbiased."""
    rows = TABLE_REACH * TABLE_STEPS
    shortfall = np.arange(-rows, rows + 1) / TABLE_STEPS
    r = shortfall + 0.5 / TABLE_STEPS
    sums = np.cumsum((np.exp(-(r**2) / 2) * [np.ones(len(r)), rho.psi(r), r, r**2])[:, ::-1], 1)[:, ::-1]
    pull, mean, square = sums[1:] / sums[0]
    pull = np.maximum(pull, 0)
    curvature = np.minimum(rho.weight(np.maximum(mean, 1)), 5) * np.gradient(mean, shortfall).clip(0, 1)
    return np.column_stack([(np.cumsum(pull) - pull / 2) / TABLE_STEPS, pull, curvature, square])

"""The model that most data agree with, however few they are: MSAC with local optimisation.

Models are proposed from random minimal samples, in batches, and scored by truncated squared residuals.
The search stops once a sample of inliers alone has almost surely been drawn.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.errors import Array

_BATCH = 64


class Consensus(NamedTuple):
    model: Array
    inliers: Array  # (count,) bool
    cost: float  # Σ min(residual², 1)


def find_consensus(
    count: int,
    sample_size: int,
    propose: Callable[[Array], Array],
    residuals: Callable[[Array], Array],
    rng: np.random.Generator,
    refit: Callable[[Array, Array], Array] | None = None,
    confidence: float = 0.999,
    most_samples: int = 20_000,
) -> Consensus:
    """`propose` takes (batch, sample_size) rows to (batch, ...) models; NaN marks a degenerate one.

    `residuals` takes such models to (batch, count) sizes, in units of the largest that an inlier may have.
    `refit` takes a model and its mask of inliers to one better model.
    """

    def best_of(models: Array) -> Consensus:
        squares = np.fmin(residuals(models) ** 2, 1)
        best = squares.sum(1).argmin()
        return Consensus(models[best], squares[best] < 1, float(squares[best].sum()))

    found, drawn, needed = None, 0, min(most_samples, 8 * math.comb(count, sample_size))
    while found is None or drawn < needed:
        trial = best_of(propose(_samples(count, sample_size, rng)))
        drawn += _BATCH
        if found is None or trial.cost < found.cost:
            found = trial
            while refit and found.inliers.sum() > sample_size:
                if (trial := best_of(refit(found.model, found.inliers)[None])).cost > found.cost - 1e-3:
                    break
                found = trial
            needed = min(
                needed, math.ceil(samples_needed(float(found.inliers.mean()), sample_size, confidence))
            )
    return found


def samples_needed(share: float, size: int, confidence: float = 0.999) -> float:
    """Uniform ones, for one to hold only inliers when this `share` of the rows are."""
    return math.log1p(-confidence) / math.log1p(-min(max(share**size, 1e-12), 1 - 1e-12))


def _samples(count: int, size: int, rng: np.random.Generator) -> Array:
    """(batch, size) different rows each, by Floyd's algorithm."""
    rows = np.zeros((_BATCH, size), np.int64)
    for column, last in enumerate(range(count - size, count)):
        pick = rng.integers(last + 1, size=_BATCH)
        rows[:, column] = np.where((rows[:, :column] == pick[:, None]).any(1), last, pick)
    return rows

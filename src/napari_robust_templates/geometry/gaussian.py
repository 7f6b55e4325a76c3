"""What an estimator does on Gaussian residuals that have one or more components, by quadrature."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ..core.errors import Array

_SIZES = (np.arange(4000) + 0.5) / 400
_INLYING = 0.9876  # 2.5 standard deviations, for one component


@cache
def _masses(dimensions: int) -> Array:
    logs = (dimensions - 1) * np.log(_SIZES) - _SIZES**2 / 2
    return np.asarray(np.exp(logs - logs.max()) / np.exp(logs - logs.max()).sum())


def expected(function: Callable[[Array], Array], dimensions: int) -> float:
    """Of a function of the residual's size."""
    return float(_masses(dimensions) @ function(_SIZES))


@cache
def quantile(share: float, dimensions: int) -> float:
    return float(np.interp(share, _masses(dimensions).cumsum(), _SIZES + _SIZES[0]))


def cutoff(dimensions: int) -> float:
    """The size beyond which a residual is an outlier's."""
    return quantile(_INLYING, dimensions)


def efficiency(weight: Callable[[Array], Array], dimensions: int) -> float:
    """Of the M-estimator with these weights, against least squares. Stein's lemma allows them to jump."""
    slope = expected(lambda size: weight(size) * size**2, dimensions)
    return slope**2 / expected(lambda size: (weight(size) * size) ** 2, dimensions) / dimensions


def root(falling: Callable[[float], float], low: float = 1e-2, high: float = 1e2) -> float:
    """Where a falling function of a positive number crosses zero."""
    for _ in range(45):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return low

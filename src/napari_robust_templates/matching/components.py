"""The density of a pair's offset: exp(-ρ) of its Mahalanobis length, normalised within a stated reach."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho

REACH = 16  # standard deviations
SCALES = np.array([0.25, 0.5, 1, 2, 4, 8])
_STEPS = 64


class Component(NamedTuple):
    """Tabulated against the length. Beyond the reach the density is zero."""

    densities: Array
    weights: Array  # of the squared length, in the score of the position and of the scale

    def rows(self, squares: Array) -> Array:
        return np.asarray((np.sqrt(np.minimum(squares, REACH**2)) * _STEPS).astype(np.intp))


@lru_cache(maxsize=32)
def component(rho: Rho, ndim: int) -> Component:
    lengths = (np.arange(REACH * _STEPS + 1) + 0.5) / _STEPS
    heights = np.exp(-rho.rho(lengths))
    # A bounded ρ levels off, and that floor is the outlier class's to explain.
    densities = np.maximum(heights - heights[-1], 0)
    weights = np.minimum(rho.weight(lengths) * heights / np.maximum(densities, 0.2 * heights + 1e-300), 5)
    shells = 2 * (ndim - 1) * math.pi * lengths ** (ndim - 1) / _STEPS
    densities /= densities @ shells
    # Keeps the scale's estimate consistent despite the caps above.
    return Component(densities, weights * ndim / (densities * shells @ (weights * lengths**2)))


def gaussian_shares(of: Component, ndim: int) -> Array:
    """The mixture of Gaussians, with variances `SCALES`, that comes closest to a component."""
    from scipy.optimize import nnls

    lengths = (np.arange(len(of.densities))[:, None] + 0.5) / _STEPS
    gaussians = np.exp(-(lengths**2) / (2 * SCALES)) / (2 * math.pi * SCALES) ** (ndim / 2)
    shells = lengths ** (ndim - 1)
    shares = nnls(gaussians * shells, of.densities * shells[:, 0])[0]
    return np.asarray(shares / shares.sum())

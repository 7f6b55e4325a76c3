"""Robust location and scale."""

import numpy as np

from ..core.errors import Array

_MAD_TO_SD = 1.482602218505602


def median(values: Array) -> float:
    """The median of the values that are not NaN, or NaN. Several times quicker than `np.nanmedian`."""
    ordered = np.sort(values, axis=None)
    count = int(ordered.searchsorted(np.nan))
    return (float(ordered[(count - 1) // 2]) + float(ordered[count // 2])) / 2 if count else np.nan


def robust_scale(residuals: Array) -> float:
    """The standard deviation of Gaussian residuals about zero, from their median size."""
    return _MAD_TO_SD * median(np.abs(residuals))

"""Robust location and scale."""

import numpy as np

from ..core.errors import Array

MAD_TO_SD = 1.482602218505602


def median(values: Array) -> float:
    """The median of the values that are not NaN, or NaN. Several times quicker than `np.nanmedian`."""
    ordered = np.sort(values, axis=None)
    count = int(ordered.searchsorted(np.nan))
    return (float(ordered[(count - 1) // 2]) + float(ordered[count // 2])) / 2 if count else np.nan


def robust_scale(residuals: Array) -> float:
    """The standard deviation of Gaussian residuals about zero, from their median size."""
    return MAD_TO_SD * median(np.abs(residuals))


def redundancy(residuals: Array) -> float:
    """How many pixels make one independent residual, from the correlation of neighbours along each axis."""
    total, residuals = 1.0, np.nan_to_num(residuals)
    for axis in np.flatnonzero(np.greater(residuals.shape, 1)).tolist():
        own = np.moveaxis(residuals, axis, 0)
        near = float(np.clip((own[1:] * own[:-1]).sum() / ((own * own).sum() + 1e-20), 1e-3, 0.99))
        total *= max(np.sqrt(-np.pi / np.log(near)), 1)  # the sum of a Gaussian correlation
    return float(total)

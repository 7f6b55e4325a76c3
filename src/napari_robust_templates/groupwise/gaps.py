"""Stacks of images in which NaN marks a gap."""

import numpy as np

from ..core.errors import Array


def known_mean(stack: Array, lost: int = 0) -> Array:
    """Of the values that are there, with `lost` degrees of freedom; NaN where there are too few."""
    counts = np.isfinite(stack).sum(0, dtype=np.float32) - lost
    return np.asarray(np.nansum(stack, 0) / np.where(counts > 0, counts, np.float32(np.nan)))

"""Between an image and a coarser copy of it. Arrays are (z, y, x)."""

import numpy as np

from ..core.errors import Array

_CHUNK = 128
_ENOUGH = 2**14  # values, for a quantile


def some(values: Array) -> Array:
    """Evenly spread values, few enough to sort quickly."""
    return values.ravel()[:: values.size // _ENOUGH | 1]


def binned(image: Array, stride: Array) -> Array:
    """Sums over blocks; the last may be short."""
    for axis, step in enumerate(stride.tolist()):
        if step > 1:
            image = np.add.reduceat(image, np.arange(0, image.shape[axis], step), axis)
    return image


def enlarged(coarse: Array, stride: Array, shape: tuple[int, ...]) -> Array:
    """Linear interpolation from the middles of blocks to their pixels."""
    for axis, step in enumerate(stride.tolist()):
        if step > 1:
            at = ((np.arange(shape[axis]) + 0.5) / step - 0.5).clip(0, coarse.shape[axis] - 1)
            low, share = at.astype(int), (at % 1).astype(np.float32).reshape(-1, *(1,) * (2 - axis))
            low_side, high = coarse.take(low, axis), np.ceil(at).astype(int)
            other = 1 if axis == 2 else 2
            for start in range(0, coarse.shape[other], _CHUNK):  # so that only the result is large
                part = (*(slice(None),) * other, slice(start, start + _CHUNK))
                low_side[part] += share * (coarse[part].take(high, axis) - low_side[part])
            coarse = low_side
    return coarse


def steepness(image: Array, steps: Array) -> Array:
    total = np.zeros_like(image)
    for axis in np.flatnonzero(np.greater(image.shape, 1)).tolist():
        slopes = np.gradient(image, float(steps[axis]), axis=axis)
        total += np.square(slopes, out=slopes)
    return np.sqrt(total, out=total)

"""Lists of pixel indices, and coarser copies of an image."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import Array

Sides = Sequence[int] | Array
_FEW_PIXELS = 8  # NumPy sums a shorter axis several times more slowly than it adds slices


def all_indices(shape: Sides) -> Array:
    """(pixels, ndim), in array order."""
    return np.indices(tuple(shape)).reshape(len(shape), -1).T


def offsets_within(reaches: Sides) -> Array:
    """The whole-numbered points of a box about the origin, in array order. The middle row is zero."""
    return np.asarray(all_indices([2 * reach + 1 for reach in reaches]) - reaches)


def block_sums(pixels: Array, factors: Sides) -> Array:
    """Of numbers, over blocks of `factors` pixels along the last axes. Pixels that fill none are dropped."""
    for axis, factor in enumerate(map(int, factors), pixels.ndim - len(factors)):
        before, count = (slice(None),) * axis, pixels.shape[axis] // factor
        if factor >= _FEW_PIXELS:
            blocks = (*pixels.shape[:axis], count, factor, *pixels.shape[axis + 1 :])
            pixels = pixels[*before, : count * factor].reshape(blocks).sum(axis + 1)
        elif factor > 1:
            first, second, *rest = (pixels[*before, k : count * factor : factor] for k in range(factor))
            pixels = first + second
            for part in rest:
                pixels += part
    return pixels


def block_means(pixels: Array, factors: Sides) -> Array:
    """As `block_sums`. Single precision stays single."""
    return block_sums(pixels, factors) / int(math.prod(factors))


def known_block_means(pixels: Array, factors: Sides) -> Array:
    """Over each block's finite pixels; NaN where it has none."""
    with np.errstate(invalid="ignore"):
        if np.isfinite(means := block_means(pixels, factors)).all():
            return means
        known = np.isfinite(pixels)
        counts = block_sums(known.astype(pixels.dtype), factors)
        return np.asarray(block_sums(np.where(known, pixels, 0), factors) / counts)


def smoothed_and_thinned(
    pixels: Array, widths: Array, picks: Sequence[slice], least: float, **options: Any
) -> Array:
    """The `picks` of a Gaussian blur of the finite pixels; NaN where those weigh no more than `least`.

    `options` are `gaussian_filter1d`'s. An axis with a width of 0 is left as it is.
    """
    from scipy.ndimage import gaussian_filter1d

    known = np.isfinite(pixels)
    images = [pixels] if known.all() else [np.where(known, pixels, 0), known.astype(np.float32)]
    for axis in np.flatnonzero(widths).tolist():
        thinned = (*(slice(None),) * axis, picks[axis])
        images = [gaussian_filter1d(image, widths[axis], axis, **options)[thinned] for image in images]
    return images[0] if len(images) == 1 else images[0] / np.where(images[1] > least, images[1], np.nan)

"""Hot and dead pixels. The ρ-function would ignore them, but they blind the search's linear filters."""

import numpy as np

from ..core.errors import Array


def drop_spikes(pixels: Array) -> None:
    """Mark as missing, in place, lone pixels that stand out by more than the image's whole range.

    `pixels` run from 0 to 1. The work is done only if the brightest or the darkest pixel is such a spike.
    """
    plain = np.nan_to_num(pixels, nan=0.5) if np.isnan(pixels.sum()) else pixels
    if not any(_is_lone(plain, int(extreme)) for extreme in (plain.argmax(), plain.argmin())):
        return
    from scipy.ndimage import rank_filter

    plain = np.nan_to_num(pixels, nan=float(np.nanmedian(pixels)))
    # A pixel of a thin line has two neighbours like it, and so is never beyond the third in rank.
    plane = (*(1,) * (pixels.ndim - 2), 3, 3)
    upper, lower = rank_filter(plain, -3, plane), rank_filter(plain, 2, plane)
    low, high = np.quantile(lower, 0.02), np.quantile(upper, 0.98)
    if high > low:
        pixels[(plain > upper + 2 * (high - low)) | (plain < lower - 2 * (high - low))] = np.nan


def _is_lone(pixels: Array, flat: int) -> bool:
    *plane, row, column = map(int, np.unravel_index(flat, pixels.shape))
    around = pixels[tuple(plane)][max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    value = pixels.flat[flat]
    return bool(np.count_nonzero(abs(around - value) < 0.65) <= 2)

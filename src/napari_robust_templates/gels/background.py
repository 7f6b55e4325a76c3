"""The stain that belongs to no spot: an uneven ground, and streaks along either axis."""

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..robust.scale import robust_scale
from .blobs import blurred, curvatures, noise_gain
from .gel import GOOD, Gel

_LEAST_NOISE = 1e-3  # of the image's range: an image without noise still has rounding and misfit


def streak_length(gel: Gel) -> int:
    """Whatever runs for this many pixels along a row or a column is background."""
    return 2 * round(9 * gel.width) + 1


def first_background(gel: Gel) -> Array:
    """Before any spot is known: openings by a line along each axis, which pass under the spots."""
    smooth, length = ndimage.gaussian_filter(gel.stain, gel.width / 2, mode="nearest"), streak_length(gel)
    rows = ndimage.grey_opening(smooth, (1, length))
    ground = rows + ndimage.grey_opening(smooth - rows, (length, 1))
    # An opening follows the troughs of the noise.
    return np.asarray(ground + np.quantile((smooth - ground)[::3, ::3], 0.35).astype(np.float32))


def background_of(spotless: Array, length: int) -> Array:
    """Running medians along each axis in turn, which keep streaks and the gel's edges sharp."""
    # On a steep slope a running median returns its input, bumps and all, so the slope goes first.
    ground = ndimage.uniform_filter(spotless, length, mode="nearest")
    ground += _row_medians(spotless - ground, length)
    return np.asarray(ground + _row_medians((spotless - ground).T, length).T)


def _row_medians(image: Array, length: int) -> Array:
    """Of the means of three pixels at a time, which is three times as fast."""
    half, cols = length // 6, image.shape[1]
    padded = np.pad(image, ((0, 0), (3 * half, 3 * half + -cols % 3)), "reflect")
    means = (padded[:, ::3] + padded[:, 1::3] + padded[:, 2::3]) / 3
    # SciPy's median is fast only in one dimension, so the padded rows are laid end to end.
    medians = ndimage.median_filter(means.ravel(), 2 * half + 1).reshape(means.shape)
    return np.asarray(medians[:, half:-half].repeat(3, 1)[:, :cols])


def noise_level(gel: Gel, image: Array) -> float:
    """The white noise that would disturb a spot as much as the grain of `image` does."""
    scale = max(0.6 * gel.width, 1.0)
    # Clipped and padded parts have no noise, and say nothing of the rest.
    live = (gel.state == GOOD) & (gel.stain != 0)
    live[1:-1, 1:-1] &= (gel.stain[2:, 2:] != gel.stain[:-2, :-2]) | (
        gel.stain[2:, :-2] != gel.stain[:-2, 2:]
    )
    grain = curvatures(blurred(image, scale), scale)[0][::2, ::2][live[::2, ::2]]
    return max(robust_scale(grain) / noise_gain(scale) if grain.size else 0, _LEAST_NOISE)

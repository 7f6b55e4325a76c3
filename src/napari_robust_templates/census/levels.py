"""The background, the noise, and the contrast that an object would have at each pixel."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.filters import threshold_otsu

from ..core.errors import Array
from ..robust.scale import median
from ..shapes.mesh import ball_radius
from .filters import LEAST_NOISE, smooth, some, summits, white_noise

# Widths of Gaussian filters, in radii.
_PEAK_WIDTH, _CONTRAST_WIDTH, _NOISE_WIDTH, _BACKGROUND_WIDTH = 0.25, 0.3, 0.45, 1.5
_LEAST_SIGNAL = 5.3  # no object is expected to stand fewer standard errors above the background
_EMPTY = 0.25  # of the contrast: pixels below it show the background
_LOWEST, _LIFTS = 0.15, 3.0
_ROUNDS = 3
_CLEAR = 3.4  # standard errors: a pixel further above the background is not part of it


@dataclass(frozen=True)
class Levels:
    height: Array  # the image above its background
    contrast: Array
    typical: float  # contrast
    noise: float  # as `white_noise` gives it


def volume_of(radii: Array) -> float:
    return float(np.prod(np.maximum(radii / ball_radius(1, len(radii)), 1)))


def find_levels(
    image: Array, seen: Array, radii: Array, most: float, faintest: float
) -> Generator[None, None, Levels]:
    """`radii` are a middling object's along each axis, and the largest object is `most` times that.

    A pixel's contrast is the height of the peak above it. So a dim object is judged by its own
    brightness, and the halo of a bright one by the bright one's.
    """
    width = _PEAK_WIDTH * radii
    smoothed = smooth(image, width)
    yield
    box = (2 * np.ceil(1.3 * most * radii) + 1).astype(int)
    background = ndimage.minimum_filter(np.where(seen, smoothed, smoothed.max()), box)
    yield
    background = ndimage.maximum_filter(background, box)
    yield
    background = ndimage.uniform_filter(np.minimum(background, smoothed), box)
    yield
    averaged = float(np.prod(np.maximum(2 * np.sqrt(np.pi) * width, 1)))  # pixels, by the smoothing
    # Crowded objects would pass for noise. But noise lifts even the lowest pixels off the opening, by a third
    # of a standard deviation or more, and objects do not.
    lift = float(np.quantile(some((smoothed - background)[seen]), _LOWEST))
    noise = min(
        white_noise(image, seen, _NOISE_WIDTH * radii), max(_LIFTS * lift * averaged**0.5, LEAST_NOISE)
    )
    peaks = yield from summits(smoothed - background)
    background += 2 * noise / averaged**0.5  # an opening follows the troughs of the noise
    for _ in range(_ROUNDS):
        height = smoothed - background
        contrast = np.maximum(height.ravel()[peaks], height)
        roots = np.sqrt(np.maximum(some(height[seen]), 0))
        typical = median(some(contrast[seen])[roots >= threshold_otsu(roots)])
        # An object is seen if it reaches half the contrast expected of it.
        least = max(2 * faintest * typical, _LEAST_SIGNAL * noise / volume_of(radii) ** 0.5)
        contrast = np.maximum(contrast, least)
        yield
        empty = height < np.maximum(_EMPTY * contrast, _CLEAR * noise / averaged**0.5)
        # Faint objects show only at their own scale, and would otherwise raise the background and the noise.
        faint = smooth(image - background, 2 * width)
        yield
        empty &= faint < np.maximum(_EMPTY * contrast, _CLEAR * noise / (averaged * 2**image.ndim) ** 0.5)
        empty = ndimage.minimum_filter(empty, 3) & seen
        weights = empty + np.float32(1e-3)  # where nothing is empty, the last estimate stands
        background = smooth(np.where(empty, image, background) * weights, _BACKGROUND_WIDTH * radii)
        yield
        background /= smooth(weights, _BACKGROUND_WIDTH * radii)
        yield
        clear = ndimage.minimum_filter(empty | ~seen, 5) & seen
        if clear.any():
            noise = white_noise(np.where(empty, image - background, 0), clear, _NOISE_WIDTH * radii)
        yield
    contrast = np.exp(smooth(np.log(contrast), _CONTRAST_WIDTH * radii))
    return Levels(image - background, contrast, max(typical, least), noise)

"""Image filters that measure noise and local contrast. Widths are in pixels, one for each axis."""

from collections.abc import Generator
from itertools import product

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..robust.scale import robust_scale

LEAST_NOISE = 1e-3  # of a standardised image, so that a noiseless one divides by nothing
_ENOUGH = 200_000  # values, for a median


def smooth(image: Array, width: Array | float) -> Array:
    return np.asarray(ndimage.gaussian_filter(image, width, truncate=3))


def some(values: Array) -> Array:
    """Evenly spread values, few enough to sort quickly."""
    return values.ravel()[:: max(values.size // _ENOUGH, 1) | 1]


def white_noise(image: Array, where: Array, width: Array) -> float:
    """The standard deviation of white noise that would vary as much as `image` does at this width.

    For correlated noise that is more than a pixel's own, by just what makes sums over objects come out right.
    """
    width = np.maximum(width, 0.6)
    impulse = np.zeros(12 * np.ceil(width).astype(int) + 1)
    impulse.flat[impulse.size // 2] = 1
    band, response = (smooth(values, width) - smooth(values, 2 * width) for values in (image, impulse))
    return max(robust_scale(some(band[where])) / float(np.linalg.norm(response)), LEAST_NOISE)


def summits(image: Array) -> Generator[None, None, Array]:
    """For each pixel, the flat index of the peak that it reaches by climbing to its highest neighbour."""
    index = np.arange(image.size, dtype=np.int32).reshape(image.shape)
    best, uphill = image.copy(), index.copy()
    for step in product((-1, 0, 1), repeat=image.ndim):
        here, there = (
            tuple(
                slice(max(sign * k, 0), size + min(sign * k, 0))
                for k, size in zip(step, image.shape, strict=True)
            )
            for sign in (-1, 1)
        )
        np.copyto(uphill[here], index[there], where=image[there] > best[here])
        np.maximum(best[here], image[there], out=best[here])
        yield
    while not np.array_equal(further := uphill.ravel()[uphill], uphill):
        uphill = further
        yield
    return uphill


def valleys(image: Array, lengths: Array) -> Generator[None, None, Array]:
    """The greatest upward curvature less the slope, both over `lengths`: positive along dark lines."""
    slopes = [np.gradient(image, axis=axis) * float(length) for axis, length in enumerate(lengths)]
    trace, squares = np.zeros_like(image), np.zeros_like(image)
    for a, slope in enumerate(slopes):
        for b in range(a, image.ndim):
            second = np.gradient(slope, axis=b) * float(lengths[b])
            trace += second * (a == b)
            squares += second**2 * (1 + (a != b))
            yield
    # The Hessian's largest eigenvalue in 2-D. In 3-D too if the other two are equal, as between two balls.
    mean = trace / image.ndim
    spread = np.sqrt(np.maximum(squares / image.ndim - mean**2, 0) * (image.ndim - 1))
    return np.asarray(mean + spread - np.sqrt(sum(slope**2 for slope in slopes)))

"""Peaks of curvature. A spot curves down along both axes; a streak or an edge does so along one."""

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..core.pixels import block_means
from ..core.running import checkpoint

_STRONGEST = 60  # blobs that decide an image's polarity and its spots' typical width


def blurred(image: Array, scale: float) -> Array:
    checkpoint()
    return np.asarray(ndimage.gaussian_filter(image, scale, mode="nearest", truncate=3.5))


def curvatures(smooth: Array, scale: float) -> tuple[Array, Array]:
    """The mean downward curvature of an image blurred by `scale`, and half the gap between its extremes.

    Both are multiplied by scale², so a spot of that width and height h has mean h / 4.
    """
    z = np.pad(smooth, 1, "edge")
    twice = 2 * z[1:-1, 1:-1]
    down, across = twice - z[2:, 1:-1] - z[:-2, 1:-1], twice - z[1:-1, 2:] - z[1:-1, :-2]
    twist = (z[2:, 2:] + z[:-2, :-2] - z[2:, :-2] - z[:-2, 2:]) / 2
    factor = float(scale) ** 2 / 2
    return (down + across) * factor, np.sqrt((down - across) ** 2 + twist**2) * factor


def noise_gain(scale: float) -> float:
    """The standard deviation of the mean curvature of white noise of unit variance."""
    return float(1 / (np.sqrt(8 * np.pi) * scale))


def local_maxima(values: Array, allowed: Array) -> Array:
    """(n, 2) indices of the allowed pixels that top their eight neighbours; a tie goes to the first."""
    rows, cols = np.nonzero(allowed[1:-1, 1:-1])
    for step in ((0, 1), (1, 0), (1, 1), (1, -1)):
        here = values[rows + 1, cols + 1]
        after, before = (values[rows + 1 + s * step[0], cols + 1 + s * step[1]] for s in (1, -1))
        tops = (here >= after) & (here > before)
        rows, cols = rows[tops], cols[tops]
    return np.column_stack([rows, cols]) + 1


def survey(image: Array) -> dict[int, tuple[float, float]]:
    """For light (1) and dark (-1) blobs: the strength of the strongest, and their width in pixels."""
    found: dict[int, list[Array]] = {1: [], -1: []}
    scales, factor = 1.2 * np.sqrt(2) ** np.arange(-1, 3), 1
    while factor == 1 or min(image.shape) >= 48:
        means, gaps = np.stack([curvatures(blurred(image, scale), scale) for scale in scales], 1)
        for sign, blobs in found.items():
            stack = sign * means - gaps / 2
            for level in (1, 2):
                here = stack[level]
                tops = (here > 0) & (here >= stack[level + 1])
                if factor > 1 or level > 1:
                    tops &= here > stack[level - 1]
                at = tuple(local_maxima(here, tops & (sign * means[level] > gaps[level])).T)
                blobs.append(np.column_stack([here[at], np.full(len(at[0]), factor * scales[level])]))
        image, factor = block_means(image, (2, 2)), 2 * factor
    return {sign: _summary(np.vstack(blobs)) for sign, blobs in found.items()}


def _summary(blobs: Array) -> tuple[float, float]:
    if not len(blobs):
        return 0.0, 2.0
    strength, width = blobs[np.argsort(-blobs[:, 0])[:_STRONGEST]].T
    # Weights keep noise from outvoting a few true spots.
    weights = np.minimum(strength, strength[0] / 3) ** 2
    return float(strength @ strength), float(np.exp(np.average(np.log(width), weights=weights)))

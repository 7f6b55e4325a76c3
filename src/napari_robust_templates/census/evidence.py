"""The likelihood, as what each pixel says for being inside an object and against being on its wall.

The image is background + contrast × cover + error. The error is Gaussian with the precision α - β∇²: noise,
plus the ways in which a real object differs from its template. The log likelihood ratio of a set of
objects against none is then a sum over the pixels they cover, less a cost along their walls. Every pixel
of the image takes part, whatever the objects are. Three things depart from the Gaussian: heights and slopes
are capped, and a dark seam lowers the cost of a wall.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..robust.scale import median
from .filters import smooth, some, valleys
from .levels import find_levels, volume_of

# The most that a middling object's interior and its wall can say for it, in nats. Real objects are not
# their template, so however little noise there is, more pixels do not add more certainty.
_REGION, _WALL = 40.0, 20.0
_LEVEL = 0.48  # of the contrast, above which a pixel speaks for being covered
_WALL_COST = 0.25  # in usual slopes: a wall that shows less counts against its object
_STEEPEST = 1.3  # in usual slopes: one sharp stretch cannot pay for the rest of a wall
# Where objects touch there is no step, only a seam. One this deep, in contrasts, is worth so many slopes.
_SEAM_DEPTH, _SEAM_WORTH = 0.1, 1.2


@dataclass(frozen=True)
class Evidence:
    inside: Array
    wall: Array
    allowed: Array  # where a centre may lie


def weigh(
    image: Array, seen: Array, radii: Array, most: float, faintest: float
) -> Generator[None, None, Evidence]:
    """The arguments are those of `find_levels`."""
    levels = yield from find_levels(image, seen, radii, most, faintest)
    contrast, volume = levels.contrast, volume_of(radii)
    noise = levels.noise / contrast
    alpha = 2 * _REGION / volume
    clean = seen / (1 + alpha * noise**2)  # the share of the error that is not noise
    limit = 0.5 + 3 * noise
    # The larger of the two errors stands for both, so that faint objects get the noise's exact likelihood.
    precision = seen / np.maximum(1 / alpha, noise**2)
    inside = precision * np.clip(levels.height / contrast - _LEVEL, -limit, limit)
    yield

    fine = smooth(levels.height, 0.7)
    slopes = [np.gradient(fine, axis=axis) / contrast for axis in range(image.ndim)]
    yield
    steepness = np.sqrt(sum(slope**2 for slope in slopes))
    on_walls = seen & (abs(fine / contrast - 0.5) < 0.15) & (contrast > levels.typical / 2)
    usual = max(median(some(steepness[on_walls])), 0.01) if on_walls.any() else 1.0
    beta = clean**2 * (2 * _WALL / (volume * float((1 / np.maximum(radii, 1)).sum())))
    pull = beta / np.maximum(usual, steepness / _STEEPEST)
    for axis, slope in enumerate(slopes):
        yield
        inside -= ndimage.correlate1d(pull * slope, [-0.5, 0, 0.5], axis, mode="constant")
    del slopes, steepness, pull

    coarse = smooth(levels.height, radii / 6)
    dips = yield from valleys(coarse, radii / 3)
    seam = np.clip(dips / (_SEAM_DEPTH * contrast), 0, 1) * np.clip(3 * coarse / contrast - 0.5, 0, 1)
    yield
    return Evidence(inside, beta * (_WALL_COST - _SEAM_WORTH * seam), ndimage.maximum_filter(seen, 3))

"""A credible region for each object, from draws of its phase."""

import numpy as np

from ..core.errors import Array
from .layer import Layer
from .psf import smoothed
from .sampling import Draws
from .scales import steepness
from .territories import signed_distance

_LEAST_WIDTH = 0.3  # pixels


def probability_of(layer: Layer, draws: Draws) -> Array:
    probability, counts = (layer.labels > 0).astype(np.float32), np.zeros(len(draws.band), np.int32)
    for draw in range(len(draws.bits)):
        counts += draws.inside(draw)
    probability.ravel()[draws.band] = counts / len(draws.bits)
    return probability


def credible_region(layer: Layer, draws: Draws, stretch: Array, level: float) -> tuple[Array, Array]:
    """Masks (inner, outer). Each object lies wholly between them in `level` of the draws.

    The band follows the local width of the probability's slope, so it is as smooth as more draws would make
    it.
    """
    mask = layer.labels > 0
    if not layer.count:
        return mask, mask.copy()
    probability, widths = probability_of(layer, draws), stretch * np.greater(mask.shape, 1) / 2
    # For a normal profile, ∫ p (1 - p) is its standard deviation over √π.
    doubt = smoothed(probability * (1 - probability), widths)
    width = np.sqrt(np.pi) * doubt / (smoothed(steepness(probability, np.ones(3)), widths) + 1e-9)
    vanished = layer.sums(probability > 0.5, mask) == 0
    middle = (probability > 0.5) | (mask & vanished[layer.owners - 1])
    scores = (signed_distance(middle) / np.maximum(width, _LEAST_WIDTH)).ravel()[draws.band]
    owners, worst = layer.owners.ravel()[draws.band] - 1, np.zeros((2, len(draws.bits), layer.count))
    for draw in range(len(draws.bits)):
        odd = np.flatnonzero(draws.inside(draw) != (scores < 0))
        np.maximum.at(worst[0, draw], owners[odd], -scores[odd])
        np.maximum.at(worst[1, draw], owners[odd], scores[odd])
    inwards, outwards = np.quantile(worst, (1 + level) / 2, axis=1, method="higher")
    inner, outer = mask.copy(), mask.copy()
    inner.ravel()[draws.band] &= scores < -inwards[owners]
    outer.ravel()[draws.band] |= scores <= outwards[owners]
    return inner, outer

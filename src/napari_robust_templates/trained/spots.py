"""Bright or dark spots of one size: where they are, roughly and then exactly. Lengths are true lengths."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..robust.scale import robust_scale
from .features import LEAST_NOISE, Feature, Measured, Sites, measure
from .picture import Picture

_WIDTHS = 2 ** (np.arange(-1, 8) / 2)  # pixels
_LEAST_CLEARNESS = {2: 4.0, 3: 4.5}  # standard deviations of the noise
_FAINTEST = 0.15  # of the strong spots
_MOST_SPOTS = 2000
_RIVAL = 0.4


class Spots(NamedTuple):
    feature: Feature
    places: Array  # the strongest first
    clearness: float  # of as many as are wanted


def detect(picture: Picture, sought: list[Feature], wanted: int, widest: float) -> list[Spots]:
    """The kinds of spot that show clearly, each at its best width. The clearest comes first."""
    from scipy.ndimage import gaussian_filter

    pixel = float(picture.spacing.min())
    best: dict[Feature, Spots] = {}
    for channel in sorted({feature.channel for feature in sought}):
        widths = pixel * _WIDTHS[: max(np.count_nonzero(pixel * _WIDTHS < widest), 2)]
        for width in widths:
            inner = gaussian_filter(picture.channels[channel], width / picture.spacing)
            blobs = inner - gaussian_filter(inner, 3**0.5 * width / picture.spacing)
            some = blobs[picture.known][:: blobs.size // 50_000 * 2 + 1]
            blobs /= max(robust_scale(some), 5 * LEAST_NOISE)
            for feature in (own for own in sought if own.channel == channel):
                found = _peaks(picture, feature._replace(width=1.2 * width), feature.sign * blobs, wanted)
                if feature not in best or found.clearness > best[feature].clearness:
                    best[feature] = found
    ranked = sorted(best.values(), key=lambda spots: -spots.clearness)
    return [spots for spots in ranked if spots.clearness >= _RIVAL * ranked[0].clearness]


def _peaks(picture: Picture, feature: Feature, heights: Array, wanted: int) -> Spots:
    from scipy.ndimage import maximum_filter

    ndim = heights.ndim
    sides = 2 * np.ceil(feature.width / picture.spacing).astype(int) + 1
    tops = (heights == maximum_filter(heights, sides)) & (heights > _LEAST_CLEARNESS[ndim]) & picture.known
    index = np.argwhere(tops)[np.argsort(-heights[tops], kind="stable")[:_MOST_SPOTS]]
    strengths = heights[tuple(index.T)]
    clearness = float(strengths[:wanted].sum() / wanted)
    origin = picture.index(np.zeros(ndim))
    places = (index[strengths > _FAINTEST * clearness] - origin) @ np.linalg.inv(
        picture.index(np.eye(ndim)) - origin
    )
    return Spots(feature, _distinct(places, 2 * feature.width), clearness)


def _distinct(places: Array, apart: float) -> Array:
    """A flat top has several peaks; the first stands for them."""
    from scipy.spatial import KDTree

    return np.delete(places, KDTree(places).query_pairs(apart, output_type="ndarray")[:, 1], axis=0)


def centred(picture: Picture, feature: Feature, places: Array) -> tuple[Array, Array, Measured]:
    """The spots' exact places, and their standard deviations along each axis."""
    count, ndim = places.shape
    frames = np.broadcast_to(np.eye(ndim), (count, ndim, ndim))
    for _ in range(6):
        measured = measure(picture, feature, Sites(places, frames, ndim), lambda own: own, faintest=0.05)
        places = places + measured.gaps.clip(-feature.width / 2, feature.width / 2)
        feature = feature._replace(width=measured.width)
    # A last step that was still long is a sign of two spots in one.
    spreads = np.sqrt(measured.spreads**2 + measured.gaps**2 + (0.015 * picture.spacing) ** 2)
    return places, np.minimum(spreads, 2 * feature.width), measured

"""Edges, ridges and spots that need no training, and where the image says that each lies.

Across a feature the image is level + slope · x + amplitude · T((x - gap) / width), where T is a Gaussian, or
for an edge its integral. To first order in the gap that is a linear regression, so one fixed filter gives
the amplitude and another the gap, with Gaussian errors however faint the feature is. Their noise is what the
same filters give nearby, and so includes texture. Lengths are true lengths.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..robust.scale import robust_scale
from .picture import Picture

STEP = 0.8  # widths between samples
LEAST_WIDTH = 0.8  # pixels
LEAST_NOISE = 1e-3  # of the image's range
_HALF = 4  # samples each side of the middle
_ASIDE = (-11.0, -7.0, 7.0, 11.0)  # widths from the feature at which noise is read
_NOISE_SITES = 300
_WIDTH_RATIOS = np.geomspace(0.6, 1.7, 22)


class Feature(NamedTuple):
    kind: str  # "edge", "ridge" or "spot"
    sign: int  # +1 for bright; an edge's bright side is behind its normal
    channel: int
    width: float = 0.0

    def describe(self, picture: Picture) -> str:
        name = "edge" if self.kind == "edge" else f"{'bright' if self.sign > 0 else 'dark'} {self.kind}"
        return name + (f" in channel {self.channel}" if picture.given > 1 else "")


class Sites(NamedTuple):
    centres: Array  # (sites · pooled, ndim)
    frames: Array  # (sites · pooled, ndim, ndim) rows of unit axes, those across the feature first
    across: int  # how many of the axes cross it
    pooled: int = 1  # how many centres in a row make one site
    signs: Array | None = None  # (sites,) -1 where the polarity is the opposite of the feature's


class Measured(NamedTuple):
    amplitudes: Array  # (sites,); 0 beyond the image
    gaps: Array  # (sites, across)
    spreads: Array  # (sites, across); infinite where the feature does not show
    noise: float  # of an amplitude
    typical: float  # the amplitude where it shows
    width: float  # that fits the mean profile best
    likeness: float  # the share of the mean profile that the feature explains

    @property
    def shown(self) -> Array:
        return np.asarray(np.isfinite(self.spreads[:, 0]))

    def stands_out(self, least: float) -> bool:
        """By `least` standard deviations of the noise, beyond what a few sites gain by chance."""
        mean = np.minimum(self.amplitudes, 2 * self.typical).mean()
        return bool(mean / self.noise > least + 5 / np.sqrt(len(self.amplitudes)))


def shape_of(kind: str, places: Array) -> Array:
    """T at (..., across) places, in widths."""
    from scipy.special import ndtr

    if kind == "edge":
        return np.asarray(0.5 - ndtr(places[..., 0]))
    return np.asarray(np.exp(-0.5 * (places**2).sum(-1)))


@cache
def contrast_filter(kind: str, across: int, half: int, step: float) -> Array:
    """Gives the amplitude of a centred feature from samples `step` widths apart."""
    shape = shape_of(kind, step * offsets_within([half] * across))
    shape = shape - shape.mean()
    return np.asarray(shape / (shape @ shape), np.float32)


@cache
def _regression(kind: str, across: int) -> tuple[Array, Array]:
    """The design, whose first columns are the amplitude and its products with the gaps; and its inverse."""
    places = STEP * offsets_within([_HALF] * across)
    moves = [
        (shape_of(kind, places - 1e-4 * axis) - shape_of(kind, places + 1e-4 * axis)) / 2e-4
        for axis in np.eye(across)
    ]
    slopes = [] if kind == "edge" else list(places.T)  # across an edge, a slope is too like the edge itself
    design = np.column_stack([shape_of(kind, places), *moves, np.ones(len(places)), *slopes])
    return design, np.linalg.pinv(design)


def profiles(picture: Picture, feature: Feature, sites: Sites) -> Array:
    """(sites, samples) across the feature, made bright."""
    step, ndim = STEP * feature.width, sites.centres.shape[1]
    shape = (2 * _HALF + 1,) * sites.across + (1,) * (ndim - sites.across)
    blocks = picture.blocks(feature.channel, sites.centres, step * sites.frames, shape, step)
    pooled = feature.sign * blocks.reshape(len(blocks) // sites.pooled, sites.pooled, -1).mean(1)
    return np.asarray(pooled if sites.signs is None else pooled * sites.signs[:, None])


def amplitudes_at(picture: Picture, feature: Feature, sites: Sites) -> Array:
    found = profiles(picture, feature, sites) @ _regression(feature.kind, sites.across)[1][0]
    return np.asarray(found * _on_pixels(picture, sites))


def measure(
    picture: Picture,
    feature: Feature,
    sites: Sites,
    smoothed: Callable[[Array], Array],
    faintest: float = 0.3,
) -> Measured:
    """For sites within about a width of the feature.

    `smoothed` averages over neighbouring sites. Under `faintest` of its typical amplitude, it is absent.
    """
    design, filters = _regression(feature.kind, sites.across)
    read, known = profiles(picture, feature, sites), _on_pixels(picture, sites)
    fitted, noise = read @ filters.T, _noise(picture, feature, sites)
    amplitudes = fitted[:, 0] * known
    local = smoothed(amplitudes)
    typical = max(float(np.quantile(local, 0.6)), LEAST_NOISE)
    # A clear feature's own amplitude is better than its neighbours', as where it stops.
    local = local + (amplitudes - local) / (1 + (6 * noise[0] / typical) ** 2)
    shown = known & (local > faintest * typical)
    if not shown.any():
        gaps = np.zeros((len(read), sites.across))
        return Measured(amplitudes, gaps, gaps + np.inf, noise[0], typical, feature.width, 0.0)

    # Another object in the window spoils the profile's shape as well as the gap.
    misfits = read - fitted @ design.T
    misfits -= np.outer(local / typical, np.median(misfits[shown], 0))
    squares = (misfits**2).mean(1) + LEAST_NOISE**2
    usual = np.median(squares[shown])
    clean = shown & (squares <= 2.5 * usual)
    mean = read[clean].mean(0)
    slopes = np.maximum(local, 1e-9)[:, None] * _gains(feature.kind, sites.across, mean) / feature.width
    gaps = (fitted[:, 1 : 1 + sites.across] / slopes).clip(-1.5 * feature.width, 1.5 * feature.width)
    spreads = noise[1:] / slopes * np.maximum(squares / (2.5 * usual), 1)[:, None]
    spreads *= _photon_factor(misfits[clean], design[:, 0], filters[1]) if feature.kind != "edge" else 1
    spreads[~shown] = np.inf
    ratio, likeness = _best_width(feature.kind, sites.across, mean)
    width = max(ratio * feature.width, LEAST_WIDTH * float(picture.spacing.min()))
    return Measured(amplitudes, gaps * shown[:, None], spreads, noise[0], typical, width, likeness)


def wider_likeness(picture: Picture, feature: Feature, sites: Sites) -> float:
    """`Measured.likeness` in a window twice as wide, where a line's side no longer passes for an edge."""
    mean = profiles(picture, feature._replace(width=2 * feature.width), sites).mean(0)
    return _best_width(feature.kind, sites.across, mean)[1]


def _on_pixels(picture: Picture, sites: Sites) -> Array:
    return np.asarray(picture.shows(sites.centres).reshape(-1, sites.pooled).all(1))


def _noise(picture: Picture, feature: Feature, sites: Sites) -> Array:
    """Of the amplitude and of its product with each gap."""
    (design, filters), found = _regression(feature.kind, sites.across), []
    groups = np.arange(len(sites.centres)).reshape(-1, sites.pooled)
    rows = groups[:: len(groups) // _NOISE_SITES + 1].ravel()
    for axis in range(sites.across):
        for aside in _ASIDE:
            centres = sites.centres[rows] + aside * feature.width * sites.frames[rows, axis]
            moved = Sites(centres, sites.frames[rows], sites.across, sites.pooled)
            found.append(profiles(picture, feature, moved)[_on_pixels(picture, moved)])
    read = np.concatenate(found)
    if len(read) < 8:  # the image is hardly wider than the feature
        return np.full(1 + sites.across, 0.05)
    fitted = read @ filters.T
    # Other objects could be taken for this one, but do not move it: only quiet windows tell of a gap's noise.
    squares = ((read - fitted @ design.T) ** 2).mean(1)
    quiet = squares <= (1 + 4 * (2 / len(design)) ** 0.5) * np.quantile(squares, 0.3)
    columns = [fitted[:, 0], *fitted[quiet, 1 : 1 + sites.across].T]
    return np.array([max(robust_scale(column), LEAST_NOISE) for column in columns])


def _photon_factor(misfits: Array, shape: Array, taps: Array) -> float:
    """How much noisier the feature is than its surroundings."""
    variances = (misfits**2).mean(0) + LEAST_NOISE**2
    ratio = np.average(variances, weights=taps**2) / variances[shape < 0.05].mean()
    return float(np.sqrt(max(1.2 * ratio, 1)))  # the regression takes up some of the middle's noise


def _gains(kind: str, across: int, mean: Array) -> Array:
    """How strongly each gap's filter answers a move of the real profile, which may be wider one way."""
    design, filters = _regression(kind, across)
    answers = []
    for profile in (mean / max(mean @ filters[0], 1e-9), design[:, 0]):
        block = profile.reshape((2 * _HALF + 1,) * across)
        answers.append([filters[1 + a] @ np.gradient(block, axis=a).ravel() for a in range(across)])
    return np.asarray((np.array(answers[0]) / answers[1]).clip(0.25, 1.5))


def _best_width(kind: str, across: int, mean: Array) -> tuple[float, float]:
    """As a ratio to the present width; and the share of the profile's variance that it explains."""
    shapes = shape_of(kind, STEP * offsets_within([_HALF] * across) / _WIDTH_RATIOS[:, None, None])
    shapes, centred = shapes - shapes.mean(1, keepdims=True), mean - mean.mean()
    shares = (shapes @ centred).clip(0) ** 2 / ((shapes**2).sum(1) * (centred @ centred) + 1e-300)
    return float(_WIDTH_RATIOS[shares.argmax()]), float(shares.max())

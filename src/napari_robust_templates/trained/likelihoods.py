"""The likelihoods that can be trained. Each says which lenses to learn, from coarse to fine."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import Choice
from ..core.pixels import all_indices
from .figure import Figure
from .lens import SUMMARIES, Lens, patch_lens, profile_lens

_COARSEST, _FINEST = 1 / 8, 1 / 200  # steps, in sizes
# By number of dimensions: a patch's width and reach in steps, and the most patches.
_PATCHES = {2: (11, 4, 40), 3: (5, 2, 40)}
_PROFILES = {2: (11, 5, 4), 3: (5, 3, 3)}  # length, width and reach


@dataclass(frozen=True)
class TrainedLikelihood(Choice):
    """Base of the trained likelihoods."""

    textured: ClassVar[bool | None] = (
        False  # read a texture map instead of the image; None: beside it, if it helps
    )

    def lenses(self, figure: Figure, pixel: float) -> list[Lens]:
        """`pixel` is in sizes. The first lens also serves to search for the pose."""
        finest = max(pixel, _FINEST)
        if figure.labelled:
            return _patches(figure, finest)
        return _patches(figure, finest * (2 if figure.ndim == 2 else 1.4)) + _profiles(
            figure, finest, 4 - figure.ndim
        )

    def span(self, lens: Lens, channels: int) -> Array | None:
        """(features, k) what a filter may be made of; None for anything."""
        return None


def _patches(figure: Figure, finest: float) -> list[Lens]:
    coarsest = max(_COARSEST, 1.4 * finest)
    steps = np.geomspace(coarsest, finest, 1 + math.ceil(math.log(coarsest / finest, 2.3)))
    window, reach, most = _PATCHES[figure.ndim]
    counts = [most // 2, *[most] * (len(steps) - 2), len(figure.points) if figure.labelled else 2 * most]
    return [patch_lens(figure, step, window, reach, count) for step, count in zip(steps, counts, strict=True)]


def _profiles(figure: Figure, finest: float, levels: int) -> list[Lens]:
    if not len(figure.cells):
        raise InputError(
            "likelihood: profiles and edges lie across an outline; join the landmarks with `joins`."
        )
    steps = [
        finest * 2**level for level in reversed(range(levels)) if not level or finest * 2**level < _COARSEST
    ]
    return [profile_lens(figure, step, *_PROFILES[figure.ndim]) for step in steps]


@dataclass(frozen=True)
class Automatic(TrainedLikelihood):
    """Patches, then profiles on an outline; and a texture map too, where it tells more than the level."""

    name = "auto"
    textured = None


@dataclass(frozen=True)
class Profiles(TrainedLikelihood):
    """Cootes's profiles along each normal, with those beside it, at several resolutions."""

    name = "profiles"

    def lenses(self, figure: Figure, pixel: float) -> list[Lens]:
        finest = max(pixel, _FINEST)
        return _patches(figure, finest)[:1] + _profiles(figure, finest, 5)


@dataclass(frozen=True)
class Patches(TrainedLikelihood):
    """A patch round each landmark, or round points spread over the outline, at several resolutions."""

    name = "patches"

    def lenses(self, figure: Figure, pixel: float) -> list[Lens]:
        return _patches(figure, max(pixel, _FINEST))


@dataclass(frozen=True)
class Texture(TrainedLikelihood):
    """The object differs from its surroundings in texture; levels are ignored."""

    name = "texture"
    textured = True


@dataclass(frozen=True)
class Edges(Profiles):
    """Only the edge at each place: its strength, polarity and orientation."""

    name = "edges"

    def span(self, lens: Lens, channels: int) -> Array | None:
        if not lens.across:
            return None
        slopes = slope_filters(lens.window)
        own = np.zeros((len(slopes) + SUMMARIES, slopes.shape[1] + 2), np.float32)
        own[: len(slopes), :-2], own[-2:, -2:] = slopes, np.eye(2)
        return np.kron(np.eye(channels, dtype=np.float32), own)


def slope_filters(window: tuple[int, ...]) -> Array:
    """(samples, ndim) Gaussian derivatives of unit norm."""
    places = all_indices(window) - (np.array(window) - 1) / 2
    slopes = places * np.exp(-(places**2).sum(1, keepdims=True) / 4)
    return np.asarray(slopes / np.linalg.norm(slopes, axis=0))

"""The likelihoods a user can choose. Each says what to search for, and makes one term for each channel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import Choice, option
from ..robust.scale import median
from .edge_term import EdgeTerm, Normals
from .pixel_term import PixelTerm
from .terms import Setting, Term


class Likelihood(Choice, ABC):
    """Base of the likelihoods."""

    ridge: ClassVar[bool | None] = False  # whether the boundary is a ridge; None leaves it to the data

    @property
    def signs(self) -> tuple[int, ...]:
        """The polarities to try: +1 for a bright inside or ridge."""
        return {"auto": (1, -1), "bright": (1,), "dark": (-1,)}[getattr(self, "polarity", "auto")]

    @abstractmethod
    def term(self, setting: Setting) -> Term: ...


def _polarity(what: str) -> Any:
    return option(
        "auto",
        f"Whether the {what} is brighter or darker than its surroundings.",
        choices=("auto", "bright", "dark"),
    )


@dataclass(frozen=True)
class Auto(Likelihood):
    """Levels or a ridge, bright or dark: whichever each channel shows."""

    name = "auto"
    ridge = None

    def term(self, setting: Setting) -> Term:
        return PixelTerm(setting)


@dataclass(frozen=True)
class Levels(Likelihood):
    """One level inside and another outside, with blur."""

    name = "levels"
    polarity: str = _polarity("object")
    local_levels: bool = option(True, "Let the levels vary along the outline, as under shading.", expert=True)
    signal_noise: bool = option(True, "Let the noise depend on the level, as photon noise does.", expert=True)

    def term(self, setting: Setting) -> Term:
        return PixelTerm(setting, self.local_levels, self.signal_noise)


@dataclass(frozen=True)
class Ridge(Levels):
    """A bright or dark line along the outline, such as a membrane."""

    name = "ridge"
    ridge = True
    polarity: str = _polarity("line")


@dataclass(frozen=True)
class NearestEdge(Likelihood):
    """de Souza's nearest strong edge along each normal, of either polarity."""

    name = "nearest_edge"

    @property
    def signs(self) -> tuple[int, ...]:
        return (0,)

    def term(self, setting: Setting) -> Term:
        return EdgeTerm(setting, "nearest edge", lambda normals: abs(normals.slopes))


@dataclass(frozen=True)
class ConditionedEdge(Likelihood):
    """Edges count as far as their polarity, orientation and strength are those expected."""

    name = "conditioned_edge"
    polarity: str = _polarity("object")
    strength: float | None = option(
        None,
        "The expected step in intensity across the edge, in the image's units. Estimated unless given.",
        between=(1e-300, 1e300),
        expert=True,
    )

    def term(self, setting: Setting) -> Term:
        polarity = setting.sighting.appearances[setting.channel].polarity[:, None]
        span = np.ptp(setting.scene.ranges[setting.channel])

        def weigh(normals: Normals) -> Array:
            from scipy.ndimage import maximum_filter1d

            slopes = np.maximum(polarity * normals.slopes, 1e-9)
            peaks = maximum_filter1d(slopes, 2 * round(normals.width) + 1, axis=1)
            expected = median(peaks[normals.seen, peaks.shape[1] // 2])
            if self.strength is not None:
                expected = self.strength / span * normals.gain
            alignment = slopes**2 / (slopes**2 + normals.sideways() ** 2)
            return np.asarray(slopes / peaks * alignment * np.exp(-2 * np.log(peaks / expected) ** 2))

        return EdgeTerm(setting, "conditioned edge", weigh)


@dataclass(frozen=True)
class ProbabilityMap(Likelihood):
    """The image is another classifier's probability, from 0 to 1, that each pixel is inside."""

    name = "probability_map"

    @property
    def signs(self) -> tuple[int, ...]:
        return (1,)

    def term(self, setting: Setting) -> Term:
        low, high = setting.scene.ranges[setting.channel]
        if low < -1e-3 or high > 1.001:
            raise InputError(
                f"image must hold probabilities from 0 to 1; its values run from {low:g} to {high:g}."
            )

        def weigh(normals: Normals) -> Array:
            inside = (low + (high - low) * normals.profiles).clip(0.01, 0.99)
            odds = np.log(inside / (1 - inside)) * normals.stride
            enclosed = np.cumsum(odds, 1) - odds / 2
            return np.asarray(
                np.exp(enclosed - enclosed.max(1, keepdims=True)) * np.ptp(inside, axis=1)[:, None]
            )

        return EdgeTerm(setting, "probability map", weigh, blurred=False)

"""What the boundary looks like in one channel, judged from profiles lined up on it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Protocol

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

# A flank is a ridge's if the profile turns back by this share of its drop. Walls round a dark inside are
# thickened by their neighbours', so little is asked of them; a bright rim, or the dark gap between a
# bright object and its neighbours, is common on an ordinary step.
_RETURN_ROUND_DARK, _RETURN = 0.3, 0.7


class Sought(Protocol):
    """What kinds of boundary a likelihood allows."""

    ridge: ClassVar[bool | None]

    @property
    def signs(self) -> tuple[int, ...]: ...


@dataclass(frozen=True)
class Appearance:
    ridge: bool
    polarity: Array  # (patches,) +1 where the inside, or the ridge, is the brighter
    width: float  # roughly, in pixels


@lru_cache(maxsize=256)
def edge_filter(length: int, width: float, ridge: bool) -> Array:
    """profiles @ this peaks, at about the contrast, on a bright ridge or where a bright inside ends."""
    reach = int(4 * width) + 1
    t = np.arange(-reach, reach + 1) / width
    taps = ((1 - t**2) if ridge else -t) * np.exp(-(t**2) / 2)
    taps -= taps.mean()
    matrix, at = np.zeros((length, length)), np.arange(length)[:, None]
    np.add.at(
        matrix, ((at + np.arange(-reach, reach + 1)).clip(0, length - 1), at), 2 * taps / abs(taps).sum()
    )
    return matrix


@kernel
def lined_up(profiles: Array, labels: Array, half: int) -> Array:
    """(patches, 2 · half + 1) samples centred on each profile's label."""
    lined = np.zeros((len(labels), 2 * half + 1))
    for i in range(len(labels)):
        for k in range(2 * half + 1):
            lined[i, k] = profiles[i, min(max(labels[i] + k - half, 0), profiles.shape[1] - 1)]
    return lined


def typical_profile(lined: Array) -> Array:
    """The interquartile mean: as deaf to clutter as a median, and less noisy."""
    quarter = len(lined) // 4
    middle = np.sort(lined, axis=0)[quarter : len(lined) - quarter]
    return np.asarray(middle.sum(0) / len(middle))


def edge_width(falling: Array) -> float:
    """The blur, in samples, of a profile that falls through its middle."""
    values, half = falling.tolist(), len(falling) // 2
    slope = max(values[k - 1] - values[k + 1] for k in (half - 1, half, half + 1)) / 2
    drop = max(values[: half + 1]) - min(values[half:])
    return float(min(max(drop / (2.507 * slope), 0.5), half / 2)) if slope > 0 else half / 3


def ridge_width(peaked: Array) -> float:
    """The standard deviation, in samples, of a profile that peaks in its middle, by its half height."""
    half = len(peaked) // 2
    base = (peaked[:half].min() + peaked[half:].min()) / 2
    low = np.flatnonzero(peaked < (peaked[half] + base) / 2)
    across = low[low > half].min(initial=len(peaked)) - low[low < half].max(initial=-1) - 1
    return float(min(max(across / 2.355, 0.5), half / 2))


def describe(
    lined: Array, polarity: Array, seen: Array, ridge: bool | None, stride: float, noise: float
) -> tuple[Appearance, float]:
    """The look of profiles that are lined up on an edge (on a ridge, if `ridge` is true), and their drop.

    With `ridge` None, an edge that turns back just beside is taken for the flank of a ridge. Noise, relative
    to the edge, makes lined-up profiles turn back by chance.
    """
    if not seen.any():
        return Appearance(bool(ridge), polarity, stride), 0.0
    falling = typical_profile((lined * polarity[:, None])[seen])
    width = ridge_width(falling) if ridge else edge_width(falling)
    half = len(falling) // 2
    reach = min(round(5 * width) + 1, half)
    before, after = falling[half - reach : half + 1].tolist(), falling[half : half + reach + 1].tolist()
    top, bottom = max(before), min(after)
    if ridge is None:
        rise, rebound = top - min(before[: before.index(top) + 1]), max(after[after.index(bottom) :]) - bottom
        turned = polarity if rise > rebound else -polarity
        needed = _RETURN_ROUND_DARK if rebound > rise and polarity.sum() < 0 else _RETURN
        if max(rise, rebound) > min(needed + noise, 0.8) * (top - bottom):
            return Appearance(True, turned, 1.5 * width * stride), top - bottom
    return Appearance(bool(ridge), polarity, width * stride), top - bottom

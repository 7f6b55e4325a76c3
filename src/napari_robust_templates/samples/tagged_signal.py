"""What a scanner records of a tagged heart and its surroundings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from .heart_motion import Wall

_FINE = 2  # samples to a pixel along each axis, before k-space is truncated
_TAG_DEPTH = 0.41  # how much one set of fresh tags darkens tissue on average
_RIGHT_VENTRICLE = 0.95, 1.2, 1.1  # an ellipse, in radii: how far left, half its height, half its width
BLANK_SECTOR = (-np.pi / 6, np.pi / 6)  # bearings: the lateral wall, at the right of the image


def is_blank_sector(bearing: Array) -> Array:
    first, last = BLANK_SECTOR
    return np.asarray(np.cos(bearing - (first + last) / 2) > np.cos((last - first) / 2))


def right_ventricle(wall: Wall, distance: Array, bearing: Array) -> Array:
    """Under 1 inside the right ventricle's outer border."""
    left, height, width = _RIGHT_VENTRICLE
    up, right = distance * np.sin(bearing) / wall.radius, distance * np.cos(bearing) / wall.radius
    return np.asarray(
        np.sqrt((up / (0.8 if wall.long_axis else height)) ** 2 + ((right + left) / width) ** 2)
    )


@dataclass(frozen=True)
class Tags:
    period: float
    angles: tuple[float, float]
    offsets: tuple[float, ...]

    def depth(self, y: Array, x: Array, sets: tuple[int, ...]) -> Array:
        """How much magnetisation 1-2-1 SPAMM of 90° in all removes: narrow dark lines."""
        left = np.ones_like(y)
        for each in sets:
            down, right = (2 * np.pi / self.period * float(f(self.angles[each])) for f in (np.sin, np.cos))
            left = left * np.cos(np.pi / 4 * (1 + np.cos(down * y + right * x + self.offsets[each])))
        return np.asarray(1 - left)


def _surroundings(wall: Wall, y: Array, x: Array) -> Array:
    """The brightness of still tissue. It runs on beneath the heart, so that the wall always touches it."""
    down, right = (y - wall.centre[0]) / (wall.radius * wall.aspect), (x - wall.centre[1]) / wall.radius
    liver = np.hypot((down - 1.75) / 1.15, (right + 0.7) / 1.9) < 1
    chest = -0.85 * down - 0.4 * right + 0.07 * (0.4 * down - 0.85 * right) ** 2
    if wall.long_axis:
        chest = 0.3 * down + 0.8 * right + 0.12 * down**2
    layers = np.select([chest > 2.1, chest > 1.7, chest > 0.82, liver], [0, 1.5, 0.9, 1.1], 0.07)
    return layers.astype(np.float32)


def magnetisation(
    wall: Wall,
    side: int,
    tags: Tags,
    sets: tuple[int, ...],
    phases: Array,
    fades: Array,
    blank: tuple[int, int] | None,
) -> Iterator[Array]:
    """Each frame on the fine grid."""
    y, x = np.indices((side * _FINE,) * 2, np.float32) / _FINE
    still = _surroundings(wall, y, x)
    still_tags = still * tags.depth(y, x, sets)
    mean_depth = 1 - (1 - _TAG_DEPTH) ** len(sets)
    # Only the heart moves, and it is a small part of a scanner's frame.
    spare = float(np.hypot(*wall.drift)) + 2
    near = (np.abs(y - wall.centre[0]) < 1.4 * wall.radius * wall.aspect + spare) & (
        np.abs(x - wall.centre[1] + 0.4 * wall.radius) < 1.8 * wall.radius + spare
    )
    y, x = y[near], x[near]
    for frame, (phase, fade) in enumerate(zip(phases.tolist(), fades.tolist(), strict=True)):
        image = still - fade * still_tags
        distance, bearing = wall.backward(y, x, phase)
        inner, outer = wall.borders(bearing)
        # The right ventricle's free wall closes on the septum.
        distance = distance + 0.3 * wall.squeeze * wall.contraction(phase) * np.maximum(distance - outer, 0)
        right = right_ventricle(wall, distance, bearing)
        heart = (distance <= outer) | (right < 1)
        muscle = (distance >= inner) & ((distance <= outer) | (right > 0.88))
        muscle &= wall.below_base(distance, bearing)
        fresh = tags.depth(*wall.cartesian(distance, bearing), sets)
        depth = fresh
        if blank is not None and blank[0] <= frame <= blank[1]:
            depth = np.where(is_blank_sector(bearing), mean_depth, fresh)
        # Flow mixes the blood's tags away, and brings in blood that was never tagged.
        unmixed, stale = float(np.exp(-phase / 0.025)), float(np.exp(-phase / 0.2))
        blood = (1.25 - 0.25 * stale) * (1 - fade * (unmixed * fresh + (1 - unmixed) * stale * mean_depth))
        image[near] = np.where(heart, np.where(muscle, 1 - fade * depth, blood), image[near])
        yield image


def acquired(fine: Array) -> Array:
    """Keep the middle of k-space, with the mild filter that scanners use against ringing."""
    from scipy import fft

    side = len(fine) // _FINE
    rows, columns = np.rint(fft.fftfreq(side) * side).astype(int), np.arange(side // 2 + 1)
    down, across = (0.8 + 0.2 * np.cos(2 * np.pi * k / side) for k in (rows, columns))
    kept = fft.fft(fft.rfft(fine)[:, : len(columns)], axis=0)[rows] * np.outer(down, across)
    return np.asarray(fft.irfft2(kept, (side, side)) / _FINE**2, np.float32)


def coil_gain(side: int, rng: np.random.Generator) -> Array:
    """Brightest towards a coil on the chest, and 1 in the middle."""
    y, x = np.indices((side, side)) / side - 0.5
    slope = rng.uniform(0.3, 0.7, 2)
    return np.asarray(np.exp(-slope[0] * y - 0.6 * slope[1] * x - 0.4 * (y * y + x * x)), np.float32)

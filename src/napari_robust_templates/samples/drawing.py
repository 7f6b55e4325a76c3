"""Drawing simulated objects as signed distances, in physical units and negative inside."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.errors import Array

_FAR = 10.0  # a stroke's distance is cut off here, so that only the pixels near it are visited


def heading(angle: float | Array) -> Array:
    """Unit vectors, turned by `angle` from the first axis towards the second."""
    return np.stack([np.cos(angle), np.sin(angle)], -1)


def cover(distance: Array) -> Array:
    """About how much of each pixel is inside."""
    return np.asarray((0.5 - distance).clip(0, 1))


def painted(light: Array, distance: Array, level: float | Array) -> Array:
    return np.asarray(light + cover(distance) * (level - light))


def blended(first: Array, second: Array, fillet: float) -> Array:
    """The union of two objects, with the creases between them rounded."""
    return np.asarray(np.minimum(first, second) - (fillet - abs(first - second)).clip(0) ** 2 / (4 * fillet))


@dataclass(frozen=True, eq=False)
class Canvas:
    shape: tuple[int, ...]
    spacing: Array
    middle: Array  # where the object goes
    rng: np.random.Generator

    @cached_property
    def axes(self) -> list[Array]:
        """The pixels' coordinates along each axis."""
        return [np.arange(size) * step for size, step in zip(self.shape, self.spacing, strict=True)]

    def modes(self, count: int) -> Array:
        """Shape scores: about standard normal, but never so far out that the object overlaps itself."""
        return np.asarray(2.5 * np.tanh(self.rng.standard_normal(count) / 2.2))

    def field(self, length: float) -> Array:
        """Gaussian noise of unit variance, smoothed over a standard deviation of `length`."""
        knots = [np.arange(-2 * length, axis[-1] + 3 * length, length) for axis in self.axes]
        values = self.rng.standard_normal([len(places) for places in knots])
        for axis, places in zip(self.axes, knots, strict=True):
            weights = np.exp(-0.5 * ((places[:, None] - axis) / length) ** 2)
            values = np.tensordot(values, weights / np.linalg.norm(weights, axis=0), (0, 0))
        return values

    def ball(self, centre: Array, radius: float) -> Array:
        return self.stroke(np.array([centre, centre]), radius)

    def stroke(self, spine: Array, radii: float | Array) -> Array:
        """Everything within `radii` (one, or one for each point) of a polyline."""
        distance, radii = np.full(self.shape, _FAR), radii * np.ones(len(spine))
        for (start, end), (first, last) in zip(pairwise(spine), pairwise(radii), strict=True):
            reach, side = max(first, last) + _FAR, end - start
            box = tuple(
                slice(*np.searchsorted(axis, (min(a, b) - reach, max(a, b) + reach)))
                for axis, a, b in zip(self.axes, start, end, strict=True)
            )
            offsets = np.ix_(*(axis[part] - a for axis, part, a in zip(self.axes, box, start, strict=True)))
            steps = list(zip(offsets, side, strict=True))
            share = np.clip(sum(offset * step for offset, step in steps) / (side @ side + 1e-12), 0, 1)
            gap = np.sqrt(sum((offset - share * step) ** 2 for offset, step in steps))
            np.minimum(distance[box], gap - first - share * (last - first), out=distance[box])
        return distance

    def polar(self) -> tuple[Array, Array]:
        """Each pixel's distance and angle from `middle`."""
        rows, columns = np.ix_(*(axis - at for axis, at in zip(self.axes, self.middle, strict=True)))
        return np.hypot(rows, columns), np.arctan2(columns, rows)

    def exits(self, distance: Array, starts: Array, directions: Array) -> Array:
        """Where rays from points inside an object first leave it."""
        from scipy.ndimage import map_coordinates

        steps = 0.25 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        rays = (starts + np.arange(200)[:, None, None] * steps) / self.spacing
        values = map_coordinates(distance, rays.T, order=1, cval=_FAR)
        out, each = (values[:, 1:] > 0).argmax(1) + 1, np.arange(len(starts))
        before, after = values[each, out - 1], values[each, out]
        return np.asarray(starts + (out - after / (after - before))[:, None] * steps)

"""Thin-plate and clamped-plate splines: sums of Green functions of the squared Laplacian.

With s the squared distance to a knot, the free plate's function φ(s) is r³, r² log r or -r in 1, 2 or 3
dimensions. Boggio's function for the unit ball is φ(s) - φ(s + q) + q φ'(s + q), where
q = (1 - |x|²)(1 - |knot|²).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis
from ..core.running import kernel
from .bent import BentWarp
from .linear import store_arrays


@dataclass(frozen=True, eq=False)
class PlateWarp(BentWarp):
    """y = linear(x) + Σ weights[k] G(x, knots[k]), where G measures from `centre` in units of `radius`."""

    centre: Array
    radius: float
    knots: Array
    weights: Array

    clamped: ClassVar[bool]

    def __post_init__(self) -> None:
        super().__post_init__()
        store_arrays(self, "centre", "knots", "weights")
        object.__setattr__(self, "radius", float(positive_per_axis(self.radius, 1, "radius")[0]))
        if (
            not self.centre.shape == self.knots.shape[1:] == (self.ndim,)
            or self.weights.shape != self.knots.shape
        ):
            raise InputError(
                f"centre must be ({self.ndim},), and knots and weights both (k, {self.ndim}); got "
                f"{self.centre.shape}, {self.knots.shape} and {self.weights.shape}."
            )
        if self.clamped and (np.linalg.norm(self.knots - self.centre, axis=1) >= self.radius).any():
            raise InputError("knots must lie inside the ball on whose surface the plate is clamped.")

    @property
    def _size(self) -> float:
        return 2 * self.radius

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        return ((self.knots - self.centre) / self.radius).T.copy(), self.weights.T.copy()

    def _bend(self, points: Array, with_slopes: bool) -> tuple[Array, Array]:
        values, slopes = np.zeros(points.shape), np.zeros((len(points) * with_slopes, self.ndim, self.ndim))
        _sum(
            np.ascontiguousarray((points - self.centre) / self.radius),
            *self._columns,
            self.clamped,
            values,
            slopes,
        )
        return values, slopes / self.radius


@dataclass(frozen=True, eq=False)
class ThinPlateWarp(PlateWarp):
    """Bends the whole of space as little as it can."""

    clamped = False


@dataclass(frozen=True, eq=False)
class ClampedPlateWarp(PlateWarp):
    """Bends only the ball round `centre`, and joins its affine part smoothly at the surface."""

    clamped = True


def green_matrix(points: Array, knots: Array, clamped: bool) -> Array:
    """(n, k), for points and knots that are measured from the centre in units of the radius."""
    matrix = np.empty((len(points), len(knots)))
    _fill(np.ascontiguousarray(points), knots.T.copy(), clamped, matrix)
    return matrix


@kernel
def _log(x: float) -> float:
    """For x > 0. Unlike the C library's, it compiles to vector instructions."""
    bits = np.float64(x).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor between √½ and √2
    factor = np.int64(bits - (power << 52)).view(np.float64)
    z = (factor - 1) / (factor + 1)
    w = z * z
    tail = 1 / 11 + w * (1 / 13 + w * (1 / 15 + w * (1 / 17 + w / 19)))
    series = 1 + w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w * tail))))
    return float(2 * z * series + np.int32(power) * math.log(2))


@kernel
def _profile(squares: Array, ndim: int, values: Array, slopes: Array) -> None:
    """φ and φ'."""
    if ndim == 2:
        for k in range(len(squares)):
            log = _log(squares[k])
            values[k], slopes[k] = squares[k] * log / 2, (log + 1) / 2
    else:
        for k in range(len(squares)):
            ratio = math.sqrt(squares[k]) if ndim == 1 else -1 / math.sqrt(squares[k])
            values[k], slopes[k] = ratio * squares[k], ratio * (2 - ndim / 2)


@kernel
def _greens(point: Array, knots: Array, depths: Array, clamped: bool, work: Array) -> None:
    """Fill work's first rows with G, and with a and b such that its gradient is 2 a (x - knot) - 2 b x."""
    ndim, count = knots.shape
    values, a, b, squares, far, far_slopes = work[0], work[1], work[2], work[3], work[4], work[5]
    depth = 1.0
    for k in range(count):
        squares[k] = 1e-60
    for axis in range(ndim):
        x, along = point[axis], knots[axis]
        depth -= x * x
        for k in range(count):
            squares[k] += (x - along[k]) ** 2
    if clamped and not depth > 0:
        for k in range(count):
            values[k] = a[k] = b[k] = 0.0
        return
    _profile(squares, ndim, values, a)
    if clamped:
        for k in range(count):
            squares[k] += depth * depths[k]
        _profile(squares, ndim, far, far_slopes)
        for k in range(count):
            curvature = (0.5 if ndim == 2 else far_slopes[k] * (1 - ndim / 2)) / squares[k]
            b[k] = depth * depths[k] * curvature
        for k in range(count):
            values[k] += depth * depths[k] * far_slopes[k] - far[k]
        for k in range(count):
            a[k] += b[k] - far_slopes[k]
            b[k] *= depths[k]


@kernel
def _depths(knots: Array) -> Array:
    depths = np.ones(knots.shape[1])
    for axis in range(len(knots)):
        for k in range(len(depths)):
            depths[k] -= knots[axis, k] ** 2
    return depths


@kernel
def _fill(points: Array, knots: Array, clamped: bool, matrix: Array) -> None:
    depths, work = _depths(knots), np.zeros((6, knots.shape[1]))
    for n in range(len(points)):
        _greens(points[n], knots, depths, clamped, work)
        for k in range(len(depths)):
            matrix[n, k] = work[0, k]


@kernel
def _sum(points: Array, knots: Array, weights: Array, clamped: bool, values: Array, slopes: Array) -> None:
    ndim, count = knots.shape
    depths, work = _depths(knots), np.zeros((6, count))
    for n in range(len(points)):
        _greens(points[n], knots, depths, clamped, work)
        for i in range(ndim):
            total = 0.0
            for k in range(count):
                total += weights[i, k] * work[0, k]
            values[n, i] = total
            for j in range(ndim if len(slopes) else 0):
                x, total = points[n, j], 0.0
                for k in range(count):
                    total += weights[i, k] * (work[1, k] * (x - knots[j, k]) - work[2, k] * x)
                slopes[n, i, j] = 2 * total

"""Tensor-product cubic B-spline warps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis
from ..core.running import kernel
from .bent import BentWarp
from .linear import store_arrays

_Four = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class ControlGridWarp(BentWarp):
    """A warp made from the field Σ coefficients[i] Π B3(u - i), where u = (x - origin) / step.

    On an axis of G controls u is held within [1, G - 2], so the field is constant beyond.
    """

    origin: Array
    step: Array
    coefficients: Array  # (*G, ndim)

    def __post_init__(self) -> None:
        super().__post_init__()
        store_arrays(self, "origin", "coefficients")
        object.__setattr__(self, "step", positive_per_axis(self.step, self.ndim, "step"))
        if self.origin.shape != (self.ndim,):
            raise InputError(f"origin must have {self.ndim} coordinates; got shape {self.origin.shape}.")
        shape = self.coefficients.shape
        if shape[self.ndim :] != (self.ndim,) or min(shape[:-1]) < 4:
            raise InputError(
                f"coefficients must be a {self.ndim}-D grid of {self.ndim}-vectors, at least 4 along each "
                f"axis; got shape {shape}."
            )

    @property
    def _size(self) -> float:
        return float((self.step * self.coefficients.shape[:-1]).max())

    @cached_property
    def _grids(self) -> Array:
        """(ndim, G0, G1, G2), with one control along each axis that the warp lacks."""
        grids = np.moveaxis(self.coefficients, -1, 0).copy()
        return grids.reshape(self.ndim, *[1] * (3 - self.ndim), *grids.shape[1:])

    def _bend(self, points: Array, with_slopes: bool) -> tuple[Array, Array]:
        values, slopes = np.empty(points.shape), np.empty((len(points) * with_slopes, self.ndim, self.ndim))
        _evaluate(
            self._grids, self.origin, 1 / self.step, np.require(points, float, ["C", "W"]), values, slopes
        )
        return values, slopes


@dataclass(frozen=True, eq=False)
class BSplineWarp(ControlGridWarp):
    """y = linear(x) + field(x). The coefficients are in the target's units."""


@kernel
def _taps(place: float, size: int, rate: float) -> tuple[int, _Four, _Four]:
    """The first control that counts, the four weights, and their derivatives."""
    if size == 1:
        return 0, (1.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0)
    if not 1 <= place <= size - 2:  # also catches NaN
        place, rate = (size - 2.0 if place > 1 else 1.0), 0.0
    cell = min(int(place), size - 3)
    t = place - cell
    s = 1 - t
    weights = (s * s * s / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t * t * t / 6)
    slopes = (-rate * s * s / 2, rate * t * (1.5 * t - 2), rate * s * (2 - 1.5 * s), rate * t * t / 2)
    return cell - 1, weights, slopes


@kernel
def _evaluate(grids: Array, origin: Array, rate: Array, points: Array, values: Array, slopes: Array) -> None:
    ndim, deep, high, wide = grids.shape
    y, x = max(ndim - 2, 0), ndim - 1
    for n in range(len(points)):
        i, wz, sz = _taps((points[n, 0] - origin[0]) * rate[0], deep, rate[0])
        j, wy, sy = _taps((points[n, y] - origin[y]) * rate[y], high, rate[y])
        k, wx, sx = _taps((points[n, x] - origin[x]) * rate[x], wide, rate[x])
        for axis in range(ndim):
            value = dz = dy = dx = 0.0
            for a in range(min(deep, 4)):
                plane = plane_dy = plane_dx = 0.0
                for b in range(4):
                    row = grids[axis, np.uintp(i + a), np.uintp(min(j + b, high - 1))]
                    p, q = row[np.uintp(k)], row[np.uintp(k + 1)]
                    r, s = row[np.uintp(k + 2)], row[np.uintp(k + 3)]
                    line = p * wx[0] + q * wx[1] + r * wx[2] + s * wx[3]
                    plane += wy[b] * line
                    plane_dy += sy[b] * line
                    plane_dx += wy[b] * (p * sx[0] + q * sx[1] + r * sx[2] + s * sx[3])
                value += wz[a] * plane
                dz += sz[a] * plane
                dy += wz[a] * plane_dy
                dx += wz[a] * plane_dx
            values[n, axis] = value
            if len(slopes):  # an axis that the warp lacks is overwritten by the next
                slopes[n, axis, 0] = dz
                slopes[n, axis, y] = dy
                slopes[n, axis, x] = dx

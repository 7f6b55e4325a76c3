"""Tensor-product B-spline warps under a Matérn prior, with a range of its own along each axis.

The prior is diagonal in the cosine transform of the control grid. Only the waves that the data could
reveal are solved for, so a smooth warp costs little however many points there are.
"""

import math
from functools import cache
from itertools import product

import numpy as np

from ..core.errors import Array
from .bspline import BSplineWarp
from .linear import AffineWarp
from .regression import Basis, LinearFit, regress

MOST_WAVES = 700
_PADDING = 0.3  # of the points' extent, on each side: cosines end flat, and warps do not
_SHIFT_SPREAD, _STRETCH_SPREAD = 1.0, 0.2  # about the starting pose, in the points' radii
_ORDERS = (1.5, 3.0, 12.0)
# Log-normal beliefs, in the points' radii, about the displacement and its range.
_TYPICAL, _SPREADS = np.log([0.1, 1.0]), np.array([1.5, 0.8])
_AXES_SPREAD = 0.3  # of each axis's log range about the others'


class SplineBasis(Basis):
    """An affine change of the pose, then waves from the longest to the shortest."""

    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.pose, self.ndim = pose, points.shape[1]
        low, high = points.min(0), points.max(0)
        self.centre, self.radius = (low + high) / 2, math.sqrt(points.var(0).sum())
        self.lengths = high - low + 2 * _PADDING * np.maximum(high - low, self.radius)
        self.orders = _lowest_orders(self.lengths)
        self.frequencies = np.pi * self.orders / self.lengths * self.radius
        self._controls = [_cosine_controls(int(most)) for most in self.orders.max(0)]
        self.step = self.lengths / [len(controls) - 3 for controls in self._controls]
        self.origin = self.centre - self.lengths / 2 - self.step

    def start(self, points: Array) -> Array:
        return self.pose(points)

    def features(self, points: Array, count: int) -> Array:
        features = np.ones((len(points), count))
        features[:, 1 : self.ndim + 1] = (points - self.centre) / self.radius
        for axis, controls in enumerate(self._controls):
            place = ((points[:, axis] - self.origin[axis]) / self.step[axis]).clip(1, len(controls) - 2)
            cell = np.minimum(place.astype(int), len(controls) - 3)
            t, orders = (place - cell)[:, None], self.orders[: count - self.ndim - 1, axis]
            a, b, c, d = (controls[cell + k, : orders.max(initial=0) + 1] for k in range(-1, 3))
            waves = a + 4 * b + c + t * (3 * (c - a) + t * (3 * (a + c) - 6 * b + t * (d - a + 3 * (b - c))))
            features[:, self.ndim + 1 :] *= (waves / 6)[:, orders]
        return features

    def warp(self, coefficients: Array) -> BSplineWarp:
        stretch, waves = coefficients[1 : self.ndim + 1] / self.radius, coefficients[self.ndim + 1 :]
        grid = np.zeros((*(controls.shape[1] for controls in self._controls), self.ndim))
        grid[tuple(self.orders[: len(waves)].T)] = waves
        for axis, controls in enumerate(self._controls):
            grid = np.moveaxis(np.tensordot(controls, grid, (1, axis)), 0, axis)
        offset = self.pose.offset + coefficients[0] - self.centre @ stretch
        linear = AffineWarp(self.pose.matrix + stretch.T, offset)
        return BSplineWarp(linear, self.origin, self.step, np.ascontiguousarray(grid))


def _lowest_orders(lengths: Array) -> Array:
    """(MOST_WAVES, ndim) half-periods along each axis."""
    reach = (4 * MOST_WAVES / lengths.prod()) ** (1 / len(lengths)) * lengths
    orders = np.indices(np.ceil(reach).astype(int) + 1).reshape(len(lengths), -1).T
    return np.asarray(orders[np.argsort(((orders / lengths) ** 2).sum(1), kind="stable")[:MOST_WAVES]])


@cache
def _cosine_controls(most: int) -> Array:
    """(controls, most + 1) values that make the spline a cosine with a mean square of about 1."""
    cells, orders = 2 * most + 4, np.arange(most + 1)
    return np.asarray(
        np.cos(np.pi * np.outer(np.arange(-1, cells + 2) / cells, orders)) * np.sqrt(1 + (orders > 0))
    )


@cache
def _steps(ndim: int) -> Array:
    """Changes to try in (log amplitude, log range on each axis..., order)."""
    together = [
        [a, *[r] * ndim, o] for a, r, o in product(0.35 * np.arange(-3, 4), (-0.25, 0, 0.25), (-1, 0, 1))
    ]
    apart = np.pad(0.2 * np.vstack([np.eye(ndim), -np.eye(ndim)]), ((0, 0), (1, 1)))
    return np.vstack([np.zeros(ndim + 2), together, apart])


class SplineModel:
    """`settings` are the log amplitude, each axis's log range, and the number of the Matérn order."""

    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.points, self.basis = points, SplineBasis(points, pose)
        ndim = self.basis.ndim
        self.settings = np.array([_TYPICAL[0], *[_TYPICAL[1]] * ndim, len(_ORDERS) - 1])
        self._scale = self.basis.radius * abs(np.linalg.det(pose.matrix)) ** (1 / ndim)
        self._starts, self._features = pose(points), np.zeros((len(points), 0))

    def _variances(self, settings: Array, count: int) -> Array:
        """(candidates, count): the Matérn spectral density, times each wave's share of frequency space."""
        basis, ndim = self.basis, self.basis.ndim
        order = np.take(_ORDERS, settings[:, -1:].astype(int))
        squares = np.exp(2 * settings[:, 1:-1]) @ (basis.frequencies[: count - ndim - 1] ** 2).T
        height = 2 * settings[:, :1] + settings[:, 1:-1].sum(1, keepdims=True)
        waves = np.exp(height - (order + ndim / 2) * np.log1p(squares / (2 * order)))
        waves *= np.prod(math.sqrt(2 * math.pi) * basis.radius / basis.lengths / 2)
        pose = np.broadcast_to([_SHIFT_SPREAD**2, *[_STRETCH_SPREAD**2] * ndim], (len(settings), ndim + 1))
        return np.asarray(self._scale**2 * np.hstack([pose, waves + 1e-30]))

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> LinearFit:
        ndim = self.basis.ndim
        prior = self._variances(self.settings[None], ndim + 1 + MOST_WAVES)[0]
        # Leave out the waves that together would add under a twentieth to a point's variance.
        left = np.cumsum(prior[::-1])[::-1] * precision.max()
        count = int(np.clip(np.count_nonzero(left > 0.05), 8 * ndim, 2 * len(self.points) + 8 * ndim))
        if count > self._features.shape[1]:
            self._features = self.basis.features(self.points, min(count * 5 // 4, len(prior)))
        features = np.ascontiguousarray(self._features[:, :count])
        fit = regress(self.basis, self._starts, features, prior[:count], destinations, precision)
        if learn:
            tried = self.settings + _steps(ndim)
            tried = tried[(tried[:, -1] >= 0) & (tried[:, -1] < len(_ORDERS))]
            self.settings = tried[(fit.scores(self._variances(tried, count)) + _log_belief(tried)).argmax()]
        return fit


def _log_belief(settings: Array) -> Array:
    ranges = settings[:, 1:-1]
    overall = (np.column_stack([settings[:, 0], ranges.mean(1)]) - _TYPICAL) / _SPREADS
    return np.asarray(-((overall**2).sum(1) + ranges.var(1) * ranges.shape[1] / _AXES_SPREAD**2) / 2)

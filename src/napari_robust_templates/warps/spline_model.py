"""Tensor-product B-spline warps under a Matérn prior, with a range of its own along each axis.

The prior is diagonal in the cosine transform of the control grid. Only the waves that the data could
reveal are solved for, so a smooth warp costs little however many points there are.
"""

import math
from functools import cache

import numpy as np

from ..core.errors import Array
from ..core.pixels import all_indices
from .bspline import BSplineWarp
from .linear import AffineWarp
from .linear_models import AffineBasis
from .regression import Basis, LinearFit, regress
from .wave_design import WaveDesign

MOST_WAVES = 700
_PADDING = 0.2  # of the points' extent, on each side: cosines end flat, and warps do not
# Log-normal beliefs about the displacement and its range, in the points' radii, and the Matérn order.
_TYPICAL, _SPREADS = np.log([0.15, 0.8, 16.0]), np.array([1.2, 0.7, 1.2])
_AXES_SPREAD = 0.3  # of each axis's log range about the others'


class SplineBasis(Basis):
    """An affine change of the pose, then waves from the longest to the shortest."""

    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.affine, self.pose, self.ndim = AffineBasis(points, pose), pose, points.shape[1]
        low, high = points.min(0), points.max(0)
        self.centre, self.radius = self.affine.centre, self.affine.radius
        self.lengths = high - low + 2 * _PADDING * np.maximum(high - low, self.radius)
        self.orders = _lowest_orders(self.lengths)
        self.frequencies = np.pi * self.orders / self.lengths * self.radius
        self._controls = [_cosine_controls(int(most)) for most in self.orders.max(0)]
        self.step = self.lengths / [len(controls) - 3 for controls in self._controls]
        self.origin = self.centre - self.lengths / 2 - self.step

    def start(self, points: Array) -> Array:
        return self.pose(points)

    def features(self, points: Array, count: int) -> Array:
        return self.design(points, count).features

    def design(self, points: Array, count: int) -> WaveDesign:
        angles = np.pi * ((points - self.centre) / self.lengths + 0.5).clip(0, 1)
        flat = self.ndim + 1
        return WaveDesign.at(self.affine.features(points, flat), angles, self.orders[: count - flat])

    def warp(self, coefficients: Array) -> BSplineWarp:
        flat, waves = np.split(coefficients, [self.ndim + 1])
        grid = np.zeros((*(controls.shape[1] for controls in self._controls), self.ndim))
        grid[tuple(self.orders[: len(waves)].T)] = waves
        for axis, controls in enumerate(self._controls):
            grid = np.moveaxis(np.tensordot(controls, grid, (1, axis)), 0, axis)
        return BSplineWarp(self.affine.warp(flat), self.origin, self.step, np.ascontiguousarray(grid))


def _lowest_orders(lengths: Array) -> Array:
    """(MOST_WAVES, ndim) half-periods along each axis."""
    reach = (4 * MOST_WAVES / lengths.prod()) ** (1 / len(lengths)) * lengths
    orders = all_indices(np.ceil(reach).astype(int) + 1)
    return np.asarray(orders[np.argsort(((orders / lengths) ** 2).sum(1), kind="stable")[:MOST_WAVES]])


@cache
def _cosine_controls(most: int) -> Array:
    """(controls, most + 1) values that make the spline follow a cosine with a mean square of 1."""
    cells, orders = 2 * most + 4, np.arange(most + 1)
    heights = np.sqrt(1 + (orders > 0)) / np.sinc(orders / (2 * cells)) ** 4
    return np.asarray(np.cos(np.pi * np.outer(np.arange(-1, cells + 2) / cells, orders)) * heights)


class SplineModel:
    """`settings` are the logs of the amplitude, each axis's range (both in radii), and the Matérn order."""

    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.points, self.basis = points, SplineBasis(points, pose)
        self._typical, self._belief = _belief(self.basis.ndim)
        self.settings, self._last_step = self._typical, np.zeros(len(self._typical))
        self._used = len(points)
        self._starts, self._design = pose(points), self.basis.design(points, 8 * self.basis.ndim)

    def _prior(self) -> tuple[Array, Array]:
        """Each coefficient's variance, and the derivatives of its log in the settings.

        A wave's is the Matérn spectral density, times the wave's share of frequency space.
        """
        basis, ndim, order = self.basis, self.basis.ndim, math.exp(self.settings[-1])
        parts = (np.exp(self.settings[1:-1]) * basis.frequencies) ** 2 / (2 * order)
        total, power = parts.sum(1), order + ndim / 2
        share = np.prod(math.sqrt(2 * math.pi) * basis.radius / basis.lengths)
        waves = share * np.exp(2 * self.settings[0] + self.settings[1:-1].sum() - power * np.log1p(total))
        slopes = np.zeros((ndim + 1 + len(waves), ndim + 2))
        slopes[ndim + 1 :, 0], slopes[ndim + 1 :, 1:-1] = 2, 1 - 2 * power * parts / (1 + total[:, None])
        slopes[ndim + 1 :, -1] = power * total / (1 + total) - order * np.log1p(total)
        return np.concatenate([basis.affine.pose_prior, basis.affine.scale**2 * (waves + 1e-30)]), slopes

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> LinearFit:
        ndim, (prior, slopes) = self.basis.ndim, self._prior()
        # Leave out the waves that together are small beside the noise, and beside the fit's own error.
        left = np.cumsum(prior[::-1])[::-1] * precision.max()
        used = int(np.count_nonzero(precision))
        small = min(max(40 / (used + 1), 0.015), 0.3)
        if learn and used > 1.05 * self._used:  # points are still joining, so this fit is only a guide
            small = 1.0
        self._used = used
        count = min(max(int(np.count_nonzero(left > small)), 8 * ndim), 2 * len(self.points) + 8 * ndim)
        if count > self._design.features.shape[1]:
            self._design = self.basis.design(self.points, min(count * 4 // 3, len(prior)))
        design = self._design.first(count)
        fit = regress(self.basis, self._starts, design, prior[:count], destinations, precision)
        if learn:
            gradient, information = fit.scoring(slopes[:count])
            gradient -= self._belief @ (self.settings - self._typical)
            step = np.linalg.solve(information + self._belief, gradient)
            step *= min(0.5 / abs(step).max(initial=1e-9), 0.5 if step @ self._last_step < 0 else 1)
            self.settings, self._last_step = self.settings + step, step
        return fit


@cache
def _belief(ndim: int) -> tuple[Array, Array]:
    """The mean and the precision matrix of a Gaussian prior on the settings."""
    owner = np.array([0, *[1] * ndim, 2])
    covariance = np.outer(_SPREADS[owner], _SPREADS[owner]) * (owner == owner[:, None])
    return _TYPICAL[owner], np.linalg.inv(covariance + np.diag((owner == 1) * _AXES_SPREAD**2))

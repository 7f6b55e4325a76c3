"""Rigid, similarity and affine warps as models. They share one broad Gaussian prior about the pose."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from ..core.errors import Array
from ..core.rotations import turn_generators
from .linear import AffineWarp, nearest_rotation
from .regression import Basis, LinearFit, regress

_SHIFT_SPREAD, _STRETCH_SPREAD = 1.0, 0.2  # in the points' radii, for every family, so that evidences compare


class AffineBasis(Basis):
    """An affine change of the pose."""

    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.pose, self.ndim = pose, points.shape[1]
        self.centre, self.radius = (points.min(0) + points.max(0)) / 2, math.sqrt(points.var(0).sum())
        self.scale = self.radius * pose.scale
        self.pose_prior = (self.scale * np.array([_SHIFT_SPREAD, *[_STRETCH_SPREAD] * self.ndim])) ** 2

    def start(self, points: Array) -> Array:
        return self.pose(points)

    def features(self, points: Array, count: int) -> Array:
        return np.column_stack([np.ones(len(points)), (points - self.centre) / self.radius])

    def warp(self, coefficients: Array) -> AffineWarp:
        stretch = coefficients[1:] / self.radius
        return AffineWarp(
            self.pose.matrix + stretch.T, self.pose.offset + coefficients[0] - self.centre @ stretch
        )


class AffineModel:
    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.basis = AffineBasis(points, pose)
        self._starts, self._design = pose(points), self.basis.design(points, pose.ndim + 1)

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> LinearFit:
        return regress(self.basis, self._starts, self._design, self.basis.pose_prior, destinations, precision)


@dataclass(frozen=True, eq=False)
class RotationFit:
    """Laplace's approximation, in the shift of `pivot` and in angles and log scale about it."""

    warp: AffineWarp
    points: Array
    pivot: Array
    shift_variance: float
    modes: Array  # (k, ndim, ndim) generators, whose multiples are independent with unit variance
    log_evidence: float

    @cached_property
    def moved(self) -> Array:
        return self.warp(self.points)

    @cached_property
    def variances(self) -> Array:
        return self.variances_at(self.points)

    def variances_at(self, points: Array) -> Array:
        arms = (points - self.pivot) @ self.warp.matrix.T
        form = np.einsum("kij,kil->jl", self.modes, self.modes) / self.warp.ndim
        return np.asarray(self.shift_variance + np.einsum("ni,ni->n", arms @ form, arms))

    def draw(self, rng: np.random.Generator) -> RotationFit:
        matrix = expm(np.tensordot(rng.standard_normal(len(self.modes)), self.modes, 1)) @ self.warp.matrix
        there = self.warp(self.pivot) + math.sqrt(self.shift_variance) * rng.standard_normal(self.warp.ndim)
        return replace(self, warp=AffineWarp(matrix, there - matrix @ self.pivot), log_evidence=np.nan)


class RotationModel:
    """Rigid warps, or similarities if `scaled`. They mirror if the pose does."""

    def __init__(self, points: Array, pose: AffineWarp, scaled: bool) -> None:
        basis, axes = AffineBasis(points, pose), np.eye(pose.ndim)
        self.points, self.scaled = points, scaled
        self._mirror = np.diag([*[1.0] * (pose.ndim - 1), pose.orientation])
        self._matrix = self._nearest(pose.matrix, axes)
        # The prior acts as one more pair at the centre, and as a pull on the matrix.
        self._sources, self._centre_goal = np.vstack([points, basis.centre]), pose(basis.centre)
        self._centre_precision, self._stiffness = (
            1 / basis.pose_prior[0],
            basis.radius**2 / basis.pose_prior[1],
        )
        self._generators = np.reshape([*turn_generators(pose.ndim), *[axes] * scaled], (-1, *axes.shape))

    def _nearest(self, cross: Array, spread: Array) -> Array:
        matrix = nearest_rotation(cross @ self._mirror) @ self._mirror
        return np.asarray(matrix * (abs((matrix * cross).sum()) / spread.trace() if self.scaled else 1))

    def _curvature(self, matrix: Array, spread: Array) -> Array:
        changes = self._generators @ matrix
        return np.asarray(np.einsum("kij,lij->kl", changes @ spread, changes))

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> RotationFit:
        weights = np.append(precision, self._centre_precision)
        used, ndim = np.flatnonzero(weights), len(self._matrix)
        x, y, weights = self._sources[used], np.vstack([destinations, self._centre_goal])[used], weights[used]
        total = weights.sum()
        here, there = weights @ x / total, weights @ y / total
        x, y = x - here, y - there
        spread = x.T * weights @ x + self._stiffness * np.eye(ndim)
        matrix = self._nearest(y.T * weights @ x + self._stiffness * self._matrix, spread)
        cost = (weights @ (x @ matrix.T - y) ** 2).sum() + self._stiffness * (
            (matrix - self._matrix) ** 2
        ).sum()
        prior_log_det = np.linalg.slogdet(self._curvature(matrix, self._stiffness * np.eye(ndim)))[1]
        values, vectors = np.linalg.eigh(self._curvature(matrix, spread))
        values = np.maximum(values, 1e-16 * values.max(initial=0))  # rounding, on precise collinear points
        shrinking = np.log(values).sum() - prior_log_det + ndim * math.log(total / self._centre_precision)
        modes = np.tensordot(vectors / np.sqrt(values), self._generators, (0, 0))
        warp = AffineWarp(matrix, there - matrix @ here)
        return RotationFit(warp, self.points, here, 1 / total, modes, float(-(cost + shrinking) / 2))

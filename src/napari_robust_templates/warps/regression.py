"""Fit a warp to points with known destinations, and say how sure it is.

Each point has a destination and a precision, the same on every axis; a point with precision 0 takes no
part. A `WarpModel` is one family of warps over fixed source points. It learns its own smoothness as it is
fitted again and again, as by the rounds of EM.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.linalg import blas, lapack

from ..core.errors import Array
from .base import Warp


class WarpFit(Protocol):
    """A Gaussian posterior over warps. Variances are those of one coordinate."""

    @property
    def warp(self) -> Warp: ...

    @property
    def moved(self) -> Array:
        """(n, ndim) where the warp takes the model's points."""

    @property
    def variances(self) -> Array:
        """(n,) of `moved`."""

    @property
    def log_evidence(self) -> float:
        """log ∫ prior · exp(-Σ precision · |warp(point) - destination|² / 2)."""

    def variances_at(self, points: Array) -> Array: ...

    def draw(self, rng: np.random.Generator) -> WarpFit:
        """A draw from the posterior, of which only `warp` and `moved` are meant to be read."""


class WarpModel(Protocol):
    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> WarpFit:
        """With `learn`, also take one step towards the smoothness of highest marginal likelihood."""


class Basis(ABC):
    """Warps that are start(x) + features(x) @ coefficients."""

    @abstractmethod
    def start(self, points: Array) -> Array: ...

    @abstractmethod
    def features(self, points: Array, count: int) -> Array:
        """(n, count) the first `count` of them."""

    def design(self, points: Array, count: int) -> Design:
        return Design(self.features(points, count))

    @abstractmethod
    def warp(self, coefficients: Array) -> Warp: ...


class Design:
    """A basis's features at a model's points, and the sums over those points that a regression needs."""

    def __init__(self, features: Array) -> None:
        self.features = features

    def normal_equations(self, precision: Array, gaps: Array) -> tuple[Array, Array]:
        """The lower triangle of featuresᵀ precision features, and featuresᵀ precision gaps."""
        used, count = np.flatnonzero(precision), self.features.shape[1]
        weights, rows = np.sqrt(precision[used])[:, None], self.features[used]
        rows *= weights
        matrix = blas.dsyrk(1.0, rows.T, lower=1) if len(used) else np.zeros((count, count))
        return matrix, rows.T @ (gaps[used] * weights)

    def variances(self, fit: LinearFit) -> Array:
        spread = blas.dtrmm(1.0, fit.root, self.features.T, lower=1)
        return np.asarray(np.einsum("kn,kn->n", spread, spread))


@dataclass(frozen=True, eq=False)
class LinearFit:
    """The `WarpFit` of a `Basis`. On each axis, the coefficients' covariance is rootᵀ root."""

    basis: Basis
    starts: Array
    design: Design
    coefficients: Array  # (count, ndim)
    root: Array
    prior: Array  # the coefficients' prior variances
    log_evidence: float

    @cached_property
    def warp(self) -> Warp:
        return self.basis.warp(self.coefficients)

    @cached_property
    def moved(self) -> Array:
        return np.asarray(self.starts + self.design.features @ self.coefficients)

    @cached_property
    def variances(self) -> Array:
        return self.design.variances(self)

    @cached_property
    def covariance(self) -> Array:
        """Its lower triangle."""
        return np.asarray(lapack.dlauum(self.root, lower=1)[0])

    def variances_at(self, points: Array) -> Array:
        parts = np.array_split(points, len(points) // 4096 + 1)
        return np.concatenate([self.basis.design(x, len(self.root)).variances(self) for x in parts])

    def draw(self, rng: np.random.Generator) -> LinearFit:
        drawn = self.coefficients + self.root.T @ rng.standard_normal(self.coefficients.shape)
        return LinearFit(self.basis, self.starts, self.design, drawn, self.root, self.prior, np.nan)

    def scoring(self, slopes: Array) -> tuple[Array, Array]:
        """The log evidence's gradient and Fisher information, given the `slopes` of log `prior`."""
        ndim, learnt = self.coefficients.shape[1], 1 - self.covariance.diagonal() / self.prior
        excess = (self.coefficients**2).sum(1) / self.prior - ndim * learnt
        squares, scaled = np.square(self.covariance), slopes / self.prior[:, None]
        np.fill_diagonal(squares, (learnt * self.prior) ** 2 / 2)
        half = scaled.T @ squares @ scaled
        return excess @ slopes / 2, ndim / 2 * (half + half.T)


def regress(
    basis: Basis, starts: Array, design: Design, prior: Array, destinations: Array, precision: Array
) -> LinearFit:
    """The posterior when the coefficients are independent, with mean zero and variances `prior`."""
    gaps = np.where(precision[:, None] > 0, destinations - starts, 0)
    matrix, pulls = design.normal_equations(precision, gaps)
    # Rounding must not make the matrix indefinite, however far the data outweigh the prior.
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + 1e-13) + 1 / prior)
    root = lapack.dtrtri(lapack.dpotrf(matrix, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]
    log_shrinking, white = gaps.shape[1] * np.log(root.diagonal() / np.sqrt(prior)).sum(), root @ pulls
    evidence = float(((white**2).sum() - (precision @ gaps**2).sum()) / 2 + log_shrinking)
    return LinearFit(basis, starts, design, root.T @ white, root, prior, evidence)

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

    def draw(self, rng: np.random.Generator) -> "WarpFit":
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

    @abstractmethod
    def warp(self, coefficients: Array) -> Warp: ...


@dataclass(frozen=True, eq=False)
class LinearFit:
    """The `WarpFit` of a `Basis`. On each axis, the coefficients' covariance is rootᵀ root."""

    basis: Basis
    starts: Array
    features: Array
    coefficients: Array  # (count, ndim)
    root: Array
    prior: Array  # the coefficients' prior variances
    log_evidence: float

    @cached_property
    def warp(self) -> Warp:
        return self.basis.warp(self.coefficients)

    @cached_property
    def moved(self) -> Array:
        return np.asarray(self.starts + self.features @ self.coefficients)

    @cached_property
    def variances(self) -> Array:
        return self._variances(self.features)

    def variances_at(self, points: Array) -> Array:
        parts = np.array_split(points, len(points) // 4096 + 1)
        return np.concatenate([self._variances(self.basis.features(x, len(self.root))) for x in parts])

    def _variances(self, features: Array) -> Array:
        root: Array = self.root.astype(self._enough, order="F")
        multiply = blas.get_blas_funcs("trmm", (root,))
        spread = multiply(1.0, root, features.astype(self._enough).T, lower=1, overwrite_b=1)
        return np.asarray(np.einsum("kn,kn->n", spread, spread), float)

    @cached_property
    def _enough(self) -> type:
        """Single precision is twice as fast, and will do unless the data have shrunk the prior enormously."""
        diagonal = self.root.diagonal()
        gentle = (diagonal**2 / self.prior).min() > 1e-8 and 1e-12 < diagonal.min() < diagonal.max() < 1e12
        return np.float32 if gentle else np.float64

    def draw(self, rng: np.random.Generator) -> "LinearFit":
        drawn = self.coefficients + self.root.T @ rng.standard_normal(self.coefficients.shape)
        return LinearFit(self.basis, self.starts, self.features, drawn, self.root, self.prior, np.nan)

    def scoring(self, slopes: Array) -> tuple[Array, Array]:
        """The log evidence's gradient and Fisher information, given the `slopes` of log `prior`."""
        white, ndim = (self.root / np.sqrt(self.prior)).astype(np.float32), self.coefficients.shape[1]
        learnt = white.T @ white
        np.negative(learnt, out=learnt).flat[:: len(white) + 1] += 1
        excess = (self.coefficients**2).sum(1) / self.prior - ndim * learnt.diagonal()
        return excess @ slopes / 2, ndim / 2 * slopes.T @ (learnt**2 @ slopes.astype(np.float32))


def regress(
    basis: Basis, starts: Array, features: Array, prior: Array, destinations: Array, precision: Array
) -> LinearFit:
    """The posterior when the coefficients are independent, with mean zero and variances `prior`."""
    used, spread = np.flatnonzero(precision), np.sqrt(prior)
    weights = np.sqrt(precision[used])[:, None]
    design, gaps = features[used], (destinations[used] - starts[used]) * weights
    design *= weights
    # In units of the prior's spread, the matrix stays well conditioned however small that is.
    matrix = blas.dsyrk(1.0, design.T, lower=1) if len(used) else np.zeros((len(prior), len(prior)))
    matrix *= spread
    matrix *= spread[:, None]
    matrix.flat[:: len(prior) + 1] *= 1 + 1e-13
    matrix.flat[:: len(prior) + 1] += 1
    root = lapack.dtrtri(lapack.dpotrf(matrix, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[0]
    log_shrinking = gaps.shape[1] * np.log(root.diagonal()).sum()
    root *= spread
    white = root @ (design.T @ gaps)
    evidence = float(((white**2).sum() - (gaps**2).sum()) / 2 + log_shrinking)
    return LinearFit(basis, starts, features, root.T @ white, root, prior, evidence)

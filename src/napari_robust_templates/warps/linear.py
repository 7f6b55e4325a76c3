"""Affine warps, and their least-squares fit to pairs of points."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.rotations import growth_of, unmirrored_svd
from .base import Warp, invert_matrices

KINDS = ("rigid", "similarity", "affine")


@dataclass(frozen=True, eq=False)
class AffineWarp(Warp):
    """y = x @ matrix.T + offset."""

    matrix: Array
    offset: Array

    def __post_init__(self) -> None:
        store_arrays(self, "matrix", "offset")
        if self.offset.shape not in ((1,), (2,), (3,)) or self.matrix.shape != self.offset.shape * 2:
            raise InputError(
                "matrix must be (ndim, ndim) and offset (ndim,), in 1 to 3 dimensions; "
                f"got {self.matrix.shape} and {self.offset.shape}."
            )

    @classmethod
    def identity(cls, ndim: int) -> AffineWarp:
        return cls(np.eye(ndim), np.zeros(ndim))

    @property
    def ndim(self) -> int:
        return len(self.offset)

    @property
    def orientation(self) -> int:
        return -1 if np.linalg.det(self.matrix) < 0 else 1

    @property
    def scale(self) -> float:
        """Target length per source length: the geometric mean over directions."""
        return float(growth_of(self.matrix))

    @cached_property
    def _back(self) -> Array:
        return invert_matrices(self.matrix)

    @property
    def inverted(self) -> AffineWarp:
        if not np.isfinite(self._back).all():
            raise InputError("This warp has no inverse: its matrix is singular.")
        return AffineWarp(self._back, -self._back @ self.offset)

    def then(self, other: Warp) -> Warp:
        if isinstance(other, AffineWarp) and other.ndim == self.ndim:
            return AffineWarp(other.matrix @ self.matrix, other.matrix @ self.offset + other.offset)
        return super().then(other)

    def _map(self, points: Array) -> Array:
        return np.asarray(points @ self.matrix.T + self.offset)

    def _unmap(self, points: Array) -> Array:
        return np.asarray((points - self.offset) @ self._back.T)

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        return self._map(points), np.broadcast_to(self.matrix, (len(points), *self.matrix.shape))


def store_arrays(warp: Warp, *names: str) -> None:
    """Replace these fields of a frozen warp by finite float copies."""
    for name in names:
        object.__setattr__(warp, name, np.ascontiguousarray(finite_array(getattr(warp, name), name)))


def checked_pairs(source: Any, target: Any, weights: Any = None) -> tuple[Array, Array, Array]:
    source, target = finite_array(source, "source"), finite_array(target, "target")
    if source.ndim != 2 or not 1 <= source.shape[1] <= 3 or not len(source):
        raise InputError(f"source must be (n, ndim): at least one point, in 1-D to 3-D; got {source.shape}.")
    if target.shape != source.shape:
        raise InputError(f"target must have source's shape {source.shape}, row for row; got {target.shape}.")
    weights = np.ones(len(source)) if weights is None else finite_array(weights, "weights")
    if weights.shape != (len(source),) or weights.min() < 0 or weights.max() == 0:
        raise InputError("weights must be one number for each pair, none negative and not all zero.")
    return source, target, weights


def fit_linear(source: Any, target: Any, weights: Any = None, kind: str = "affine") -> AffineWarp:
    """The warp of this kind with the least weighted squared error. Only an affine one can mirror.

    Where the points leave it open, as collinear ones do, a rotation is the smallest that fits, and an affine
    warp follows the similarity.
    """
    if kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}; got {kind!r}.")
    source, target, weights = checked_pairs(source, target, weights)
    weights = weights / weights.sum()
    (here, x), (there, y) = _centred(source, weights), _centred(target, weights)
    cross, spread = y.T @ x, x.T @ x
    matrix = nearest_rotation(cross)
    if kind != "rigid" and (agreement := (matrix * cross).sum()) > 0:
        matrix *= agreement / spread.trace()
    if kind == "affine":
        matrix += (cross - matrix @ spread) @ np.linalg.pinv(spread, 1e-12, hermitian=True)
    return AffineWarp(matrix, there - matrix @ here)


def _centred(points: Array, weights: Array) -> tuple[Array, Array]:
    # Measured from one of them, coincident points have a spread of exactly zero.
    anchor = points[weights.argmax()]
    mean = weights @ (points - anchor)
    return anchor + mean, (points - anchor - mean) * np.sqrt(weights)[:, None]


def nearest_rotation(matrix: Array) -> Array:
    """The rotation R with the greatest Σ R · matrix; of several, the smallest."""
    left, values, right = unmirrored_svd(matrix)
    if len(matrix) > 1 and values[0] == 0:
        return np.eye(len(matrix))
    if len(matrix) == 3 and values[1] <= 1e-12 * values[0]:
        left, _, right = unmirrored_svd(matrix + 1e-9 * values[0] * np.eye(3))
    return np.asarray(left @ right)

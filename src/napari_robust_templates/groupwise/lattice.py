"""The lattice of cubic B-splines that carries every displacement, and the grids on which it is sampled."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .members import Frame


def along_axes(values: Array, matrices: tuple[Array, ...]) -> Array:
    """Each matrix applied to one of the last three axes: the most shrinking first, and the most
    growing last.
    """
    *leading, _, _, _ = values.shape
    growing = matrices[2].shape[0] > matrices[2].shape[1]
    for axis in (0, 1, 2) if growing else (2, 1, 0):
        matrix, (depth, height, width) = matrices[axis], values.shape[-3:]
        if matrix.shape == (1, 1):
            continue
        if axis == 2:
            values = (values.reshape(-1, width) @ matrix.T).reshape(*leading, depth, height, -1)
        elif axis == 1:
            values = matrix @ values
        else:
            values = (matrix @ values.reshape(*leading, depth, -1)).reshape(*leading, -1, height, width)
    return values


def _centred_axes(shape: tuple[int, ...], steps: Iterable[float]) -> tuple[Array, ...]:
    return tuple((np.arange(n) - (n - 1) / 2) * step for n, step in zip(shape, steps, strict=True))


@dataclass(frozen=True)
class Sampling:
    """The frame's pixels in blocks of `stride`, as the middles of the blocks."""

    frame: Frame
    size: float  # of a block, about

    @cached_property
    def stride(self) -> Array:
        wanted = np.rint(self.size / self.frame.steps)
        return np.asarray(np.clip(wanted, 1, np.maximum(self.frame.shape // 6, 1)), np.int64)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple((self.frame.shape // self.stride).tolist())

    @cached_property
    def steps(self) -> Array:
        return np.asarray(self.stride * self.frame.steps)

    @cached_property
    def axes(self) -> tuple[Array, ...]:
        return _centred_axes(self.shape, self.steps)


@lru_cache(maxsize=64)
def _weights(places: tuple[float, ...], count: int, step: float, order: int) -> Array:
    from scipy.interpolate import BSpline

    if count == 1:
        return np.ones((len(places), 1), np.float32)
    knots = (np.arange(count + 4) - (count + 3) / 2) * step
    return np.asarray(BSpline(knots, np.eye(count), 3)(places, order), np.float32)


@dataclass(frozen=True)
class Lattice(Stored):
    """Centred on the frame. Fields on it are (..., ndim, z, y, x)."""

    shape: tuple[int, ...]
    steps: tuple[float, ...]
    ndim: int

    @classmethod
    def over(cls, frame: Frame, step: float) -> Lattice:
        """No finer than two pixels, which could not fix it."""
        steps = np.maximum(step, 2 * frame.steps)
        counts = [
            math.ceil(e / s - 1e-9) + 3 if n > 1 else 1
            for e, s, n in zip(frame.extents, steps, frame.shape, strict=True)
        ]
        return cls(tuple(counts), tuple(steps.tolist()), frame.ndim)

    @cached_property
    def axes(self) -> tuple[Array, ...]:
        return _centred_axes(self.shape, self.steps)

    @cached_property
    def nodes(self) -> Array:
        """(ndim, z, y, x)."""
        return np.array(np.meshgrid(*self.axes, indexing="ij"), np.float32)[-self.ndim :]

    @cached_property
    def rates(self) -> Array:
        """The Laplacian's weight along each axis."""
        return np.asarray(np.greater(self.shape, 1) / np.square(self.steps), np.float32)

    def matrices(self, axes: tuple[Array, ...], derivative: int = -1) -> tuple[Array, ...]:
        """From coefficients to values at these places; or to their slopes along one of the three axes."""
        parts = enumerate(zip(axes, self.shape, self.steps, strict=True))
        return tuple(_weights(tuple(x.tolist()), n, step, int(k == derivative)) for k, (x, n, step) in parts)

    def linear(self, affines: Array) -> Array:
        """The coefficients of the displacements that (..., ndim, ndim + 1) affine parts give."""
        return np.asarray(
            np.tensordot(affines[..., :-1], self.nodes, 1) + affines[..., -1, None, None, None], np.float32
        )

    def refined(self, fields: Array, finer: Lattice) -> Array:
        """The same fields on another lattice, by least squares."""
        spans = [
            min(own[-2], other[-2]) if len(own) > 1 else 0
            for own, other in zip(self.axes, finer.axes, strict=True)
        ]
        places = tuple(np.linspace(-span, span, 3 * n) for span, n in zip(spans, finer.shape, strict=True))
        matrices = []
        for own, other in zip(self.matrices(places), finer.matrices(places), strict=True):
            # The outermost coefficients barely count, so they are tied to their neighbours.
            tie = (
                1e-2 * np.diff(np.eye(other.shape[1]), 2, axis=0) if other.shape[1] > 2 else np.zeros((0, 1))
            )
            matrices.append(np.linalg.solve(other.T @ other + tie.T @ tie, other.T @ own).astype(np.float32))
        return np.ascontiguousarray(along_axes(fields, tuple(matrices)))

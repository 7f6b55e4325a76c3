"""What every warp can do, and the warps made from others.

A subclass defines the private methods, which take (n, ndim) floats and run on one thread. The public ones
check their input, and share it among threads in pieces that fit the cache.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core import storage
from ..core.errors import Array, InputError, finite_array, float_array, whole_number
from ..core.pixels import all_indices
from ..core.running import in_parts
from .resampling import resample

_PIECE = 16384


class Warp(storage.Stored, ABC):
    """A map from a source frame to a target frame, each in its own units. NaN points stay NaN."""

    @property
    @abstractmethod
    def ndim(self) -> int: ...

    @property
    @abstractmethod
    def orientation(self) -> int:
        """-1 if the warp as a whole is a mirror image, and otherwise 1."""

    @abstractmethod
    def _map(self, points: Array) -> Array: ...

    @abstractmethod
    def _unmap(self, points: Array) -> Array: ...

    @abstractmethod
    def _linearise(self, points: Array) -> tuple[Array, Array]:
        """The mapped points, and the Jacobian at each."""

    def __call__(self, points: Any) -> Array:
        """Where (..., ndim) source points lie in the target."""
        return self._in_pieces(self._map, points, (self.ndim,))

    def inverse(self, points: Any) -> Array:
        """Where target points lie in the source: one of the places if there are several, NaN if none."""
        return self._in_pieces(self._unmap, points, (self.ndim,))

    def jacobian(self, points: Any) -> Array:
        """(..., ndim, ndim): entry [i, j] is the derivative of target axis i along source axis j."""
        return self._in_pieces(lambda x: self._linearise(x)[1], points, (self.ndim, self.ndim))

    @property
    def inverted(self) -> Warp:
        return InverseWarp(self)

    def then(self, other: Warp) -> Warp:
        """This warp followed by `other`."""
        return ComposedWarp(self, other)

    def folds(self, points: Any) -> Array:
        """Whether the warp is flattened or turned inside out at each source point."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.orientation * np.linalg.det(self.jacobian(points)) <= 0)

    def folded_share(self, low: Any, high: Any, samples: int = 65536) -> float:
        """The share of a source box that folds, judged on a grid of about `samples` points."""
        low, high = finite_array(low, "low"), finite_array(high, "high")
        if not low.shape == high.shape == (self.ndim,):
            raise InputError(f"low and high must each be one corner of {self.ndim} coordinates.")
        side = round(whole_number(samples, "samples", 1) ** (1 / self.ndim))
        places = (all_indices([side] * self.ndim) + 0.5) / side
        return float(self.folds(low + places * (high - low)).mean())

    def resample(
        self,
        image: Any,
        like: Any = None,
        spacing: Any = None,
        like_spacing: Any = None,
        labels: bool | None = None,
        *,
        fill: float = 0,
        order: int = 1,
        channel_axis: int | None = None,
        time_axis: int | None = None,
    ) -> Array:
        """A source image on the grid of `like`, or on its own grid. Channel and time axes keep their places.

        `image` is an array with its `spacing`, or a layer. `like` is an array or a shape with its
        `like_spacing`, a layer, or a `Grid`. Labels take the nearest pixel; other images are interpolated by
        a spline of this `order`. The dtype is kept, unless it cannot hold `fill`, the value outside.
        """
        extra = {"channel_axis": channel_axis, "time_axis": time_axis}
        return resample(
            self._unmap, self.ndim, image, like, spacing, like_spacing, labels, fill, order, extra
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one .npz file, atomically, and return its path. `load` reads it back."""
        return storage.save(self, path)

    def _in_pieces(self, work: Callable[[Array], Array], points: Any, shape: tuple[int, ...]) -> Array:
        array = float_array(points, "points")
        if array.shape[-1:] != (self.ndim,):
            raise InputError(f"points must have {self.ndim} coordinates each; got shape {array.shape}.")
        rows = array.reshape(-1, self.ndim)
        out, starts = np.empty((len(rows), *shape)), range(0, len(rows), _PIECE)

        def run(part: slice) -> None:
            with np.errstate(invalid="ignore", over="ignore"):
                for start in starts[part]:
                    out[start : start + _PIECE] = work(rows[start : start + _PIECE])

        in_parts(run, len(starts))
        return out.reshape(array.shape[:-1] + shape)


def invert_matrices(matrices: Array) -> Array:
    """Each one's inverse, or NaN where it has none."""
    regular = (abs(np.linalg.det(matrices)) > 0)[..., None, None]
    return np.where(regular, np.linalg.inv(np.where(regular, matrices, np.eye(matrices.shape[-1]))), np.nan)


@dataclass(frozen=True, eq=False)
class InverseWarp(Warp):
    original: Warp

    @property
    def ndim(self) -> int:
        return self.original.ndim

    @property
    def orientation(self) -> int:
        return self.original.orientation

    @property
    def inverted(self) -> Warp:
        return self.original

    def _map(self, points: Array) -> Array:
        return self.original._unmap(points)

    def _unmap(self, points: Array) -> Array:
        return self.original._map(points)

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        moved = self._map(points)
        return moved, invert_matrices(self.original._linearise(moved)[1])


@dataclass(frozen=True, eq=False)
class ComposedWarp(Warp):
    first: Warp
    second: Warp

    def __post_init__(self) -> None:
        if not isinstance(self.second, Warp):
            raise InputError(f"A warp can be followed only by a warp; got {type(self.second).__name__}.")
        if self.first.ndim != self.second.ndim:
            raise InputError(f"A {self.first.ndim}-D warp cannot be followed by a {self.second.ndim}-D one.")

    @property
    def ndim(self) -> int:
        return self.first.ndim

    @property
    def orientation(self) -> int:
        return self.first.orientation * self.second.orientation

    def _map(self, points: Array) -> Array:
        return self.second._map(self.first._map(points))

    def _unmap(self, points: Array) -> Array:
        return self.first._unmap(self.second._unmap(points))

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        halfway, inner = self.first._linearise(points)
        moved, outer = self.second._linearise(halfway)
        return moved, outer @ inner

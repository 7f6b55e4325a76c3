"""The pixels round the heart, and their place in space and time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.storage import Stored


@dataclass(frozen=True, eq=False)
class ShortAxisStack(Stored):
    """The package works in flat coordinates: (index - corner) × `spacing`, in which rows are square."""

    crop: Array  # (frames, slices, rows, columns)
    corner: Array  # the index of its first pixel in a plane
    grid: Grid  # of the plane that holds the start
    time_axis: int | None  # of the source
    slice_axis: int | None
    gap: float  # between slices, in `grid.unit`
    times: Array | None  # seconds
    start: Array  # the start's flat row and column, and its radius

    @property
    def shape(self) -> tuple[int, int]:
        """How many frames and slices."""
        return self.crop.shape[0], self.crop.shape[1]

    @property
    def first(self) -> tuple[int, int]:
        """The start's frame and slice."""
        frame, number = (0 if a is None else self.grid.position[a] for a in (self.time_axis, self.slice_axis))
        return frame or 0, number or 0

    @property
    def spacing(self) -> Array:
        return self.grid.spacing

    @cached_property
    def pixel(self) -> float:
        return float(np.sqrt(self.spacing.prod()))

    @cached_property
    def skew(self) -> float:
        """True areas over flat ones."""
        return float(abs(np.linalg.det(self.grid.basis @ self.grid.metric)) / self.pixel**2)

    def to_flat(self, world: Array) -> Array:
        return np.asarray((self.grid.to_index(world) - self.corner) * self.spacing)

    def to_index(self, flat: Array) -> Array:
        return np.asarray(flat / self.spacing + self.corner)

"""Lay layers over a cine, in all of its frames and slices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from .overlay import Overlay


@dataclass(frozen=True)
class CineOverlay:
    """Data coordinates are the cine's indices. Arrays here come as (slices, frames, rows, columns)."""

    plane: Overlay  # of the first frame of the first slice
    time_axis: int

    @classmethod
    def of(cls, grid: Grid, time_axis: int) -> CineOverlay:
        """From any slice's grid."""
        leading = len(grid.position) - 2
        return cls(Overlay(replace(grid, position=(0,) * leading + (None, None))), time_axis)

    @property
    def stacked(self) -> bool:
        return len(self.plane.grid.position) == 4

    def slice_of(self, grid: Grid) -> int:
        return grid.position[1 - self.time_axis] or 0 if self.stacked else 0

    def points(self, grid: Grid, places: Array) -> Array:
        """(..., frames, n, 2) world positions in one slice, as the layer's coordinates."""
        points = Overlay(grid).points(grid.to_index(places))
        points[..., self.time_axis] = np.arange(places.shape[-3])[:, None]
        return points

    def raster(self, values: Array, corner: Array) -> tuple[Array, dict[str, Any]]:
        """The data and the placement of an image whose first pixel has the index `corner`."""
        data = np.moveaxis(values, 1, self.time_axis) if self.stacked else values[0]
        return data, self.plane.raster(values[0, 0], corner)[1]

    def tracks_placement(self) -> dict[str, Any]:
        """A Tracks layer's first axis must be time, so it leaves out a slice axis that comes before."""
        placement = self.plane.placement()
        square, ndim = slice(self.time_axis, None), len(placement["scale"]) - self.time_axis
        kept = {k: v[square, square] if np.ndim(v) == 2 else v[square] for k, v in placement.items()}
        if placement["shear"].ndim == 1:  # the upper triangle, row by row
            kept["shear"] = placement["shear"][-ndim * (ndim - 1) // 2 :]
        return kept

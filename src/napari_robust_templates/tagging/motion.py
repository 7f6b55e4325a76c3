"""Displacement, strain and rotation at any points of the first frame.

Coefficients are (2, features, frames), or have draws in front, and then so does every answer.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.storage import Stored
from .anatomy import Anatomy
from .field import FieldBasis
from .lattice import TagLattice


@dataclass(frozen=True, eq=False)
class Strain:
    """Green-Lagrange strain against the first frame, or its rate. Each is (frames, n).

    A slice shows one direction along the wall: `longitudinal` is NaN in a short-axis view, and
    `circumferential` in a long-axis one.
    """

    circumferential: Array
    radial: Array
    longitudinal: Array
    first_principal: Array  # the greatest stretch, in any direction
    second_principal: Array

    def rate(self, times: Array) -> "Strain":
        return Strain(*(np.gradient(getattr(self, f.name), times, axis=-2) for f in fields(self)))


@dataclass(frozen=True, eq=False)
class Motion(Stored):
    grid: Grid
    lattice: TagLattice
    basis: FieldBasis
    coefficients: Array
    anatomy: Anatomy

    @cached_property
    def _to_world(self) -> Array:
        """For offsets in cells."""
        return np.asarray(self.lattice.steps @ self.grid.basis)

    def cells_of(self, points: Array) -> Array:
        """The material coordinates of first-frame points. The first frame's lattice is only nearly regular."""
        cells = seen = self.lattice.to_cells(self.grid.to_index(points))
        first = self.coefficients[..., 0].reshape(-1, *self.coefficients.shape[-3:-1]).mean(0)
        for _ in range(3):
            cells = seen - (self.basis.features(cells) @ first.T).clip(-1, 1)
        return cells

    def places(self, cells: Array) -> Array:
        """(frames, n, 2) in the world."""
        moves = (self.basis.features(cells).astype(self.coefficients.dtype) @ self.coefficients).swapaxes(
            -1, -3
        )
        return self.grid.to_world(self.lattice.to_index(cells + moves))

    def displace(self, points: Array) -> Array:
        places = self.places(self.cells_of(points))
        return np.asarray(points + (places - places[..., :1, :, :]))

    def gradients(self, points: Array) -> Array:
        """(frames, n, 2, 2) in true lengths: a first-frame offset, as a row, becomes offset @ gradient."""
        slopes = self.basis.slopes(self.cells_of(points)).astype(self.coefficients.dtype)
        stretches = np.moveaxis(
            slopes[:, None] @ self.coefficients[..., None, :, :, :], (-1, -2), (-4, -3)
        ) + np.eye(2)
        stretches = stretches @ (self._to_world @ self.grid.metric)
        return np.asarray(np.linalg.inv(stretches[..., :1, :, :, :]) @ stretches)

    def strain(self, points: Array) -> Strain:
        (a, b), (c, d) = np.moveaxis(self.gradients(points), (-2, -1), (0, 1))
        rows, columns, shear = (a * a + b * b - 1) / 2, (c * c + d * d - 1) / 2, (a * c + b * d) / 2
        y, x = self.anatomy.across(points @ self.grid.metric).T
        radial = y * y * rows + 2 * y * x * shear + x * x * columns
        along, mean, spread = (
            rows + columns - radial,
            (rows + columns) / 2,
            np.hypot((rows - columns) / 2, shear),
        )
        unseen = np.full(along.shape, np.nan)
        circumferential, longitudinal = (along, unseen) if self.anatomy.short_axis else (unseen, along)
        return Strain(circumferential, radial, longitudinal, mean + spread, mean - spread)

    def rotation(self, points: Array) -> Array:
        """(frames, n) degrees about the ventricle's moving centre; anticlockwise, seen from the apex."""
        metric, anatomy = self.grid.metric, self.anatomy
        wall = anatomy.points @ np.linalg.inv(metric)
        drift = (self.displace(wall) - wall).mean(-2, keepdims=True)
        arms = (self.displace(points) - drift) @ metric - anatomy.centre
        angles = np.unwrap(np.arctan2(arms[..., 1], arms[..., 0]), axis=-2)
        return np.asarray(anatomy.handedness * np.degrees(angles - angles[..., :1, :]))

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

    def rate(self, times: Array) -> Strain:
        return Strain(*(np.gradient(getattr(self, f.name), times, axis=-2) for f in fields(self)))


@dataclass(frozen=True, eq=False)
class Motion(Stored):
    grid: Grid
    lattice: TagLattice
    basis: FieldBasis
    coefficients: Array
    anatomy: Anatomy

    @cached_property
    def _steps(self) -> Array:
        """Rows: one cell along each lattice axis, in true lengths."""
        return np.asarray(self.lattice.steps @ self.grid.basis @ self.grid.metric)

    @cached_property
    def _courses(self) -> Array:
        """(2, frames, features) the coefficients along the true axes, in radii.

        Laid out so that a field takes one matrix product, however many draws there are.
        """
        steps = (self._steps / self.anatomy.radius).astype(self.coefficients.dtype)
        return np.tensordot(steps, self.coefficients.mT, (0, -3))

    def _field(self, design: Array) -> Array:
        """(2, frames, n) in radii, for (n, features)."""
        courses = self._courses
        values = courses.reshape(-1, courses.shape[-1]) @ design.T.astype(courses.dtype)
        return np.asarray(values.reshape(*courses.shape[:-1], -1))

    def cells_of(self, points: Array) -> Array:
        """The material coordinates of first-frame points. That frame's lattice is only nearly regular."""
        cells = seen = self.lattice.to_cells(self.grid.to_index(points))
        first = self.coefficients[..., 0].reshape(-1, *self.coefficients.shape[-3:-1]).mean(0)
        for _ in range(3):
            cells = seen - self.basis.values(cells, first).clip(-1, 1)
        return cells

    def _in_world(self, field: Array) -> Array:
        return np.tensordot(field, self.anatomy.radius * self.grid.inverse_metric, (0, 0))

    def places(self, cells: Array) -> Array:
        """(frames, n, 2) in the world."""
        regular = self.grid.to_world(self.lattice.to_index(cells))
        return np.asarray(regular + self._in_world(self._field(self.basis.features(cells))))

    def _shifts(self, points: Array) -> Array:
        """(2, frames, n) since the first frame, in radii."""
        field = self._field(self.basis.features(self.cells_of(points)))
        return np.asarray(field - field[..., :1, :])

    def displace(self, points: Array) -> Array:
        return np.asarray(points + self._in_world(self._shifts(points)))

    def _gradient_parts(self, points: Array) -> tuple[Array, Array, Array, Array]:
        """Written out, because NumPy is slow on stacks of 2 × 2 matrices."""
        slopes = self.basis.slopes(self.cells_of(points))
        slopes = np.tensordot(np.linalg.inv(self._steps / self.anatomy.radius), slopes, 1)
        (a, b), (c, d) = map(self._field, slopes)
        a += 1
        d += 1
        first = np.array([part[..., :1, :] for part in (a, b, c, d)])
        p, q, r, s = first / (first[0] * first[3] - first[1] * first[2])
        return s * a - q * c, s * b - q * d, p * c - r * a, p * d - r * b

    def gradients(self, points: Array) -> Array:
        """(frames, n, 2, 2) in true lengths: a first-frame offset, as a row, becomes offset @ gradient."""
        parts = self._gradient_parts(points)
        return np.stack(parts, -1).reshape(*parts[0].shape, 2, 2)

    def strain(self, points: Array) -> Strain:
        a, b, c, d = self._gradient_parts(points)
        rows, columns, shear = a * a + b * b, c * c + d * d, (a * c + b * d) / 2
        mean, excess = (rows + columns) / 4 - 0.5, (rows - columns) / 4
        y, x = self.anatomy.across(points @ self.grid.metric).T.astype(a.dtype)
        outwards = (y * y - x * x) * excess + 2 * y * x * shear
        spread = np.sqrt(excess * excess + shear * shear)
        along, unseen = mean - outwards, np.full_like(mean, np.nan)
        circumferential, longitudinal = (along, unseen) if self.anatomy.short_axis else (unseen, along)
        return Strain(circumferential, mean + outwards, longitudinal, mean + spread, mean - spread)

    @property
    def wall_points(self) -> Array:
        """The anatomy's points, in the world."""
        return np.asarray(self.anatomy.points @ self.grid.inverse_metric)

    def rotation(self, points: Array) -> Array:
        """(frames, n) degrees about the ventricle's moving centre; anticlockwise, seen from the apex."""
        return self._turns(points, self._shifts(points), self._shifts(self.wall_points))

    def wall_travel(self) -> tuple[Array, Array]:
        """The rotation of the `wall_points` and their true distance from the start, each (frames, n)."""
        down, along = shifts = self._shifts(self.wall_points)
        distances = np.sqrt(down * down + along * along) * np.float64(self.anatomy.radius)
        return self._turns(self.wall_points, shifts, shifts), distances

    def _turns(self, points: Array, shifts: Array, wall_shifts: Array) -> Array:
        anatomy, kind = self.anatomy, shifts.dtype
        arms = ((points @ self.grid.metric - anatomy.centre) / anatomy.radius).T.astype(kind)
        moved = shifts - (wall_shifts @ anatomy.centre_weights.astype(kind))[..., None]
        y, x = moved[0] + arms[0], moved[1] + arms[1]
        # Adding up the turns from frame to frame passes 180° without a jump.
        y0, x0, y1, x1 = y[..., :-1, :], x[..., :-1, :], y[..., 1:, :], x[..., 1:, :]
        angles = np.zeros_like(y)
        np.cumsum(np.arctan2(y0 * x1 - x0 * y1, y0 * y1 + x0 * x1), -2, out=angles[..., 1:, :])
        return np.asarray(angles * (anatomy.handedness * 180 / np.pi))

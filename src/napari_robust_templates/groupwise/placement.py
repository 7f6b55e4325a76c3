"""One member's warp."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts
from ..core.storage import Stored
from ..warps import AffineWarp, BSplineWarp
from .lattice import Lattice, Sampling, along_axes
from .members import Frame, Member
from .reading import Reduced, placed, read
from .solver import Solver


@dataclass(frozen=True, eq=False)
class Placement(Stored):
    """The frame's point u lies at u + affine @ (u, 1) + bend(u), from the member's middle."""

    lattice: Lattice
    affine: Array
    bend: Array
    weights: Array  # of the charge for bending, against a cost that sums over the frame's pixels

    def field(self, sampling: Sampling, derivative: int = -1) -> Array:
        """The displacement at each sample, or its slope along one of the three axes."""
        return along_axes(
            self.bend + self.lattice.linear(self.affine), self.lattice.matrices(sampling.axes, derivative)
        )

    def aligned(self, pixels: Array, member: Member, frame: Frame) -> Array:
        """An image on the member's grid, on the frame's."""
        sampling = Sampling(frame, 0)
        return read(Reduced(pixels, *placed(member, frame)), sampling, self.field(sampling), False)[0]

    def jacobian(self, sampling: Sampling) -> Array:
        ndim = self.lattice.ndim
        rows = [self.field(sampling, axis) for axis in range(3 - ndim, 3)]
        for axis, row in enumerate(rows):
            row[axis] += 1
        return _determinant(rows, list(range(ndim)))

    def warp(self, member: Member, frame: Frame, error: Array | float = 0.0) -> BSplineWarp:
        return warp_of(self.lattice, self.affine, self.bend + error, member, frame)


def _determinant(rows: list[Array], columns: list[int]) -> Array:
    """By minors, which is far quicker than a factorisation for each pixel."""
    if len(columns) == 1:
        return np.asarray(rows[0][columns[0]])
    minors = (_determinant(rows[1:], [c for c in columns if c != column]) for column in columns)
    return np.asarray(
        sum(
            (-1) ** k * rows[0][column] * minor
            for k, (column, minor) in enumerate(zip(columns, minors, strict=True))
        )
    )


def warp_of(lattice: Lattice, affine: Array, bend: Array, member: Member, frame: Frame) -> BSplineWarp:
    """From the frame's world to the member's."""
    ndim, scale = frame.ndim, frame.scale_to(member)
    matrix = (np.eye(ndim) + affine[:, :-1]) * scale / frame.pixel
    linear = AffineWarp(matrix, member.centre + scale * affine[:, -1] - matrix @ frame.centre)
    origin = frame.centre + frame.pixel * np.array([axis[0] for axis in lattice.axes[-ndim:]])
    coefficients = scale * np.moveaxis(bend, 0, -1).reshape(*lattice.shape[-ndim:], ndim)
    return BSplineWarp(linear, origin, frame.pixel * np.array(lattice.steps[-ndim:]), coefficients)


def placements_of(solver: Solver) -> tuple[Placement, ...]:
    weights = solver.weights * float(solver.sampling.stride.prod())
    sampling = Sampling(solver.frame, min(solver.lattice.steps) / 4)

    def finished(number: int) -> Placement:
        placement = Placement(solver.lattice, solver.affines[number], solver.bends[number], weights)
        # The lattice's corners can miss a fold between them.
        while placement.jacobian(sampling).min() <= 0 and placement.bend.any():
            placement.bend[:] *= 0.95 * (abs(placement.bend).max() > 1e-3)
        return placement

    return tuple(each_in_parts(finished, range(solver.fixed, len(solver.members))))

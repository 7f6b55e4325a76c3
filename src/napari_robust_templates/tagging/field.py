"""Smooth displacements over the lattice. Coordinates and displacements are in cells.

The quad at `cells` lies at cells + features(cells) @ coefficients in each frame.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored

FLAT = 12  # features that are not waves
_PADDING = 0.15  # of the wall's extent: cosines end flat, and displacements do not
_FINEST = 0.5  # cycles for each cell, beyond which tags say nothing


@dataclass(frozen=True, eq=False)
class FieldBasis(Stored):
    """A shift, a linear map, the thickening of a ring that shrinks, and cosine waves across a box."""

    centre: Array
    radius: float
    low: Array
    lengths: Array
    counts: tuple[int, int]
    hollow: bool  # whether the centre lies in a cavity

    @classmethod
    def over(cls, cells: Array) -> FieldBasis:
        centre, extent = cells.mean(0), np.ptp(cells, axis=0) + 1
        arms = np.linalg.norm(cells - centre, axis=1)
        radius, lengths = max(float(arms.mean()), 1), extent + 2 * np.maximum(_PADDING * extent, 1)
        rows, columns = np.ceil(2 * _FINEST * lengths).astype(int).tolist()
        low = (cells.min(0) + cells.max(0) - lengths) / 2
        return cls(centre, radius, low, lengths, (rows, columns), bool(arms.min() > 0.3 * radius))

    @cached_property
    def eigenvalues(self) -> Array:
        """Each wave's squared frequency, in radians for each radius."""
        down, along = (self._rates(axis) * self.radius for axis in range(2))
        return np.asarray(np.add.outer(down**2, along**2).ravel())

    def _rates(self, axis: int) -> Array:
        return np.asarray(np.pi * np.arange(self.counts[axis]) / self.lengths[axis])

    def cosines(self, axis: int, places: Array, slope: bool = False) -> Array:
        """(..., count) along one axis. Beyond the box they are constant."""
        rates = self._rates(axis)
        angles = (places - self.low[axis]).clip(0, self.lengths[axis])[..., None] * rates
        return np.asarray((-rates * np.sin(angles) if slope else np.cos(angles)) * np.sqrt(1 + (rates > 0)))

    def flat(self, cells: Array) -> Array:
        arms = (cells - self.centre) / self.radius
        y, x = arms.T
        near = 1 / np.sqrt(np.maximum(y * y + x * x, 0.16))
        turn = (x + 1j * y) * near
        ring = [y * near**2, x * near**2, y * near**4, x * near**4, near - 1]
        ring += [(near - 1) * part for wave in (turn**2, turn**3) for part in (wave.real, wave.imag)]
        return np.column_stack([np.ones(len(y)), y, x, *(self.hollow * np.array(ring))])

    def features(self, cells: Array) -> Array:
        return self._joined(self.flat(cells), self.cosines(0, cells[:, 0]), self.cosines(1, cells[:, 1]))

    def values(self, cells: Array, coefficients: Array) -> Array:
        """`features(cells) @ coefficients.T` for a few fields, one axis at a time."""
        flat, down, along = self.flat(cells), self.cosines(0, cells[:, 0]), self.cosines(1, cells[:, 1])
        own, waves = np.hsplit(coefficients, [flat.shape[1]])
        return np.asarray(flat @ own.T + np.vecdot(down @ waves.reshape(-1, *self.counts), along).T)

    def slopes(self, cells: Array) -> Array:
        """(2, n, features) the features' derivatives along each lattice axis."""
        step = 1e-5
        return np.array(
            [
                self._joined(
                    (self.flat(cells + step * unit) - self.flat(cells - step * unit)) / (2 * step),
                    *(self.cosines(axis, cells[:, axis], bool(unit[axis])) for axis in range(2)),
                )
                for unit in np.eye(2)
            ]
        )

    @staticmethod
    def _joined(flat: Array, down: Array, along: Array) -> Array:
        joined = np.empty((len(flat), flat.shape[1] + down.shape[1] * along.shape[1]))
        joined[:, : flat.shape[1]] = flat
        waves = joined[:, flat.shape[1] :].reshape(*down.shape, along.shape[1], copy=False)
        np.multiply(down[:, :, None], along[:, None], out=waves)
        return joined

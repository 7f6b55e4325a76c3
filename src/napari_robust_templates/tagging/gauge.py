"""Sample each frame in the wall's own coordinates, where the tags are straight however it has moved."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist

from ..core.errors import Array
from ..core.running import kernel
from .field import FLAT, FieldBasis
from .lattice import TagLattice

_LEAST_COVER = 0.2  # of a quad, that must lie in the wall
_INSIDE = 0.75  # the outermost part of a pixel is blurred with the tissue beyond


class Gauge:
    """A fixed grid of material points: about one for each pixel of `wall`, the first frame's mask.

    The quads are those that the wall covers, at least in part. Their samples run from `ends[k]` to
    `ends[k + 1]`, and each lies at one of the `offsets` from its quad's centre.
    """

    def __init__(self, lattice: TagLattice, wall: Array) -> None:
        self.lattice, self.side = lattice, int(np.clip(round(lattice.period), 4, 10))
        ticks = (np.arange(self.side) + 0.5) / self.side - 0.5
        self.offsets = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1).reshape(-1, 2)
        touched = np.rint(lattice.to_cells(np.argwhere(wall))).astype(int)
        low, shape = touched.min(0), np.ptp(touched, axis=0) + 1
        cells = (
            np.argwhere(np.bincount((touched - low) @ [shape[1], 1], minlength=shape.prod()).reshape(shape))
            + low
        )
        places = np.moveaxis(lattice.to_index(cells[:, None] + self.offsets), -1, 0)
        inside = map_coordinates(wall.astype(np.float32), places, order=1) > _INSIDE
        kept = inside.mean(1) >= _LEAST_COVER
        self.cells, self._inside, self.cover = cells[kept].astype(float), inside[kept], inside[kept].mean(1)

    def lay(self) -> None:
        """Choose the motion's basis, and tabulate it at the samples."""
        inside, side, counts = self._inside, self.side, self._inside.sum(1)
        self.middles = self.cells + inside @ self.offsets / counts[:, None]
        self.basis = basis = FieldBasis.over(self.middles)
        self.separations = cdist(self.middles, self.middles, "sqeuclidean")
        self.quads, self.spots = (np.ascontiguousarray(x) for x in np.nonzero(inside))
        self.ends, self.samples = (
            np.append(0, np.cumsum(counts)),
            self.cells[self.quads] + self.offsets[self.spots],
        )
        low, shape = self.cells.min(0), np.ptp(self.cells, axis=0).astype(int) + 1
        cells = (self.cells - low).astype(int)
        self._on_grid = (cells[self.quads] * side + np.column_stack(np.divmod(self.spots, side))) @ [
            shape[1] * side,
            1,
        ]
        lines = [basis.cosines(k, low[k] - 0.5 + (np.arange(shape[k] * side) + 0.5) / side) for k in range(2)]
        flat = basis.flat(self.samples)
        self._down, self._along, self._flat = (x.astype(np.float32) for x in (*lines, flat))
        down, along = (x.reshape(-1, side, x.shape[1])[cells[:, k]] for k, x in enumerate(lines))
        waves = (down.mT @ (1.0 * inside).reshape(-1, side, side) @ along).reshape(len(cells), -1)
        self.design = (
            np.hstack([np.add.reduceat(flat, self.ends[:-1]), waves]) / counts[:, None]
        )  # each quad's mean
        self.slopes = basis.slopes(self.middles)

    def sample(self, images: Array, coefficients: Array) -> Array:
        """(frames, samples), where (2, features, frames) coefficients put them."""
        ordered, frames = np.ascontiguousarray(np.moveaxis(coefficients, 2, 0), np.float32), len(images)
        bends = self._down @ ordered[..., FLAT:].reshape(frames, 2, *self.basis.counts) @ self._along.T
        shifts = ordered[..., :FLAT].reshape(-1, FLAT) @ self._flat.T
        values, starts = np.zeros((frames, len(self.spots)), np.float32), self.samples - self.lattice.phases
        _interpolate(
            images,
            bends.reshape(frames, 2, -1),
            shifts.reshape(frames, 2, -1),
            starts,
            self._on_grid,
            self.lattice.steps,
            values,
        )
        return values


@kernel
def _interpolate(
    images: Array, bends: Array, shifts: Array, starts: Array, on_grid: Array, steps: Array, values: Array
) -> None:
    """By Catmull-Rom. A place beyond the image, or NaN, takes its edge."""
    count, (_, high, wide) = len(starts), images.shape
    places, taps = np.zeros((2, count), np.float32), np.zeros((2, 4, count), np.float32)
    firsts, half, one = np.zeros((2, count), np.int32), np.float32(0.5), np.float32(1)
    for t in range(len(values)):
        for n in range(count):
            u = starts[n, 0] + bends[t, 0, np.uintp(on_grid[n])] + shifts[t, 0, n]
            v = starts[n, 1] + bends[t, 1, np.uintp(on_grid[n])] + shifts[t, 1, n]
            places[0, n], places[1, n] = u * steps[0, 0] + v * steps[1, 0], u * steps[0, 1] + v * steps[1, 1]
        for axis in range(2):  # a loop of its own, so that it is vectorised
            last, own, first = np.float32((wide if axis else high) - 2.001), places[axis], firsts[axis]
            a, b, c, d = taps[axis, 0], taps[axis, 1], taps[axis, 2], taps[axis, 3]
            for n in range(count):
                place = own[n] if own[n] > one else one
                place = place if place < last else last
                cell = np.int32(place)
                r = place - np.float32(cell)
                s = one - r
                first[n], a[n], d[n] = cell - 1, -half * r * s * s, -half * s * r * r
                b[n], c[n] = s - a[n] - a[n] + d[n], r - d[n] - d[n] + a[n]
        pixels = images[t].ravel()
        for n in range(count):
            at, value = np.uintp(firsts[0, n] * wide + firsts[1, n]), np.float32(0)
            for k in range(4):
                line = np.float32(0)
                for j in range(4):
                    line += taps[1, j, n] * pixels[at + np.uintp(j)]
                value, at = value + taps[0, k, n] * line, at + np.uintp(wide)
            values[t, n] = value

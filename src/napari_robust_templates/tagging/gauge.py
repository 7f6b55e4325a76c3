"""Read the tags in the wall's own coordinates, where they are straight however it has moved.

Each frame is sampled where the present motion puts a fixed grid of material points. What is left of the
tags' phase in a quad is the error of that motion. Every frame is compared with the lattice itself, so
errors do not build up. Level and contrast are fitted for each quad and frame: fading and the floor of Rician
noise change those, and not the phase.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import map_coordinates

from ..core.errors import Array
from ..core.running import in_parts, kernel
from .field import FLAT, FieldBasis
from .lattice import TagLattice

_LEAST_COVER = 0.2  # of a quad, that must lie in the wall
_RIDGES = np.array([0, 0.05, 0.05, 0.01, 0.01, 0.03])  # steady the quads that lie partly outside it


class Reading(NamedTuple):
    """(2, quads, frames): for each family of tags."""

    crests: Array  # the contrast in step with the motion
    flanks: Array  # and a quarter of a period on
    variances: Array  # of a flank, if the noise were white
    slopes: Array  # of the brightness, across the tags


class Gauge:
    """`wall` is a mask of the first frame. The quads are those that it covers, at least in part."""

    def __init__(self, series: Sequence[Array], lattice: TagLattice, wall: Array) -> None:
        self.series, self.lattice = series, lattice
        side = int(np.clip(round(lattice.period), 4, 10))
        ticks = (np.arange(side) + 0.5) / side - 0.5
        offsets = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), -1).reshape(-1, 2)
        covered = np.rint(lattice.to_cells(np.argwhere(wall))).astype(int)
        low, shape = covered.min(0), np.ptp(covered, axis=0) + 1
        cells = np.argwhere(
            np.bincount((covered - low) @ [shape[1], 1], minlength=shape.prod()).reshape(shape)
        )
        places = lattice.to_index((cells + low)[:, None] + offsets)
        # The outermost half pixel is blurred with the tissue beyond.
        weights = map_coordinates(wall.astype(np.float32), np.moveaxis(places, -1, 0), order=1) > 0.75
        kept = weights.mean(1) >= _LEAST_COVER
        cells, weights = cells[kept], weights[kept].astype(float)
        self.cells, self.cover = (cells + low).astype(float), weights.mean(1)
        if not len(cells):
            return
        self.middles = self.cells + weights @ offsets / weights.sum(1)[:, None]
        self.basis = basis = FieldBasis.over(self.middles)
        quads, spots = np.nonzero(weights)
        self._ends, self._spots = np.append(0, np.cumsum(weights.sum(1))).astype(int), spots
        self._samples = self.cells[quads] + offsets[spots]
        self._on_grid = (cells[quads] * side + np.column_stack(np.divmod(spots, side))) @ [shape[1] * side, 1]
        lines = [low[axis] - 0.5 + (np.arange(shape[axis] * side) + 0.5) / side for axis in range(2)]
        down, along = (basis.cosines(axis, lines[axis]) for axis in range(2))
        self._down, self._along, self._flat = (
            x.astype(np.float32) for x in (down, along, basis.flat(self._samples))
        )

        shares = (weights / weights.sum(1)[:, None]).reshape(-1, side, side)
        down, along = (x.reshape(-1, side, x.shape[1])[cells[:, k]] for k, x in enumerate((down, along)))
        flat = np.add.reduceat(self._flat, self._ends[:-1], dtype=float) / weights.sum(1)[:, None]
        self.design = np.hstack(
            [flat, (down.mT @ shares @ along).reshape(len(cells), -1)]
        )  # means over each quad
        self.slopes = basis.slopes(self.middles)

        cos, sin = np.cos(2 * np.pi * offsets), np.sin(2 * np.pi * offsets)
        self._terms = terms = np.column_stack([np.ones(len(cos)), cos, sin, cos.prod(1)])
        self._gram = (terms.T * weights[:, None]) @ terms
        self._ridge = _RIDGES * side**2
        self._inverse = np.linalg.inv(self._gram + np.diag(self._ridge))
        self._leaks = (terms.T * weights[:, None]) @ offsets - self._gram[:, :, :1] * (
            self.middles - self.cells
        )[:, None]
        self._trend = _plane_slopes(self.middles, self.cover)

    def read(self, coefficients: Array) -> Reading:
        """`coefficients` are (2, features, frames)."""
        frames = coefficients.shape[2]
        ordered = np.moveaxis(coefficients, 2, 0).astype(np.float32)
        waves = ordered[..., FLAT:].reshape(frames, 2, *self.basis.counts)
        sums = np.zeros((len(self.series), len(self.cells), 7, frames))

        def work(part: slice) -> None:
            bends = (self._down @ waves[part] @ self._along.T).reshape(len(waves[part]), 2, -1)
            shifts = (ordered[part, :, :FLAT].reshape(-1, FLAT) @ self._flat.T).reshape(len(bends), 2, -1)
            for images, out in zip(self.series, sums, strict=True):
                _project(
                    images, part.start, bends, shifts, self._samples, self._on_grid, self._spots, self._ends,
                    self._terms, self.lattice.steps, self.lattice.phases, out,
                )  # fmt: skip

        in_parts(work, frames, frames * len(self._spots) > 30_000)
        readings = [self._fitted(x[:, :6], x[:, 6]) for x in sums]
        return Reading(
            *(np.array([first[0], last[1]]) for first, last in zip(readings[0], readings[-1], strict=True))
        )

    def _fitted(self, sums: Array, squares: Array) -> Reading:
        fits = self._inverse @ sums
        counts = self._gram[:, :1, 0]
        misfits = squares - np.vecdot(fits, sums + self._ridge[:, None] * fits, axis=1)
        # Partly covered quads lean on the whole ones for their contrast.
        typical = (
            np.tensordot(self.cover**4 / (self.cover**4).sum(), fits, 1)
            * np.array([0, 1, 1, 0, 0, 1])[:, None]
        )
        lean = self._inverse @ (self._ridge[:, None] * typical)
        fits += lean
        misfits += np.vecdot(lean, self._gram @ lean, axis=1) - 2 * np.vecdot(
            lean, self._ridge[:, None] * (fits - lean), axis=1
        )
        # Across one period, a slope of brightness looks much like a sine.
        slopes = self._trend @ fits[:, 0]
        fits -= self._inverse @ (self._leaks @ slopes.swapaxes(0, 1))
        freedom = np.maximum(counts - 6, 1)
        pooled = np.median(np.maximum(misfits / freedom, 0), 0)
        noise = (
            (np.maximum(misfits, 0) + 25 * pooled) / (freedom + 25) + 1e-7 * (fits[:, 0] ** 2).mean() + 1e-30
        )
        spreads = self._inverse[:, [3, 4], [3, 4]].T[:, :, None]
        return Reading(fits[:, 1:3].swapaxes(0, 1), fits[:, 3:5].swapaxes(0, 1), spreads * noise, slopes)


def _plane_slopes(places: Array, cover: Array) -> Array:
    """(2, n, n) takes a value at each place to the slopes of a plane through its neighbours' values."""
    offsets = places - places[:, None]
    weights = cover**2 * np.exp(-np.vecdot(offsets, offsets) / 1.5)
    offsets -= weights[:, None] @ offsets / weights.sum(1)[:, None, None]
    weighted = (offsets * weights[..., None]).mT
    return np.asarray((np.linalg.inv(weighted @ offsets + 0.1 * np.eye(2)) @ weighted).swapaxes(0, 1))


@kernel
def _taps(place: float, size: int) -> tuple[int, float, float, float, float]:
    """Catmull-Rom's first pixel and four weights. A place beyond the image, or NaN, takes its edge."""
    place = place if place > 1 else 1.0
    place = place if place < size - 2.001 else size - 2.001
    cell = int(place)
    t = place - cell
    s = 1 - t
    return (
        cell - 1,
        -0.5 * t * s * s,
        1 + t * t * (1.5 * t - 2.5),
        1 + s * s * (1.5 * s - 2.5),
        -0.5 * s * t * t,
    )


@kernel
def _project(
    images: Array, first: int, bends: Array, shifts: Array, samples: Array, on_grid: Array, spots: Array,
    ends: Array, terms: Array, steps: Array, phases: Array, sums: Array,
) -> None:  # fmt: skip
    """Sum each quad's samples against the terms, and their squares, for the frames from `first` on."""
    for t in range(len(bends)):
        image = images[first + t]
        for quad in range(len(ends) - 1):
            total = cos_u = cos_v = sin_u = sin_v = both = squares = 0.0
            for n in range(np.uintp(ends[quad]), np.uintp(ends[quad + 1])):
                at, spot = np.uintp(on_grid[n]), np.uintp(spots[n])
                u = samples[n, 0] + bends[t, 0, at] + shifts[t, 0, n] - phases[0]
                v = samples[n, 1] + bends[t, 1, at] + shifts[t, 1, n] - phases[1]
                y, y0, y1, y2, y3 = _taps(u * steps[0, 0] + v * steps[1, 0], image.shape[0])
                x, x0, x1, x2, x3 = _taps(u * steps[0, 1] + v * steps[1, 1], image.shape[1])
                a, b, c, d, value = np.uintp(x), np.uintp(x + 1), np.uintp(x + 2), np.uintp(x + 3), 0.0
                for k, weight in enumerate((y0, y1, y2, y3)):
                    r = np.uintp(y + k)
                    value += weight * (
                        x0 * image[r, a] + x1 * image[r, b] + x2 * image[r, c] + x3 * image[r, d]
                    )
                total, squares, both = total + value, squares + value * value, both + value * terms[spot, 5]
                cos_u, cos_v = cos_u + value * terms[spot, 1], cos_v + value * terms[spot, 2]
                sin_u, sin_v = sin_u + value * terms[spot, 3], sin_v + value * terms[spot, 4]
            for k, value in enumerate((total, cos_u, cos_v, sin_u, sin_v, both, squares)):
                sums[quad, k, first + t] = value

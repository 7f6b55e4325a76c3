"""An object's measures as one vector, in a form that can be joined, smoothed and then tabulated."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..outlines.measuring import Column, Measurer, named_columns, size_names
from ..robust.scale import robust_scale
from ..shapes.measures import Moments

GAUSSIAN_DRAWS = 200


@dataclass(frozen=True)
class Layout:
    """Size, boundary, centroid, the upper triangle of the second moments, and each channel's mean.

    Lengths are true ones, and the vector is the last axis.
    """

    ndim: int

    @property
    def centroid(self) -> slice:
        return slice(2, 2 + self.ndim)

    @property
    def spread(self) -> slice:
        return slice(2 + self.ndim, 2 + self.ndim * (self.ndim + 3) // 2)

    @property
    def intensities(self) -> slice:
        return slice(self.spread.stop, None)

    def triangle(self, matrices: Array) -> Array:
        rows, columns = _triangle(self.ndim)
        return np.asarray(matrices[..., rows, columns])

    def matrices(self, triangles: Array) -> Array:
        rows, columns = _triangle(self.ndim)
        matrices = np.zeros((*triangles.shape[:-1], self.ndim, self.ndim))
        matrices[..., rows, columns] = matrices[..., columns, rows] = triangles
        return matrices

    def moments(self, values: Array) -> Moments:
        spread = self.matrices(values[..., self.spread])
        return Moments(values[..., 0], values[..., 1], values[..., self.centroid], spread)

    def vector(self, moments: Moments, intensities: Array) -> Array:
        parts = moments.size[..., None], moments.boundary[..., None], moments.centroid
        return np.concatenate([*parts, self.triangle(moments.covariance), intensities], -1)

    def joined(self, pieces: Array) -> Array:
        """The measures of the union of (pieces, ..., measures). A hole has a negative size."""
        size, boundary, centroid, covariance = self.moments(pieces)
        shares = (size / size.sum(0))[..., None]
        middle = (shares * centroid).sum(0)
        apart = centroid - middle
        spread = (shares[..., None] * (covariance + apart[..., None] * apart[..., None, :])).sum(0)
        means = (shares * pieces[..., self.intensities]).sum(0)
        return self.vector(Moments(size.sum(0), boundary.sum(0), middle, spread), means)


@cache
def _triangle(ndim: int) -> tuple[Array, ...]:
    return np.triu_indices(ndim)


@cache
def even_normals(count: int, size: int) -> Array:
    """(count, size) draws whose second moments are the identity, as far as their number allows."""
    draws = np.random.default_rng(size).standard_normal((count, size))
    left, _, right = np.linalg.svd(draws, full_matrices=False)
    return np.asarray(left @ right * math.sqrt(max(draws.shape)))


def measure(outlines: Array, cells: Array, grid: Grid, crop: Array, corner: Array) -> Array:
    """(outlines, measures)."""
    measurer = Measurer(outlines, cells, grid, crop, corner)
    return Layout(grid.ndim).vector(measurer.moments, measurer.intensities)


def mean_errors(crop: Array, mask: Array) -> Array:
    """The standard error that pixel noise gives each channel's mean over `mask`."""
    pairs, count = mask[..., 1:] & mask[..., :-1], max(int(mask.sum()), 1)
    with np.errstate(invalid="ignore"):
        steps = crop[..., 1:][:, pairs].astype(float) - crop[..., :-1][:, pairs]
    return np.nan_to_num([robust_scale(channel) for channel in steps]) / math.sqrt(2 * count)


def columns(values: Array, grid: Grid) -> list[Column]:
    """The table's measures, from (..., measures) vectors."""
    layout, ndim = Layout(grid.ndim), grid.ndim
    moments = layout.moments(values)
    named = named_columns(moments, values[..., layout.intensities], grid)
    size, axes = np.maximum(moments.size, 0), moments.axes
    ball = 2 * np.sqrt(np.pi * size) if ndim == 2 else (36 * np.pi * size**2) ** (1 / 3)
    shape = [
        ("elongation", axes[..., 0] / np.maximum(axes[..., -1], 1e-6 * axes[..., 0] + 1e-300), ""),
        (
            "circularity" if ndim == 2 else "sphericity",
            np.minimum(ball / moments.boundary, 1) ** (4 - ndim),
            "",
        ),
    ]
    first = 2 + 2 * ndim
    return [(size_names(ndim)[0], size, named[0][2]), *named[1:first], *shape, *named[first:]]

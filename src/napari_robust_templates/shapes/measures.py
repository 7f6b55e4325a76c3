"""Exact size, position and axes of meshes, by summing the simplices from each cell to one point."""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .mesh import cell_normal, dot, lift, share_outlines


class Moments(NamedTuple):
    size: Array  # area or volume
    boundary: Array  # perimeter or surface area
    centroid: Array
    covariance: Array  # of a point drawn uniformly from the object

    @property
    def axes(self) -> Array:
        """Full axis lengths, longest first, of the ellipse or ellipsoid with the same second moments."""
        spread = np.linalg.eigvalsh(self.covariance)[..., ::-1]
        return np.asarray(2 * np.sqrt((self.centroid.shape[-1] + 2) * np.maximum(spread, 0)))


@kernel
def _sums(outlines: Array, cells: Array) -> Array:
    ndim = cells.shape[1]
    sums = np.zeros((len(outlines), 14))
    for draw in range(len(outlines)):
        points, total = outlines[draw], sums[draw]
        for m in range(len(cells)):
            a, b, c = cells[m, 0], cells[m, 1], cells[m, ndim - 1]
            normal, third = cell_normal(points, a, b, c), ndim - 2
            size = dot(normal, (points[a, 0], points[a, 1], points[a, 2])) / ndim
            total[0] += size
            total[1] += math.sqrt(dot(normal, normal))
            for i in range(3):
                along = points[a, i] + points[b, i] + third * points[c, i]
                total[2 + i] += size * along
                for j in range(3):
                    own = points[a, i] * points[a, j] + points[b, i] * points[b, j]
                    own += third * points[c, i] * points[c, j]
                    total[5 + 3 * i + j] += size * (
                        own + along * (points[a, j] + points[b, j] + third * points[c, j])
                    )
    return sums


def moments(outlines: Array, cells: Array) -> Moments:
    """For (..., n, ndim) vertices; the leading axes carry over."""
    ndim, leading = cells.shape[1], outlines.shape[:-2]
    outlines = outlines.reshape(-1, *outlines.shape[-2:])
    anchor = outlines[0, 0]  # keeps precision far from the origin
    sums = np.concatenate(share_outlines(lambda part: _sums(lift(outlines[part] - anchor), cells), outlines))
    size = np.where(sums[:, :1] == 0, np.inf, sums[:, :1])
    centroid = sums[:, 5 - ndim : 5] / ((ndim + 1) * size)
    second = (sums[:, 5:] / ((ndim + 1) * (ndim + 2) * size)).reshape(-1, 3, 3)[:, -ndim:, -ndim:]
    return Moments(
        sums[:, 0].reshape(leading),
        sums[:, 1].reshape(leading),
        (centroid + anchor).reshape(*leading, ndim),
        (second - centroid[:, :, None] * centroid[:, None]).reshape(*leading, ndim, ndim),
    )

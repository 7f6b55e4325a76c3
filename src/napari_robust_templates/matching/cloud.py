"""A point set with its neighbourhoods and its local density."""

import math
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..core.errors import Array
from ..core.running import thread_count
from ..robust.scale import median

_DENSITY_NEIGHBOURS = 8


class Cloud:
    def __init__(self, points: Array) -> None:
        self.points, self.ndim = points, points.shape[1]
        self.radius = math.sqrt(points.var(0).sum())

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, balanced_tree=False, compact_nodes=False)

    def nearest(self, places: Array, count: int) -> tuple[Array, Array]:
        """(places, count) distances and rows, nearest first; fewer if the cloud is small."""
        count, workers = min(count, len(self)), thread_count() if len(places) * count > 5000 else 1
        distances, rows = self.tree.query(places, count, workers=workers)
        return distances.reshape(len(places), count), rows.reshape(len(places), count)

    def stars(self, places: Array, count: int) -> Array:
        """(places, count, ndim) offsets from some of the cloud's points to their nearest neighbours."""
        return np.asarray(self.points[self.nearest(places, count + 1)[1][:, 1:]] - places[:, None])

    def _densities(self, rows: Array) -> Array:
        reach = self.nearest(self.points[rows], _DENSITY_NEIGHBOURS + 1)[0]
        ball = math.pi if self.ndim == 2 else 4 * math.pi / 3
        # Repeated points would be infinitely dense.
        least = max(0.1 * median(reach[:, -1]), 1e-3 * self.radius / len(self) ** (1 / self.ndim))
        return np.asarray(max(reach.shape[1] - 2, 1) / (ball * np.maximum(reach[:, -1], least) ** self.ndim))

    @cached_property
    def density(self) -> Array:
        """Points for each unit of area or volume, round each point."""
        density, order = np.zeros(len(self)), self.tree.indices  # in the tree's order, queries hit the cache
        density[order] = self._densities(order)
        return density

    @cached_property
    def mean_density(self) -> float:
        """Over the box round the points."""
        return len(self) / float(np.hypot(np.ptp(self.points, axis=0), self.spacing).prod())

    @cached_property
    def clustering(self) -> float:
        """The log odds, against a uniform density, of its best blend with the local one."""
        excess = self.density / self.mean_density - 1
        return max(float(np.log1p(share * excess).sum()) for share in (0, 0.3, 0.6, 0.85, 0.95, 1 - 1e-9))

    @cached_property
    def spacing(self) -> float:
        """The side of the square or cube that a typical point has to itself."""
        return median(self._densities(np.arange(0, len(self), len(self) // 200 + 1))) ** (-1 / self.ndim)

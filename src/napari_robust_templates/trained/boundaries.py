"""One example's closed walls, in true lengths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.vectors import unit_vectors
from ..shapes import meshing
from ..shapes.measures import Moments, moments
from ..shapes.mesh import lift, vertex_geometry
from ..shapes.template import Pose, Template

_SPECK = 0.02  # of its part's largest wall's size


@dataclass(frozen=True)
class Boundary:
    walls: list[meshing.Mesh]  # facing outwards; by part, outer walls before holes, and then by size
    parts: list[int]
    sizes: Array  # each part's area or volume, as the user would measure it

    @classmethod
    def of(cls, templates: list[Template], metric: Array, totals: Array | None = None) -> Boundary:
        """From one template for each part. `totals` are their sizes, if known better, as a mask's are."""
        found, kept = [], []
        for part, template in enumerate(templates):
            walls = meshing.split(template.vertices @ metric, template.cells)
            sizes = np.array([moments(*wall).size for wall in walls])
            order = np.lexsort((-abs(sizes), sizes < 0))
            found += [(walls[k], part) for k in order if abs(sizes[k]) > _SPECK * sizes.max()]
            specks = sizes[abs(sizes) <= _SPECK * sizes.max()].sum()
            kept.append((sizes.sum() if totals is None else totals[part]) - specks)
        return cls([wall for wall, _ in found], [part for _, part in found], np.array(kept))

    @cached_property
    def moments(self) -> Moments:
        return moments(*meshing.join(self.walls))

    @cached_property
    def pose(self) -> Pose:
        """The centre and the root-mean-square radius of the walls."""
        points, cells = meshing.join(self.walls)
        areas = vertex_geometry(lift(points - points[0]), cells).areas
        centre = np.average(points, 0, areas)
        radius = np.average(((points - centre) ** 2).sum(1), weights=areas) ** 0.5
        return Pose(centre, radius * np.eye(len(centre)))

    @property
    def size(self) -> float:
        return float(self.pose.matrix[0, 0])

    def sampled(self, gap: float) -> tuple[Array, Array, Array]:
        """Points about `gap` sizes apart, in no order, with their normals and parts."""
        points, cells = meshing.join(self.walls)
        parts = np.repeat(self.parts, [len(wall[0]) for wall in self.walls])
        step, ndim = gap * self.size, points.shape[1]
        corners = lift(points[cells] - points[0])
        sides = corners[:, 1:] - corners[:, :1]
        normals = np.cross(sides[:, 0], sides[:, 1] / 2 if ndim == 3 else (1.0, 0.0, 0.0))[:, -ndim:]
        areas = np.linalg.norm(normals, axis=1)
        count = max(round(areas.sum() / step ** (ndim - 1)), 32)
        # Evenly through the cumulative area, and across each triangle by the golden ratio.
        ends, order = np.cumsum(areas), np.arange(count)
        marks = (order + 0.5) * ends[-1] / count
        cell = ends.searchsorted(marks)
        depth, across = (1 - (ends[cell] - marks) / areas[cell]) ** (1 / (ndim - 1)), order * 0.618034 % 1
        shares = np.column_stack(
            [1 - depth, depth * across, depth * (1 - across)] if ndim == 3 else [1 - depth, depth]
        )
        # A small cell takes its normal from its corners, which smooths the steps of a mask.
        smooth = np.einsum(
            "rc,rck->rk",
            shares,
            vertex_geometry(lift(points - points[0]), cells).normals[cells[cell], -ndim:],
        )
        large = areas[cell, None] > 4 * step ** (ndim - 1)
        directions = unit_vectors(np.where(large, normals[cell], smooth))
        return np.einsum("rc,rck->rk", shares, points[cells[cell]]), directions, parts[cells[cell, 0]]

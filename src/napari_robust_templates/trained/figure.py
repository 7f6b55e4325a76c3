"""A model's mean shape with its connections, and the smooth functions that live on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..core.vectors import unit_vectors
from ..robust.labelling import Graph
from ..shapes.eigenmodes import mesh_modes
from ..shapes.lattice import patches
from ..shapes.mesh import cell_links, diffuse, lift, vertex_geometry, wall_labels
from ..warps.plates import green_matrix

MOST_WAVES = 200


@dataclass(frozen=True, eq=False)
class Figure(Stored):
    points: Array  # (n, ndim), centred, with a root-mean-square radius of 1
    cells: Array  # (m, 2) segments or (m, 3) triangles; none for landmarks that are not joined
    parts: Array  # (n,) each vertex's part, from 0
    closed: bool  # whether the cells enclose something, facing outwards
    labelled: bool  # landmarks; otherwise a vertex's place along the outline means nothing

    @property
    def ndim(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def graph(self) -> Graph:
        return Graph.from_links(cell_links(self.cells), len(self.points))

    @cached_property
    def walls(self) -> Array:
        return wall_labels(self.cells, len(self.points))

    @cached_property
    def gap(self) -> float:
        """The typical distance between neighbouring vertices."""
        if self.labelled:
            return float(np.median(np.sort(self.distances(np.arange(len(self.points))), 1)[:, 1]))
        links = cell_links(self.cells)
        return float(np.linalg.norm(self.points[links[:, 0]] - self.points[links[:, 1]], axis=1).mean())

    @cached_property
    def ends(self) -> Array:
        """The vertices at which an open curve stops."""
        return np.flatnonzero(np.diff(self.graph.starts) == 1)

    @cached_property
    def seams(self) -> Array:
        """Whether each vertex lies where its part touches another."""
        from scipy.spatial import KDTree

        touching, normals = np.zeros(len(self.points), bool), self.mean_normals
        for own in self.members(self.parts) if self.parts.any() else ():
            others = np.delete(np.arange(len(self.points)), own)
            apart, nearest = KDTree(self.points[others]).query(self.points[own])
            across = ((self.points[others[nearest]] - self.points[own]) * normals[own]).sum(1)
            facing = (normals[others[nearest]] * normals[own]).sum(1) < -0.5
            touching[own] = facing & (apart < self.gap) & (abs(across) < 0.3 * self.gap)
        return touching

    def distances(self, sites: Array) -> Array:
        """(sites, n): along the outline, so that neighbouring fingers are far apart; or between landmarks."""
        from scipy.sparse import csgraph, csr_array

        if self.labelled:
            return np.asarray(np.linalg.norm(self.points[sites, None] - self.points, axis=2))
        starts, neighbours, _ = self.graph
        lengths = np.linalg.norm(self.points[self.graph.sources] - self.points[neighbours], axis=1)
        return np.asarray(csgraph.dijkstra(csr_array((lengths, neighbours, starts)), indices=sites))

    def spread_out(self, count: int) -> Array:
        """At most `count` vertices, each the farthest from those before it."""
        nearest, chosen = (self.points**2).sum(1) + 1e3, []
        for _ in range(min(count, len(self.points))):
            chosen.append(int(nearest.argmax()))
            nearest = np.minimum(nearest, ((self.points - self.points[chosen[-1]]) ** 2).sum(1))
        return np.unique(chosen)

    def normals(self, points: Array, smoothing: int = 0) -> Array:
        """Unit normals of this mesh at `points`; for a curve in 3-D, its tangents."""
        if self.cells.shape[1] == self.ndim:
            vectors = vertex_geometry(lift(points), self.cells).normals[:, -self.ndim :]
        else:
            vectors = np.zeros(points.shape)
            np.add.at(vectors, self.cells, np.diff(points[self.cells], axis=1))
        return unit_vectors(diffuse(vectors, self.graph, smoothing))

    @cached_property
    def mean_normals(self) -> Array:
        return self.normals(self.points, 2)

    @cached_property
    def waves(self) -> tuple[Array, Array]:
        """Squared frequencies, ascending, and (n, waves) functions with a mean square of 1."""
        if self.labelled:
            values, vectors = principal_warps(self.points)
        elif self.cells.shape[1] == 3:
            areas, patch = vertex_geometry(self.points, self.cells).areas, patches(self.graph)[1]
            count = min(MOST_WAVES, int(0.7 * patch.max()))
            values, vectors = mesh_modes(self.points, self.cells, areas, self.walls, patch, count)
        else:
            values, vectors = self._curve_waves()
        # Orthogonal over the vertices, so that a field's coefficients are plain sums.
        return values.clip(0), np.linalg.qr(vectors)[0] * len(vectors) ** 0.5

    def _curve_waves(self) -> tuple[Array, Array]:
        from scipy.linalg import block_diag
        from scipy.sparse import csgraph, csr_array

        starts, neighbours, _ = self.graph
        laplacian = csgraph.laplacian(csr_array((np.ones(len(neighbours)), neighbours, starts))).toarray()
        blocks = [np.linalg.eigh(laplacian[np.ix_(own, own)]) for own in self.members(self.walls)]
        values = np.concatenate([block[0] for block in blocks]).round(12) / self.gap**2
        kept = np.argsort(values, kind="stable")[: min(MOST_WAVES, max(len(values) // 2, 8))]
        rows = np.argsort(np.concatenate(self.members(self.walls)))
        return values[kept], block_diag(*(block[1] for block in blocks))[rows][:, kept]

    def cells_of(self, vertices: Array) -> Array:
        """The cells of a wall or a part."""
        return np.ascontiguousarray(self.cells[np.isin(self.cells[:, 0], vertices)])

    @staticmethod
    def members(groups: Array) -> list[Array]:
        return [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]


def principal_warps(points: Array) -> tuple[Array, Array]:
    """The affine functions, then the thin plate's modes: the square roots of their bending energies."""
    size = points.shape[1] + 1
    frame = np.linalg.qr(np.column_stack([np.ones(len(points)), points]), mode="complete")[0]
    affine, rest = frame[:, :size], frame[:, size:]
    flexibility, turn = np.linalg.eigh(rest.T @ green_matrix(points, points, False) @ rest)
    values = np.concatenate([np.zeros(affine.shape[1]), flexibility[::-1].clip(1e-12) ** -0.5])
    return values[:MOST_WAVES], np.hstack([affine, rest @ turn[:, ::-1]])[:, :MOST_WAVES]

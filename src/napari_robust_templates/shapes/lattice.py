"""A shape at the resolution of one fit: its mesh, its patches and its Laplacian eigenmodes.

Vertices carry the geometry. Patches of a few vertices collect the image's evidence. The outline moves
along fixed directions, by a sum of eigenmodes; there are fewer modes than patches, and all three
counts follow the object's size in pixels.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, permutations

import numpy as np

from ..core.errors import Array, InputError
from ..core.vectors import unit_vectors
from ..robust.labelling import Graph
from . import meshing
from .crossing import crosses_itself
from .eigenmodes import mesh_modes, ring_modes, sphere_modes
from .forms import Form
from .measures import moments
from .mesh import cell_links, diffuse, group_means, lift, vertex_geometry, wall_labels
from .parametric import FormShape
from .template import Shape

_VERTEX_STEP = 1.5  # pixels
_FREEDOM = 3.0  # a form's parameters may stray this many times as far as a pose
_LEAST_TUBE_RADIUS = {2: 6.5, 3: 3.5}  # pixels; a thinner tube is meshed as finely, or its caps are lost
_RING_COUNTS = (64, 90, 128, 180, 256, 362, 512, 724, 1024)


@dataclass(frozen=True, eq=False)
class Lattice:
    points: Array  # (n, 3), in the shape's own frame
    directions: Array  # (n, 3) smoothed normals, along which the vertices move
    cells: Array
    graph: Graph
    patch: Array  # (n,) each vertex's patch
    hubs: Array  # (patches,) a vertex in each patch
    patch_graph: Graph
    patch_walls: Array  # (patches, walls) 1 where the patch lies on the wall
    eigenvalues: Array  # (modes,) ascending, for a shape of radius 1; zero once for each wall
    modes: Array  # (n, modes), each with a mean square of 1
    room: Array  # (patches, 2) how far a patch can move in and out before it meets the far side
    form: Form | None = None  # the shape's parameters, if it has any

    @property
    def slender(self) -> bool:
        return self.form is not None and self.form.slender

    @property
    def ndim(self) -> int:
        return int(self.cells.shape[1])

    @property
    def walls(self) -> int:
        return int(self.patch_walls.shape[1])

    @cached_property
    def motions(self) -> Array:
        """(n, k) moves along the directions that a shift, an enlargement and then each turn amount to."""
        normals = vertex_geometry(self.points, self.cells).normals
        turns = np.cross(self.points, normals)[:, : 2 * self.ndim - 3] * (self.directions is not self.points)
        along = np.column_stack([normals[:, -self.ndim :], (normals * self.points).sum(1), turns])
        return np.asarray(along / np.maximum((normals * self.directions).sum(1), 0.4)[:, None])

    @cached_property
    def basis(self) -> Array:
        """(n, k) moves along the directions: eigenmodes, each wall's shift and enlargement, `freedoms`."""
        if self.slender:  # its freedoms move it too, and an enlargement would fling its ends far
            return np.hstack([self.modes, self.freedoms])
        pose = self.patch_walls[self.patch, :, None] * self.motions[:, None, : self.ndim + 1]
        return np.hstack([self.modes, pose.reshape(len(pose), -1), self.freedoms])

    @property
    def freedoms(self) -> Array:
        """(n, k) moves that the form's parameters make.

        They were fitted to this same image, so a prior that held the outline to them would use it twice.
        """
        if self.form is None:
            return np.zeros((len(self.points), 0))
        return _FREEDOM * self.form.linearised(self.points[:, -self.ndim :])[1]

    @cached_property
    def wall_heights(self) -> Array:
        """The value of each of the first modes on the one wall where it is not zero."""
        first = self.modes[:, : self.walls]
        return np.asarray(first[abs(first).argmax(0), np.arange(self.walls)])

    @cached_property
    def patch_basis(self) -> Array:
        return self.on_patches(self.basis)

    @cached_property
    def patch_motions(self) -> Array:
        return self.on_patches(self.motions)

    @cached_property
    def patch_size(self) -> float:
        """The typical distance between neighbouring patches, for a shape of radius 1."""
        hubs, graph = self.points[self.hubs], self.patch_graph
        return float(np.linalg.norm(hubs[graph.sources] - hubs[graph.neighbours], axis=1).mean())

    def on_patches(self, values: Array) -> Array:
        """The mean of (n, k) vertex values over each patch."""
        return group_means(values, self.patch, len(self.hubs))

    def crosses(self, points: Array) -> bool:
        """Also true where one wall has passed right through another."""
        if crosses_itself(points, self.cells, winds_once=self.walls == 1):
            return True
        return self.walls > 1 and self._nesting(points) != self._own_nesting

    def _nesting(self, points: Array) -> list[bool]:
        walls = [(points[own, -self.ndim :], cells) for own, cells in self._wall_meshes]
        return [meshing.encloses(outer, inner) for outer, inner in permutations(walls, 2)]

    @cached_property
    def _own_nesting(self) -> list[bool]:
        return self._nesting(self.points)

    @cached_property
    def _wall_meshes(self) -> list[meshing.Mesh]:
        """Each wall's vertex numbers and its cells."""
        return meshing.split(np.arange(len(self.points)), self.cells)


def lattice_for(shape: Shape, radius: float) -> Lattice:
    """For a shape whose radius is `radius` pixels. Counts come in steps, so that lattices can be reused."""
    ndim = shape.cells.shape[1]
    if isinstance(shape, FormShape) and shape.form.slender:
        radius = max(radius, _LEAST_TUBE_RADIUS[ndim])
    elif isinstance(shape, FormShape) and ndim == 3:
        radius *= 1.4  # coarse corners would read as less square
    wanted = _boundary(shape) * (radius / _VERTEX_STEP) ** (ndim - 1)
    if ndim == 2:
        return _build(
            shape, next((count for count in _RING_COUNTS if count > 0.72 * wanted), _RING_COUNTS[-1])
        )
    # Only the sphere's modes come in closed form; other shapes pay for theirs, and so stay coarser.
    count = 10 * 4 ** min(max(math.ceil(math.log(wanted / 14, 4)), 3), 5) + 2
    return _build(shape, count if shape.round else min(count, 5000))


@lru_cache(maxsize=32)
def _boundary(shape: Shape) -> float:
    return float(moments(shape.vertices, shape.cells).boundary)


@lru_cache(maxsize=24)
def _build(shape: Shape, count: int) -> Lattice:
    ndim = shape.cells.shape[1]
    vertices, cells = _mesh(shape, count)
    points, graph = lift(vertices), Graph.from_links(cell_links(cells), len(vertices))
    walls = np.zeros(len(points), np.int64) if shape.round else wall_labels(cells, len(points))
    normals, areas, _ = vertex_geometry(points, cells)
    hubs, patch = patches(graph)
    if ndim == 2:
        eigenvalues, modes = ring_modes(walls, areas)
    else:
        degree = min(round(0.55 * math.sqrt(len(hubs))), 20)
        eigenvalues, modes = (
            sphere_modes(points, degree)
            if shape.round
            else mesh_modes(points, cells, areas, walls, patch, (degree + 1) ** 2)
        )
    eigenvalues[: walls.max() + 1] = 0
    modes = np.ascontiguousarray(modes / np.sqrt(areas @ modes**2 / areas.sum()))
    directions = points if shape.round else _directions(normals, areas, graph, ndim)
    return Lattice(
        points,
        directions,
        cells,
        graph,
        patch,
        hubs,
        Graph.from_links(patch[cell_links(cells)], len(hubs)),
        np.eye(walls.max() + 1)[walls[hubs]],
        eigenvalues,
        modes,
        np.tile([1.0, np.inf], (len(hubs), 1))
        if shape.round
        else _room(points[hubs], directions[hubs], walls[hubs]),
        shape.form if isinstance(shape, FormShape) else None,
    )


def _mesh(shape: Shape, count: int) -> meshing.Mesh:
    ndim = shape.cells.shape[1]
    if shape.round:
        return (
            meshing.unit_circle(count) if ndim == 2 else meshing.unit_sphere(round(math.log(count / 10, 4)))
        )
    for finer in (1, 2, 4):
        step = (_boundary(shape) / (count * finer)) ** (1 / (ndim - 1))
        vertices, cells = (
            shape.form.mesh(step)
            if isinstance(shape, FormShape)
            else meshing.remesh(shape.vertices, shape.cells, step)
        )
        if not crosses_itself(lift(vertices), cells):
            return vertices, cells
    raise InputError("template has walls or gaps too thin for this image's resolution; simplify it.")


def patches(graph: Graph) -> tuple[Array, Array]:
    """No two hubs are neighbours; every other vertex joins its smallest nearby patch."""
    count = len(graph.starts) - 1
    neighbours = graph.neighbours.tolist()
    around = [neighbours[a:b] for a, b in pairwise(graph.starts.tolist())]
    hubs: list[int] = []
    patch, covered = [-1] * count, [False] * count
    for vertex in range(count):
        if not covered[vertex]:
            patch[vertex] = len(hubs)
            hubs.append(vertex)
            for neighbour in around[vertex]:
                covered[neighbour] = True
    sizes = [1] * len(hubs)
    for vertex in range(count):
        if covered[vertex]:
            patch[vertex] = min((patch[v] for v in around[vertex] if not covered[v]), key=sizes.__getitem__)
            sizes[patch[vertex]] += 1
    return np.array(hubs), np.array(patch)


def _directions(normals: Array, areas: Array, graph: Graph, ndim: int) -> Array:
    """Normals smoothed over a quarter of the shape's thickness, so that they fan out round corners."""
    thickness = (2 if ndim == 2 else 4) * np.pi / areas.sum()
    step = areas.mean() ** (1 / (ndim - 1))
    smooth = diffuse(
        normals, graph, min(max(round(2 * (ndim - 1) * (0.25 * thickness / step) ** 2), 2), 2000)
    )
    return unit_vectors(smooth + normals * np.maximum(0.5 - (smooth * normals).sum(1), 0)[:, None])


def _room(points: Array, directions: Array, walls: Array) -> Array:
    """The largest balls, inside and outside each point, that touch no facing part and no other wall."""
    room = np.zeros((len(points), 2))
    for i, (point, direction) in enumerate(zip(points, directions, strict=True)):
        offsets = points[(directions @ direction < -0.5) | (walls != walls[i])] - point
        bend = 2 * offsets @ direction / (offsets**2).sum(1)
        room[i] = 1 / max(-bend.min(initial=0), 1e-9), 1 / max(bend.max(initial=0), 1e-9)
    return room

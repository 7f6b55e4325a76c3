"""Make evenly spaced meshes: of the unit ball, of polygons, of masks and of other meshes."""

from functools import cache
from itertools import product

import numpy as np

from ..core.errors import Array, InputError
from ..core.vectors import unit_vectors
from ..robust.labelling import Graph
from .measures import moments
from .mesh import cell_links, diffuse, lift, vertex_geometry, wall_labels
from .raster import count_inside

Mesh = tuple[Array, Array]
_MOST_REMESH_VOXELS = 3e7
_MOST_THIN_FACES = 8000
_TOO_THIN = "template is too thin to mesh at this image's resolution; make it thicker."


def ring(vertices: Array) -> Mesh:
    index = np.arange(len(vertices))
    return vertices, np.stack([index, np.roll(index, -1)], 1)


def join(meshes: list[Mesh]) -> Mesh:
    offsets = np.cumsum([0] + [len(vertices) for vertices, _ in meshes[:-1]])
    cells = [part + offset for (_, part), offset in zip(meshes, offsets, strict=True)]
    return np.concatenate([vertices for vertices, _ in meshes]), np.concatenate(cells).astype(np.int64)


def split(vertices: Array, cells: Array) -> list[Mesh]:
    """Each connected wall, keeping the order of its vertices."""
    walls = wall_labels(cells, len(vertices))[cells[:, 0]]
    parts = [np.unique(cells[walls == wall], return_inverse=True) for wall in np.unique(walls)]
    return [(vertices[used], index.reshape(-1, cells.shape[1]).astype(np.int64)) for used, index in parts]


def encloses(outer: Mesh, inner: Mesh) -> bool:
    """For two walls that do not cross, whichever way they face."""
    (vertices, cells), probe = outer, inner[0]
    around = (vertices - probe[0]) / np.ptp(probe, axis=0).max()
    return bool(count_inside(around[None], cells, (1,) * cells.shape[1]).item())


def face_outwards(walls: list[Mesh]) -> list[bool]:
    """Whether each of some walls that do not cross faces out of the object: nested ones alternate."""
    depths = (
        sum(encloses(other, wall) for other in walls[:k] + walls[k + 1 :]) for k, wall in enumerate(walls)
    )
    return [
        bool(moments(*wall).size > 0) == (depth % 2 == 0) for wall, depth in zip(walls, depths, strict=True)
    ]


def oriented(walls: list[Mesh]) -> Mesh:
    """Join walls that do not cross, turning each to face out of the object.

    A curve's vertices must come in order, as `ring` joins them.
    """
    turned = []
    for (vertices, cells), outward in zip(walls, face_outwards(walls), strict=True):
        if outward:
            turned.append((vertices, cells))
        else:
            turned.append(ring(vertices[::-1]) if cells.shape[1] == 2 else (vertices, cells[:, ::-1]))
    return join(turned)


@cache
def unit_circle(count: int) -> Mesh:
    angle = np.arange(count) * (2 * np.pi / count)
    return ring(np.stack([np.cos(angle), np.sin(angle)], 1))


@cache
def unit_sphere(divisions: int) -> Mesh:
    """An icosahedron divided `divisions` times. The coarser spheres' vertices come first."""
    if divisions == 0:
        pairs = list(product((-1, 1), (-(1 + 5**0.5) / 2, (1 + 5**0.5) / 2)))
        vertices = np.array([np.roll((0, *pair), k) for pair in pairs for k in range(3)])
        near = np.triu(np.isclose(np.linalg.norm(vertices[:, None] - vertices, axis=-1), 2))
        cells = np.argwhere(near[:, :, None] & near[:, None] & near)
        cells = np.where(np.linalg.det(vertices[cells])[:, None] > 0, cells, cells[:, ::-1])
    else:
        vertices, coarse = unit_sphere(divisions - 1)
        edges, index = np.unique(np.sort(cell_links(coarse)) @ [len(vertices), 1], return_inverse=True)
        (a, b, c), (ab, bc, ca) = coarse.T, index.reshape(-1, 3).T + len(vertices)
        cells = np.hstack([[a, ab, ca], [b, bc, ab], [c, ca, bc], [ab, bc, ca]]).T
        vertices = np.vstack([vertices, vertices[edges // len(vertices)] + vertices[edges % len(vertices)]])
    return unit_vectors(vertices), np.ascontiguousarray(cells, np.int64)


def level_set(field: Array, level: float) -> Mesh:
    """The walls round `field > level`, in index coordinates. The field's border must lie below the level."""
    from skimage import measure

    if field.ndim == 2:
        return oriented([ring(contour[:-1]) for contour in measure.find_contours(field, level)])
    vertices, cells = measure.marching_cubes(field, level)[:2]
    vertices, cells = vertices.astype(float), cells.astype(np.int64)
    return vertices, np.ascontiguousarray(cells if moments(vertices, cells).size > 0 else cells[:, ::-1])


def remesh(vertices: Array, cells: Array, step: float) -> Mesh:
    """The same walls with vertices about `step` apart, or closer on a thin surface."""
    if cells.shape[1] == 2:
        return join([ring(_resample_ring(wall, step)) for wall, _ in split(vertices, cells)])
    return _resample_surface(vertices, cells, step)


def distances_along(points: Array) -> Array:
    return np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def path_length(points: Array) -> float:
    return float(distances_along(points)[-1])


def points_at(distances: Array | float, along: Array, points: Array) -> Array:
    """(distances, ndim) on a polyline whose `points` lie so far `along` it. Beyond an end, that end."""
    return np.column_stack([np.interp(distances, along, coordinate) for coordinate in points.T])


def evenly(points: Array, count: int, closed: bool) -> Array:
    """`count` points at equal distances along a polyline."""
    path = np.vstack([points, points[:1]]) if closed else points
    along = distances_along(path)
    return points_at(np.linspace(0, along[-1], count, endpoint=not closed), along, path)


def _resample_ring(vertices: Array, step: float) -> Array:
    length = path_length(np.vstack([vertices, vertices[:1]]))
    return evenly(vertices, 2 * max(8, round(length / step / 2)), closed=True)


def handle_count(walls: list[Mesh]) -> int:
    """The total genus of closed surfaces, from Euler's formula."""
    return sum(1 - (len(vertices) - len(cells) // 2) // 2 for vertices, cells in walls)


def _resample_surface(vertices: Array, cells: Array, step: float) -> Mesh:
    from scipy import ndimage

    volume, area = map(float, moments(vertices, cells)[:2])
    step *= 1.2  # marching cubes makes about 1.5 vertices for each cube face of area
    # A sheet, 2 · volume / area thick, must span a cube's diagonal: it gets smaller cubes, within limits.
    needed, handles = 1.1 * volume / area, handle_count(split(vertices, cells))
    step = min(step, max(needed, step / 2, (area / _MOST_THIN_FACES) ** 0.5))
    fine = step / 3
    corner = vertices.min(0) - 3 * step
    shape = 3 * np.ceil((vertices.max(0) - corner) / step + 3).astype(int)
    if np.prod(shape, dtype=float) > _MOST_REMESH_VOXELS:
        raise InputError("template: its walls are too small for how far apart they lie; fit them one by one.")
    inside = count_inside(((vertices - corner) / fine)[None], cells, tuple(shape)) > 0
    field = ndimage.gaussian_filter(inside.astype(np.float32), 1.5)[::3, ::3, ::3]
    found = split(*level_set(field, 0.5)) if field.max() > 0.5 else []
    walls = [wall for wall in found if len(wall[0]) >= 12]
    if not walls or (step >= needed and handle_count(walls) > handles):  # gone, or worn into holes
        raise InputError(_TOO_THIN)
    points, cells = join(walls)
    graph = Graph.from_links(cell_links(cells), len(points))
    for _ in range(12):  # even out the triangles by sliding vertices along the surface
        normals, move = vertex_geometry(lift(points), cells).normals, diffuse(points, graph, 1) - points
        points = points + move - normals * (move * normals).sum(1)[:, None]
    for _ in range(10):  # Taubin's filter: the cubes leave ripples too fine for a fit to take out again
        points = diffuse(points, graph, 1)
        points = points - 1.03 * (diffuse(points, graph, 1) - points)
    points = points * step + corner
    # Smoothing shrinks convex walls; give back the lost volume.
    now, normals = moments(points, cells), vertex_geometry(lift(points), cells).normals
    lost = np.clip((volume - now.size) / now.boundary, -fine, fine)
    points = points + lost * normals
    if moments(points, cells).size < 0.75 * volume:
        raise InputError(_TOO_THIN)
    return points, cells

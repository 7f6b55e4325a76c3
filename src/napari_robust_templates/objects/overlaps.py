"""Push overlapping outlines back to a wall between them. The less certain one gives way more."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.running import Progress, Steps, kernel
from ..shapes.mesh import lift, vertex_geometry
from .blobs import Blob, Crowd

_ROUNDS = 8
_TOLERANCE, _FIRMEST = 0.01, 0.05  # pixels
_DEEPEST = 0.85  # of the way to its centre that a vertex may be pushed


class Wall(NamedTuple):
    vertices: Array
    cells: Array
    uncertainty: Array


@kernel
def _depths(points: Array, wall: Array, normals: Array) -> tuple[Array, Array]:
    """How far inside `wall` each point lies, judged at the nearest vertex; and that vertex."""
    depths, nearest = np.full(len(points), -np.inf), np.zeros(len(points), np.int64)
    low, high = np.zeros(3), np.zeros(3)
    for axis in range(3):
        low[axis], high[axis] = wall[:, axis].min(), wall[:, axis].max()
    for i in range(len(points)):
        z, y, x = points[i]
        if not (low[0] <= z <= high[0] and low[1] <= y <= high[1] and low[2] <= x <= high[2]):
            continue
        best, at = math.inf, 0
        for v in range(len(wall)):
            gap = (wall[v, 0] - z) ** 2 + (wall[v, 1] - y) ** 2 + (wall[v, 2] - x) ** 2
            if gap < best:
                best, at = gap, v
        along = (wall[at, 0] - z) * normals[at, 0] + (wall[at, 1] - y) * normals[at, 1]
        depths[i], nearest[i] = along + (wall[at, 2] - x) * normals[at, 2], at
    return depths, nearest


def _true(vertices: Array, grid: Grid) -> Array:
    return lift(vertices @ grid.metric / grid.spacing.min())


def depths_inside(points: Array, wall: Wall, grid: Grid) -> Array:
    """In pixels, for world points; negative outside."""
    own = _true(wall.vertices, grid)
    return _depths(_true(points, grid), own, vertex_geometry(own, wall.cells).normals)[0]


def parted(walls: Sequence[Wall], blobs: Sequence[Blob], grid: Grid) -> Steps[dict[int, Array]]:
    """New vertices for those of one frame's outlines that overlap another."""
    crowd, unit = Crowd(blobs), grid.spacing.min()
    pairs = [(i, j) for i, blob in enumerate(blobs) for j in crowd.near(blob.box, i)]
    points = {i: _true(walls[i].vertices, grid) for i, _ in pairs}
    normals = {i: vertex_geometry(own, walls[i].cells).normals for i, own in points.items()}
    give = {i: walls[i].uncertainty / unit + _FIRMEST for i in points}
    room = {i: _DEEPEST * np.linalg.norm(own - own.mean(0), axis=1) for i, own in points.items()}
    moved: set[int] = set()
    for _ in range(_ROUNDS):
        retreats: dict[int, Array] = {}
        for count, (i, j) in enumerate(pairs, 1):
            if count % 200 == 0:
                yield Progress("Parting neighbours", 0.98)
            depths, nearest = _depths(points[i], points[j], normals[j])
            if depths.max() > _TOLERANCE:
                share = give[i] / (give[i] + give[j][nearest])
                retreats[i] = np.maximum(
                    retreats.get(i, 0), np.maximum(depths, 0) * np.minimum(share + 0.05, 1)
                )
        for i, retreat in retreats.items():
            retreat = np.minimum(retreat, room[i])
            room[i], points[i] = (
                room[i] - retreat,
                points[i] - retreat[:, None] * _retreat_lines(points[i], normals[i]),
            )
            normals[i] = vertex_geometry(points[i], walls[i].cells).normals
        moved |= retreats.keys()
        pairs = [(i, j) for i, j in pairs if i in retreats or j in retreats]
    back = unit * np.linalg.inv(grid.metric)
    return {i: points[i][:, -grid.ndim :] @ back for i in moved}


def _retreat_lines(points: Array, normals: Array) -> Array:
    """Outward unit vectors to retreat along: from a star's centre, as those never cross; else the normals."""
    rays = points - points.mean(0)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True) + 1e-12
    return rays if ((rays * normals).sum(1) > -0.2).all() else normals

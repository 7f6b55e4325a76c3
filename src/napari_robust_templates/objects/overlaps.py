"""Bring neighbouring outlines to one wall between them. The less certain one moves more."""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.running import Progress, Steps, kernel
from ..shapes.mesh import lift, vertex_geometry
from .blobs import Blob, Crowd, widened

_CLOSING_ROUNDS, _ROUNDS = 4, 12
_WIDEST_GAP = 3  # pixels
_TOLERANCE, _FIRMEST, _TOUCHING = 0.01, 0.05, 1.0  # pixels
_DEEPEST = 0.85  # of the way to its centre that a vertex may be pushed


class Wall(NamedTuple):
    vertices: Array
    cells: Array
    uncertainty: Array
    pinned: bool
    shared: bool  # whether it is a wall of its neighbours too, so that no gap lies between them


class Parting(NamedTuple):
    """Outlines by their numbers."""

    moved: dict[int, Array]  # new vertices
    contact: dict[int, float]  # the largest share of it that touches any one other
    nested: list[tuple[int, int]]  # (outer, inner): a small object within a large one, which is a hole in it


@kernel
def _depths(points: Array, wall: Array, normals: Array, reach: float) -> tuple[Array, Array]:
    """How far inside `wall` each point lies, judged at the nearest vertex; and that vertex."""
    depths, nearest = np.full(len(points), -np.inf), np.zeros(len(points), np.int64)
    low, high = np.zeros(3), np.zeros(3)
    for axis in range(3):
        low[axis], high[axis] = wall[:, axis].min() - reach, wall[:, axis].max() + reach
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


def _in_pixels(vertices: Array, grid: Grid) -> Array:
    return lift(vertices @ grid.metric / grid.spacing.min())


def depths_inside(points: Array, wall: Wall, grid: Grid) -> tuple[Array, Array]:
    """For world points, in pixels and negative outside; and the wall's standard deviation there."""
    own = _in_pixels(wall.vertices, grid)
    depths, nearest = _depths(_in_pixels(points, grid), own, vertex_geometry(own, wall.cells).normals, np.inf)
    return depths, wall.uncertainty[nearest] / grid.spacing.min()


class _Yielding:
    """An outline as it gives way."""

    def __init__(self, wall: Wall, grid: Grid) -> None:
        self.wall, self.moved = wall, False
        self.give = (wall.uncertainty / grid.spacing.min() + _FIRMEST) * (1e-9 if wall.pinned else 1)
        self._place(_in_pixels(wall.vertices, grid))
        self._room = _DEEPEST * np.linalg.norm(self.points - self.points.mean(0), axis=1)

    def _place(self, points: Array) -> None:
        self.points, (self.normals, self.areas, _) = points, vertex_geometry(points, self.wall.cells)

    def squeeze(self, away: Array) -> None:
        """Into its own half, on the side `away` from its double."""
        along = (self.points - self.points.mean(0)) @ away
        self._place(self.points + np.outer((along.max() - along) / 2, away))
        self._room, self.moved = self._room / 2, True

    def retreat(self, distances: Array) -> None:
        """A star retreats towards its centre, as those lines never cross; another, along its normals."""
        rays = self.points - self.points.mean(0)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True) + 1e-12
        lines = rays if ((rays * self.normals).sum(1) > -0.2).all() else self.normals
        distances = np.minimum(distances, self._room)
        self._place(self.points - distances[:, None] * lines)
        self._room, self.moved = self._room - distances, True


def parted(walls: Sequence[Wall], blobs: Sequence[Blob], grid: Grid) -> Steps[Parting]:
    """For the outlines of one frame."""
    crowd, ticks = Crowd(blobs), count(1)
    pairs = [
        (i, j)
        for i, blob in enumerate(blobs)
        for j in crowd.near(widened(blob.box, [_WIDEST_GAP] * grid.ndim), i)
    ]
    held = [(i, j) for i, j in pairs if blobs[i].holds(blobs[j])]
    nested = [(i, j) for i, j in held if 2 * blobs[j].mask.sum() < blobs[i].mask.sum()]
    pairs = sorted(set(pairs) - set(nested) - {(j, i) for i, j in nested})
    own = {i: _Yielding(walls[i], grid) for i in {i for i, _ in pairs}}
    for i, j in sorted({(min(pair), max(pair)) for pair in set(held) - set(nested)}):
        apart = own[i].points.mean(0) - own[j].points.mean(0) + [0, 0, _TOLERANCE]
        for number, side in ((i, 1), (j, -1)):
            if not walls[number].pinned:
                own[number].squeeze(side * apart / np.linalg.norm(apart))
    contact = dict.fromkeys(own, 0.0)
    for turn in range(_ROUNDS):
        retreats: dict[int, Array] = {}
        for i, j in pairs:
            if next(ticks) % 100 == 0:
                yield Progress("Parting neighbours", 0.98)
            closing = turn < _CLOSING_ROUNDS and walls[i].shared and walls[j].shared
            reach = _WIDEST_GAP if closing else _TOUCHING
            depths, nearest = _depths(own[i].points, own[j].points, own[j].normals, reach)
            contact[i] = max(contact[i], float(np.average(depths > -_TOUCHING, weights=own[i].areas)))
            if closing or depths.max() > _TOLERANCE:
                share = own[i].give / (own[i].give + own[j].give[nearest])
                moves = np.where(depths > (-reach if closing else 0), depths * 1.1 * share, -np.inf)
                retreats[i] = np.maximum(retreats.get(i, -np.inf), moves)
        for i, distances in retreats.items():
            own[i].retreat(np.nan_to_num(distances, neginf=0))
        pairs = [(i, j) for i, j in pairs if i in retreats or j in retreats]
    back = grid.spacing.min() * np.linalg.inv(grid.metric)
    moved = {i: wall.points[:, -grid.ndim :] @ back for i, wall in sorted(own.items()) if wall.moved}
    return Parting(moved, contact, nested)

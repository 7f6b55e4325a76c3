"""The curvature of curves and triangle meshes at a stated scale, for one shape or a batch of draws.

Each vertex holds its share of the bending and of the length or area. Both are smoothed along the shape,
and their ratio is the curvature. The shape itself is never smoothed, so it does not shrink, and a circle
or a sphere keeps its curvature at any scale.

On a curve the bending is the turn from one segment to the next. On a surface it is the gradient of the
unit normal across each triangle, a symmetric tensor whose eigenvalues in the tangent plane are the
principal curvatures. Curvature is positive where the shape is convex, given cells that face outwards.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.running import in_parts, kernel
from .heat import HeatFlow, vertex_masses
from .mesh import between, cell_links, cross, dot, lift, wall_labels

_SCALE = 0.1  # the default, as a share of the radius of gyration
_TYPICAL_DRAWS = 16  # whose edge lengths set the smoothing of a whole batch
_TOGETHER = 8  # draws smoothed in one pass, which then vectorises well
_TINY = 1e-300


class Bending(NamedTuple):
    """One shape's principal curvatures, the larger first, and their directions. A curve has one of each."""

    values: Array  # (n, 1 or 2)
    directions: Array  # (n, 1 or 2, 3), lifted


@dataclass(frozen=True, eq=False)
class Curvature:
    """Arrays have a leading axis of draws if the vertices had one."""

    principal: Array  # (..., n, 2) on a surface, the larger first; (..., n, 1) on a curve
    directions: Array  # (..., n, 2 or 1, ndim) unit vectors, of arbitrary sign on a surface
    scale: float

    @property
    def mean(self) -> Array:
        """(..., n) the mean of the principal curvatures; on a curve, its curvature."""
        return np.asarray(self.principal.mean(-1))

    @property
    def gaussian(self) -> Array:
        """(..., n) the product of the principal curvatures."""
        return np.asarray(self.principal.prod(-1))


def curvature(vertices: Any, cells: Any, scale: float | None = None) -> Curvature:
    """For (n, ndim) or (draws, n, ndim) vertices, and (m, 2) segments or (m, 3) triangles.

    `scale` is the standard deviation of the smoothing along the shape. By default it is a tenth of the
    radius of gyration, and at least the mean edge's length. A curve in 3-D has no sign.
    """
    shapes, cells = checked_mesh(vertices, cells)
    batch = shapes.reshape(-1, *shapes.shape[-2:])
    gauge = CurvatureGauge(batch, cells, scale)
    values, directions = map(np.array, zip(*gauge.over(batch, lambda _, bending: bending), strict=True))
    which = 0 if shapes.ndim == 2 else slice(None)
    return Curvature(values[which], directions[which][..., -shapes.shape[-1] :], gauge.scale)


def checked_mesh(vertices: Any, cells: Any) -> tuple[Array, Array]:
    vertices, table = finite_array(vertices, "vertices"), finite_array(cells, "cells")
    if vertices.ndim not in (2, 3) or vertices.shape[-1] not in (2, 3) or not vertices.size:
        raise InputError(f"vertices must be (n, 2 or 3), or a batch of those; got shape {vertices.shape}.")
    count, ndim = vertices.shape[-2:]
    if table.ndim != 2 or not 2 <= table.shape[1] <= ndim or not len(table):
        raise InputError(f"cells must be (m, 2) segments or, in 3-D, (m, 3) triangles; got {table.shape}.")
    if not np.array_equal(np.unique(table), np.arange(count)):
        raise InputError(f"cells must be indices of the {count} vertices, and use every one of them.")
    cells = np.ascontiguousarray(table, np.int64)
    if cells.shape[1] == 2 and any(np.bincount(ends).max() > 1 for ends in cells.T):
        raise InputError("cells must run head to tail along each curve, with no branch.")
    return vertices, cells


class CurvatureGauge:
    """Measures any shape with these cells, and about the edge lengths of these (draws, n, ndim) shapes."""

    def __init__(self, shapes: Array, cells: Array, scale: float | None) -> None:
        shapes = shapes[:: -(-len(shapes) // _TYPICAL_DRAWS)]
        links = cell_links(cells)
        # Averaging lengths and not positions lets the draws differ in pose.
        squares = np.mean([((s[links[:, 0]] - s[links[:, 1]]) ** 2).sum(1) for s in shapes], 0)
        if not (squares.all() if cells.shape[1] == 2 else squares.any()):
            raise InputError("vertices that a cell joins must not coincide; remove the repeated ones.")
        self.cells, self.masses = cells, vertex_masses(cells, squares)
        self.scale = self._chosen_scale(scale, shapes, float(np.sqrt(squares).mean()))
        self._flow = HeatFlow(cells, squares, self.scale)

    def _chosen_scale(self, scale: float | None, shapes: Array, edge: float) -> float:
        if scale is not None:
            given, limit = finite_array(scale, "scale"), edge * len(self.masses)
            if given.ndim or not 0 <= given <= limit:
                raise InputError(f"scale must be one length, from 0 to {limit:.3g}; got {scale!r}.")
            return float(given)
        walls, squares = wall_labels(self.cells, len(self.masses)), 0.0
        for axis in shapes.transpose(0, 2, 1).reshape(-1, len(walls)):
            centres = np.bincount(walls, self.masses * axis) / np.bincount(walls, self.masses)
            squares += np.average((axis - centres[walls]) ** 2, weights=self.masses) / len(shapes)
        return max(_SCALE * math.sqrt(squares), edge)

    def __call__(self, vertices: Array) -> Bending:
        return self._measured(vertices[None])[0]

    def over[T](self, draws: Array, summary: Callable[[Array, Bending], T]) -> list[T]:
        """`summary` of each draw and its bending, so that a large batch's directions need not be kept."""

        def work(part: slice) -> list[T]:
            groups = np.array_split(draws[part], -(-len(draws[part]) // _TOGETHER))
            return [
                done for group in groups for done in map(summary, group, self._measured(group), strict=True)
            ]

        return [done for part in in_parts(work, len(draws)) for done in part]

    def _measured(self, group: Array) -> list[Bending]:
        if self.cells.shape[1] == 3:
            shares = [_surface_bending(points, self.cells) for points in lift(group)]
            return [Bending(*_principal(smooth)) for smooth in self._smoothed(shares)]
        curves = [_curve_bending(points, self.cells) for points in lift(group)]
        smooth = np.array(self._smoothed([shares for shares, _ in curves]))
        turns = smooth[..., :3] / (smooth[..., 3:] + _TINY)
        values = turns[..., :1] if group.shape[2] == 2 else np.linalg.norm(turns, axis=2, keepdims=True)
        return [Bending(v, tangents[:, None]) for v, (_, tangents) in zip(values, curves, strict=True)]

    def _smoothed(self, shares: list[Array]) -> list[Array]:
        return np.hsplit(self._flow(np.hstack(shares)), len(shares))


def _curve_bending(points: Array, cells: Array) -> tuple[Array, Array]:
    """(n, 4) each vertex's turn, as a vector along its axis, and its length; and (n, 3) tangents."""
    sides = points[cells[:, 1]] - points[cells[:, 0]]
    sides = np.column_stack([sides, np.linalg.norm(sides, axis=1)])
    sides[:, :3] /= sides[:, 3:] + _TINY
    before, after = np.zeros((2, len(points), 4))
    before[cells[:, 1]], after[cells[:, 0]] = sides, sides
    tangents = (before + after)[:, :3]
    norms = np.linalg.norm(tangents, axis=1, keepdims=True) + _TINY
    # 2 sin(turn / 2) over a side's length is exact for a regular polygon in a circle.
    turns = 2 * np.cross(before[:, :3], after[:, :3]) / norms
    # A free end shows no turn, so it must not count as straight.
    lengths = (before + after)[:, 3] / 2 * (np.minimum(before, after)[:, 3] > 0)
    return np.column_stack([turns, lengths]), tangents / norms


@kernel
def _surface_bending(points: Array, cells: Array) -> Array:
    """(n, 10) shares of the tensor (00, 11, 22, 01, 12, 20), of the normal, and of the area."""
    normals, shares = np.zeros(points.shape), np.zeros((len(points), 10))
    for m in range(len(cells)):
        for corner in range(3):
            i = cells[m, corner]
            a, b = between(points, i, cells[m, corner - 2]), between(points, i, cells[m, corner - 1])
            # These weights make the normals exact on a sphere, however it is triangulated.
            normal, weight = cross(a, b), 1 / (dot(a, a) * dot(b, b) + _TINY)
            for k in range(3):
                normals[i, k] += weight * normal[k]
    for i in range(len(points)):
        length = math.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2) + _TINY
        for k in range(3):
            normals[i, k] /= length
    for m in range(len(cells)):
        i, j, h = cells[m, 0], cells[m, 1], cells[m, 2]
        a, b, da, db = (
            between(points, i, j),
            between(points, i, h),
            between(normals, i, j),
            between(normals, i, h),
        )
        normal = cross(a, b)
        size = math.sqrt(dot(normal, normal)) + _TINY
        u, v = cross(b, normal), cross(normal, a)  # the gradients of two barycentric coordinates, × size²
        for k in range(3):
            n = (k + 1) % 3
            straight = (da[k] * u[k] + db[k] * v[k]) / size
            mixed = (da[k] * u[n] + db[k] * v[n] + da[n] * u[k] + db[n] * v[k]) / (2 * size)
            for vertex in (i, j, h):
                shares[vertex, k] += straight
                shares[vertex, 3 + k] += mixed
                shares[vertex, 6 + k] += normal[k]
                shares[vertex, 9] += size / 3
    return shares


def _principal(shares: Array) -> tuple[Array, Array]:
    fields = np.ascontiguousarray(shares.T)
    (t00, t11, t22, t01, t12, t20), normal = fields[:6] / (fields[9] + _TINY), fields[6:9]
    z, y, x = normal / (np.sqrt((normal**2).sum(0)) + _TINY)
    # An orthonormal pair in the tangent plane, with no normal for which it fails.
    sign = np.where(x < 0, -1.0, 1.0)
    c = -1 / (sign + x)
    u, v = (
        np.array([1 + sign * c * z * z, sign * c * z * y, -sign * z]),
        np.array([c * z * y, sign + c * y * y, -y]),
    )

    def form(a: Array, b: Array) -> Array:
        rows = (t00, t01, t20), (t01, t11, t12), (t20, t12, t22)
        return np.asarray(sum(a[k] * (p * b[0] + q * b[1] + r * b[2]) for k, (p, q, r) in enumerate(rows)))

    # Smoothing tilts part of the tensor out of the tangent plane; the whole trace keeps that part.
    mean, skew, shear = (t00 + t11 + t22) / 2, (form(u, u) - form(v, v)) / 2, form(u, v)
    half, angle = np.sqrt(skew**2 + shear**2), np.arctan2(shear, skew) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    directions = np.array([cos * u + sin * v, cos * v - sin * u])
    return np.stack([mean + half, mean - half], 1), directions.transpose(2, 0, 1)

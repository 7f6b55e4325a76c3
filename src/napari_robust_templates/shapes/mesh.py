"""Geometry of closed curves and closed triangle meshes, written once for both.

A mesh is vertices and cells: (m, 2) segments or (m, 3) triangles, ordered so that normals point out
of the object. Kernels take three coordinates; a curve lies in the plane z = 0 (see `lift`).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts, kernel
from ..robust.labelling import Graph

Vector = tuple[float, float, float]

_VERTICES_AT_ONCE = 2**16


def lift(points: Array) -> Array:
    """(..., 2 or 3) coordinates as contiguous (..., 3), with z = 0 in front of planar ones."""
    lifted = np.zeros((*points.shape[:-1], 3))
    lifted[..., 3 - points.shape[-1] :] = points
    return lifted


def share_outlines[T](work: Callable[[slice], T], outlines: Array) -> list[T]:
    """`work` of slices of these (draws, n, ndim) outlines, on all threads if they are many."""
    step = max(_VERTICES_AT_ONCE // max(outlines.shape[1], 1), 1)
    return each_in_parts(work, [slice(at, at + step) for at in range(0, max(len(outlines), 1), step)])


def ball_radius(size: float, ndim: int) -> float:
    """The radius of the disc or ball with this area or volume."""
    return float((max(size, 0.0) / (math.pi if ndim == 2 else 4 * math.pi / 3)) ** (1 / ndim))


def cell_links(cells: Array) -> Array:
    """Every edge of every cell, as a pair of vertices."""
    return np.stack([cells, np.roll(cells, -1, 1)], -1).reshape(-1, 2)


def wall_labels(cells: Array, count: int) -> Array:
    """Which connected wall each of `count` vertices belongs to."""
    from scipy.sparse import coo_array, csgraph

    links = cell_links(cells)
    adjacency = coo_array((np.ones(len(links)), links.T), (count, count))
    return np.asarray(csgraph.connected_components(adjacency, directed=False)[1], np.int64)


@kernel
def between(points: Array, a: int, b: int) -> Vector:
    return points[b, 0] - points[a, 0], points[b, 1] - points[a, 1], points[b, 2] - points[a, 2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cell_normal(points: Array, a: int, b: int, c: int) -> Vector:
    """The outward normal, as long as the cell is large. A segment passes its end as both `b` and `c`."""
    edge = between(points, a, b)
    if b == c:
        return 0.0, edge[2], -edge[1]
    normal = cross(edge, between(points, a, c))
    return normal[0] / 2, normal[1] / 2, normal[2] / 2


@kernel
def _vertex_geometry(points: Array, cells: Array) -> tuple[Array, Array, Array]:
    ndim = cells.shape[1]
    normals, stretch = np.zeros(points.shape), np.zeros(points.shape)
    for m in range(len(cells)):
        normal = cell_normal(points, cells[m, 0], cells[m, 1], cells[m, ndim - 1])
        size = math.sqrt(dot(normal, normal)) + 1e-300
        for corner in range(ndim):
            i, following, last = cells[m, corner], cells[m, corner - ndim + 1], cells[m, corner - 1]
            # How the cell's size grows as this corner moves.
            growth = (
                between(points, last, i) if ndim == 2 else cross(normal, between(points, following, last))
            )
            for axis in range(3):
                normals[i, axis] += normal[axis] / ndim
                stretch[i, axis] += growth[axis] / (size * (ndim - 1))
    areas, curvatures = np.zeros(len(points)), np.zeros(len(points))
    for i in range(len(points)):
        areas[i] = math.sqrt(normals[i, 0] ** 2 + normals[i, 1] ** 2 + normals[i, 2] ** 2) + 1e-100
        for axis in range(3):
            normals[i, axis] /= areas[i]
            curvatures[i] += normals[i, axis] * stretch[i, axis] / areas[i]
    return normals, areas, curvatures


class VertexGeometry(NamedTuple):
    normals: Array
    areas: Array  # each vertex's share of the length or area
    curvatures: Array  # the sum of the principal curvatures, positive where convex


def vertex_geometry(points: Array, cells: Array) -> VertexGeometry:
    return VertexGeometry(*_vertex_geometry(points, cells))


@kernel
def _diffuse(values: Array, starts: Array, neighbours: Array, steps: int) -> Array:
    for _ in range(steps):
        mixed = np.zeros(values.shape)
        for i in range(len(values)):
            share = 0.5 / max(starts[i + 1] - starts[i], 1)
            for k in range(values.shape[1]):
                mixed[i, k] = values[i, k]
            for link in range(starts[i], starts[i + 1]):
                for k in range(values.shape[1]):
                    mixed[i, k] += share * (values[neighbours[link], k] - values[i, k])
        values = mixed
    return values


def diffuse(values: Array, graph: Graph, steps: int) -> Array:
    """Move each node's value halfway to its neighbours' mean, `steps` times."""
    table = np.ascontiguousarray(values, float).reshape(len(values), -1)
    return _diffuse(table, graph.starts, graph.neighbours, steps).reshape(values.shape)


@kernel
def group_means(values: Array, groups: Array, count: int) -> Array:
    """The mean of the rows of `values` in each group."""
    means, sizes = np.zeros((count, values.shape[1])), np.zeros(count)
    for i in range(len(groups)):
        sizes[groups[i]] += 1
    for i in range(len(groups)):
        share = 1 / sizes[groups[i]]
        for k in range(values.shape[1]):
            means[groups[i], k] += share * values[i, k]
    return means

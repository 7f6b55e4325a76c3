"""Shapes whose geometry is known, and plain reference versions of the geometric tests."""

from itertools import combinations, product

import numpy as np
from scipy.spatial import ConvexHull

C_SHAPE = np.array([(0, 0), (30, 0), (30, 30), (22, 30), (22, 8), (8, 8), (8, 30), (0, 30)], float)


def hull(points):
    """The convex hull as an outward-facing mesh."""
    found = ConvexHull(points)
    cells = found.simplices.astype(np.int64)
    inward = np.linalg.det(points[cells] - points.mean(0)) < 0
    return points, np.ascontiguousarray(np.where(inward[:, None], cells[:, ::-1], cells))


def box(low, high):
    corners = np.array(list(product(*zip(low, high, strict=True))), float)
    return hull(corners[[0, 2, 3, 1]] if len(low) == 2 else corners)


def torus(major, minor, around=48, across=24):
    u, v = np.meshgrid(*(np.arange(n) * 2 * np.pi / n for n in (around, across)), indexing="ij")
    reach = major + minor * np.cos(v)
    vertices = np.stack([reach * np.cos(u), reach * np.sin(u), minor * np.sin(v)], -1).reshape(-1, 3)
    a = np.arange(around * across).reshape(around, across)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    return vertices, np.vstack([np.stack(corners, -1).reshape(-1, 3) for corners in ((a, b, c), (a, c, d))])


def star(rng, count, radius):
    """A random simple polygon about the origin, facing outwards."""
    angle = (np.arange(count) + rng.uniform(0, 0.9, count)) * 2 * np.pi / count
    return radius * rng.uniform(0.3, 1, (count, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])


def rotation(rng, ndim):
    matrix = np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]
    matrix[0] *= np.sign(np.linalg.det(matrix))
    return matrix


def euler_number(vertices, cells):
    return len(vertices) - len(cells) // 2


def crosses_by_brute_force(vertices, cells):
    """Solve for where every edge meets every cell. For vertices in general position."""
    edges = np.array(sorted({pair for cell in cells.tolist() for pair in combinations(sorted(cell), 2)}))
    edge, cell = np.nonzero(~(edges[:, None, :, None] == cells[:, None]).any((2, 3)))
    ends, corners = vertices[edges[edge]], vertices[cells[cell]]
    sides = np.concatenate([ends[:, :1] - ends[:, 1:], corners[:, 1:] - corners[:, :1]], 1)
    shares = np.linalg.solve(sides.mT, (ends[:, 0] - corners[:, 0])[..., None])[..., 0]
    return bool(((shares > 0).all(1) & (shares[:, 0] < 1) & (shares[:, 1:].sum(1) < 1)).any())

"""Whether a mesh passes through itself."""

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .mesh import between, cell_normal, cross, dot


@kernel
def _is_star_shaped(points: Array, cells: Array) -> bool:
    z = y = x = 0.0
    for i in range(len(points)):
        z, y, x = z + points[i, 0], y + points[i, 1], x + points[i, 2]
    z, y, x = z / len(points), y / len(points), x / len(points)
    away = 0
    for m in range(len(cells)):
        a = cells[m, 0]
        normal = cell_normal(points, a, cells[m, 1], cells[m, -1])
        away += dot(normal, (points[a, 0] - z, points[a, 1] - y, points[a, 2] - x)) > 0
    return away == 0 or away == len(cells)


@kernel
def _pierces(points: Array, cells: Array, m: int, other: int) -> bool:
    """Whether an edge of cell `other` goes through cell `m`, other than at a vertex that they share."""
    ndim = cells.shape[1]
    a, b, c = cells[m, 0], cells[m, 1], cells[m, ndim - 1]
    normal = cell_normal(points, a, b, c)
    for corner in range(2 * ndim - 3):
        u, v = cells[other, corner - 1], cells[other, corner]
        if u == a or u == b or u == c or v == a or v == b or v == c:  # noqa: SIM109
            continue
        before, after = dot(normal, between(points, a, u)), dot(normal, between(points, a, v))
        # Cells in one plane differ from it only by rounding.
        if before * after > 0 or (before - after) ** 2 <= 1e-20 * dot(normal, normal):
            continue
        edge, lowest, highest = between(points, u, v), np.inf, -np.inf
        for side in range(ndim):
            towards = between(points, u, cells[m, side - 1]) if ndim == 3 else (1.0, 0.0, 0.0)
            turn = dot(edge, cross(towards, between(points, u, cells[m, side])))
            lowest, highest = min(lowest, turn), max(highest, turn)
        if (lowest >= 0 or highest <= 0) if ndim == 3 else (lowest <= 0 <= highest):
            return True
    return False


@kernel
def _sweep(points: Array, cells: Array, low: Array, high: Array) -> bool:
    for m in range(len(cells)):
        for other in range(m + 1, len(cells)):
            if low[other, 2] > high[m, 2]:
                break
            apart = max(low[other, 0] - high[m, 0], low[m, 0] - high[other, 0])
            if max(apart, low[other, 1] - high[m, 1], low[m, 1] - high[other, 1]) > 0:
                continue
            if _pierces(points, cells, m, other) or _pierces(points, cells, other, m):
                return True
    return False


def crosses_itself(points: Array, cells: Array, winds_once: bool = False) -> bool:
    """For lifted vertices. A single wall known to wind once is cleared quickly if it is star-shaped."""
    if winds_once and _is_star_shaped(points, cells):
        return False
    corners = points[cells.T]
    low, high = corners.min(0), corners.max(0)
    order = np.argsort(low[:, 2])
    return _sweep(points, cells[order], low[order], high[order])

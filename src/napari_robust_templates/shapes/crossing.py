"""Whether a mesh passes through itself."""

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .mesh import between, cell_normal, cross, dot

_RAY = (0.3719, 0.5381, 0.7564)  # no mesh is likely to have a vertex or an edge in this direction


@kernel
def _is_star_shaped(points: Array, cells: Array) -> bool:
    """Whether every cell faces the same way from the mean vertex, and they go round it only once."""
    z = y = x = 0.0
    for i in range(len(points)):
        z, y, x = z + points[i, 0], y + points[i, 1], x + points[i, 2]
    z, y, x = z / len(points), y / len(points), x / len(points)
    away = towards = laps = 0
    for m in range(len(cells)):
        i, j, k = cells[m, 0], cells[m, 1], cells[m, -1]
        a = (points[i, 0] - z, points[i, 1] - y, points[i, 2] - x)
        b = (points[j, 0] - z, points[j, 1] - y, points[j, 2] - x)
        c = (1.0, 0.0, 0.0) if j == k else (points[k, 0] - z, points[k, 1] - y, points[k, 2] - x)
        across = cross(a, b)
        facing = dot(across, c)
        away, towards = away + (facing > 0), towards + (facing < 0)
        if facing * dot(cross(b, c), _RAY) >= 0 and facing * dot(cross(c, a), _RAY) >= 0:
            laps += j == k or facing * dot(across, _RAY) >= 0
    return laps == 1 and max(away, towards) == len(cells)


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
        if ndim == 2 and before == after == 0:  # in line, and the sweep found that their boxes meet
            return True
        edge, lowest, highest = between(points, u, v), np.inf, -np.inf
        # Cells in one plane differ from it only by rounding.
        if before * after > 0 or (before - after) ** 2 <= 1e-18 * dot(normal, normal) * dot(edge, edge):
            continue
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
    """For lifted vertices. With `winds_once`, first try the quick test that clears a star-shaped wall."""
    if winds_once and _is_star_shaped(points, cells):
        return False
    corners = points[cells.T]
    low, high = corners.min(0), corners.max(0)
    order = np.argsort(low[:, 2])
    return _sweep(points, cells[order], low[order], high[order])

"""Which pixel centres lie inside a mesh, by counting where rays along the last axis enter and leave it."""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .mesh import cell_normal, lift, share_outlines

# Each pixel is tested slightly off its centre, so that rounding never decides for a face, an edge or
# a vertex that passes through the centre: a box holds its lower sides and not its upper ones.
_OFF_Z, _OFF_Y, _OFF_X = 1.2345e-7, 2.7183e-7, 1.7321e-7


@kernel
def _scan(outlines: Array, cells: Array, rows: Array, totals: Array) -> None:
    """With `totals` empty, add ±1 to `rows` at each crossing; else add up `rows` there, for each outline.

    `rows` is (z, y, x, images).
    """
    ndim = cells.shape[1]
    for draw in range(len(outlines)):
        p = outlines[draw]
        for m in range(len(cells)):
            a, b, c = cells[m, 0], cells[m, 1], cells[m, ndim - 1]
            z_first = max(math.ceil(min(p[a, 0], p[b, 0], p[c, 0]) - _OFF_Z), 0)
            z_stop = 1 if ndim == 2 else min(math.ceil(max(p[a, 0], p[b, 0], p[c, 0]) - _OFF_Z), len(rows))
            y_first = max(math.ceil(min(p[a, 1], p[b, 1], p[c, 1]) - _OFF_Y), 0)
            y_stop = min(math.ceil(max(p[a, 1], p[b, 1], p[c, 1]) - _OFF_Y), rows.shape[1])
            if z_first >= z_stop or y_first >= y_stop:
                continue
            normal = cell_normal(p, a, b, c)
            if normal[2] == 0:
                continue
            sign = 1.0 if normal[2] < 0 else -1.0
            for k in range(z_first, z_stop):
                for j in range(y_first, y_stop):
                    z, y, within = k + _OFF_Z, j + _OFF_Y, True
                    for corner in range(3 * (ndim - 2)):
                        u, v = cells[m, corner - 1], cells[m, corner]
                        side = (p[v, 0] - p[u, 0]) * (y - p[u, 1]) - (p[v, 1] - p[u, 1]) * (z - p[u, 0])
                        within = within and side * sign <= 0
                    if not within:
                        continue
                    x = p[a, 2] - (normal[0] * (z - p[a, 0]) + normal[1] * (y - p[a, 1])) / normal[2]
                    i = math.ceil(min(max(x - _OFF_X, 0.0), rows.shape[2] - 1.0))
                    if len(totals):
                        for image in range(rows.shape[3]):
                            totals[draw, image] -= sign * rows[k, j, i, image]
                    else:
                        rows[k, j, i, 0] += sign


def _padded_rows(shape: tuple[int, ...], images: int) -> Array:
    return np.zeros((*(1, *shape)[-3:-1], shape[-1] + 1, images))


def count_inside(outlines: Array, cells: Array, shape: tuple[int, ...]) -> Array:
    """How many of the (draws, n, ndim) outlines, in index coordinates, hold each pixel's centre.

    An outline that faces inwards counts as -1.
    """
    rows = _padded_rows(shape, 1)
    if rows.size:
        _scan(lift(outlines), cells, rows, np.zeros((0, 1)))
    return np.cumsum(rows, 2, out=rows)[:, :, :-1].reshape(shape)


def rasterise(outline: Array, cells: Array, shape: tuple[int, ...]) -> Array:
    """The mask of one outline. Loops that turn inside out are left out."""
    return count_inside(outline[None], cells, shape) > 0


def sum_inside(outlines: Array, cells: Array, image: Array) -> Array:
    """The sum of `image` over the pixels inside each outline. For a stack of images, (draws, images)."""
    shape = image.shape[-cells.shape[1] :]
    images = image.reshape(math.prod(image.shape[: -len(shape)]), *(1, *shape)[-3:])
    rows, totals = _padded_rows(shape, len(images)), np.zeros((len(outlines), len(images)))
    np.cumsum(np.moveaxis(images, 0, -1), 2, float, rows[:, :, 1:])
    if rows.size:
        share_outlines(lambda part: _scan(lift(outlines[part]), cells, rows, totals[part]), outlines)
    return totals.reshape(len(outlines), *image.shape[: -len(shape)])

"""One object as a row of numbers: its pose, the pixels it covers, and what they say of it.

Coordinates are pixel indices (z, y, x); a 2-D image is the plane z = 0. A row starts with the centre and
the marks. Each mark is standard normal under the prior: one for size, five for stretch, four for a
quaternion. The other columns follow from those.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

SIZE, STRETCH, TURN, MATRIX, INVERSE, LOW, HIGH, GAIN, VOLUME, COLUMNS = 3, 4, 9, 13, 22, 31, 34, 37, 38, 39

Matrix = tuple[float, float, float, float, float, float, float, float, float]
Box = tuple[int, int, int, int, int, int]  # the first pixel, and one past the last


class Form(NamedTuple):
    """The template, and how marks turn into a pose."""

    ndim: int
    table: Array  # (z, y, x, 4): depth inside the wall, and its gradient. Empty for a ball
    extent: float  # the template's greatest radius
    radius: float  # true length, at a size mark of 0
    size_spread: float  # of the log radius
    size_limit: float  # the size mark is cut off here, either way
    stretch_spread: float
    to_index: Matrix  # from true lengths


@kernel
def _product(a: Matrix, b: Matrix) -> Matrix:
    return (
        a[0] * b[0] + a[1] * b[3] + a[2] * b[6],
        a[0] * b[1] + a[1] * b[4] + a[2] * b[7],
        a[0] * b[2] + a[1] * b[5] + a[2] * b[8],
        a[3] * b[0] + a[4] * b[3] + a[5] * b[6],
        a[3] * b[1] + a[4] * b[4] + a[5] * b[7],
        a[3] * b[2] + a[4] * b[5] + a[5] * b[8],
        a[6] * b[0] + a[7] * b[3] + a[8] * b[6],
        a[6] * b[1] + a[7] * b[4] + a[8] * b[7],
        a[6] * b[2] + a[7] * b[5] + a[8] * b[8],
    )


@kernel
def _adjugate(m: Matrix) -> tuple[Matrix, float]:
    """And the determinant."""
    a = (
        m[4] * m[8] - m[5] * m[7],
        m[2] * m[7] - m[1] * m[8],
        m[1] * m[5] - m[2] * m[4],
        m[5] * m[6] - m[3] * m[8],
        m[0] * m[8] - m[2] * m[6],
        m[2] * m[3] - m[0] * m[5],
        m[3] * m[7] - m[4] * m[6],
        m[1] * m[6] - m[0] * m[7],
        m[0] * m[4] - m[1] * m[3],
    )
    return a, m[0] * a[0] + m[1] * a[3] + m[2] * a[6]


@kernel
def pose(form: Form, rows: Array, i: int) -> None:
    """Fill in a row's matrix, its inverse, its volume and its box from its centre and marks."""
    # The stretch is about exp(S), for a symmetric S with no trace. These are the entries of S / 2.
    half = form.stretch_spread / 2
    flat, yx, tall = (
        half * rows[i, STRETCH],
        half * rows[i, STRETCH + 1],
        half * rows[i, STRETCH + 2] / 3**0.5,
    )
    zy, zx = half * rows[i, STRETCH + 3], half * rows[i, STRETCH + 4]
    s = (1 + 2 * tall, zy, zx, zy, 1 + flat - tall, yx, zx, yx, 1 - flat - tall)
    s = _product(s, s)
    s = (1 + s[0], s[1], s[2], s[3], 1 + s[4], s[5], s[6], s[7], 1 + s[8])  # 2 (1 + S/2 + S²/8)
    s = _product(s, s)
    bulk = _adjugate(s)[1] / (s[0] if form.ndim == 2 else 1.0)
    scale = form.radius * math.exp(form.size_spread * rows[i, SIZE] - math.log(bulk) / form.ndim)
    w, a, b, c = rows[i, TURN], rows[i, TURN + 1], rows[i, TURN + 2], rows[i, TURN + 3]
    norm = w * w + a * a + b * b + c * c
    k = 2 / norm if norm > 0 else 0.0
    turn = (
        1 - k * (b * b + c * c),
        k * (a * b - c * w),
        k * (a * c + b * w),
        k * (a * b + c * w),
        1 - k * (a * a + c * c),
        k * (b * c - a * w),
        k * (a * c - b * w),
        k * (b * c + a * w),
        1 - k * (a * a + b * b),
    )
    m = _product(_product(turn, s), form.to_index)
    if form.ndim == 2:
        m = (1 / scale, 0.0, 0.0, 0.0, m[4], m[5], 0.0, m[7], m[8])
    adjugate, determinant = _adjugate(m)
    for entry in range(9):
        rows[i, MATRIX + entry] = m[entry] * scale
        rows[i, INVERSE + entry] = adjugate[entry] / (determinant * scale)
    rows[i, VOLUME] = abs(determinant) * scale**3 * (np.pi if form.ndim == 2 else 4 * np.pi / 3)
    for axis in range(3):
        width = form.extent * scale * math.sqrt(m[axis] ** 2 + m[3 + axis] ** 2 + m[6 + axis] ** 2) + 1
        rows[i, LOW + axis], rows[i, HIGH + axis] = rows[i, axis] - width, rows[i, axis] + width


@kernel
def shared_box(rows: Array, i: int, j: int, shape: tuple[int, int, int]) -> Box:
    """The pixels of the image that lie in both rows' boxes."""
    return (
        max(math.ceil(max(rows[i, LOW], rows[j, LOW])), 0),
        max(math.ceil(max(rows[i, LOW + 1], rows[j, LOW + 1])), 0),
        max(math.ceil(max(rows[i, LOW + 2], rows[j, LOW + 2])), 0),
        min(math.ceil(min(rows[i, HIGH], rows[j, HIGH])), shape[0]),
        min(math.ceil(min(rows[i, HIGH + 1], rows[j, HIGH + 1])), shape[1]),
        min(math.ceil(min(rows[i, HIGH + 2], rows[j, HIGH + 2])), shape[2]),
    )


@kernel
def depths(table: Array, extent: float, rows: Array, i: int, box: Box, out: Array) -> None:
    """How far inside the wall each pixel of the box lies, in pixels, in raster order."""
    a, b, c = rows[i, INVERSE], rows[i, INVERSE + 1], rows[i, INVERSE + 2]
    d, e, f = rows[i, INVERSE + 3], rows[i, INVERSE + 4], rows[i, INVERSE + 5]
    g, h, k = rows[i, INVERSE + 6], rows[i, INVERSE + 7], rows[i, INVERSE + 8]
    layers, side = table.shape[0], table.shape[1]
    step = table_step(extent, side)
    first, width, at = box[2] - rows[i, 2], max(box[5] - box[2], 0), 0
    for z in range(box[0], box[3]):
        for y in range(box[1], box[4]):
            dz, dy = z - rows[i, 0], y - rows[i, 1]
            u0, v0, w0 = dz * a + dy * d + first * g, dz * b + dy * e + first * h, dz * c + dy * f + first * k
            if side == 0:
                for x in range(width):
                    u, v, w = u0 + x * g, v0 + x * h, w0 + x * k
                    square = u * u + v * v + w * w + 1e-12
                    slope = (a * u + b * v + c * w) ** 2 + (d * u + e * v + f * w) ** 2
                    slope += (g * u + h * v + k * w) ** 2 + 1e-18
                    out[np.uint64(at + x)] = (math.sqrt(square) - square) / math.sqrt(slope)
            else:
                for x in range(width):
                    u, v, w = u0 + x * g, v0 + x * h, w0 + x * k
                    p = min(max(int(u / step + layers / 2), 0), layers - 1)
                    q = min(max(int(v / step + side / 2), 0), side - 1)
                    r = min(max(int(w / step + side / 2), 0), side - 1)
                    nu, nv, nw = table[p, q, r, 1], table[p, q, r, 2], table[p, q, r, 3]
                    depth = table[p, q, r, 0] + nu * u + nv * v + nw * w
                    slope = (a * nu + b * nv + c * nw) ** 2 + (d * nu + e * nv + f * nw) ** 2
                    out[at + x] = depth / math.sqrt(slope + (g * nu + h * nv + k * nw) ** 2 + 1e-18)
            at += width


@kernel
def table_step(extent: float, side: int) -> float:
    return 2.4 * extent / max(side, 1)


@kernel
def own_gain(inside: Array, wall: Array, box: Box, depth: Array) -> float:
    """The log likelihood ratio of one object against none."""
    total, at, width = 0.0, 0, max(box[5] - box[2], 0)
    for z in range(box[0], box[3]):
        for y in range(box[1], box[4]):
            for x in range(width):
                d, column = depth[np.uint64(at + x)], np.uint64(box[2] + x)
                total += inside[z, y, column] * min(max(d + 0.5, 0.0), 1.0)
                total -= wall[z, y, column] * max(1 - abs(d), 0.0)
            at += width
    return total


@kernel
def overlap_cost(inside: Array, price: float, box: Box, first: Array, second: Array) -> float:
    """Pixels that two objects share are evidence only once, and cost `price` each under the prior."""
    total, at, width = 0.0, 0, max(box[5] - box[2], 0)
    for z in range(box[0], box[3]):
        for y in range(box[1], box[4]):
            for x in range(width):
                share = min(max(min(first[np.uint64(at + x)], second[np.uint64(at + x)]) + 0.5, 0.0), 1.0)
                total += share * (max(inside[z, y, np.uint64(box[2] + x)], 0.0) + price)
            at += width
    return total

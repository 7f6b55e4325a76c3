"""What a bend costs, the Gauss-Newton step under that cost, and the guard against folds.

Fields are (ndim, z, y, x) on the lattice. With L its Laplacian, a bend c costs ½ cᵀ (a L + b L²) c.
"""

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

_LEAST_DETERMINANT = 0.12
_MOST_REPAIRS = 200


@kernel
def _laplacian(field: Array, rates: Array, out: Array) -> None:
    """With free ends. `rates` are each axis's inverse squared step."""
    count, depth, height, width = field.shape
    along_z, along_y, along_x = rates[0], rates[1], rates[2]
    for n in range(count):
        for z in range(depth):
            for y in range(height):
                own, row = field[n, z, y], out[n, z, y]
                above, below = field[n, max(z - 1, 0), y], field[n, min(z + 1, depth - 1), y]
                before, after = field[n, z, max(y - 1, 0)], field[n, z, min(y + 1, height - 1)]
                for x in range(width):
                    twice = own[x] + own[x]
                    row[x] = along_z * (twice - above[x] - below[x]) + along_y * (
                        twice - before[x] - after[x]
                    )
                ahead, next_row = own[1:], row[1:]
                for x in range(width - 1):
                    row[x] += along_x * (own[x] - ahead[x])
                for x in range(width - 1):
                    next_row[x] += along_x * (ahead[x] - own[x])


@kernel
def resistance(field: Array, rates: Array, weights: Array) -> Array:
    """The cost's gradient. `weights` are those of L and of L²."""
    first, out = np.empty_like(field), np.empty_like(field)
    _laplacian(field, rates, first)
    _laplacian(first, rates, out)
    flat, given = out.ravel(), first.ravel()
    for k in range(len(flat)):
        flat[k] = weights[0] * given[k] + weights[1] * flat[k]
    return out


@kernel
def _curved(field: Array, curvature: Array, rates: Array, weights: Array) -> Array:
    ndim, out, number = len(field), resistance(field, rates, weights), 0
    for i in range(ndim):
        for j in range(i, ndim):
            h, number = curvature[number].ravel(), number + 1
            for side in range(1 + (i != j)):
                row, other = out[j if side else i].ravel(), field[i if side else j].ravel()
                for k in range(len(h)):
                    row[k] += h[k] * other[k]
    return out


@kernel
def _through(values: Array, starts: Array, nodes: Array, heights: Array, size: int, back: bool) -> Array:
    """From the weights of some sparse shapes to their sum on the lattice; or, `back`, the transpose."""
    if not len(starts):
        return values
    out = np.zeros((len(values), len(starts) - 1 if back else size), np.float32)
    for axis in range(len(values)):
        for shape in range(len(starts) - 1):
            for k in range(starts[shape], starts[shape + 1]):
                if back:
                    out[axis, shape] += heights[k] * values[axis, nodes[k]]
                else:
                    out[axis, nodes[k]] += heights[k] * values[axis, shape]
    return out


@kernel
def solve(
    pull: Array,
    curvature: Array,
    rates: Array,
    weights: Array,
    starts: Array,
    nodes: Array,
    heights: Array,
    rounds: int,
) -> Array:
    """The step that `pull` gives, by conjugate gradients, within the span of the sparse shapes.

    `curvature` is each node's upper triangle. With no shapes, every coefficient is free.
    """
    ndim, size = len(pull), pull[0].size
    centre = 2 * rates.sum()
    diagonal, number = np.empty((ndim, size), np.float32), 0
    for i in range(ndim):
        own = curvature[number].ravel()
        for k in range(size):  # assigning a slice would take seconds to compile
            diagonal[i, k] = own[k] + weights[0] * centre + weights[1] * centre * centre
        number += ndim - i
    diagonal = _through(diagonal, starts, nodes, heights * heights, size, True) + np.float32(1e-20)
    left = _through(pull.reshape(ndim, size).copy(), starts, nodes, heights, size, True)
    step, way = np.zeros_like(left), left / diagonal
    flat_step, flat_way, flat_left, scale = step.ravel(), way.ravel(), left.ravel(), diagonal.ravel()
    energy = first = np.dot(flat_left, flat_way)
    for _ in range(rounds):
        if not energy > 1e-6 * first:
            break
        field = _through(way, starts, nodes, heights, size, False).reshape(pull.shape)
        pushed = _through(
            _curved(field, curvature, rates, weights).reshape(ndim, size), starts, nodes, heights, size, True
        ).ravel()
        length, remaining = energy / max(np.dot(flat_way, pushed), np.float32(1e-30)), np.float32(0)
        for k in range(len(scale)):
            flat_step[k] += length * flat_way[k]
            flat_left[k] -= length * pushed[k]
            remaining += flat_left[k] * flat_left[k] / scale[k]
        for k in range(len(scale)):
            flat_way[k] = flat_left[k] / scale[k] + remaining / energy * flat_way[k]
        energy = remaining
    return _through(step, starts, nodes, heights, size, False).reshape(pull.shape)


@kernel
def _is_tight(field: Array, linear: Array, steps: Array, z: int, y: int, x: int, slopes: Array) -> bool:
    """Whether the map is nearly flat in a corner of a cell at this node."""
    ndim, depth, height, width = field.shape
    for side in range(2):
        sign = 2 * side - 1
        for j in range(3 - ndim, 3):
            a, b = min(max(z + sign * (j == 0), 0), depth - 1), min(max(y + sign * (j == 1), 0), height - 1)
            c = min(max(x + sign * (j == 2), 0), width - 1)
            for i in range(ndim):
                change = sign * (field[i, a, b, c] - field[i, z, y, x]) / steps[j]
                slopes[side, j, 3 - ndim + i] = linear[3 - ndim + i, j] + change
    for corner in range(1 << ndim):
        p, q, r = corner >> 2, corner >> 1 & 1, corner & 1
        determinant = 0.0
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            determinant += slopes[p, 0, i] * (
                slopes[q, 1, j] * slopes[r, 2, k] - slopes[q, 1, k] * slopes[r, 2, j]
            )
        if not determinant > _LEAST_DETERMINANT:
            return True
    return False


@kernel
def unfold(field: Array, linear: Array, steps: Array) -> None:
    """Smooth the field, in place, wherever it and the 3 × 3 `linear` part nearly fold the lattice."""
    ndim, depth, height, width = field.shape
    slopes, suspect = np.zeros((2, 3, 3)), np.ones((depth, height, width), np.bool_)
    for axis in range(3):
        slopes[:, axis, axis] = 1
    for _ in range(_MOST_REPAIRS):
        found = False
        for z in range(depth):
            for y in range(height):
                for x in range(width):
                    if not suspect[z, y, x]:
                        continue
                    suspect[z, y, x] = False
                    if not _is_tight(field, linear, steps, z, y, x, slopes):
                        continue
                    found = True
                    suspect[max(z - 2, 0) : z + 3, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3] = True
                    for i in range(ndim):
                        near = field[i, max(z - 1, 0) : z + 2, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
                        mean = near.mean()
                        for a in range(near.shape[0]):
                            for b in range(near.shape[1]):
                                for c in range(near.shape[2]):
                                    near[a, b, c] += 0.1 * (mean - near[a, b, c])
        if not found:
            return
    field[:] = 0

"""Least squares for a sum of upright Gaussians, a few neighbours at a time.

A spot is (height, row, column, log width down, log width across), in pixels. `rest` is the image less the
background and every spot. A Gaussian is a product of two profiles, and so are its derivatives: their inner
products need no pass over the pixels.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

_REACH = 3.7  # widths
_SATURATED, _MISSING = 1, 2  # as in `gel`; numba's cache would miss a change to an imported value
# Which profile (value, shift or widening) each parameter's derivative has along each axis.
_DOWN, _ACROSS = (0, 1, 0, 2, 0), (0, 0, 1, 0, 2)


@kernel
def _span(spot: Array, axis: int, size: int) -> tuple[int, int]:
    reach = _REACH * math.exp(spot[3 + axis])
    low, high = spot[1 + axis] - reach, spot[1 + axis] + reach + 1
    if not (low < size and high > 0):
        return 0, 0
    return int(max(low + 1, 0.0)), int(min(high, float(size)))


@kernel
def _profiles(spot: Array, axis: int, size: int, start: int, out: Array) -> None:
    width = math.exp(spot[3 + axis])
    low, high = _span(spot, axis, size)
    for index in range(low, high):
        t = (index - spot[1 + axis]) / width
        value = math.exp(-t * t / 2)
        out[0, index - start] = value
        out[1, index - start] = value * t / width
        out[2, index - start] = value * t * t


@kernel
def paint(image: Array, spots: Array, sign: float) -> None:
    for spot in spots:
        top, bottom = _span(spot, 0, image.shape[0])
        left, right = _span(spot, 1, image.shape[1])
        across, rate = np.empty(max(right - left, 0), np.float32), math.exp(-2 * spot[4]) / 2
        for col in range(len(across)):
            across[col] = math.exp(-rate * (col + left - spot[2]) ** 2)
        rate = math.exp(-2 * spot[3]) / 2
        for row in range(top, bottom):
            height = np.float32(sign * spot[0] * math.exp(-rate * (row - spot[1]) ** 2))
            line = image[row, left:right]
            for col in range(len(across)):
                line[col] += height * across[col]


@kernel
def _products(profiles: Array) -> Array:
    """The inner products of (spots, 3, pixels) profiles."""
    count = 3 * len(profiles)
    products = np.empty((count, count))
    for i in range(count):
        for j in range(i + 1):
            total, u, p, v, q = 0.0, i // 3, i % 3, j // 3, j % 3
            for index in range(profiles.shape[2]):
                total += profiles[u, p, index] * profiles[v, q, index]
            products[i, j] = products[j, i] = total
    return products


@kernel
def _equations(rest: Array, state: Array, spots: Array, group: Array, matrix: Array, pull: Array) -> float:
    """Fill in the normal equations of `group`, and return the mean square misfit under its first spot."""
    count, (rows, cols) = len(group), rest.shape
    top, bottom, left, right = rows, 0, cols, 0
    for k in group:
        a, b = _span(spots[k], 0, rows)
        c, d = _span(spots[k], 1, cols)
        top, bottom, left, right = min(top, a), max(bottom, b), min(left, c), max(right, d)
    tall, wide = max(bottom - top, 0), max(right - left, 0)
    down, across = np.zeros((count, 3, tall)), np.zeros((count, 3, wide))
    for k in range(count):
        _profiles(spots[group[k]], 0, rows, top, down[k])
        _profiles(spots[group[k]], 1, cols, left, across[k])
    size, vertical, horizontal = 5 * count, _products(down), _products(across)
    for i in range(size):
        pull[i] = 0
        for j in range(i + 1):
            u, v, p, q = 3 * (i // 5), 3 * (j // 5), i % 5, j % 5
            matrix[i, j] = vertical[u + _DOWN[p], v + _DOWN[q]] * horizontal[u + _ACROSS[p], v + _ACROSS[q]]
    line, slopes, misfit, weight = np.empty(wide), np.empty(size), 0.0, 1e-12
    for row in range(tall):
        values, kinds, flawed = rest[top + row, left:right], state[top + row, left:right], 0
        for col in range(wide):
            line[col] = values[col]
            flawed |= kinds[col]
        for col in range(wide if flawed else 0):
            # A saturated pixel says only that the stain is at least this dense.
            if kinds[col] == _MISSING or (kinds[col] == _SATURATED and line[col] < 0):
                line[col] = 0
                for i in range(size):
                    slopes[i] = down[i // 5, _DOWN[i % 5], row] * across[i // 5, _ACROSS[i % 5], col]
                    for j in range(i + 1):
                        matrix[i, j] -= slopes[i] * slopes[j]
        for k in range(count):
            if down[k, 0, row] == 0:
                continue
            value = shift = widening = squares = total = 0.0
            for col in range(wide):
                value += line[col] * across[k, 0, col]
                shift += line[col] * across[k, 1, col]
                widening += line[col] * across[k, 2, col]
                squares += line[col] ** 2 * across[k, 0, col]
                total += across[k, 0, col]
            pull[5 * k] += down[k, 0, row] * value
            pull[5 * k + 1] += down[k, 1, row] * value
            pull[5 * k + 2] += down[k, 0, row] * shift
            pull[5 * k + 3] += down[k, 2, row] * value
            pull[5 * k + 4] += down[k, 0, row] * widening
            if k == 0:
                misfit, weight = misfit + squares * down[0, 0, row], weight + total * down[0, 0, row]
    for i in range(size):
        first = spots[group[i // 5], 0] if i % 5 else 1.0
        pull[i] *= first
        for j in range(i + 1):
            matrix[i, j] *= first * (spots[group[j // 5], 0] if j % 5 else 1.0)
            matrix[j, i] = matrix[i, j]
    return misfit / weight


@kernel
def _solve(matrix: Array, pull: Array, size: int) -> None:
    """In place. numba's own solver takes several seconds to compile."""
    for i in range(size):
        for j in range(i + 1, size):
            ratio = matrix[j, i] / matrix[i, i]
            pull[j] -= ratio * pull[i]
            for k in range(i, size):
                matrix[j, k] -= ratio * matrix[i, k]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            pull[i] -= matrix[i, j] * pull[j]
        pull[i] /= matrix[i, i]


@kernel
def descend(
    rest: Array,
    state: Array,
    spots: Array,
    groups: Array,
    sizes: Array,
    centres: Array,
    precisions: Array,
    noise: float,
    widest: float,
    sweeps: int,
) -> None:
    """Improve `spots` and `rest` in place, under Gaussian priors. Rows of `groups` are padded with -1.

    The first `sizes` spots of a group, one or two, move together.
    """
    matrix, pull, moving = np.empty((10, 10)), np.empty(10), np.ones(len(spots), np.bool_)
    for _ in range(sweeps):
        for index in range(len(spots)):
            if not moving[index]:
                continue
            group = groups[index, : sizes[index]]
            size = 5 * len(group)
            misfit = _equations(rest, state, spots, group, matrix, pull)
            # Misfit beyond the noise is smooth, so a spot's pixels tell about as much as a few would.
            area = math.exp(spots[index, 3] + spots[index, 4])
            variance = noise**2 + max(misfit - noise**2, 0.0) * 2 * area
            for i in range(size):
                k, p = group[i // 5], i % 5
                matrix[i, i] = 1.002 * abs(matrix[i, i]) + variance * precisions[k, p]
                pull[i] += variance * precisions[k, p] * (centres[k, p] - spots[k, p])
            _solve(matrix, pull, size)
            longest, change = 1.0, 0.0
            for i in range(size):
                k, p = group[i // 5], i % 5
                height = abs(spots[k, 0]) + noise
                relative = abs(pull[i]) / (height if p == 0 else math.exp(spots[k, p + 2]) if p < 3 else 1.0)
                longest = max(longest, relative / 0.4 if p else 0.0)
                change = max(change, relative * height)
                if not math.isfinite(relative):
                    change = -math.inf
                    break
            moving[index] = False
            if change < 0.2 * math.sqrt(variance / area):
                continue
            for member in range(len(group)):
                k = group[member]
                paint(rest, spots[k : k + 1], 1.0)
                for p in range(5):
                    spots[k, p] += pull[5 * member + p] / longest
                for p in range(3, 5):
                    spots[k, p] = min(max(spots[k, p], -0.5), math.log(widest))
                paint(rest, spots[k : k + 1], -1.0)
            for k in groups[index]:
                if k >= 0:
                    moving[k] = True


@kernel
def information(rest: Array, state: Array, spots: Array, groups: Array, matrices: Array) -> Array:
    """Fill in each group's normal matrix, and return the mean square misfit under each spot."""
    misfits, pull = np.empty(len(spots)), np.empty(matrices.shape[1])
    for index in range(len(spots)):
        count = 1
        while count < groups.shape[1] and groups[index, count] >= 0:
            count += 1
        misfits[index] = _equations(rest, state, spots, groups[index, :count], matrices[index], pull)
    return misfits

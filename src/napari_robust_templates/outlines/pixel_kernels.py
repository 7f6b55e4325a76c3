"""The compiled loops of the pixel likelihood; `pixel_term` states the model.

A patch's six local quantities are log blur, four levels, and its move along its fibre.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

PROFILE_REACH, PROFILE_STEPS = 6, 32  # the profile table covers ±6 blur widths
_MIDDLE_ROW = float(PROFILE_REACH * PROFILE_STEPS)
CLIP = 9.0  # squared residuals count up to this when the noise is estimated
# Columns of the statistics that `linearise` keeps for each patch.
COUNT, SQUARES, TRACE, NOISE_MATRIX, NOISE_PULL, STATISTICS = 0, 1, 2, 6, 15, 18

Levels = tuple[float, float, float, float]


@kernel
def _row(position: float, low: float, high: float) -> float:
    """The nearest whole number in range. NaN, from a diverged trajectory, must not index a table either."""
    position = position if position > low else low
    return float(np.rint(position if position < high else high))


@kernel
def _shapes(profile: Array, t: float, levels: Levels) -> tuple[float, float, float, float, float, float]:
    """The four shape functions at t, then the expected value and its slope."""
    nearest = _row(t * PROFILE_STEPS, -_MIDDLE_ROW, _MIDDLE_ROW)
    # An unsigned index spares the check for a negative one, which costs as much as the arithmetic.
    at, rest = np.uint32(nearest + _MIDDLE_ROW), t - nearest / PROFILE_STEPS
    da, db, dc, dd = profile[at, 4], profile[at, 5], profile[at, 6], profile[at, 7]
    a, b = profile[at, 0] + rest * da, profile[at, 1] + rest * db
    c, d = profile[at, 2] + rest * dc, profile[at, 3] + rest * dd
    first, second, third, fourth = levels
    expected = first * a + second * b + third * c + fourth * d
    return a, b, c, d, expected, first * da + second * db + third * dc + fourth * dd


@kernel
def _clipped_row(table: Array, shortfall: float, steps: int) -> tuple[np.uint32, float]:
    """The nearest row of `Clipping.table`, and how far beyond it the shortfall lies."""
    middle = float(len(table) // 2)
    nearest = _row(shortfall * steps, -middle, middle)
    return np.uint32(nearest + middle), shortfall - nearest / steps


@kernel
def linearise(
    starts: Array,
    distances: Array,
    values: Array,
    local: Array,
    shifts: Array,
    gains: Array,
    profile: Array,
    low: float,
    high: float,
    clipped: Array,
    noise: Array,
    rho: Array,
    rho_steps: int,
) -> tuple[Array, Array, Array, Array, Array]:
    """Each patch's curvature, gradient and statistics; each pixel's standardised residual and 1 / noise."""
    patches = len(local)
    curvature, gradient = np.zeros((patches, 6, 6)), np.zeros((patches, 6))
    statistics, residuals, sharpness = (
        np.zeros((patches, STATISTICS)),
        np.zeros(len(values)),
        np.zeros(len(values)),
    )
    dark_variance, bright_variance, edge_variance, dark, span, least = noise
    longest = 0
    for i in range(patches):
        longest = max(longest, starts[i + 1] - starts[i])
    # One patch's pixels as columns, so that the sums below run over contiguous rows.
    work = np.zeros((13, longest))
    for i in range(patches):
        own = local[i, 1], local[i, 2], local[i, 3], local[i, 4]
        count, narrowness = starts[i + 1] - starts[i], math.exp(-local[i, 0])
        for j in range(count):
            p = np.uint64(starts[i] + j)
            t = (distances[p] + shifts[i]) * narrowness
            a, b, c, d, expected, slope = _shapes(profile, t, own)
            bright, edge = (expected - dark) / span, (slope / span) ** 2
            variance = (
                max(dark_variance * (1 - bright) + bright_variance * bright, least) + edge_variance * edge
            )
            inverse = 1 / math.sqrt(variance)
            r = (values[p] - expected) * inverse
            weight = rho[np.uint32(_row(abs(r) * rho_steps, 0.0, len(rho) - 1.0)), 2]
            pull, counted, square = weight * r, inverse * inverse, r * r
            if not low < values[p] < high:
                side = 1.0 if values[p] >= high else -1.0
                row = _clipped_row(clipped, side * r, rho_steps)[0]
                pull, weight, square = side * clipped[row, 1], clipped[row, 2], clipped[row, 3]
                # Far beyond the level a pixel says nothing, of the noise either.
                counted, r = counted * (side * r > -2), side * max(side * r, 0.0)
            residuals[p], sharpness[p] = r, inverse
            work[0, j] = slope * (2 * shifts[i] * narrowness - t) * inverse
            work[1, j], work[2, j], work[3, j], work[4, j] = (
                a * inverse,
                b * inverse,
                c * inverse,
                d * inverse,
            )
            work[5, j] = -slope * narrowness * gains[i] * inverse
            work[6, j], work[7, j], work[8, j] = weight, pull, min(square, CLIP)
            work[9, j], work[10, j], work[11, j] = (1 - bright) * counted, bright * counted, edge * counted
            statistics[i, COUNT] += counted > 0
            statistics[i, SQUARES] += min(square, 4 * CLIP) * (counted > 0)
            statistics[i, TRACE] += a
            statistics[i, TRACE + 1] += a * a
            statistics[i, TRACE + 2] += values[p]
            statistics[i, TRACE + 3] += a * values[p]
        for u in range(6):
            total = 0.0
            for j in range(count):
                total += work[u, j] * work[7, j]
            gradient[i, u] = -total
            for v in range(u + 1):
                total = 0.0
                for j in range(count):
                    total += work[u, j] * work[v, j] * work[6, j]
                curvature[i, u, v] = curvature[i, v, u] = total
        for u in range(3):
            for v in range(4):
                total = 0.0
                for j in range(count):
                    total += work[9 + u, j] * work[8 + v, j]
                statistics[i, NOISE_PULL + u if v == 0 else NOISE_MATRIX + 3 * u + v - 1] = total
    return curvature, gradient, statistics, residuals, sharpness


@kernel
def lagged_products(
    starts: Array, index: Array, residuals: Array, weights: Array, strides: Array, image: Array
) -> Array:
    """(patches, axes, 2) sums of products and of squares of residuals one pixel apart.

    `image` is zeroed scratch.
    """
    for i in range(len(weights)):
        for p in range(starts[i], starts[i + 1] if weights[i] > 0 else 0):
            image[index[p]] = min(max(residuals[p], -3.0), 3.0)
    sums = np.zeros((len(weights), len(strides), 2))
    for i in range(len(weights)):
        own = index[starts[i] : starts[i + 1]]
        for axis in range(len(strides)):
            products = squares = 0.0
            for p in range(len(own)):
                a, b = image[np.uint64(own[p])], image[np.uint64(own[p] + strides[axis])]
                products += a * b
                squares += (a * a + b * b) / 2 if a * b != 0 else 0.0
            sums[i, axis, 0], sums[i, axis, 1] = products, squares
    return sums


@kernel
def evaluate(
    starts: Array,
    distances: Array,
    values: Array,
    local: Array,
    shifts: Array,
    gains: Array,
    profile: Array,
    low: float,
    high: float,
    clipped: Array,
    sharpness: Array,
    log_blur: Array,
    rho: Array,
    rho_steps: int,
) -> tuple[Array, Array]:
    """Each patch's cost and gradient, for a batch of local quantities whose moves start at `distances`."""
    costs, gradients = np.zeros(local.shape[:2]), np.zeros(local.shape)
    last = len(rho) - 1.0
    longest = 0
    for i in range(local.shape[1]):
        longest = max(longest, starts[i + 1] - starts[i])
    # Three short loops, each without branches, run faster than one long one.
    work = np.zeros((9, longest))
    for i in range(local.shape[1]):
        own = slice(starts[i], starts[i + 1])
        near, seen, sharp = distances[own], values[own], sharpness[own]
        for state in range(len(local)):
            levels = local[state, i, 1], local[state, i, 2], local[state, i, 3], local[state, i, 4]
            narrowness = math.exp(-local[state, i, 0])
            shift = shifts[i] * math.exp(2 * (local[state, i, 0] - log_blur[i]))
            offset = shift - local[state, i, 5] * gains[i]
            for j in range(len(near)):
                t = (near[j] + offset) * narrowness
                work[0, j], work[1, j], work[2, j], work[3, j], expected, work[4, j] = _shapes(
                    profile, t, levels
                )
                work[5, j], work[6, j] = t, (seen[j] - expected) * sharp[j]
            for j in range(len(near)):
                size = abs(work[6, j])
                nearest = _row(size * rho_steps, 0.0, last)
                at = np.uint32(nearest)
                work[7, j] = rho[at, 0] + rho[at, 1] * (size - nearest / rho_steps)
                work[8, j] = math.copysign(rho[at, 1], work[6, j])
            for j in range(len(near) if len(clipped) > 1 else 0):
                if not low < seen[j] < high:
                    side = 1.0 if seen[j] >= high else -1.0
                    row, rest = _clipped_row(clipped, side * work[6, j], rho_steps)
                    work[7, j], work[8, j] = clipped[row, 0] + rest * clipped[row, 1], side * clipped[row, 1]
            cost = along = widening = first = second = third = fourth = 0.0
            for j in range(len(near)):
                pull = -work[8, j] * sharp[j]
                cost += work[7, j]
                along, widening = along + pull * work[4, j], widening - pull * work[4, j] * work[5, j]
                first, second = first + pull * work[0, j], second + pull * work[1, j]
                third, fourth = third + pull * work[2, j], fourth + pull * work[3, j]
            costs[state, i], out = cost, gradients[state, i]
            out[0], out[5] = widening + 2 * shift * narrowness * along, -along * narrowness * gains[i]
            out[1], out[2], out[3], out[4] = first, second, third, fourth
    return costs, gradients

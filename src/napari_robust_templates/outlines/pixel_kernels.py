"""The compiled loops of the pixel likelihood; `pixel_term` states the model.

A patch's six local quantities are log blur, four levels, and its move along its fibre.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

PROFILE_REACH, PROFILE_STEPS = 6, 32  # the profile table covers ±6 blur widths
CLIP = 9.0  # squared residuals count up to this when the noise is estimated
# Columns of the statistics that `linearise` keeps for each patch.
COUNT, SQUARES, TRACE, NOISE_MATRIX, NOISE_PULL, STATISTICS = 0, 1, 2, 6, 15, 18


@kernel
def _shapes(profile: Array, t: float, local: Array) -> tuple[float, float, float, float, float, float]:
    """The four shape functions at t, then the expected value and its slope."""
    row = int(min(max((t + PROFILE_REACH) * PROFILE_STEPS + 0.5, 0.0), 2.0 * PROFILE_REACH * PROFILE_STEPS))
    rest = t - (row / PROFILE_STEPS - PROFILE_REACH)
    a, b = profile[row, 0] + rest * profile[row, 4], profile[row, 1] + rest * profile[row, 5]
    c, d = profile[row, 2] + rest * profile[row, 6], profile[row, 3] + rest * profile[row, 7]
    slope = local[1] * profile[row, 4] + local[2] * profile[row, 5]
    slope += local[3] * profile[row, 6] + local[4] * profile[row, 7]
    return a, b, c, d, local[1] * a + local[2] * b + local[3] * c + local[4] * d, slope


@kernel
def _saturated(excess: float) -> tuple[float, float, float]:
    """Cost, pull and curvature of a pixel known only to be at least `excess` deviations above the model."""
    if excess > 5:
        return 0.5 * excess**2 + math.log(2.6 * excess), excess + 1 / excess, 1.0
    tail = 0.5 * math.erfc(excess / math.sqrt(2.0))
    pull = math.exp(-0.5 * excess**2) / (math.sqrt(2 * math.pi) * tail)
    return -math.log(tail), pull, pull * (pull - excess)


@kernel
def linearise(
    starts: Array,
    distances: Array,
    values: Array,
    local: Array,
    shifts: Array,
    gains: Array,
    profile: Array,
    ceiling: float,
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
        own, count, narrowness = local[i], starts[i + 1] - starts[i], math.exp(-local[i, 0])
        for j in range(count):
            p = starts[i] + j
            t = (distances[p] + shifts[i]) * narrowness
            a, b, c, d, expected, slope = _shapes(profile, t, own)
            bright, edge = (expected - dark) / span, (slope / span) ** 2
            variance = (
                max(dark_variance * (1 - bright) + bright_variance * bright, least) + edge_variance * edge
            )
            inverse = 1 / math.sqrt(variance)
            r = (values[p] - expected) * inverse
            weight = rho[int(min(abs(r) * rho_steps + 0.5, len(rho) - 1.0)), 2]
            pull, counted = weight * r, inverse * inverse
            if values[p] >= ceiling:
                _, share, bend = _saturated(r)
                weight = weight if r > 0 else 1.0
                pull, weight, r, counted = weight * share, weight * bend, max(r, 0.0), 0.0
            residuals[p], sharpness[p] = r, inverse
            work[0, j] = slope * (2 * shifts[i] * narrowness - t) * inverse
            work[1, j], work[2, j], work[3, j], work[4, j] = (
                a * inverse,
                b * inverse,
                c * inverse,
                d * inverse,
            )
            work[5, j] = -slope * narrowness * gains[i] * inverse
            work[6, j], work[7, j], work[8, j] = weight, pull, min(r * r, CLIP)
            work[9, j], work[10, j], work[11, j] = (1 - bright) * counted, bright * counted, edge * counted
            statistics[i, COUNT] += counted > 0
            statistics[i, SQUARES] += min(r * r, 4 * CLIP)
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
def correlations(
    starts: Array, index: Array, residuals: Array, weights: Array, strides: Array, image: Array
) -> Array:
    """The correlation of residuals one pixel apart along each axis. `image` is zeroed scratch space."""
    for i in range(len(weights)):
        for p in range(starts[i], starts[i + 1] if weights[i] > 0 else 0):
            image[index[p]] = min(max(residuals[p], -3.0), 3.0)
    found = np.zeros(len(strides))
    for axis in range(len(strides)):
        products, squares = 0.0, 1e-9
        for p in range(len(index)):
            a, b = image[index[p]], image[index[p] + strides[axis]]
            products += a * b
            squares += (a * a + b * b) / 2 if a * b != 0 else 0.0
        found[axis] = products / squares
    return found


@kernel
def evaluate(
    starts: Array,
    distances: Array,
    values: Array,
    local: Array,
    shifts: Array,
    gains: Array,
    profile: Array,
    ceiling: float,
    sharpness: Array,
    log_blur: Array,
    rho: Array,
    rho_steps: int,
) -> tuple[Array, Array]:
    """Each patch's cost and gradient, for a batch of local quantities whose moves start at `distances`."""
    costs, gradients = np.zeros(local.shape[:2]), np.zeros(local.shape)
    last = len(rho) - 1.0
    for state in range(len(local)):
        for i in range(local.shape[1]):
            own = local[state, i]
            narrowness, shift = math.exp(-own[0]), shifts[i] * math.exp(2 * (own[0] - log_blur[i]))
            offset = shift - own[5] * gains[i]
            cost = along = widening = first = second = third = fourth = 0.0
            for p in range(starts[i], starts[i + 1]):
                t = (distances[p] + offset) * narrowness
                a, b, c, d, expected, slope = _shapes(profile, t, own)
                r = (values[p] - expected) * sharpness[p]
                if values[p] >= ceiling and r < 2:
                    value, pull, _ = _saturated(r)
                else:
                    row = int(min(abs(r) * rho_steps + 0.5, last))
                    value = rho[row, 0] + rho[row, 1] * (abs(r) - row / rho_steps)
                    value += _saturated(2.0)[0] - rho[2 * rho_steps, 0] if values[p] >= ceiling else 0.0
                    pull = math.copysign(rho[row, 1], r)
                pull *= -sharpness[p]
                cost += value
                along, widening = along + pull * slope, widening - pull * slope * t
                first, second = first + pull * a, second + pull * b
                third, fourth = third + pull * c, fourth + pull * d
            costs[state, i], out = cost, gradients[state, i]
            out[0], out[5] = widening + 2 * shift * narrowness * along, -along * narrowness * gains[i]
            out[1], out[2], out[3], out[4] = first, second, third, fourth
    return costs, gradients

"""The reweighted Gauss-Newton step that every fit takes.

Data come in groups (a patch of pixels, a point). Group i sees a few local quantities, each linear in
the parameters x: local[i, owner[k]] += design[i, k] · x[k]. Its cost is summarised by a gradient and a
curvature in those local quantities, and counts with a robust weight. With a Gaussian prior,

    H = Σ_i weight_i · Z_iᵀ curvature_i Z_i + diag(precision).

The matrices are small and are factorised dozens of times in a fit of a few milliseconds. One compiled
loop does that without the cost of calling LAPACK, and rounds the same way on any number of threads.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .rho import Rho
from .scale import robust_scale


class Gaussian(NamedTuple):
    """A solution and its uncertainty: the covariance is rootᵀ root, with root lower triangular."""

    mean: Array
    root: Array
    variance: Array
    log_evidence: float  # log ∫ exp(-cost) · prior, less the cost at x = 0


@kernel
def normal_equations(
    design: Array, owner: Array, curvature: Array, gradient: Array, weights: Array, at: Array
) -> tuple[Array, Array]:
    """(lower triangle of H, b) of the data's cost xᵀHx/2 - bᵀx, linearised at x = `at`."""
    groups, size = design.shape
    hessian, pull = np.zeros((size, size)), np.zeros(size)
    # Eight groups at a time: each pass over H then does enough arithmetic to pay for the memory traffic.
    rows, mixed = np.zeros((8, size)), np.zeros((8, size))
    quantities = gradient.shape[1]
    ends = np.zeros(quantities + 1, np.int64)  # local quantity a owns parameters ends[a] to ends[a + 1]
    for k in range(size):
        ends[owner[k] + 1] = k + 1
    for a in range(quantities):
        ends[a + 1] = max(ends[a + 1], ends[a])
    for first in range(0, groups, 8):
        for a in range(quantities):
            for j in range(8):
                i = min(first + j, groups - 1)
                weight = weights[i] if first + j < groups else 0.0
                for b in range(a + 1):
                    own, out = design[i, ends[b] : ends[b + 1]], mixed[j, ends[b] : ends[b + 1]]
                    factor = weight * curvature[i, a, b]
                    for k in range(len(own)):
                        out[k] = factor * own[k]
                for r in range(ends[a], ends[a + 1]):
                    rows[j, r] = design[i, r]
                    pull[r] -= weight * gradient[i, a] * design[i, r]
            for r in range(ends[a], ends[a + 1]):
                z0, z1, z2, z3 = rows[0, r], rows[1, r], rows[2, r], rows[3, r]
                z4, z5, z6, z7 = rows[4, r], rows[5, r], rows[6, r], rows[7, r]
                for k in range(r + 1):
                    some = z0 * mixed[0, k] + z1 * mixed[1, k] + z2 * mixed[2, k] + z3 * mixed[3, k]
                    hessian[r, k] += (
                        some + z4 * mixed[4, k] + z5 * mixed[5, k] + z6 * mixed[6, k] + z7 * mixed[7, k]
                    )
    for r in range(size):
        for k in range(r):
            pull[r] += hessian[r, k] * at[k]
            pull[k] += hessian[r, k] * at[r]
        pull[r] += hessian[r, r] * at[r]
    return hessian, pull


@kernel
def local_sums(design: Array, owner: Array, parameters: Array) -> Array:
    """(groups, local quantities) for these parameters."""
    sums, first = np.zeros((len(design), owner[-1] + 1)), 0
    for last in range(len(owner)):
        if last + 1 == len(owner) or owner[last + 1] != owner[last]:
            own = parameters[first : last + 1]
            for i in range(len(design)):
                row, total = design[i, first : last + 1], 0.0
                for k in range(len(own)):
                    total += row[k] * own[k]
                sums[i, owner[last]] = total
            first = last + 1
    return sums


@kernel
def _solve(hessian: Array, pull: Array, precision: Array) -> tuple[Array, Array, Array, float]:
    size = len(pull)
    root, mean, variance, mixed = np.zeros((size, size)), np.zeros(size), np.zeros(size), np.zeros(size)
    evidence = 0.0
    # Row by row, root = L⁻¹ for the Cholesky factor L of the posterior precision.
    for r in range(size):
        source, row = hessian[r], root[r]
        pivot = source[r] + precision[r]
        # Four earlier rows at a time, since short loops cost more to start than to run.
        for j in range(0, r - 3, 4):
            a, b, c, d = root[j], root[j + 1], root[j + 2], root[j + 3]
            first = second = third = fourth = 0.0
            for k in range(j + 4):
                first, second = first + a[k] * source[k], second + b[k] * source[k]
                third, fourth = third + c[k] * source[k], fourth + d[k] * source[k]
            pivot -= first * first + second * second + third * third + fourth * fourth
            for k in range(j + 4):
                mixed[k] += first * a[k] + second * b[k] + third * c[k] + fourth * d[k]
        for j in range(r - r % 4, r):
            a, first = root[j], 0.0
            for k in range(j + 1):
                first += a[k] * source[k]
            pivot -= first * first
            for k in range(j + 1):
                mixed[k] += first * a[k]
        # In exact arithmetic the pivot is never below the prior's precision.
        scale = 1 / math.sqrt(pivot if pivot > precision[r] else precision[r])
        for k in range(r):
            row[k], mixed[k] = -scale * mixed[k], 0.0
        row[r] = scale
        white = 0.0
        for k in range(r + 1):
            white += row[k] * pull[k]
        for k in range(r + 1):
            mean[k] += white * row[k]
            variance[k] += row[k] * row[k]
        evidence += 0.5 * white * white + 0.5 * math.log(scale * scale * precision[r])
    return mean, root, variance, evidence


def solve(hessian: Array, pull: Array, precision: Array) -> Gaussian:
    """The posterior of `normal_equations` under independent zero-mean Gaussian priors."""
    return Gaussian(*_solve(hessian, pull, precision))


def reweighted_regression(
    design: Array, targets: Array, weights: Array, precision: Array, rho: Rho, least_scale: float, rounds: int
) -> Array:
    """Coefficients of a linear model by reweighted least squares, with the scale estimated each round."""
    size = design.shape[1]
    owner, curvature = np.zeros(size, np.int64), np.ones((len(targets), 1, 1))
    gradient, robust, zero = -targets[:, None], weights, np.zeros(size)
    for remaining in reversed(range(rounds)):
        mean = solve(*normal_equations(design, owner, curvature, gradient, robust, zero), precision).mean
        if remaining:
            residuals = targets - design @ mean
            robust = weights * rho.weight(residuals / max(least_scale, robust_scale(residuals)))
    return mean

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
    block = 32  # groups at a time, so that the working rows stay in cache
    rows, mixed = np.zeros((size, block)), np.zeros((gradient.shape[1], size, block))
    for first in range(0, groups, block):
        for j in range(block):
            i = min(first + j, groups - 1)
            weight = weights[i] if first + j < groups else 0.0
            for k in range(size):
                rows[k, j] = design[i, k]
                pull[k] -= weight * design[i, k] * gradient[i, owner[k]]
                for a in range(owner[k], gradient.shape[1]):
                    mixed[a, k, j] = weight * curvature[i, a, owner[k]] * design[i, k]
        for r in range(size):
            a = owner[r]
            for k in range(r + 1):
                total = 0.0
                for j in range(block):
                    total += rows[r, j] * mixed[a, k, j]
                hessian[r, k] += total
    for r in range(size):
        for k in range(r):
            pull[r] += hessian[r, k] * at[k]
            pull[k] += hessian[r, k] * at[r]
        pull[r] += hessian[r, r] * at[r]
    return hessian, pull


@kernel
def _solve(hessian: Array, pull: Array, precision: Array) -> tuple[Array, Array, Array, float]:
    size = len(pull)
    root, mean, variance, column = np.zeros((size, size)), np.zeros(size), np.zeros(size), np.zeros(size)
    evidence = 0.0
    # Row by row, root = L⁻¹ for the Cholesky factor L of the posterior precision.
    for r in range(size):
        source, row = hessian[r], root[r]
        pivot = source[r] + precision[r]
        for j in range(r):
            earlier, total = root[j], 0.0
            for k in range(j + 1):
                total += earlier[k] * source[k]
            column[j] = total
            pivot -= total * total
        # In exact arithmetic the pivot is never below the prior's precision.
        scale = 1 / math.sqrt(pivot if pivot > precision[r] else precision[r])
        for j in range(r):
            earlier, factor = root[j], scale * column[j]
            for k in range(j + 1):
                row[k] -= factor * earlier[k]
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

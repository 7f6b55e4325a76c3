"""The convex problem, and its solver.

    minimise  ½ Σ w (K[a M] - y)² + Σ ‖A ∇M‖   over memberships 0 ≤ M ≤ 1

‖A ∇M‖ is the support function of the Wulff ellipsoid {Aᵀp : ‖p‖ ≤ 1}. The solver is the primal-dual method
of Condat and Vũ, with a step for each pixel. Its dual variable is that p, so the projection on to the Wulff
shape is exact, and closed in form.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .psf import Psf

_CHECK_EVERY = 10
_BALANCE = 3.0  # of the dual's steps against the primal's; it changes only the speed


class Relaxation(NamedTuple):
    """Images are float32 and (z, y, x)."""

    data: Array  # y, above the background
    weights: Array  # w; 0 where a pixel is missing
    amplitude: Array  # a
    wulff: Array  # A, as (ndim, ndim, z, y, x), for differences between neighbouring pixels
    psf: Psf


@kernel
def _differences(membership: Array, z: int, y: int, out: Array) -> None:
    """Forward differences of one row, along each of the last `len(out)` axes."""
    depth, height, width = membership.shape
    row, ndim = membership[z, y], len(out)
    for axis in range(ndim - 1):
        ahead = (
            membership[min(z + 1, depth - 1), y] if axis < ndim - 2 else membership[z, min(y + 1, height - 1)]
        )
        own = out[axis]
        for x in range(width):
            own[x] = ahead[x] - row[x]
    own, ahead = out[ndim - 1], row[1:]
    for x in range(width - 1):
        own[x] = ahead[x] - row[x]
    own[width - 1] = 0


@kernel
def _ascend(membership: Array, wulff: Array, steps: Array, dual: Array, pull: Array) -> None:
    """Step p and project it; set `pull` to ∇ᵀAᵀp."""
    ndim, depth, height, width = dual.shape
    slopes, scale = np.empty((ndim, width), np.float32), np.empty(width, np.float32)
    one = np.float32(1)
    pull[:] = 0
    for z in range(depth):
        for y in range(height):
            _differences(membership, z, y, slopes)
            scale[:] = 0
            step = steps[z, y]
            for i in range(ndim):
                p = dual[i, z, y]
                for j in range(ndim):
                    a, slope = wulff[i, j, z, y], slopes[j]
                    for x in range(width):
                        p[x] += step[x] * a[x] * slope[x]
                for x in range(width):
                    scale[x] += p[x] * p[x]
            for x in range(width):
                scale[x] = one / np.sqrt(scale[x] if scale[x] > one else one)
            slopes[:] = 0
            for i in range(ndim):
                p = dual[i, z, y]
                for x in range(width):
                    p[x] *= scale[x]
                for j in range(ndim):
                    a, flux = wulff[i, j, z, y], slopes[j]
                    for x in range(width):
                        flux[x] += a[x] * p[x]
            own = pull[z, y]
            for j in range(ndim):
                flux, count = slopes[j], width
                if j == ndim - 1:
                    ahead, count = own[1:], width - 1
                elif j == ndim - 2 and y + 1 < height:
                    ahead = pull[z, y + 1]
                elif j == ndim - 3 and z + 1 < depth:
                    ahead = pull[z + 1, y]
                else:
                    continue
                for x in range(count):
                    own[x] -= flux[x]
                for x in range(count):
                    ahead[x] += flux[x]


@kernel
def _descend(
    membership: Array, back: Array, pull: Array, amplitude: Array, steps: Array, ahead: Array, light: Array
) -> None:
    """On flat arrays. Sets the extrapolated membership, and the light that it gives."""
    zero, one = np.float32(0), np.float32(1)
    for k in range(len(membership)):
        new = membership[k] - steps[k] * (amplitude[k] * back[k] + pull[k])
        new = zero if new < zero else one if new > one else new
        ahead[k] = new + new - membership[k]
        membership[k], light[k] = new, amplitude[k] * new


@kernel
def _lengths(membership: Array, wulff: Array, out: Array) -> None:
    ndim, _, depth, height, width = wulff.shape
    slopes, part = np.empty((ndim, width), np.float32), np.empty(width, np.float32)
    for z in range(depth):
        for y in range(height):
            _differences(membership, z, y, slopes)
            total = out[z, y]
            total[:] = 0
            for i in range(ndim):
                part[:] = 0
                for j in range(ndim):
                    a, slope = wulff[i, j, z, y], slopes[j]
                    for x in range(width):
                        part[x] += a[x] * slope[x]
                for x in range(width):
                    total[x] += part[x] * part[x]
            for x in range(width):
                total[x] = np.sqrt(total[x])


def boundary_cost(membership: Array, wulff: Array) -> Array:
    """‖A ∇M‖ at each pixel."""
    _lengths(
        np.ascontiguousarray(membership, np.float32), wulff, lengths := np.empty(membership.shape, np.float32)
    )
    return lengths


def _step_sizes(problem: Relaxation, weights: Array) -> tuple[Array, Array]:
    """Diagonal ones, as Pock and Chambolle's: from the operators' absolute row and column sums."""
    _, _, amplitude, wulff, psf = problem
    curvature = amplitude * psf.blur(weights * psf.blur(amplitude), adjoint=True)
    rows, columns = np.zeros_like(curvature), np.zeros_like(wulff[0])
    for row in wulff:
        sizes = abs(row)
        rows, columns = np.maximum(rows, 2 * sizes.sum(0)), np.add(columns, sizes, out=columns)
    reach = columns.sum(0)
    for axis, column in enumerate(columns, 3 - len(columns)):
        np.moveaxis(reach, axis, 0)[1:] += np.moveaxis(column, axis, 0)[:-1]
    return 1 / (0.51 * curvature + _BALANCE * reach + 1e-12), _BALANCE / (rows + 1e-12)


def solve(
    problem: Relaxation, membership: Array, dual: Array, tolerance: float, most: int
) -> Generator[None, None, tuple[float, float]]:
    """Improve `membership` and `dual` in place. Returns the duality gap and the boundary's cost, in nats.

    It stops once the gap is under `tolerance` times that cost, or after `most` steps.
    """
    _, _, amplitude, wulff, psf = problem
    # Folding the border's lost light into the data leaves a plain convolution.
    coverage = psf.coverage(membership.shape)
    data, weights = problem.data * coverage, problem.weights / coverage**2
    primal_steps, dual_steps = _step_sizes(problem, weights)
    ahead, light, pull = membership.copy(), amplitude * membership, np.empty_like(membership)
    for count in range(most + 1):
        _ascend(ahead, wulff, dual_steps, dual, pull)
        residuals = psf.blur(light)
        residuals -= data
        residuals *= weights
        back = psf.blur(residuals, adjoint=True)
        if count == most or (count and count % _CHECK_EVERY == 0):
            cost, slope = float(boundary_cost(membership, wulff).sum(dtype=float)), amplitude * back
            gap = cost + float((slope * membership - np.minimum(slope + pull, 0)).sum(dtype=float))
            if count == most or gap <= tolerance * max(cost, 1):
                break
            yield
        _descend(*(a.ravel() for a in (membership, back, pull, amplitude, primal_steps, ahead, light)))
    return gap, cost

"""Preconditioned conjugate gradients, for one system or a batch.

SciPy's take one system at a time, and stop by the plain residual, which has no unit here. With a posterior's
precision as the matrix, the preconditioned one is about the squared error in standard deviations.
"""

from collections.abc import Callable

import numpy as np

from ..core.errors import Array


def conjugate_gradients(
    times: Callable[[Array], Array],
    pulls: Array,
    rounds: int,
    scale: Array | float = 1.0,
    enough: float = 0.0,
) -> Array:
    """x such that times(x) = pulls, for (..., n) `pulls`. `scale` is about the matrix's inverse diagonal.

    Stops early once each system's residual² · scale sums to less than `enough`.
    """
    solution, left, direction = np.zeros_like(pulls), pulls.copy(), scale * pulls
    size = np.vecdot(left, direction)[..., None]
    for _ in range(rounds):
        if size.max() < enough:
            break
        curved = times(direction)
        step = size / (np.vecdot(direction, curved)[..., None] + 1e-20)
        solution += step * direction
        left -= step * curved
        steered = scale * left
        size, before = np.vecdot(left, steered)[..., None], size
        direction = steered + size / (before + 1e-20) * direction
    return solution

"""Coefficients of eigenimages that occlusion does not upset, as by Leonardis and Bischof."""

import numpy as np

from ..core.errors import Array
from ..robust.consensus import Consensus, find_consensus

_SUBSET, _TRIMS, _KEPT = 8, 4, 0.75  # pixels for each coefficient; how often a subset is trimmed, and to what


def robust_coefficients(basis: Array, values: Array, precision: Array, tolerance: float) -> Consensus:
    """`basis` is (pixels, coefficients), and `precision` their prior's, against a residual of 1.

    Each hypothesis is fitted to a random subset of the pixels, which sheds its worst ones. The best saves
    the most description length: a pixel within `tolerance` saves its own code, less its residual's.
    """

    def fitted(rows: Array) -> Array:
        own = basis[rows]
        return np.asarray(
            np.linalg.solve(own.mT @ own + np.diag(precision), own.mT @ values[rows][..., None])[..., 0]
        )

    def propose(rows: Array) -> Array:
        for _ in range(_TRIMS):
            errors = abs((basis[rows] @ fitted(rows)[..., None])[..., 0] - values[rows])
            rows = np.take_along_axis(rows, errors.argsort(1)[:, : int(_KEPT * rows.shape[1]) + 1], 1)
        return fitted(rows)

    return find_consensus(
        len(values),
        min(_SUBSET * basis.shape[1], len(values) // 2),
        propose,
        lambda models: (models @ basis.T - values) / tolerance,
        np.random.default_rng(0),
        lambda _, inliers: fitted(np.flatnonzero(inliers)),
        most_samples=1,
    )

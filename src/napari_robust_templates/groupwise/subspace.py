"""The leading modes of a group, kept up to date as it moves, at a cost that is linear in its size."""

import numpy as np

from ..core.errors import Array

MOST_MODES = 12


class Subspace:
    def __init__(self, count: int) -> None:
        start = np.random.default_rng(0).standard_normal((count, min(count - 1, MOST_MODES)))
        self.coordinates: Array = np.linalg.qr(start - start.mean(0))[0]  # orthonormal, with sums of 0

    def improve(self, rows: Array, mean: Array, pushed: Array | None = None) -> tuple[Array, Array, float]:
        """One step of subspace iteration. Returns the modes, their energies, and the whole energy.

        Products are `rows` with `pushed`, which is the rows themselves unless a metric is wanted.
        """
        pushed = rows if pushed is None else pushed
        grown = pushed @ (self.coordinates.T.astype(np.float32) @ rows).T
        basis = np.linalg.qr(np.column_stack([np.ones(len(rows)), grown + 1e-12 * self.coordinates]))[0][
            :, 1:
        ]
        modes = basis.T.astype(np.float32) @ rows
        others = modes if pushed is rows else basis.T.astype(np.float32) @ pushed
        energies, turn = np.linalg.eigh((modes @ others.T).astype(float))
        self.coordinates = basis @ turn
        total = sum(
            float((row - mean) @ (own - mean if pushed is rows else own))
            for row, own in zip(rows, pushed, strict=True)
        )
        return turn.T.astype(np.float32) @ modes, energies.clip(0), total

"""Warps that bend an affine part, and their inverse by damped Newton steps."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError
from ..core.running import kernel
from .base import Warp
from .linear import AffineWarp

_STEPS, _RESTARTS = 40, 24


@dataclass(frozen=True, eq=False)
class BentWarp(Warp):
    linear: AffineWarp

    def __post_init__(self) -> None:
        if not isinstance(self.linear, AffineWarp):
            raise InputError(f"linear must be an AffineWarp; got {type(self.linear).__name__}.")

    @property
    def ndim(self) -> int:
        return self.linear.ndim

    @property
    def orientation(self) -> int:
        return self.linear.orientation

    @property
    @abstractmethod
    def _size(self) -> float:
        """About how wide the bent part of the source is."""

    @abstractmethod
    def _bend(self, points: Array, with_slopes: bool) -> tuple[Array, Array]:
        """The field that bends, and its Jacobians (an empty array unless asked for)."""

    def _map(self, points: Array) -> Array:
        return np.asarray(self.linear._map(points) + self._bend(points, False)[0])

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        values, slopes = self._bend(points, True)
        return self.linear._map(points) + values, slopes + self.linear.matrix

    def _guess(self, points: Array) -> Array:
        return self.linear._unmap(points)

    def _unmap(self, points: Array) -> Array:
        starts = self._guess(points)
        found = self._newton(points, starts)
        lost = np.flatnonzero(np.isnan(found[:, 0]) & np.isfinite(starts[:, 0]))
        if len(lost):
            # Newton stalls on the crease of a fold. Start again from all round, ever farther away.
            reach = np.linalg.norm(self._guess(self._map(starts[lost])) - starts[lost], axis=1, keepdims=True)
            jumps = np.random.default_rng(0).standard_normal((_RESTARTS, self.ndim))
            for jump in jumps * np.geomspace(0.5, 4, _RESTARTS)[:, None]:
                for side in (1, -1):
                    spread = side * np.maximum(reach, 0.02 * self._size)
                    found[lost] = self._newton(points[lost], starts[lost] + spread * jump)
                    still = np.isnan(found[lost, 0])
                    lost, reach = lost[still], reach[still]
                if not len(lost):
                    break
        return found

    def _newton(self, goals: Array, starts: Array) -> Array:
        tolerance = 1e-10 * self._size * abs(self.linear.matrix).max() + 1e-14 * abs(self.linear.offset).max()
        found, best, trials = np.full(goals.shape, np.nan), starts.copy(), starts.copy()
        errors, rows = np.full(len(goals), np.inf), np.arange(len(goals))
        for _ in range(_STEPS):
            if not len(rows):
                break
            moved, slopes = self._linearise(trials)
            left = _advance(goals, moved, slopes, tolerance, rows, trials, best, errors, found)
            rows, trials = rows[:left], trials[:left]
        # Far from a plate's knots, rounding alone can keep the error above the tolerance.
        near = rows[np.sqrt(errors[rows]) < 1e4 * tolerance]
        found[near] = best[near]
        return found


@kernel
def _advance(
    goals: Array,
    moved: Array,
    slopes: Array,
    tolerance: float,
    rows: Array,
    trials: Array,
    best: Array,
    errors: Array,
    found: Array,
) -> int:
    """Accept each trial or back off. Pack the unfinished `rows` and their next trials, and count them."""
    ndim, left, m, gap, step = goals.shape[1], 0, np.eye(3), np.zeros(3), np.zeros(3)
    for n in range(len(rows)):
        row, error, size = rows[n], 0.0, 0.0
        for i in range(ndim):
            gap[i] = goals[row, i] - moved[n, i]
            error += gap[i] ** 2
            size += abs(goals[row, i])
        if not error < np.inf and errors[row] == np.inf:
            continue
        if error <= (tolerance + 1e-14 * size) ** 2:
            for i in range(ndim):
                found[row, i] = trials[n, i]
            continue
        if error < errors[row]:
            errors[row] = error
            for i in range(ndim):
                for j in range(ndim):
                    m[i, j] = slopes[n, i, j]
            determinant = 0.0
            for j in range(3):  # Cramer's rule
                b, c = (j + 1) % 3, (j + 2) % 3
                p = m[1, b] * m[2, c] - m[1, c] * m[2, b]
                q = m[2, b] * m[0, c] - m[2, c] * m[0, b]
                r = m[0, b] * m[1, c] - m[0, c] * m[1, b]
                step[j] = p * gap[0] + q * gap[1] + r * gap[2]
                determinant += p * m[0, j]
            for i in range(ndim):
                best[row, i] = trials[n, i]
                trials[left, i] = best[row, i] + step[i] / determinant
        else:
            for i in range(ndim):
                trials[left, i] = 0.7 * best[row, i] + 0.3 * trials[n, i]
        rows[left] = row
        left += 1
    return left

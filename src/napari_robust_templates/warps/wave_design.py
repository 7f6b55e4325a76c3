"""Regression on cosine waves, without a pass over the points for every two waves.

The product of two waves is a sum of waves, whose orders are the sums and differences of theirs. So one table
of the points' cosine moments holds the whole normal matrix, and the variance is itself a cosine series.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .regression import Design, LinearFit

_FEW = 48  # up to so many features, the plain sums are as fast


@dataclass(frozen=True, eq=False)
class WaveDesign(Design):
    """The last features are the waves. In 2-D, they have order 0 along a first axis."""

    features: Array
    orders: Array  # (waves, 3) half-periods
    heights: Array  # (waves,)
    rows: Array  # (n, ..., ...) the products of the cosines along the first two axes, to twice those orders
    columns: Array  # (n, ...) the cosines along the last

    @classmethod
    def at(cls, others: Array, angles: Array, orders: Array) -> Self:
        """Waves with a mean square of 1, after some `others`. `angles` run from 0 to π across the box."""
        lacking = 3 - angles.shape[1]
        lifted = np.zeros((len(orders), 3), np.int64)
        lifted[:, lacking:], heights = orders, 2 ** ((orders > 0).sum(1) / 2)
        axes = [np.zeros(len(angles))] * lacking + list(angles.T)
        counts = 2 * lifted.max(0, initial=0) + 1
        z, y, x = (_cosines(np.cos(a), count) for a, count in zip(axes, counts, strict=True))
        features = np.empty((len(angles), others.shape[1] + len(orders)))
        features[:, : others.shape[1]] = others
        _fill(features, z, y, x, lifted, heights)
        return cls(features, lifted, heights, z[:, :, None] * y[:, None], x)

    def first(self, count: int) -> Self:
        waves = count - self._others
        return replace(
            self, features=self.features[:, :count], orders=self.orders[:waves], heights=self.heights[:waves]
        )

    @property
    def _others(self) -> int:
        return int(self.features.shape[1] - len(self.orders))

    def normal_equations(self, precision: Array, gaps: Array) -> tuple[Array, Array]:
        count, others = self.features.shape[1], self._others
        if count <= _FEW:
            return super().normal_equations(precision, gaps)
        sums = (np.hstack([self.features[:, :others], gaps]).T * precision) @ self.features
        moments = self.rows.reshape(len(gaps), -1).T @ (precision[:, None] * self.columns)
        transpose = np.zeros((count, count))
        transpose[:others] = sums[:others]
        _exchange(moments.reshape(*self.rows.shape[1:], -1), transpose, self.orders, self.heights, False)
        return transpose.T, sums[others:].T

    def variances(self, fit: LinearFit) -> Array:
        (length, count), others = self.features.shape, self._others
        if count <= _FEW:
            return super().variances(fit)
        series = np.zeros((*self.rows.shape[1:], self.columns.shape[1]))
        _exchange(series, fit.covariance.T, self.orders, self.heights, True)
        waves = np.vecdot(self.rows.reshape(length, -1) @ series.reshape(-1, series.shape[2]), self.columns)
        edge = fit.covariance[:, :others] * (2 - np.eye(count, others))
        variances = waves + np.vecdot(self.features @ edge, self.features[:, :others])
        # The series cancels down from the prior's size; where that leaves few digits, take the long way.
        return np.asarray(variances) if variances.min() > 1e-12 * fit.prior.max() else super().variances(fit)


@kernel
def _cosines(first: Array, count: int) -> Array:
    """(n, count) cos(k·angle), from cos(angle), by Chebyshev's recurrence."""
    table = np.empty((len(first), count))
    for i in range(len(first)):
        before, value = first[i], 1.0
        for k in range(count):
            table[i, k] = value
            before, value = value, 2 * first[i] * value - before
    return table


@kernel
def _fill(features: Array, z: Array, y: Array, x: Array, orders: Array, heights: Array) -> None:
    for i in range(len(features)):
        row = features[i, features.shape[1] - len(orders) :]
        for k in range(len(orders)):
            a, b, c = np.uintp(orders[k, 0]), np.uintp(orders[k, 1]), np.uintp(orders[k, 2])
            row[k] = heights[k] * z[i, a] * y[i, b] * x[i, c]


@kernel
def _exchange(table: Array, matrix: Array, orders: Array, heights: Array, to_table: bool) -> None:
    """Fill the waves' upper triangle of `matrix` from a table of moments, or add it into a series."""
    first, sides = len(matrix) - len(orders), 2 if len(table) > 1 else 1
    for k in range(len(orders)):
        row, p, q, r = matrix[first + k, first:], orders[k, 0], orders[k, 1], orders[k, 2]
        for side in range(sides):
            for j in range(k, len(orders)):
                a = np.uintp(p + orders[j, 0] if side else abs(p - orders[j, 0]))
                b, c = np.uintp(q + orders[j, 1]), np.uintp(abs(q - orders[j, 1]))
                d, e = np.uintp(r + orders[j, 2]), np.uintp(abs(r - orders[j, 2]))
                share = heights[k] * heights[j] / (4 * sides)
                if to_table:
                    share *= row[j] * (2 if j > k else 1)
                    table[a, b, d] += share
                    table[a, b, e] += share
                    table[a, c, d] += share
                    table[a, c, e] += share
                else:
                    row[j] += share * (table[a, b, d] + table[a, b, e] + table[a, c, d] + table[a, c, e])

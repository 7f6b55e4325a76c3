"""The scale of a band's residuals, and what their pattern shows.

The variance is linear in the expected value (photon noise, or texture on one side), plus a part at the
edge itself for roughness that the outline cannot follow.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..robust.scale import median
from ..robust.solver import solve
from . import pixel_kernels as kernels
from .band import Band

_LEAST_NOISE = 0.004  # of the contrast: no real edge follows the model more closely
_MISFIT_COST = 6.0  # nats by which a patch's residuals must stand out before they count against it
_WHITE, _TEXTURED = 0.15, 0.45  # neighbouring residuals' correlation in noise alone, and in full texture
_EXPECTED_PIXELS = 20  # how many pixels a variance known from elsewhere is worth
_ONE_VARIANCE = np.array([[1.0, 1, 0], [0, 0, 1]])
_NO_PRIOR = np.full(3, 1e-9)


class PixelNoise:
    def __init__(self, variance: float, dark: float, contrast: float, follows_signal: bool) -> None:
        self._least, self._follows_signal = (_LEAST_NOISE * contrast) ** 2, follows_signal
        variance += 25 * self._least
        # As the kernels read it: the dark, bright and edge variances, the dark level, the contrast, a floor.
        self.parameters = np.array([variance, variance, (0.4 * contrast) ** 2, dark, contrast, self._least])
        self.correlation = self._everywhere = 0.0
        self._slack, self._expected = 1.0, 0.0
        self.redundancy = 1.0  # how many pixels count as one observation

    @property
    def texture(self) -> float:
        """From 0 where the residuals are white noise to 1 where they are the object's own structure."""
        correlated = (self._everywhere - _WHITE) / (_TEXTURED - _WHITE)
        return max(min(correlated, self.roughness / _LEAST_NOISE - 1, 1.0), 0.0)

    @property
    def roughness(self) -> float:
        """The correlated part of the residuals, over the contrast."""
        dark, bright, _, _, contrast, _ = self.parameters.tolist()
        return math.sqrt((dark + bright) / 2 * self.correlation) / contrast

    def expect(self, variance: float) -> None:
        """Draw the darker side's variance towards one that is known from elsewhere."""
        self._expected = max(variance, self._least)

    def allow_for_rounding(self, values: Array) -> None:
        """Where noise is finer than the grey levels, most pixels agree exactly; the rest are no outliers."""
        steps = np.diff(np.sort(values[:: len(values) // 200 + 1]))
        if np.count_nonzero(steps) >= 1:
            self._least = max(self._least, float(steps[steps > 0].min()) ** 2 / 8)
            self.parameters[[0, 1, 5]] = np.maximum(self.parameters[[0, 1, 5]], self._least)

    def learn_variances(self, totals: Array) -> float:
        """One scoring step from the visible patches' summed statistics. Returns the overall growth."""
        if totals[kernels.COUNT] < 8:
            return 1.0
        matrix, pull, weight = _scoring_equations(totals, self.parameters)
        if self._expected:
            belief = _EXPECTED_PIXELS / max(self._expected, self.parameters[0]) ** 2
            matrix[0, 0] += belief
            pull[0] += belief * self._expected
        if self._follows_signal:
            found = solve(matrix, pull, _NO_PRIOR).mean
        else:
            found = solve(_ONE_VARIANCE @ matrix @ _ONE_VARIANCE.T, _ONE_VARIANCE @ pull, _NO_PRIOR).mean
            found = found @ _ONE_VARIANCE
        old, (dark, bright, edge) = self.parameters[:3].tolist(), found.tolist()
        new = max(dark, old[0] / 30, self._least), max(bright, old[1] / 30, self._least), max(edge, 0.0)
        self.parameters[:3], self.parameters[5] = new, max(self._least, 0.4 * min(new[:2]))
        return min(max(float(weight @ new / (weight @ old)), 1 / 30), 30)

    def learn_correlation(self, band: Band, residuals: Array, weights: Array, shape: tuple[int, ...]) -> None:
        strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])
        scratch = np.zeros(math.prod(shape) + strides[0], np.float32)
        sums = kernels.lagged_products(band.starts, band.index, residuals, weights, strides, scratch)
        lagged = [product / (square + 1e-9) for product, square in sums.sum(0).tolist()]
        self.correlation = max(sum(lagged) / len(lagged), 0.0)
        self.redundancy = math.prod(map(_summed_over_lags, lagged))
        self._everywhere = self.correlation
        if self.correlation > _WHITE:
            # Clutter correlates residuals too, but in runs; texture does so in the quieter patches as well.
            products, squares = sums.sum(1).T
            loudness = squares / np.maximum(np.diff(band.starts), 1)
            quiet = loudness <= median(loudness[squares > 0])
            self._everywhere = min(products[quiet].sum() / squares[quiet].sum(), self.correlation)
        self._slack = _summed_over_lags(self._everywhere) ** len(shape)

    def misfit(self, statistics: Array, curvature: Array, gradient: Array, weights: Array) -> Array:
        """Log odds that each patch's residuals are too large for the model, wherever its edge lies."""
        sizes, usual = _residual_sizes(statistics, curvature, gradient, weights)
        if len(usual) < 6:
            return np.zeros(len(sizes))
        usual.sort()
        middle, count = usual[len(usual) // 2], statistics[:, kernels.COUNT]
        spread = np.maximum((middle - usual[len(usual) // 6]) ** 2, 2 / (count + 1))
        # In texture, large residuals come in runs of their own accord.
        odds = np.maximum(sizes - middle, 0) ** 2 / (2 * spread) - _MISFIT_COST * self._slack
        return np.asarray(odds * (count > 2))


@kernel
def _scoring_equations(totals: Array, old: Array) -> tuple[Array, Array, Array]:
    """matrix @ variances = pull; and how much each variance counts in the band as a whole."""
    matrix, pull, weight = np.zeros((3, 3)), np.zeros(3), np.zeros(3)
    for u in range(3):
        for v in range(3):
            matrix[u, v] = totals[kernels.NOISE_MATRIX + 3 * u + v]
            weight[u] += matrix[u, v] * old[v]
        # Two pixels' worth of belief in the present values keeps an unseen part from running off.
        steadying = 2 / max(old[u], min(old[0], old[1])) ** 2
        matrix[u, u] += steadying
        pull[u] = totals[kernels.NOISE_PULL + u] + steadying * old[u]
    return matrix, pull, weight


def _summed_over_lags(neighbours: float) -> float:
    """The sum of a correlation over all lags along one axis, taking it to fall off as a Gaussian."""
    r = min(max(neighbours, 0.0), 0.9)
    return 1 + 2 * (r + r**4 + r**9 + r**16)


@kernel
def _residual_sizes(
    statistics: Array, curvature: Array, gradient: Array, weights: Array
) -> tuple[Array, Array]:
    """The log mean square left after each patch's best move; and those of the patches now in use."""
    sizes, usual, used = np.zeros(len(weights)), np.zeros(len(weights)), 0
    for i in range(len(weights)):
        left = statistics[i, kernels.SQUARES] - gradient[i, 5] ** 2 / (curvature[i, 5, 5] + 1e-9)
        sizes[i] = math.log((max(left, 0.0) + 2) / (statistics[i, kernels.COUNT] + 1))
        if weights[i] > 0 and statistics[i, kernels.COUNT] > 2:
            usual[used] = sizes[i]
            used += 1
    return sizes, usual[:used]

"""Read each quad's tags against the pattern that the whole wall shows in that frame.

Every frame is compared with the lattice itself, so errors do not build up. The pattern is fitted afresh to
each frame: fading and the floor of Rician noise change its level and contrast, and not its phase. Samples
that it does not explain, such as blood, lung or still tissue at the wall's edge, are weighted down.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..robust.rho import TABLE_STEPS, Rho
from ..robust.scale import MAD_TO_SD
from .gauge import Gauge

_SHADING_REACH = 0.8  # cells
# How far a quad's level, two crests and two flanks may differ from the pattern's, over its contrast.
_SPREADS = np.array([0.4, 1.5, 1.5, 1.0, 1.0])
_FOREIGN, _NATIVE = 0.5, 0.75  # a sample's mean weight over the frames
_SHARPEST = np.array([1, 0.4, 1, 0.4])[:, None, None]  # the pattern's higher terms, over its first
_POOLED = 25  # samples' worth of the frame's noise, in each quad's


class Reading(NamedTuple):
    """(2, quads, frames): for each family of tags."""

    crests: Array  # the contrast in step with the motion
    flanks: Array  # and a quarter of a period on
    variances: Array  # of a flank, if the noise were white
    levels: Array  # the brightness, less the pattern's


class Reader:
    """For one series. `belonging` is the weight that each quad starts with."""

    def __init__(self, gauge: Gauge, images: Array, rho: Rho, belonging: Array) -> None:
        self.gauge, self.images, self.table = gauge, images, rho.table().rows[:, 2].astype(np.float32)
        self.belonging = belonging[gauge.quads].astype(np.float32)
        (u, v), self._sines = (wave(2 * np.pi * gauge.offsets.T) for wave in (np.cos, np.sin))
        uu, vv = 2 * u * u - 1, 2 * v * v - 1
        self.terms = np.array([1 + 0 * u, u, v, u * v, uu, vv, uu * v, u * vv])  # symmetric, and sharp
        self._products = (self.terms[:, None] * self.terms).reshape(-1, len(u)).T
        self._nearness = np.exp(-gauge.separations / (2 * _SHADING_REACH**2))
        self.gains, self.tiles = (
            np.ones(len(gauge.cells), np.float32),
            np.zeros((len(images), len(u)), np.float32),
        )
        self.scales, self._steps = np.full(len(images), np.inf), 0

    def read(self, coefficients: Array, leeway: float) -> Reading:
        """`leeway` is the error of phase, in radians, that must not count as an outlier."""
        gauge = self.gauge
        values = gauge.sample(self.images, coefficients)
        for _ in range(1 if self._steps else 3):
            self._learn(values, leeway)
        # The flanks are the pattern's own slopes.
        parts, (_, u, v, *_) = self.pattern.T[..., None], self.terms
        a, b, c, d = (parts[[3, 4, 3, 5]] / np.maximum(parts[[1, 1, 2, 2]], 1e-9)).clip(0, _SHARPEST)
        regressors = np.empty((*self.tiles.shape, 4), np.float32)
        regressors[..., 0], regressors[..., 2] = u, self._sines[0] * (1 + a * v + 4 * b * u)
        regressors[..., 1], regressors[..., 3] = v, self._sines[1] * (1 + c * u + 4 * d * v)
        sums = _quad_sums(values, *self._state, regressors)
        fits, shares, misfits = _quad_fits(sums, self.noise / self.contrast / self.gains[:, None].clip(1e-3))
        freedom = (sums[..., 0, 0] - 4).clip(0)
        pooled = misfits.sum(0) / (freedom.sum(0) + 1e-9) + 1e-10
        noise = (misfits + _POOLED * pooled) / (freedom + _POOLED)
        crests = fits[1:3] + self.gains[:, None] * self.pattern.T[1:3, None]
        # A few samples fit by chance even in blood, and would only echo the pattern that chose them.
        native = np.add.reduceat(self.belonging, gauge.ends[:-1]) / np.diff(gauge.ends)
        noise /= ((native[:, None] - 0.2) / 0.25).clip(0.01, 1) ** 2
        return Reading(crests, fits[3:], noise * shares, fits[[0, 0]])

    @property
    def _state(self) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
        rates = (TABLE_STEPS / self.scales).astype(np.float32)
        return self.gains, self.tiles, self.belonging, self.gauge.spots, self.gauge.ends, rates, self.table

    def _learn(self, values: Array, leeway: float) -> None:
        """One step of reweighting. The first finds only the pattern, and the second no belonging yet."""
        gauge, count = self.gauge, len(self.terms)
        tile_sums, gain_sums, weights = _pattern_sums(values, *self._state)
        gram = (tile_sums[0] @ self._products).reshape(-1, count, count)
        gram += 1e-3 * gram[:, :1, :1] * np.diag(np.arange(count) > 0) + 1e-9 * np.eye(count)
        self.pattern = np.linalg.solve(gram, (tile_sums[1] @ self.terms.T)[..., None])[..., 0]
        self.tiles, self._steps = (self.pattern @ self.terms).astype(np.float32), self._steps + 1
        if self._steps > 1:
            self.gains = np.divide(*(gain_sums @ self._nearness + 1e-9)).astype(np.float32)
            some = np.flatnonzero(self.belonging >= 0.5 * self.belonging.max())
            some = some[:: len(some) // 500 + 1]
            sizes = abs(values[:, some] - self.gains[gauge.quads[some]] * self.tiles[:, gauge.spots[some]])
            self.noise = MAD_TO_SD * np.sort(sizes)[:, len(some) // 2] + 1e-5
            self.contrast = np.maximum(self.pattern[:, 1:3].max(1), 0.3 * self.noise)
            self.scales = np.hypot(self.noise, leeway * self.contrast)
        if self._steps > 2:
            self.belonging = ((weights / len(values) - _FOREIGN) / (_NATIVE - _FOREIGN)).clip(0.01, 1)


@kernel
def _weight(table: Array, row: float) -> float:
    return table[np.uintp(row if row < len(table) - 1 else len(table) - 1)]


@kernel
def _pattern_sums(
    values: Array,
    gains: Array,
    tiles: Array,
    belonging: Array,
    spots: Array,
    ends: Array,
    rates: Array,
    table: Array,
) -> tuple[Array, Array, Array]:
    """Weighted sums for value ≈ gain · tile, by spot of the tile and by quad; and each sample's weight."""
    tile_sums, gain_sums = np.zeros((2, *tiles.shape)), np.zeros((2, len(gains)))
    weights = np.zeros(len(spots), np.float32)
    for t in range(len(values)):
        for quad in range(len(gains)):
            gain, top, bottom = gains[quad], 0.0, 0.0
            for n in range(np.uintp(ends[quad]), np.uintp(ends[quad + 1])):
                spot, value = np.uintp(spots[n]), values[t, n]
                tile = tiles[t, spot]
                weight = _weight(table, abs(value - gain * tile) * rates[t])
                weights[n] += weight
                weight *= belonging[n]
                tile_sums[0, t, spot] += weight * gain * gain
                tile_sums[1, t, spot] += weight * gain * value
                top, bottom = top + weight * tile * value, bottom + weight * tile * tile
            gain_sums[0, quad] += top
            gain_sums[1, quad] += bottom
    return tile_sums, gain_sums, weights


@kernel
def _quad_sums(
    values: Array,
    gains: Array,
    tiles: Array,
    belonging: Array,
    spots: Array,
    ends: Array,
    rates: Array,
    table: Array,
    regressors: Array,
) -> Array:
    """(quads, frames, 6, 6) the weighted products of 1, the regressors and the residual; lower half."""
    sums, rows = np.zeros((len(gains), len(values), 6, 6)), np.ones((7, tiles.shape[1]), np.float32)
    for t in range(len(values)):
        for quad in range(len(gains)):
            first, count = np.uintp(ends[quad]), np.uintp(ends[quad + 1] - ends[quad])
            for k in range(count):
                spot = np.uintp(spots[first + k])
                rows[5, k] = residual = values[t, first + k] - gains[quad] * tiles[t, spot]
                rows[6, k] = belonging[first + k] * _weight(table, abs(residual) * rates[t])
                for a in range(4):
                    rows[a + 1, k] = regressors[t, spot, a]
            for a in range(6):
                for b in range(a + 1):
                    total = np.float32(0)
                    for k in range(count):
                        total += rows[6, k] * rows[a, k] * rows[b, k]
                    sums[quad, t, a, b] = total
    return sums


@kernel
def _quad_fits(sums: Array, noisiness: Array) -> tuple[Array, Array, Array]:
    """Each quad's ridge regression: its coefficients, its flanks' variances over the noise's, its misfit."""
    fits, shares, misfits = (
        np.zeros((5, *noisiness.shape)),
        np.zeros((2, *noisiness.shape)),
        np.zeros(noisiness.shape),
    )
    swept = np.zeros((6, 6))
    for quad in range(len(sums)):
        for t in range(sums.shape[1]):
            for a in range(6):
                for b in range(a + 1):
                    swept[a, b] = swept[b, a] = sums[quad, t, a, b]
            for k in range(5):  # Goodnight's sweep leaves the inverse, the solution and the misfit in place
                pivot = 1 / (
                    swept[k, k] + (noisiness[quad, t] / _SPREADS[k]) ** 2 + 1e-4 * sums[quad, t, 0, 0]
                )
                for a in range(6):
                    factor = swept[a, k] * pivot * (a != k)
                    for b in range(6):
                        swept[a, b] -= factor * swept[k, b] * (b != k)
                for a in range(6):
                    swept[a, k] = swept[k, a] = swept[a, k] * pivot
                swept[k, k] = -pivot
            fits[0, quad, t] = swept[0, 5]
            for k in range(1, 5):  # undo the ridge's pull, or lost tags would seem to keep some contrast
                kept = 1 + swept[k, k] * (noisiness[quad, t] / _SPREADS[k]) ** 2
                fits[k, quad, t] = swept[k, 5] / max(kept, 0.3 if k < 3 else 1e-3)
                shares[(k + 1) % 2, quad, t] = -swept[k, k] / max(kept, 1e-3)  # the flank's is written last
            misfits[quad, t] = max(swept[5, 5], 0.0)
    return fits, shares, misfits

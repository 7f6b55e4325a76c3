"""Smooth measurements through time, and bridge the frames that have none.

The prior is on differences: first ones for a drift, second ones for a trend, and second ones round a
closed loop for a cycle. Its precision is banded, and the banded Cholesky solve is the Kalman filter
followed by the backward (Rauch-Tung-Striebel) pass. Each measurement chooses the size of its differences,
and under "auto" their order, by marginal likelihood. Draws are smoothed with the prior's mean perturbed,
which makes them draws of the smoothed series.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array

MOTIONS = ("auto", "drift", "trend", "periodic")
_STEP_SIZES = np.geomspace(1e-3, 3, 22)  # of the typical change between frames
_LEAST_ERROR = 1e-3  # of that change; keeps the equations well conditioned
_BANDS = 5
_ENOUGH_FOR_A_SLOPE = 30  # frames; the slope is then known well enough to leave its error out


class _Differences(NamedTuple):
    """Row k is Σ_j weights[k, j] · x[frames[k, j]]. `learnt` rows have the estimated size; others, size 1."""

    frames: Array
    weights: Array
    learnt: Array


def _differences(times: Array, motion: str) -> _Differences:
    count, gaps = len(times), np.diff(times) / np.median(np.diff(times))
    frames = (np.arange(count)[:, None] + np.arange(3)) % count
    drift = np.array([-1, 1, 0]) / np.sqrt(gaps)[:, None]
    if motion == "drift" or count < 3:
        return _Differences(frames[:-1], drift, np.ones(count - 1, bool))
    before = np.append(gaps, 1.0)
    after = np.roll(before, -1)
    bends = np.array([1 / before, -1 / before - 1 / after, 1 / after]).T
    bends /= np.sqrt((before + after) / 2)[:, None]
    if motion == "periodic":
        return _Differences(frames, bends, np.ones(count, bool))
    return _Differences(frames[np.r_[0, : count - 2]], np.r_[drift[:1], bends[:-2]], np.arange(count - 1) > 0)


class _Smoother:
    """One series under one kind of difference, for every candidate size at once."""

    def __init__(self, rows: _Differences, values: Array, precision: Array) -> None:
        from scipy.linalg import cho_solve_banded, cholesky_banded

        count, self.rows, self.precision = len(values), rows, precision
        # In the order first, last, second, ... a closed loop is banded too.
        self.place = np.minimum(2 * np.arange(count), 2 * (count - np.arange(count)) - 1)
        self.sharpness = 1 / np.where(rows.learnt, _STEP_SIZES[:, None], 1.0)
        a, b = self.place[rows.frames][:, :, None], self.place[rows.frames][:, None]
        products = rows.weights[:, :, None] * rows.weights[:, None] * (a >= b)
        bands = np.zeros((2, _BANDS, count))
        np.add.at(bands, (rows.learnt[:, None, None] * 1, abs(a - b), np.minimum(a, b)), products)  # type: ignore[arg-type]
        bands[0, 0, self.place] += precision
        stacked = bands[0][:, None] + bands[1][:, None] / _STEP_SIZES[:, None] ** 2
        roots = cholesky_banded(stacked.reshape(_BANDS, -1), lower=True, check_finite=False)
        pull = np.tile((precision * values)[np.argsort(self.place)], len(_STEP_SIZES))
        means = cho_solve_banded((roots, True), pull, check_finite=False).reshape(-1, count)
        self.means, self.roots = means[:, self.place], roots.reshape(_BANDS, -1, count)
        changes = (self.means[:, rows.frames] * rows.weights).sum(2) * self.sharpness
        cost = (self.means - values) ** 2 @ precision + (changes**2).sum(1)
        volume = np.log(self.sharpness[:, : count - 1]).sum(1) - np.log(self.roots[0]).sum(1)
        # A prior that is flat in the size, not in its logarithm: few frames cannot show that nothing moves.
        self.scores = volume - cost / 2 + np.log(_STEP_SIZES)

    def smoothed(self, size: int, draws: Array, rng: np.random.Generator) -> Array:
        from scipy.linalg import cho_solve_banded

        pull = np.zeros(draws.shape)
        pull[self.place] = self.precision[:, None] * draws
        noise = rng.standard_normal((len(self.rows.frames), draws.shape[1])) * self.sharpness[size, :, None]
        for frames, weights in zip(self.rows.frames.T, self.rows.weights.T, strict=True):
            np.add.at(pull, self.place[frames], weights[:, None] * noise)
        return np.asarray(cho_solve_banded((self.roots[:, size], True), pull, check_finite=False)[self.place])


def _baseline(times: Array, values: Array, known: Array, motion: str) -> Array:
    """What the series varies about. A long one may drift about a steady growth."""
    degree = int(motion == "auto" and np.count_nonzero(known) >= _ENOUGH_FOR_A_SLOPE)
    times = times - times.mean()
    return np.asarray(np.polyval(np.polyfit(times[known], values[known], degree), times))


def smooth_series(
    times: Array, centre: Array, draws: Array, known: Array, motion: str, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The smoothed `centre` (frames, m) and `draws` (frames, draws, m).

    The frames' errors must be independent: add any that they share afterwards. Frames that are not `known`
    are bridged. With under two known frames nothing changes.
    """
    centre, draws = centre.astype(float), draws.astype(float)
    if np.count_nonzero(known) < 2:
        return centre, draws
    kinds = [_differences(times, kind) for kind in (("drift", "trend") if motion == "auto" else (motion,))]
    for k in range(centre.shape[1]):
        level, errors = _baseline(times, centre[:, k], known, motion), draws[:, :, k].std(1)
        steps = np.diff((centre[:, k] - level)[known])
        change = np.sqrt((steps**2).mean() + np.median(errors[known]) ** 2)
        if not change > 0:
            centre[:, k], draws[:, :, k] = level, level[:, None]
            continue
        values = np.where(known, centre[:, k] - level, 0) / change
        precision = np.where(known, np.maximum(errors / change, _LEAST_ERROR) ** -2.0, 0)
        smoothers = [_Smoother(rows, values, precision) for rows in kinds]
        scores = np.array([smoother.scores for smoother in smoothers])
        chances = np.exp(scores - scores.max())
        chances /= chances.sum()
        centre[:, k] = level + change * np.tensordot(chances, [s.means for s in smoothers], 2)
        own = np.where(known[:, None], draws[:, :, k] - level[:, None], 0) / change
        picks = np.searchsorted(np.cumsum(chances), (rng.permutation(own.shape[1]) + 0.5) / own.shape[1])
        for pick in np.unique(picks).tolist():
            kind, size = divmod(pick, len(_STEP_SIZES))
            own[:, picks == pick] = smoothers[kind].smoothed(size, own[:, picks == pick], rng)
        draws[:, :, k] = level[:, None] + change * own
    return centre, draws

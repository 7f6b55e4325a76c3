"""Refine the motion against the images, with each quad's life and the noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import Array
from .evidence import TURN, Evidence
from .gauge import Gauge
from .life import alive_probability
from .modes import Sites
from .options import TagOptions
from .reading import Reader, Reading
from .smoothing import Smoother

_MOST_ROUNDS, _LEARNING_ROUNDS = 10, 2
_LINKED = 0.15  # cells: the error of a candidate's place
_INDEPENDENT = 4  # frames' worth of a quad's candidates, whose errors persist
_STRAYED = 0.1  # cells: a whole track's distance from the wall's motion, at which it half belongs
_PINNED = 0.003  # cells
_LEAST_INFLATION = 2.0  # of the variance that white noise would give: interpolation and reweighting hide some
_LIVE_SHARE, _LIVE_SCORE = 0.7, 1.2  # a live quad's least contrast: over the wall's, and over its own error


class Refinement:
    def __init__(self, gauge: Gauge, times: Array, options: TagOptions, pins: Array) -> None:
        """`pins` are (2, quads, frames) displacements, NaN where there is none."""
        self.gauge, self.rho = gauge, options.rho
        self.smoother = Smoother(gauge, times, options.prior, np.isfinite(pins[0]).any(1))
        firmness = np.isfinite(pins) / _PINNED**2
        self.pins = Sites(firmness * np.nan_to_num(pins), np.concatenate([firmness, 0 * firmness[:1]]))
        self.inflation = _LEAST_INFLATION

    def start(self, series: Sequence[Array], moves: Array, linked: Array) -> None:
        """From (2, quads, frames) displacements, and the probability that each rests on a candidate.

        A quad at the wall's edge may have stayed with the tissue beyond; its track then fits no smooth wall.
        """
        weights, belonging = (linked + 0.02) * self.gauge.cover[:, None] ** 2, np.ones(len(linked))
        for turn in range(3):
            held = weights * belonging[:, None] * min(_INDEPENDENT / linked.shape[1], 1) / _LINKED**2
            self._solve(Sites(held * moves, np.array([held, held, 0 * held])), None if turn else moves)
            strayed = (((self.moves - moves) ** 2).sum(0) * weights).sum(1) / weights.sum(1)
            belonging = 1 / (1 + (strayed / _STRAYED**2) ** 2)
        self.early_links = early = linked[:, 1 : linked.shape[1] // 3 + 2].mean(1)  # few, in blood
        self._belonging = belonging * (early / (np.quantile(early, 0.8) + 1e-9)).clip(0.01, 1) ** 2
        self.readers = [Reader(self.gauge, images, self.rho, self._belonging) for images in series]

    def _solve(self, sites: Sites, present: Array | None) -> None:
        """Given the `present` motion, the prior's modes are found afresh."""
        self.sites = Sites(sites.pulls + self.pins.pulls, sites.curvature + self.pins.curvature)
        if present is not None:
            self.smoother.prepare(self.sites, present)
        self.coefficients = self.smoother.solve(self.sites)
        self.moves = self.smoother.design @ self.coefficients

    @property
    def jacobians(self) -> Array:
        """(2, 2, quads, frames): along each lattice axis, the derivative of each coordinate."""
        return np.asarray(self.gauge.slopes[:, None] @ self.coefficients + np.eye(2)[..., None, None])

    def rounds(self) -> Iterator[None]:
        for turn in range(_MOST_ROUNDS):
            self.evidence = evidence = self._weigh(self._read(max(0.4 * 0.5**turn, 0.1)), turn)
            before = evidence.errors(self.smoother.shown)
            self.alive = alive_probability(evidence.log_odds(before))
            precision = self.alive * TURN**2 * evidence.sharpness * np.sinc(2 * before).clip(0)
            self._solve(evidence.sites(precision), self.moves if turn <= _LEARNING_ROUNDS else None)
            if turn < _LEARNING_ROUNDS:
                self.smoother.learn(self.sites)
            errors = evidence.errors(self.smoother.shown)
            count = 2 * self.alive.sum()
            misfit = np.vdot(precision, errors**2) / max(count - self.smoother.freedom, 0.3 * count, 1)
            self.inflation = max(self.inflation * min(misfit, 3), _LEAST_INFLATION)
            change = np.vdot(precision, (errors - before) ** 2)
            yield
            if turn >= _LEARNING_ROUNDS and change < 0.5 * self.smoother.freedom:
                break

    def _read(self, leeway: float) -> Reading:
        """The first family of tags from the first series, and the second from the last."""
        readings = [reader.read(self.coefficients, leeway) for reader in self.readers]
        return Reading(*(np.array([a[0], b[1]]) for a, b in zip(readings[0], readings[-1], strict=True)))

    def _weigh(self, reading: Reading, turn: int) -> Evidence:
        crests, flanks = reading.crests, reading.flanks
        # What makes a quad too bright or too dark lies to one side of it, and so mimics a shift.
        variances = self.inflation * reading.variances + (reading.levels / 2) ** 2
        # The contrast that live tags would have: about that of the frames beside, and enough to be seen.
        padded = np.concatenate([crests[..., :1], crests, crests[..., -1:]], -1)
        contrast = np.maximum(
            (padded[..., 2:] + crests + padded[..., :-2]) / 3, _LIVE_SCORE * np.sqrt(variances)
        )
        cover = self.gauge.cover * self._belonging + 1e-9
        contrast = np.maximum(contrast, _LIVE_SHARE * (cover @ crests / cover.sum())[:, None])
        misses = -np.arctan2(flanks, crests) / TURN
        sharpness = contrast * np.hypot(crests, flanks) / variances
        (a, c), (b, d) = self.jacobians
        inverses = np.array([[d, -b], [-c, a]]) / np.maximum(a * d - b * c, 0.3)
        errors = misses + (inverses * (self.smoother.shown - self.moves)).sum(1)
        trust = self.rho.weight(TURN * errors * np.sqrt(sharpness) / (1 + 2 * 0.4**turn)).clip(0, 1)
        price = (trust * contrast**2 / variances).sum(0) / 2
        return Evidence(self.moves, misses, inverses, trust * sharpness, price)

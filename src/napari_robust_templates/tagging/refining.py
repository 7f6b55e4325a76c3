"""Refine the motion against the images, with each quad's life and the noise."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..shapes.priors import Prior
from .evidence import TURN, Evidence
from .gauge import Gauge, Reading
from .life import alive_probability
from .smoothing import Sites, Smoother

_MOST_ROUNDS, _LEARNING_ROUNDS = 12, 3
_LINKED = 0.1  # cells: the error of a candidate's place
_EDGE = 0.5
_TYP = 0.35
_FLOOR = 1
_PINNED = 0.03


class Refinement:
    def __init__(self, gauge: Gauge, times: Array, prior: Prior, rho: Rho, pins: Array) -> None:
        """`pins` are (2, quads, frames) displacements, NaN where there is none."""
        self.gauge, self.rho, self.smoother = gauge, rho, Smoother(gauge.basis, gauge.design, times, prior)
        firmness = np.isfinite(pins) / _PINNED**2
        self.pins = Sites(firmness * np.nan_to_num(pins), np.concatenate([firmness, 0 * firmness[:1]]))
        self.inflation = 1.5  # of the variance that white noise would give

    def start(self, moves: Array, linked: Array) -> None:
        """From (2, quads, frames) displacements, and the probability that each rests on a candidate."""
        weights = (linked + 0.02) * self.gauge.cover[:, None] / _LINKED**2
        self._solve(Sites(weights * moves, np.array([weights, weights, 0 * weights])), moves, False)

    def _solve(self, sites: Sites, present: Array, learn: bool) -> None:
        self.sites = Sites(sites.pulls + self.pins.pulls, sites.curvature + self.pins.curvature)
        self.coefficients = self.smoother.solve(self.sites, present, learn)
        self.moves = self.gauge.design @ self.coefficients

    @property
    def jacobians(self) -> Array:
        """(2, 2, quads, frames): along each lattice axis, the derivative of each coordinate."""
        return np.asarray(self.gauge.slopes[:, None] @ self.coefficients + np.eye(2)[..., None, None])

    def rounds(self) -> Iterator[None]:
        for turn in range(_MOST_ROUNDS):
            self.evidence = evidence = self._weigh(self.gauge.read(self.coefficients), turn)
            self.alive = alive_probability(evidence.log_odds(evidence.misses))
            precision = self.alive * TURN**2 * evidence.sharpness * np.sinc(2 * evidence.misses)
            self._solve(evidence.sites(precision), self.moves, turn < _LEARNING_ROUNDS)
            errors = evidence.errors(self.moves)
            self.residuals, count = errors * np.sqrt(precision), 2 * self.alive.sum()
            misfit = (self.residuals**2).sum() / max(count - self.smoother.freedom, 0.3 * count, 1)
            self.inflation = max(self.inflation * min(misfit, 3), 1)
            change = np.vdot(precision, (errors - evidence.misses) ** 2)
            yield
            if turn >= _LEARNING_ROUNDS - 1 and change < 0.5 * self.smoother.freedom:
                break

    def _weigh(self, reading: Reading, turn: int) -> Evidence:
        crests, flanks, variances = reading.crests, reading.flanks, self.inflation * reading.variances
        # An edge of the anatomy that runs along the tags mimics one of them.
        variances += (_EDGE * reading.slopes) ** 2
        # The contrast that live tags would have: about that of the frames beside, and enough to be seen.
        padded = np.concatenate([crests[..., :1], crests, crests[..., -1:]], -1)
        contrast = np.maximum((padded[..., 2:] + crests + padded[..., :-2]) / 3, _FLOOR * np.sqrt(variances))
        cover = self.gauge.cover
        contrast = np.maximum(contrast, _TYP * (cover @ crests / cover.sum())[:, None])
        misses = -np.arctan2(flanks, crests) / TURN
        sharpness = contrast * np.hypot(crests, flanks) / variances
        trust = self.rho.weight(TURN * misses * np.sqrt(sharpness) / (1 + 2 * 0.4**turn)).clip(0, 1)
        (a, c), (b, d) = self.jacobians
        inverses = np.array([[d, -b], [-c, a]]) / np.maximum(a * d - b * c, 0.3)
        price = (trust * contrast**2 / variances).sum(0) / 2
        return Evidence(self.moves, misses, inverses, trust * sharpness, price)

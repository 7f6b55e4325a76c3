"""One Markov chain over the labelling, the warp, the noise and the shares.

Given the labels the warp is Gaussian, and is drawn exactly. A component with heavy tails is written as a
mixture of Gaussians, so each pair also draws which of those it belongs to. The warp's smoothness and each
point's candidates stay as EM left them.
"""

from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..warps.regression import WarpFit
from .components import SCALES, gaussian_shares
from .em import Expected, Matcher, left_out
from .mixture import Offsets
from .relabelling import relabel

_LOOSEST = 32


class Chain:
    def __init__(self, matcher: Matcher, rng: np.random.Generator) -> None:
        self.matcher, self.rng, self.target = matcher, rng, matcher.sets.target
        self.mixture, self.columns = matcher.mixture, matcher.offsets.columns
        self._places = self.target.points[self.columns]
        self._shares = gaussian_shares(self.mixture.component, self.target.ndim)
        doubts = matcher.expected.doubts
        self.loosest = np.argsort(-doubts)[
            : min(np.count_nonzero(doubts > 0.5 * self.mixture.noise.mean()), _LOOSEST)
        ]
        # A pin that the warp cannot follow holds as loosely as it did in EM.
        self._slack = np.where(matcher.offsets.doubts > doubts, matcher.offsets.doubts, 0)
        self.loosest = self.loosest[self._slack[self.loosest] == 0]
        # The first labels are drawn with the noise doubled, so that the chains start apart.
        self.state = matcher.fit.draw(rng)
        self.slots, self._owners = np.full(len(self.columns), -1), np.full(len(self.target), -1)
        self.mixture = replace(self.mixture, noise=2 * self.mixture.noise)

    def sweep(self) -> None:
        rng, ndim, count = self.rng, self.target.ndim, len(self.slots)
        offsets = self.matcher.offsets._replace(
            gaps=self._places - self.state.moved[:, None], doubts=self._slack
        )
        odds, _, variances = self.mixture.odds(offsets, self.target)
        relabel(odds, self.columns, self.slots, self._owners, rng.random((count, 4)))
        rows = np.flatnonzero(self.slots >= 0)
        gaps, variances = (
            offsets.gaps[rows, self.slots[rows]],
            np.broadcast_to(variances, offsets.gaps.shape)[rows, self.slots[rows]],
        )
        logs = (
            np.log(self._shares + 1e-300)
            - ((gaps**2 / variances).sum(1)[:, None] / SCALES + ndim * np.log(SCALES)) / 2
        )
        scales = SCALES[(logs + rng.gumbel(size=logs.shape)).argmax(1)]
        noise = self.matcher.mixture.noise
        if offsets.covariances is None:  # EM's estimate counts as two pairs, and keeps exact data off zero
            noise = ((1 / scales) @ (gaps**2 * self.mixture.noise / variances) + 2 * noise) / rng.chisquare(
                len(rows) + 2, ndim
            )
        share, explained = (
            min(rng.beta(len(rows) + 1, n - len(rows) + 1), 0.995) for n in (count, len(self.target))
        )
        variances = variances + noise - self.mixture.noise
        self.mixture = replace(self.mixture, noise=noise, share=share, explained=explained)
        destinations, precision = self.state.moved.copy(), np.zeros(count)
        destinations[rows], precision[rows] = (
            self._places[rows, self.slots[rows]],
            1 / (scales * variances.mean(1)),
        )
        self.state = self._fit_freely(offsets, destinations, precision).draw(rng)

    def _fit_freely(self, offsets: Offsets, destinations: Array, precision: Array) -> WarpFit:
        """Fit the warp, after the loosest points have drawn their partners with it integrated out.

        Such a point bends the warp to itself, so given the warp it could never change its mind.
        """
        model, rows = self.matcher.model, self.loosest
        while True:
            fit = model.fit(destinations, precision, learn=False)
            if not len(rows):
                return fit
            variances = fit.variances_at(self.matcher.sets.source.points[self.matcher.rows[rows]])
            fitted = Expected(fit.moved[rows], variances)
            places, doubts = left_out(fitted, destinations[rows], precision[rows], 1e-6)[0]
            own = offsets.take(rows)._replace(gaps=self._places[rows] - places[:, None], doubts=doubts)
            odds, _, spreads = self.mixture.odds(own, self.target)
            holders = self._owners[own.columns]
            odds = np.column_stack([odds * ((holders < 0) | (holders == rows[:, None])), np.ones(len(rows))])
            slots = (odds.cumsum(1) < self.rng.random((len(rows), 1)) * odds.sum(1, keepdims=True)).sum(1)
            slots[slots >= own.columns.shape[1]] = -1
            if (slots == self.slots[rows]).all():
                return fit
            # Those after the first that changes must draw again, from the new fit.
            first = int((slots != self.slots[rows]).argmax())
            row, slot, rows = rows[first], slots[first], rows[first + 1 :]
            self._owners[self._owners == row], self.slots[row], precision[row] = -1, slot, 0
            if slot >= 0:
                self._owners[self.columns[row, slot]], destinations[row] = row, self._places[row, slot]
                precision[row] = 1 / (spreads[first, slot % spreads.shape[1]].mean() - own.doubts[first])

"""EM for the warp, the labels and the noise together.

Each source point is expected where the warp fitted to all the *other* points would put it, within that
warp's own uncertainty. So no pair can vouch for itself, the probabilities are honest, and a match can spread
from a small seed: points join as soon as their place is known to within the spacing.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..warps.regression import WarpFit, WarpModel
from .attributes import Attributes
from .cloud import Cloud
from .mixture import MOST_ODDS, Mixture, sites

FEW_CANDIDATES, MANY_CANDIDATES = 4, 64
_FIRST_DOUBT, _MOST_DOUBT = 0.2, 0.5  # spacings, at which a point may join; more is allowed if growth stalls
_GROWTH = 2.5  # points that may take part, for each pair so far
_NEIGHBOURS, _COMPANY = 12, 0.65  # they must match at this share of the rate that good places reach
_PATIENCE = 10  # rounds without better odds
_SETTLED = 0.15  # a root-mean-square move, over the noise


class Sets(NamedTuple):
    source: Cloud
    target: Cloud
    attributes: Attributes


class Expected(NamedTuple):
    places: Array
    doubts: Array  # variances


def left_out(fitted: Expected, destinations: Array, precision: Array, least: float) -> tuple[Expected, Array]:
    """Each point's place without its own say; and the others' share of its precision, at least `least`."""
    left = np.maximum(1 - precision * fitted.doubts, least)
    return Expected(destinations + (fitted.places - destinations) / left[:, None], fitted.doubts / left), left


class Matcher:
    """The state of EM over some `rows` of the source."""

    fit: WarpFit

    def __init__(
        self, sets: Sets, rows: Array, model: WarpModel, mixture: Mixture, expected: Expected
    ) -> None:
        self.sets, self.rows, self.model, self.mixture, self.expected = sets, rows, model, mixture, expected
        self.columns = np.zeros((len(rows), 0), np.intp)
        self._asked_at, self._slack = np.zeros(expected.places.shape), np.zeros(len(rows))
        self._doubt_allowed = _FIRST_DOUBT
        self.log_odds, self.matched, self.joined, self._fit_odds = -math.inf, 0.0, 0, 0.0

    @property
    def noise(self) -> float:
        return math.sqrt(self.mixture.noise.mean())

    def rounds(self, most: int) -> Iterator[None]:
        """Improve the match until it settles, pausing after each round."""
        best, idle, before = -math.inf, 0, self.expected.places
        for _ in range(most):
            noise, joined, places = self.noise, self.joined, self.expected.places
            self.expect()
            self.maximise()
            yield
            best, idle = (self.log_odds, 0) if self.log_odds > best + 0.5 else (best, idle + 1)
            if idle >= _PATIENCE:  # as when a wrong seed wanders
                break
            # A point at a threshold can flip in and out for ever, so look two rounds back as well.
            move = min(((self.expected.places - x)[self.active] ** 2).mean() for x in (places, before))
            before = places
            # Where the noise nears the spacing, a small move still changes labels.
            settled = min(_SETTLED * noise, 0.006 * self.sets.target.spacing)
            if self.joined > joined + 0.01 * self.joined:
                continue
            if self.joined < 0.99 * len(self.rows) and self._doubt_allowed < _MOST_DOUBT:
                self._doubt_allowed *= 1.2
            elif abs(math.log(self.noise / noise)) < 0.02 and move < settled**2:
                break
            if self.joined > 0.8 * len(self.rows) and self.mixture.share * len(self.rows) < 0.1 * min(
                len(self.rows), len(self.sets.target)
            ):
                break

    def anneal(self, noises: Array) -> Iterator[None]:
        """Rounds in which the noise is made to fall, and nearly every point must find a place."""
        ratio = len(self.rows) / len(self.sets.target)
        for noise in noises:
            variances = np.full(self.sets.target.ndim, noise**2)
            self.mixture = Mixture(self.mixture.component, variances, 0.9, 0.9 * min(ratio, 1), 0.0)
            self.expected = self.expected._replace(doubts=0 * self.expected.doubts)
            self.expect()
            self._steer(1.0, 0.5, learn=False)
            yield

    def insist(self, most: int) -> Iterator[None]:
        """Rounds in which every point of the smaller set must find a partner, and the noise finds its level.

        Where noise exceeds the spacing, a free outlier class prefers a few close pairs that met by chance.
        """
        ratio = len(self.rows) / len(self.sets.target)
        for _ in range(most):
            noise, shares = self.noise, (0.99 * min(1 / ratio, 1), 0.99 * min(ratio, 1))
            self.mixture = Mixture(self.mixture.component, self.mixture.noise, *shares, 0.0)
            self.expect(everyone=True)
            self.mixture = self.mixture.learnt(self.offsets, self.found, self.sets.target, whole=False)
            self._steer(1.0, 0.5)
            yield
            if abs(math.log(self.noise / noise)) < 0.002:
                break

    def expect(self, everyone: bool = False) -> None:
        target, (places, doubts) = self.sets.target, self.expected
        known = doubts < max(self._doubt_allowed * target.spacing, self.noise) ** 2
        # The smoothness is learnt on the way, so the match must not outrun its evidence.
        if (most := round(_GROWTH * self.matched) + 20) < len(doubts):
            known &= doubts <= np.partition(doubts, most)[most]
        known[doubts.argmin()] = True
        self.active = active = np.flatnonzero(known | everyone)
        self._find_candidates(active)
        self.offsets = self.sets.attributes.offsets(
            self.rows[active],
            self.columns[active],
            places[active],
            doubts[active],
            getattr(self, "fit", None),
        )
        self.found = self.mixture.expect(self.offsets, target, 100 if everyone else 12)
        self.matched, self.joined = float(self.found.chances.sum()), len(active)
        self.log_odds = (
            self.found.log_odds
            + self._fit_odds
            - len(self.sets.attributes.extras.pinned) * math.log(MOST_ODDS / 30)
        )

    def maximise(self) -> None:
        whole = self.joined > 0.8 * len(self.rows)
        self.sets.attributes.learn(self.found)
        self.mixture = self.mixture.learnt(self.offsets, self.found, self.sets.target, whole)
        self._steer(self.in_good_company(), 0.25)

    def _steer(self, trust: Array | float, least_curvature: float, learn: bool = True) -> None:
        shifts, precisions = sites(self.offsets, self.found, least_curvature)
        destinations, precision = self.expected.places.copy(), np.zeros(len(self.rows))
        destinations[self.active] += shifts
        precision[self.active] = precisions * trust
        self.bend(destinations, precision, learn)

    @cached_property
    def _neighbours(self) -> Array:
        cloud = Cloud(self.sets.source.points[self.rows])
        return cloud.nearest(cloud.points, _NEIGHBOURS)[1]

    def in_good_company(self) -> Array:
        """Which points have neighbours that find partners too.

        Where the warp has gone astray a few points still meet targets by chance, and would hold it there.
        """
        rates = _matching_rates(self.found.chances.sum(1), self.active, self._neighbours)
        return np.asarray(rates >= _COMPANY * np.sort(rates)[len(rates) * 3 // 4])

    def bend(self, destinations: Array, precision: Array, learn: bool = True) -> None:
        """Fit the warp, and find where each point would be expected without its own say."""
        self.fit = fit = self.model.fit(destinations, precision, learn)
        self.destinations, self.precision = destinations, precision
        self.expected, left = left_out(Expected(fit.moved, fit.variances), destinations, precision, 1e-3)
        places = self.expected.places
        # Turns the product of the points' separate odds into the odds of them all together.
        misses = np.vecdot(places - destinations, places - destinations)
        self._fit_odds = (
            fit.log_evidence + (precision * left @ misses - places.shape[1] * np.log(left).sum()) / 2
        )
        # That holds once the rounds have settled. In any case each freedom of the warp has its price.
        self._fit_odds = min(self._fit_odds, -places.shape[1] * (1 - left).sum() / 2)

    def _find_candidates(self, active: Array) -> None:
        """Ask the tree again only for points that have moved far enough for their candidates to change."""
        target, places = self.sets.target, self.expected.places[active]
        within = (3.5 * self.noise / target.spacing) ** target.ndim * (2 * target.ndim)
        count = min(
            FEW_CANDIDATES * 2 ** max(math.ceil(math.log2(within / FEW_CANDIDATES + 1e-9)), 0),
            MANY_CANDIDATES,
            len(target),
        )
        if count != self.columns.shape[1]:
            self.columns, self._slack = (
                np.zeros((len(self.rows), count), np.intp),
                np.full(len(self.rows), -1.0),
            )
        moves = places - self._asked_at[active]
        stale = active[np.vecdot(moves, moves) > self._slack[active]]
        if len(stale):
            self._asked_at[stale] = self.expected.places[stale]
            distances, self.columns[stale] = target.nearest(self._asked_at[stale], count)
            self._slack[stale] = (0.2 * np.minimum(distances[:, -1], 2 * target.spacing)) ** 2


@kernel
def _matching_rates(matched: Array, active: Array, neighbours: Array) -> Array:
    """For each active point, the mean of `matched` over its active neighbours."""
    chances, tried, rates = np.zeros(len(neighbours)), np.zeros(len(neighbours)), np.zeros(len(active))
    for k in range(len(active)):
        chances[active[k]], tried[active[k]] = matched[k], 1
    for k in range(len(active)):
        total = count = 0.0
        for other in neighbours[active[k]]:
            total, count = total + chances[other], count + tried[other]
        rates[k] = total / max(count, 1.0)
    return rates

"""What is known of the points besides their places: features, directions, covariances, pins and bans."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import i0e, ndtri

from ..core.errors import Array
from ..core.storage import Stored
from ..warps.regression import WarpFit
from .mixture import Expectation, Offsets

_SURE = 1e12
_ODD_SHARE = 0.03  # of partners whose features or directions have nothing in common


@dataclass(frozen=True, eq=False)
class Extras(Stored):
    """Each of the first three is (the source's, the target's) or None. The others are (k, 2) rows."""

    features: tuple[Array, Array] | None
    directions: tuple[Array, Array] | None
    covariances: tuple[Array, Array] | None
    pinned: Array
    forbidden: Array


class Attributes:
    """Turns the extras into odds, and learns from the pairs how far partners' features agree."""

    def __init__(self, source: Array, target: Array, extras: Extras) -> None:
        self.source, self.target, self.extras = source, target, extras
        self._scores = extras.features and tuple(map(_normal_scores, extras.features))
        self.correlations = np.full(extras.features[0].shape[1] if extras.features else 0, 0.5)
        self.concentration = 2.0
        self._partner, self._reserved = np.full(len(source), -1), np.zeros(len(target), bool)
        self._partner[extras.pinned[:, 0]], self._reserved[extras.pinned[:, 1]] = extras.pinned[:, 1], True

    def offsets(
        self, rows: Array, columns: Array, places: Array, doubts: Array, fit: WarpFit | None
    ) -> Offsets:
        extras, covariances = self.extras, None
        odds: Array | float = 1.0
        if len(extras.pinned):
            partners = self._partner[rows]
            held = partners >= 0
            columns[held, 0] = partners[held]
            odds = np.where(held[:, None] | self._reserved[columns], 0.0, 1.0)
            odds[held, 0] = _SURE
            # A pin holds however far away its partner lies.
            gaps = self.target[partners] - places
            doubts = np.where(held, np.maximum(doubts, np.vecdot(gaps, gaps) / 9), doubts)
        if len(extras.forbidden):
            keys = extras.forbidden @ [len(self.target), 1]
            odds = odds * ~np.isin(rows[:, None] * len(self.target) + columns, keys)
        if self._scores:
            odds = odds * self._feature_odds(rows, columns)
        if fit is not None and (extras.directions or extras.covariances):
            jacobians = fit.warp.jacobian(self.source[rows])
            if extras.directions:
                odds = odds * self._direction_odds(jacobians, rows, columns, *extras.directions)
            if extras.covariances:
                carried = jacobians @ extras.covariances[0][rows] @ jacobians.mT
                covariances = carried[:, None] + extras.covariances[1][columns]
        return Offsets(columns, self.target[columns] - places[:, None], doubts, covariances, odds)

    def _feature_odds(self, rows: Array, columns: Array) -> Array:
        """A Gaussian copula for each feature, so that only its ranks matter."""
        assert self._scores
        ours, theirs, r = self._scores[0][rows, None], self._scores[1][columns], self.correlations
        self._products, self._squares = ours * theirs, (ours**2 + theirs**2) / 2
        logs = (r * self._products - r**2 * self._squares) / (1 - r**2) - np.log1p(-(r**2)) / 2
        return np.asarray((_ODD_SHARE + (1 - _ODD_SHARE) * np.exp(logs)).prod(2))

    def _direction_odds(
        self, jacobians: Array, rows: Array, columns: Array, ours: Array, theirs: Array
    ) -> Array:
        """Watson's distribution for the angle between two lines, against a uniform one."""
        carried = (jacobians @ ours[rows, :, None])[..., 0]
        self._sines = (
            1 - np.vecdot(carried[:, None], theirs[columns]) ** 2 / np.vecdot(carried, carried)[:, None]
        )
        k = self.concentration
        mean = (
            i0e(k / 2)
            if ours.shape[1] == 2
            else np.exp(k * (np.linspace(0.0005, 0.9995, 1000) ** 2 - 1)).mean()
        )
        return np.asarray(_ODD_SHARE + (1 - _ODD_SHARE) * np.exp(-k * self._sines) / mean)

    def learn(self, found: Expectation) -> None:
        chances = found.chances.ravel()
        if self._scores:
            products, squares = (
                chances @ x.reshape(len(chances), -1) for x in (self._products, self._squares)
            )
            self.correlations = ((products + 2.5) / (squares + 5)).clip(0, 0.98)
        if hasattr(self, "_sines"):
            ndim, scatter = self.source.shape[1], (chances @ self._sines.ravel() + 0.3) / (chances.sum() + 1)
            # Exact for close agreement, and zero where the lines are unrelated.
            self.concentration = max(
                (ndim - 1) / 2 / scatter * math.sqrt(max(1 - (scatter * ndim / (ndim - 1)) ** 2, 0)), 0
            )


def _normal_scores(features: Array) -> Array:
    ordered = np.sort(features, 0)
    ranks = [
        sum(o.searchsorted(f, side) for side in ("left", "right"))
        for o, f in zip(ordered.T, features.T, strict=True)
    ]
    return np.asarray(ndtri(np.transpose(ranks) / (2 * len(features))))

"""Kent's mixture: each target point is a moved source point plus noise, or belongs to an outlier class.

A source point has a partner with probability `share`. The outlier class has the target's own local density,
times the share of it left unexplained. So a pair's odds against both points being alone are

    share · density(offset) / ((1 - share) · (1 - explained) · local density).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from .cloud import Cloud
from .components import Component
from .labels import propagate

MOST_ODDS = 1e9
_LEAST_NOISE = 1e-3  # of the spacing


class Offsets(NamedTuple):
    """(sources, candidates, ...) from where each source is expected to each of its candidates."""

    columns: Array
    gaps: Array
    doubts: Array  # (sources,) the variance of that expectation
    covariances: Array | None = None  # the two points' own, summed
    extra_odds: Array | float = 1.0  # from features, pins and forbidden pairs

    def take(self, rows: Array) -> Offsets:
        return Offsets(*(part[rows] if isinstance(part, np.ndarray) else part for part in self))  # type: ignore[arg-type]


class Expectation(NamedTuple):
    """The E-step."""

    odds: Array
    chances: Array
    weights: Array  # robust
    precisions: Array  # (sources, candidates) of each offset, robustly weighted
    variances: Array  # (sources, 1 or candidates, ndim) of each offset, unweighted
    log_odds: float  # of the whole, against two unrelated sets


@dataclass(frozen=True)
class Mixture:
    component: Component
    noise: Array  # (ndim,) variances
    share: float = 0.7
    explained: float = 0.0
    clustered: float = 0.9  # the share of the outliers that follow the target's density; the rest are uniform

    def outliers(self, target: Cloud) -> Array:
        """Their density at each target point, if no point had a partner."""
        return np.asarray(self.clustered * target.density + (1 - self.clustered) * target.mean_density)

    def odds(self, offsets: Offsets, target: Cloud) -> tuple[Array, Array, Array]:
        """Each pair's odds, robust weight and variances."""
        gaps, variances = offsets.gaps, self.noise + offsets.doubts[:, None, None]
        if offsets.covariances is None:
            squares, sizes = (gaps**2 @ (1 / variances).mT)[..., 0], variances.prod(2)
        else:
            matrices = offsets.covariances + variances[..., None] * np.eye(target.ndim)
            squares = np.vecdot(gaps, np.linalg.solve(matrices, gaps[..., None])[..., 0])
            sizes, variances = np.linalg.det(matrices), matrices.diagonal(0, 2, 3)
        rows, prior = self.component.rows(squares), self.share / ((1 - self.share) * (1 - self.explained))
        odds = (
            self.component.densities[rows] * (prior / np.sqrt(sizes)) / self.outliers(target)[offsets.columns]
        )
        return np.minimum(odds * offsets.extra_odds, MOST_ODDS), self.component.weights[rows], variances

    def expect(self, offsets: Offsets, target: Cloud, sweeps: int) -> Expectation:
        odds, weights, variances = self.odds(offsets, target)
        chances, log_sum = propagate(odds, offsets.columns, len(target), sweeps)
        alone = len(odds) * math.log1p(-self.share)
        outliers = len(target) * (self.explained + math.log1p(-self.explained))
        outliers += np.log(self.outliers(target) / target.mean_density).sum() - target.clustering
        # Heavy tails belong to the noise, not to the doubt about the place.
        doubts = offsets.doubts[:, None]
        precisions = weights / (weights * doubts + variances.sum(2) / target.ndim - doubts)
        return Expectation(odds, chances, weights, precisions, variances, log_sum + alone + outliers)

    def learnt(self, offsets: Offsets, found: Expectation, target: Cloud, whole: bool) -> Mixture:
        """The M-step for the noise and, if the `whole` source took part, the shares."""
        chances, variances = found.chances, found.variances
        weighted = chances * found.weights
        if variances.shape[1] == 1:
            squares, counts = weighted[:, None] @ offsets.gaps**2, chances.sum(1)[:, None, None]
        else:
            squares, counts = weighted[..., None] * offsets.gaps**2, chances[..., None]
        # Fisher scoring, with each axis drawn a little towards the others.
        information = (counts / variances**2).sum((0, 1)) + 0.5 / self.noise**2
        wanted = self.noise + ((squares - counts * variances) / variances**2).sum((0, 1)) / information
        wanted, matched = wanted.clip(0.3 * self.noise, 3 * self.noise), float(chances.sum())
        noise = np.maximum(
            wanted + (wanted.mean() - wanted) * 10 / (10 + matched), (_LEAST_NOISE * target.spacing) ** 2
        )
        if not whole:
            return replace(self, noise=noise)
        share, explained = (min((matched + 1) / (n + 2), 0.995) for n in (len(chances), len(target)))
        alone = np.maximum(1 - np.bincount(offsets.columns.ravel(), chances.ravel(), len(target)), 0)
        clustered = (alone @ (self.clustered * target.density / self.outliers(target)) + 0.5) / (
            alone.sum() + 1
        )
        return Mixture(self.component, noise, share, explained, float(clustered))


def sites(offsets: Offsets, found: Expectation, least_curvature: float) -> tuple[Array, Array]:
    """What each source's candidates say of its place, as one Gaussian: its offset and its precision.

    Rival candidates widen it, so that an ambiguous point does not steer the warp.
    """
    pulls, ndim = found.chances * found.precisions, offsets.gaps.shape[2]
    slope, most = (pulls[:, None] @ offsets.gaps)[:, 0], pulls.sum(1)
    scatter = np.vecdot(pulls * found.precisions, np.vecdot(offsets.gaps, offsets.gaps)) - np.vecdot(
        slope, slope
    )
    curvature = np.maximum(most - scatter / ndim, least_curvature * most)
    curvature *= found.chances.sum(1) > 0.01
    precision = curvature / np.maximum(1 - curvature * offsets.doubts, 0.02)
    return slope / np.where(curvature > 0, curvature, np.inf)[:, None], precision

"""The numbers that sum up a match of two point sets."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array
from ..matching.posterior import MatchPosterior
from ..matching.result import PointMatch
from .overviews import measures
from .wording import unit_symbol

if TYPE_CHECKING:
    import pandas as pd


def overview(result: PointMatch | MatchPosterior, level: float) -> "pd.DataFrame":
    if isinstance(result, PointMatch):
        return measures(np.nan, pairs=(len(result.pairs), ""), noise=(_noise(result), result.unit))
    units = {"pairs": "", "noise": result.fit.unit}
    rows = {k: (result.traces[k].mean(), unit, *result.interval(k, level)) for k, unit in units.items()}
    return measures(level, **rows)


def match_facts(match: PointMatch, pairs: int) -> str:
    """As in "180 pairs; 20 source and 12 target points unmatched. Noise 0.52 px."."""
    alone = f"{len(match.source) - pairs:,} source and {len(match.target) - pairs:,} target points unmatched"
    return f"{pairs:,} pairs; {alone}. Noise {_noise(match):.2g} {unit_symbol(match.unit)}."


def pair_residuals(match: PointMatch, pairs: Array) -> Array:
    """The length of each pair's offset, in standard deviations of the noise and the points' own errors."""
    if not len(pairs):
        return np.zeros(0)
    ours, theirs = pairs.T
    gaps, spread = match.target[theirs] - match.warp(match.source[ours]), np.diag(match.noise**2)
    if own := match.extras.covariances:
        jacobians = match.warp.jacobian(match.source[ours])
        spread = spread + jacobians @ own[0][ours] @ jacobians.mT + own[1][theirs]
    return np.asarray(np.sqrt(np.vecdot(gaps, np.linalg.solve(spread, gaps[..., None])[..., 0])))


def _noise(match: PointMatch) -> float:
    return float(np.sqrt(np.mean(match.noise**2)))

"""The result of sampling a match, and its summaries."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.results import Result, Verdict
from ..posterior import summaries
from ..posterior.diagnostics import Diagnostics
from ..posterior.options import ChainOptions
from ..posterior.traces import Traced
from ..warps.base import Warp
from .result import PointMatch, pair_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class MatchPosterior(Result, Traced):
    """The labelling's fields are as in `PointMatch`, with probabilities counted over the draws."""

    fit: PointMatch
    pairs: Array
    probability: Array
    source_unmatched: Array
    target_unmatched: Array
    warps: tuple[Warp, ...]  # evenly spaced draws
    uncertainty: Array
    traces: dict[str, Array]  # each (chains, draws per chain, ...)
    diagnostics: Diagnostics
    verdict: Verdict
    options: ChainOptions
    version: str

    def __repr__(self) -> str:
        chains = f"R-hat {self.diagnostics.max_rhat:.3f}"
        return f"<MatchPosterior: {len(self.pairs)} pairs, {chains}; {self.verdict}>"

    @property
    def warp(self) -> Warp:
        return self.fit.warp

    @cached_property
    def table(self) -> "pd.DataFrame":
        return pair_table(self.fit, self)

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> MatchPosterior:
        """Sample the same match afresh."""
        return self.fit.sample(draws, seed, **options)

    def spread(self, points: Any) -> tuple[Array, Array]:
        """The mean and the covariance of where (..., ndim) source points lie in the target."""
        points = finite_array(points, "points")
        centre = self.warp(points)
        first, second = np.zeros(centre.shape), np.zeros((*centre.shape, centre.shape[-1]))
        for warp in self.warps:
            shift = warp(points) - centre
            first += shift / len(self.warps)
            second += shift[..., None] * shift[..., None, :] / len(self.warps)
        return centre + first, second - first[..., None] * first[..., None, :]

    def ellipses(self, points: Any, level: float = 0.95) -> tuple[Array, Array]:
        """Centres, and semi-axes as rows, of the ellipses that hold the mapped points at `level`."""
        centres, covariances = self.spread(points)
        return centres, summaries.ellipse_axes(covariances, level)

    def interval(self, measure: str | Callable[[Warp], Any], level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) for "pairs" (their number), "noise", or a function of one drawn warp."""
        if callable(measure):
            values = np.array([measure(warp) for warp in self.warps], float)
        elif measure in ("pairs", "noise"):
            values = self.traces[measure].ravel()
        else:
            raise InputError(f"measure must be 'pairs', 'noise' or a function of a warp; got {measure!r}.")
        return summaries.bounds(values, level)

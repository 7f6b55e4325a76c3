"""The result of `match_points`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array
from ..core.results import Result, Verdict
from ..core.running import Steps, finish
from ..posterior.options import ChainOptions
from ..warps.base import Warp
from .attributes import Extras
from .options import MatchOptions
from .solving import Solved, solve

if TYPE_CHECKING:
    import pandas as pd

    from .posterior import MatchPosterior


@dataclass(frozen=True, eq=False, repr=False)
class PointMatch(Result):
    """One-to-one pairs and the warp between two sets. Lengths are in the target's `unit`."""

    source: Array
    target: Array
    pairs: Array  # (k, 2) source row, target row
    probability: Array  # (k,)
    source_unmatched: Array  # (n,) the probability that each has no partner
    target_unmatched: Array
    warp: Warp
    uncertainty: Array  # (n,) the standard deviation of a coordinate of warp(source)
    noise: Array  # (ndim,) that of a pair's offset, beyond the points' own covariances
    log_odds: float  # against two unrelated sets
    verdict: Verdict
    unit: str
    source_unit: str
    extras: Extras
    start: Warp | None
    options: MatchOptions
    version: str

    def __repr__(self) -> str:
        counts = f"{len(self.pairs)} pairs of {len(self.source)} and {len(self.target)} points"
        return f"<PointMatch: {counts}; {self.verdict}>"

    @cached_property
    def table(self) -> "pd.DataFrame":
        """The pairs, with their probabilities."""
        return pair_table(self, self)

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> "MatchPosterior":
        """Draw warps and labellings together, by MCMC. `options` are the other fields of `ChainOptions`."""
        return finish(self.sample_steps(draws, seed, **options))

    def sample_steps(self, draws: int = 1000, seed: int = 0, **options: Any) -> "Steps[MatchPosterior]":
        """`sample` as a generator of progress, whose previews are `sampling.Preview`s."""
        from .sampling import sample_steps

        return on_one_blas_thread(sample_steps(self, ChainOptions(draws, seed, **options)))

    @cached_property
    def solved(self) -> Solved:
        """The solver's state. It is not saved, so a loaded match solves again."""
        steps: Any = solve(self.source, self.target, self.extras, self.start, self.options)
        return finish(on_one_blas_thread(steps))


def pair_table(match: PointMatch, labels: "PointMatch | MatchPosterior") -> "pd.DataFrame":
    """A row for each pair, then for each point left alone. `probability` is that of what the row says."""
    import pandas as pd

    ours, theirs = labels.pairs.T
    lone_source = np.setdiff1d(np.arange(len(match.source)), ours, assume_unique=True)
    lone_target = np.setdiff1d(np.arange(len(match.target)), theirs, assume_unique=True)
    source = np.concatenate([ours, lone_source, np.full(len(lone_target), -1)])
    target = np.concatenate([theirs, np.full(len(lone_source), -1), lone_target])
    here = np.where(source[:, None] < 0, np.nan, match.source[source])
    there = np.where(target[:, None] < 0, np.nan, match.target[target])
    chances = labels.probability, labels.source_unmatched[lone_source], labels.target_unmatched[lone_target]
    axes = "zyx"[-here.shape[1] :]
    return pd.DataFrame(
        {
            "source": pd.arrays.IntegerArray(source, source < 0),
            "target": pd.arrays.IntegerArray(target, target < 0),
            "probability": np.concatenate(chances),
            **{f"source_{axis}": values for axis, values in zip(axes, here.T, strict=True)},
            **{f"target_{axis}": values for axis, values in zip(axes, there.T, strict=True)},
            "residual": np.linalg.norm(match.warp(here) - there, axis=1),
            "warp_sd": np.where(source < 0, np.nan, labels.uncertainty[source]),
            "unit": match.unit,
        }
    )

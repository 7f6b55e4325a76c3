"""A few measurements that sum up any result."""

from functools import singledispatch
from typing import TYPE_CHECKING, Any

import numpy as np

from ..gels.result import GelMatch
from ..matching.posterior import MatchPosterior
from ..matching.result import PointMatch
from .wording import unit_symbol

if TYPE_CHECKING:
    import pandas as pd


@singledispatch
def overview(result: Any, level: float) -> "pd.DataFrame":
    """A row for each measure: its estimate, low, high, unit and level. With no interval, those are NaN."""
    return result.table_at(level) if hasattr(result, "table_at") else result.table


@overview.register(PointMatch)
def _of_match(result: PointMatch, level: float) -> "pd.DataFrame":
    return _table(np.nan, pairs=(len(result.pairs), ""), noise=(_noise(result), result.unit))


@overview.register(MatchPosterior)
def _of_posterior(result: MatchPosterior, level: float) -> "pd.DataFrame":
    units = {"pairs": "", "noise": result.fit.unit}
    rows = {k: (result.traces[k].mean(), unit, *result.interval(k, level)) for k, unit in units.items()}
    return _table(level, **rows)


@overview.register(GelMatch)
def _of_gels(result: GelMatch, level: float) -> "pd.DataFrame":
    return _table(np.nan, spots=(len(result.spots), ""), matched_gels=(result.matched.sum(), ""))


def match_facts(match: PointMatch, pairs: int) -> str:
    """As in "180 pairs; 20 source and 12 target points unmatched. Noise 0.52 px."."""
    alone = f"{len(match.source) - pairs:,} source and {len(match.target) - pairs:,} target points unmatched"
    return f"{pairs:,} pairs; {alone}. Noise {_noise(match):.2g} {unit_symbol(match.unit)}."


def _noise(match: PointMatch) -> float:
    return float(np.sqrt(np.mean(match.noise**2)))


def _table(level: float, **rows: tuple[Any, ...]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(
        [(*row, np.nan, np.nan)[:4] for row in rows.values()], pd.Index(rows, name="measure")
    )
    table.columns = pd.Index(["estimate", "unit", "low", "high"])
    return table[["estimate", "low", "high", "unit"]].assign(level=level)

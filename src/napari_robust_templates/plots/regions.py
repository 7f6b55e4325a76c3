"""The overview of segmented regions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from ..regions.posterior import RegionPosterior
    from ..regions.result import Regions


def overview(result: "Regions | RegionPosterior", level: float) -> "pd.DataFrame":
    """The image's totals. The size comes first, since the count has no interval."""
    table = result.summary_at(level)
    return table.iloc[[1, 0, *range(2, len(table))]]

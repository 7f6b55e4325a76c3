"""A few measurements that sum up any result."""

from functools import singledispatch
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.results import home_of

if TYPE_CHECKING:
    import pandas as pd

# The module here that defines `overview` for each kind of result whose table is not a list of measures.
# By name, so that one kind does not load the others.
_HOMES = {
    "TrainedModel": "models",
    "PointMatch": "matches",
    "MatchPosterior": "matches",
    "GelMatch": "gels",
    "GelSpots": "gels",
    "SliceResult": "tags",
    "TagStack": "tags",
    "Objects": "objects",
    "Regions": "regions",
    "RegionPosterior": "regions",
    "Group": "groups",
    "GroupPosterior": "groups",
    "AppearanceModel": "groups",
    "AppearanceFit": "groups",
    "Structures": "geometry",
    "Drift": "geometry",
}


@singledispatch
def overview(result: Any, level: float) -> "pd.DataFrame":
    """A row for each measure: its estimate, low, high, unit and level. With no interval, those are NaN."""
    if home := home_of(result, _HOMES, __package__):
        return home.overview(result, level)
    return result.table_at(level) if hasattr(result, "table_at") else result.table


def measures(level: float, **rows: tuple[Any, ...]) -> "pd.DataFrame":
    """An overview from rows of (estimate, unit) or (estimate, unit, low, high)."""
    import pandas as pd

    table = pd.DataFrame(
        [(*row, np.nan, np.nan)[:4] for row in rows.values()], pd.Index(rows, name="measure")
    )
    table.columns = pd.Index(["estimate", "unit", "low", "high"])
    return table[["estimate", "low", "high", "unit"]].assign(level=level)

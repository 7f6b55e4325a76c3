"""The numbers that sum up one gel's spots, or matched gels."""

from typing import TYPE_CHECKING

import numpy as np

from ..gels.result import GelMatch
from ..gels.spots import GelSpots
from .overviews import measures

if TYPE_CHECKING:
    import pandas as pd


def overview(result: GelMatch | GelSpots, level: float) -> "pd.DataFrame":
    if isinstance(result, GelSpots):
        return measures(np.nan, spots=(len(result), ""), saturated_spots=(result.saturated.sum(), ""))
    return measures(np.nan, spots=(len(result.spots), ""), matched_gels=(result.matched.sum(), ""))

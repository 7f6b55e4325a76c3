"""The numbers that sum up matched gels."""

from typing import TYPE_CHECKING

import numpy as np

from ..gels.result import GelMatch
from .overviews import measures

if TYPE_CHECKING:
    import pandas as pd


def overview(result: GelMatch, level: float) -> "pd.DataFrame":
    return measures(np.nan, spots=(len(result.spots), ""), matched_gels=(result.matched.sum(), ""))

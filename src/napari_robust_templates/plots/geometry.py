"""What sums up several structures, or a stack's drift."""

from typing import TYPE_CHECKING

import numpy as np

from ..geometry.drift import Drift
from ..geometry.result import Structures
from .overviews import measures

if TYPE_CHECKING:
    import pandas as pd


def overview(result: Structures | Drift, level: float) -> "pd.DataFrame":
    if isinstance(result, Structures):
        outliers = np.count_nonzero(result.labels == 0)
        return measures(np.nan, structures=(len(result.estimates), ""), outliers=(outliers, ""))
    grid = result.grid
    middle = grid.to_world((np.array([grid.shape]) - 1) / 2)
    largest = max(float(np.linalg.norm((warp(middle) - middle) @ grid.metric)) for warp in result.warps)
    return measures(np.nan, largest_drift=(largest, grid.unit), frames=(len(result.motions), ""))

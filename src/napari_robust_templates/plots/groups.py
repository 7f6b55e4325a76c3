"""The overviews of a registered group, of its appearance model, and of that model's fit."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..groupwise.appearance import AppearanceModel
from ..groupwise.searching import AppearanceFit
from .overviews import measures

if TYPE_CHECKING:
    import pandas as pd


def overview(result: Any, level: float) -> "pd.DataFrame":
    """The modes' intervals are at the level of the result's own table."""
    table = result.table
    if isinstance(result, AppearanceModel):
        shares = table[["share", "share_low", "share_high"]].to_numpy()
        rows = {f"share_of_mode_{k}": (x, "1", low, high) for k, (x, low, high) in enumerate(shares, 1)}
        return measures(table["level"].iloc[0], **rows)
    if isinstance(result, AppearanceFit):
        scores = table[["estimate", "low", "high"]].to_numpy()
        rows = {f"mode_{k}": (x, "SD", low, high) for k, (x, low, high) in enumerate(scores, 1)}
        return measures(table["level"].iloc[0], **rows)
    unit = table["unit"].iloc[0]
    return measures(
        np.nan,
        images=(len(table), "1"),
        images_in_doubt=((~table["ok"]).sum(), "1"),
        median_likeness=(table["likeness"].median(), "1"),
        median_bend=(table["bend"].median(), unit),
        median_uncertainty=(table["uncertainty"].median(), unit),
    )

"""The layer of one gel's spots."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array
from ..gels.spots import GelSpots
from .display import Display, LayerData, Tag
from .world import World, thinned

if TYPE_CHECKING:
    import pandas as pd

USUAL_NAME = "gel"


def result_layers(result: GelSpots, display: Display) -> list[LayerData]:
    grid = result.gel.grid
    world = World(2, grid.unit, float(grid.spacing.mean()))
    return [spot_rings(world, result.table, Tag("spots", main=True))]


def spot_rings(world: World, spots: "pd.DataFrame", tag: Tag) -> LayerData:
    """Each lies two standard deviations from its spot's centre."""
    spots = spots.iloc[thinned(np.arange(len(spots)))]
    diameters: Array = 4 * np.sqrt(spots["row_width"] * spots["col_width"]).to_numpy() / world.size
    return world.rings(
        spots[["row", "col"]].to_numpy(), tag, "#ffb347", diameters, features={"spot": spots.index}
    )

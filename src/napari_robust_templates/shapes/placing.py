"""The refusal of a template that misses its image, for every kind of fit."""

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid


def outside_the_image(centre: Array, grid: Grid) -> InputError:
    """`centre` is the template's, in the world."""
    ends = grid.to_world(np.array([np.zeros(grid.ndim), np.subtract(grid.shape, 1)])).round(6).tolist()
    return InputError(
        f"template lies outside the image: its centre is {centre.round(6).tolist()}, and the "
        f"image runs from {ends[0]} to {ends[1]}. Coordinates are in array-axis order and physical units."
    )

"""The layers of an appearance model's fit, on the image that it was fitted to."""

import numpy as np

from ..groupwise.searching import AppearanceFit
from .display import Display, LayerData, Tag, tagged
from .group_stacks import check_drawable, grid_placement, image_layer, limits_of

USUAL_NAME = "appearance fit"

_RESIDUAL_COLOURS = {"name": "residual", "colors": [[0.1, 0.5, 1, 1], [0, 0, 0, 1], [1, 0.35, 0.1, 1]]}
_OUTLIER_COLOURS = {None: "transparent", 1: "#ff4d5e"}


def result_layers(fit: AppearanceFit, display: Display) -> list[LayerData]:
    grid, given = fit.member.grid, fit.member.values
    check_drawable(grid)
    limits, reach = limits_of(fit.image), 2 * fit.tolerance * fit.member.unit
    residual, tag = Tag("residual", hidden=True), Tag("outliers", main=True, locked=True)
    style = {"colormap": _OUTLIER_COLOURS, "opacity": 0.4}
    return [
        image_layer(given, Tag("image"), limits, grid_placement(grid)),
        image_layer(fit.image, Tag("model"), limits, grid_placement(grid)),
        image_layer(given - fit.image, residual, (-reach, reach), grid_placement(grid), _RESIDUAL_COLOURS),
        tagged(fit.outliers.astype(np.uint8), "labels", tag, **style, **grid_placement(grid)),
    ]

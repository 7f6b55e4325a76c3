"""The image that an appearance model synthesises."""

from typing import Any

from ..groupwise.appearance import AppearanceModel
from .display import Display, LayerData, Tag
from .group_stacks import check_drawable, grid_placement, image_layer, limits_of

USUAL_NAME = "appearance"
SYNTHESIS = "synthesis"  # the role of its layer


def result_layers(model: AppearanceModel, display: Display) -> list[LayerData]:
    check_drawable(model.grid)
    return [synthesis_layer(model, main=True)]


def synthesis_layer(model: AppearanceModel, parameters: Any = (), main: bool = False) -> LayerData:
    """The contrast is the mean's, so that a mode of brightness shows as one."""
    tag, limits = Tag(SYNTHESIS, main=main), limits_of(model.texture())
    return image_layer(model.synthesise(parameters), tag, limits, grid_placement(model.grid))

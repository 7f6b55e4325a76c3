"""Draw a result that is already in the viewer again, with other display options."""

from dataclasses import replace
from typing import Any

from ..core.running import Progress, Steps
from ..layers.display import RESULT, TAG, LayerData
from ..layers.groups import claim, update_group
from ..layers.results import layer_data


def restyled(layer: Any, **changes: Any) -> Steps[list[LayerData]]:
    """The layers of the result that `layer` carries."""
    result, tag = layer.metadata[RESULT], layer.metadata[TAG]
    yield Progress("Drawing", 0.0)
    return layer_data(result, display=replace(tag.display, **changes), script=tag.script, sources=tag.sources)


def redraw(viewer: Any, layer: Any, layers: list[LayerData]) -> None:
    """Show them, unless a newer result has taken that one's place meanwhile."""
    if layers[-1][1]["metadata"][RESULT] is layer.metadata.get(RESULT):
        update_group(viewer, claim(viewer, layer), layers)

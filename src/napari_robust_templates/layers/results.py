"""Any result as layers."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

from ..core.errors import InputError
from ..gels.result import GelMatch
from ..matching.posterior import MatchPosterior
from ..matching.result import PointMatch
from ..outlines.posterior import OutlinePosterior
from ..outlines.result import OutlineFit
from .display import CURRENT, RESULT, TAG, Display, LayerData, named
from .gels import gel_layers
from .matches import arriving_warps, match_layers
from .outlines import arriving_draws, fit_layers, posterior_layers


@singledispatch
def result_layers(result: Any, display: Display) -> list[LayerData]:
    """Tagged layers, from the bottom up, the main one last. Each kind of result registers its own."""
    raise InputError(f"result must be a result of this package, such as a fit; got {type(result).__name__}.")


@singledispatch
def arriving_layer(result: Any, previews: list[Any], display: Display) -> LayerData:
    """The latest draws of a sampling of `result`, from its previews so far."""
    raise InputError(f"A {type(result).__name__} has no draws to show.")


arriving_layer.register(OutlineFit | OutlinePosterior, arriving_draws)
result_layers.register(OutlineFit, fit_layers)
result_layers.register(OutlinePosterior, posterior_layers)
arriving_layer.register(PointMatch | MatchPosterior, arriving_warps)
result_layers.register(PointMatch | MatchPosterior, match_layers)
result_layers.register(GelMatch, gel_layers)


def layer_data(
    result: Any, name: str = CURRENT, display: Display | None = None, **provenance: Any
) -> list[LayerData]:
    """`result` as napari's (data, keyword arguments, layer type) tuples. Needs no viewer.

    `provenance` sets the `script` and `sources` of each layer's `Tag`.
    """
    display = display or Display()
    layers = result_layers(result, display)
    for _, settings, _ in layers:
        tag = replace(settings["metadata"][TAG], display=display, **provenance)
        settings["metadata"] = {TAG: tag, RESULT: result}
    return named(layers, name)

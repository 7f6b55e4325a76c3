"""Any result as layers."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

from ..core.errors import InputError
from ..core.results import Result, home_of
from .display import CURRENT, RESULT, TAG, Display, LayerData, named

# The module here that draws each kind of result. It defines `result_layers`, and `arriving_layer` if the kind
# can be sampled. By name, so that showing one kind does not load the others.
_HOMES = {
    "OutlineFit": "outlines",
    "OutlinePosterior": "outlines",
    "TrainedModel": "models",
    "PointMatch": "matches",
    "MatchPosterior": "matches",
    "GelMatch": "gels",
    "GelSpots": "gel_spots",
    "SliceResult": "tags",
    "TagStack": "tags",
    "Ventricle": "ventricles",
    "Objects": "objects",
    "Regions": "regions",
    "RegionPosterior": "regions",
    "OrientationField": "directions",
    "Group": "group_results",
    "GroupPosterior": "group_results",
    "AppearanceModel": "appearance_models",
    "AppearanceFit": "appearance_fits",
    "RobustFit": "robust_fits",
    "RobustPosterior": "robust_fits",
    "Structures": "robust_fits",
    "Alignment": "alignments",
    "Drift": "alignments",
}
# The results that Fit Template reviews and edits, each with its variable in the console line.
_REVIEWED = {"Objects": "objects", "Ventricle": "ventricle"}


@singledispatch
def result_layers(result: Any, display: Display) -> list[LayerData]:
    """Tagged layers, from the bottom up, the main one last. Other packages' results register their own."""
    if (draw := _own(result, "result_layers")) is None:
        if isinstance(result, Result):
            raise InputError(
                f"This {type(result).__name__} has no layers to show. Its numbers are in its table."
            )
        raise InputError(
            f"result must be a result of this package, such as a fit; got {type(result).__name__}."
        )
    return list(draw(result, display))


@singledispatch
def arriving_layer(result: Any, previews: list[Any], display: Display) -> LayerData:
    """The latest draws of a sampling of `result`, from its previews so far."""
    if (draw := _own(result, "arriving_layer")) is None:
        raise InputError(f"A {type(result).__name__} has no draws to show.")
    layer: LayerData = draw(result, previews, display)
    return layer


def layer_data(
    result: Any, name: str = CURRENT, display: Display | None = None, **provenance: Any
) -> list[LayerData]:
    """`result` as napari's (data, keyword arguments, layer type) tuples. Needs no viewer.

    `provenance` sets the `script` and `sources` of each layer's `Tag`.
    """
    display = display or Display()
    return carrying(result_layers(result, display), result, name, display, **provenance)


def carrying(
    layers: list[LayerData],
    result: Any,
    name: str = CURRENT,
    display: Display | None = None,
    **provenance: Any,
) -> list[LayerData]:
    """Tagged layers, as those of `result`."""
    for _, settings, _ in layers:
        tag = replace(settings["metadata"][TAG], display=display or Display(), **provenance)
        settings["metadata"] = {TAG: tag, RESULT: result}
    return named(layers, name)


def usual_name(result: Any) -> str:
    """The name to show a result under. A trained model has its own, so that a fit does not replace it."""
    return str(_own(result, "USUAL_NAME") or reviewed_as(result) or CURRENT)


def reviewed_as(result: Any) -> str | None:
    """The variable for a result that can be reviewed and edited; None for any other."""
    return _REVIEWED.get(type(result).__name__)


def is_segmented(result: Any) -> bool:
    """Whether it is regions or their posterior. By name, so that other results do not load them."""
    return type(result).__name__ in ("Regions", "RegionPosterior")


def is_groupwise(result: Any) -> bool:
    """Whether it is a registered group, or comes from one. By name, likewise."""
    return type(result).__name__ in ("Group", "GroupPosterior", "AppearanceModel", "AppearanceFit")


def is_robust_fit(result: Any) -> bool:
    """Whether it is one shape or transform fitted to points, or its posterior. By name, likewise."""
    return type(result).__name__ in ("RobustFit", "RobustPosterior")


def is_unsampled(result: Any) -> bool:
    """Whether it is several structures, an alignment or a gel's spots, which need no draws. Also by name."""
    return type(result).__name__ in ("Structures", "Alignment", "Drift", "GelSpots")


def _own(result: Any, name: str) -> Any:
    """What the result's module has under that name, or None."""
    return getattr(home_of(result, _HOMES, __package__), name, None)

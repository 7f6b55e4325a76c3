"""What Register Group does off the UI thread."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import Array
from ..core.running import Progress, Steps, reported
from ..groupwise.appearance import AppearanceModel
from ..groupwise.options import GroupOptions
from ..groupwise.registering import group_steps
from ..groupwise.result import Group
from ..layers.appearance_models import synthesis_layer
from ..layers.display import RESULT, TAG, LayerData
from ..layers.drawings import carrying_steps, originals_layer
from ..layers.group_results import group_of
from ..layers.results import layer_data
from .group_inputs import GroupRequest
from .script import IMPORT, call, changed_fields, source

if TYPE_CHECKING:
    import pandas as pd

_DRAWING = Progress("Drawing", 1.0)


class Summary(NamedTuple):
    model: AppearanceModel
    table: "pd.DataFrame"


def registered(
    request: GroupRequest, options: GroupOptions, channels: dict[str, int]
) -> Steps[list[LayerData]]:
    images, masks = yield from request.steps
    group = yield from _with_previews(group_steps(images, options, masks=masks, **channels))
    yield _DRAWING
    settings = changed_fields(options) | ({} if request.masks is None else {"masks": request.masks})
    if settings.pop("earlier", None):
        settings["objective"] = list(options.schedule)
    script = f"{IMPORT}\ngroup = {call('rt.register_group', request.images, **settings, **channels)}"
    return layer_data(group, script=script, sources=tuple(layer.unique_id for layer in request.layers))


def added(
    group: Group, image: Any, channels: dict[str, int], start: str, sources: Any
) -> Steps[list[LayerData]]:
    larger = yield from group.add_steps(image, name=image.name, **channels)
    yield _DRAWING
    return layer_data(
        larger, script=f"{start}\ngroup = {call('group.add', image, **channels)}", sources=sources
    )


def fitted(result: Any, image: Any, channels: dict[str, int], start: str) -> Steps[list[LayerData]]:
    yield Progress("Fitting", 0.0)
    fit = model_of(result).fit(image, **channels)
    yield _DRAWING
    model = "model" if isinstance(result, AppearanceModel) else "group.model"
    script = f"{start}\nfit = {call(f'{model}.fit', image, **channels)}"
    return layer_data(fit, script=script, sources=(image.unique_id,))


def carried(group: Group, drawing: Any, images: str | None) -> Steps[list[LayerData]]:
    """Over a new stack of the originals, if `images` names one."""
    layer = yield from carrying_steps(group, drawing)
    return [layer] if images is None else [originals_layer(group, images), layer]


def summarised(result: Any) -> Steps[Summary]:
    yield Progress("Measuring", 0.0)
    return Summary(model_of(result), result.table)


def synthesised(model: AppearanceModel, parameters: Array) -> Steps[LayerData]:
    yield _DRAWING
    return synthesis_layer(model, parameters)


def model_of(result: Any) -> AppearanceModel:
    return result if isinstance(result, AppearanceModel) else group_of(result).model


def script_of(layer: Any) -> str:
    """Python that ends with a result's main layer's `group`, or with its `model` if it has no group."""
    result, held = layer.metadata[RESULT], f"{source(layer)}.metadata[{RESULT!r}]"
    if isinstance(result, AppearanceModel):
        return f"{IMPORT}\nmodel = {held}"
    return (
        layer.metadata[TAG].script
        or f"{IMPORT}\ngroup = {held}{'' if isinstance(result, Group) else '.group'}"
    )


def _with_previews[T](steps: Steps[T]) -> Steps[T]:
    """Only the latest step is drawn, and most come between sweeps; so each repeats the last preview."""
    last = None

    def repeating(progress: Progress) -> Progress:
        nonlocal last
        last = progress.preview or last
        return replace(progress, preview=last)

    return reported(steps, repeating)

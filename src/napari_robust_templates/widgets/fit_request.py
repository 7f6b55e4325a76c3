"""One press of Fit: what was asked for, the job that answers it, and the Python that repeats it."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.images import layer_frame
from ..core.running import Progress, Steps
from ..layers.display import Display, LayerData, tag_of
from ..layers.results import layer_data
from ..outlines.fitting import fit_steps
from ..outlines.options import FitOptions
from ..outlines.result import OutlineFit
from ..shapes.from_layers import template_from_layer
from ..shapes.template import Template
from .image_picker import ImageChoice
from .placing import Ball
from .prior_picker import ChosenModel
from .script import IMPORT, Code, call, changed_fields


class Fitted(NamedTuple):
    fit: OutlineFit
    start: Template | None  # the user's; a tube's or a superquadric's `fit.template` is the fitted shape
    layers: list[LayerData]


@dataclass(frozen=True)
class LayerItem:
    """A template still in its layer. Finding a label can take long, so it is read by the job."""

    layer: Any
    item: int | None


@dataclass(frozen=True)
class Request(ABC):
    options: FitOptions
    display: Display

    @property
    @abstractmethod
    def source_layers(self) -> list[Any]:
        """Those that hold the data."""

    @property
    def read_layers(self) -> list[Any]:
        return self.source_layers

    @property
    def sources(self) -> tuple[Any, ...]:
        return tuple(layer.unique_id for layer in self.source_layers)

    @property
    def needs(self) -> tuple[Any, ...]:
        return tuple(layer.unique_id for layer in self.read_layers)

    def fingerprint(self, edits: Counter[Any]) -> tuple[Any, ...]:
        """Equal for requests that give the same fit. `edits` counts changes to data, by layer id."""
        layers = self.read_layers
        states = [
            (x.unique_id, edits[x.unique_id], x.units, np.vstack(layer_frame(x)).tolist()) for x in layers
        ]
        return states, self.options, self._settings()

    def script(self) -> str:
        """Ends with the result in `fit`."""
        return f"{IMPORT}\nfit = {self._call()}"

    def steps(self, script: str) -> Steps[Fitted]:
        fit, start = yield from self._fit()
        yield Progress("Measuring", 0.95)
        _ = fit.table  # cached, so that the UI thread need not compute it
        return Fitted(fit, start, layer_data(fit, display=self.display, script=script, sources=self.sources))

    @abstractmethod
    def _settings(self) -> Any:
        """All else that the fit depends on. It names no layer, so that renaming one changes nothing."""

    @abstractmethod
    def _call(self) -> Code: ...

    @abstractmethod
    def _fit(self) -> Steps[tuple[OutlineFit, Template | None]]: ...


@dataclass(frozen=True)
class CloudRequest(Request):
    """A model, to be fitted to a layer's points."""

    layer: Any
    chosen: ChosenModel

    def __post_init__(self) -> None:
        if self.layer.ndim != (ndim := self.chosen.model.ndim):
            raise InputError(
                f"The model {self.chosen.name!r} is {ndim}-D, but the points are {self.layer.ndim}-D."
            )

    @property
    def source_layers(self) -> list[Any]:
        return [self.layer]

    def _settings(self) -> Any:
        return self.chosen

    def _call(self) -> Code:
        rho = {name: value for name, value in changed_fields(self.options).items() if name == "rho"}
        return call("rt.fit_points", self.chosen.source, self.layer, **rho)

    def _fit(self) -> Steps[tuple[OutlineFit, Template | None]]:
        from ..outlines.point_fitting import fit_points  # here, so that plain outlines load no training

        yield Progress("Fitting", 0.1)
        return fit_points(self.chosen.model, self.layer, self.options.rho), None


@dataclass(frozen=True)
class FitRequest(Request):
    """A template, to be fitted to an image."""

    choice: ImageChoice
    start: Ball | LayerItem
    making: dict[str, Any]  # `template_from_layer`'s kind, ends and radius
    chosen: ChosenModel | None
    pins: Array

    @property
    def source_layers(self) -> list[Any]:
        return self.choice.layers

    @property
    def read_layers(self) -> list[Any]:
        return (
            [*self.choice.layers, self.start.layer]
            if isinstance(self.start, LayerItem)
            else self.choice.layers
        )

    def _settings(self) -> Any:
        template = self.start.item if isinstance(self.start, LayerItem) else self._template_source()
        return template, self.making, self.chosen, self.choice.arguments, self.pins.tolist()

    def _call(self) -> Code:
        keywords = changed_fields(self.options) | self.choice.arguments
        if len(self.pins):
            keywords["pins"] = self.pins
        return call("rt.fit_template", self.choice.image, self._template_source(), **keywords)

    def _fit(self) -> Steps[tuple[OutlineFit, Template | None]]:
        start, axes = self._template(), self.choice.arguments
        return (yield from fit_steps(self.choice.image, start, self.options, self.pins, **axes)), start

    @property
    def _kind(self) -> str:
        return str(self.making.get("kind", "outline"))

    def _layer_arguments(self) -> dict[str, Any]:
        plane, channel_axis = self.choice.plane, self.choice.arguments.get("channel_axis")
        if channel_axis is not None and isinstance(self.start, LayerItem) and tag_of(self.start.layer):
            plane = plane | {channel_axis: 0}  # a result's labels have that axis too, one step long
        return self.making | {"like": self.choice.layers[0]} | ({"plane": plane} if plane else {})

    def _template(self) -> Template:
        grid = self.choice.overlay.grid
        if isinstance(self.start, Ball):
            return self.start.on(grid, self._kind, self.chosen)[0]
        template = template_from_layer(self.start.layer, self.start.item, **self._layer_arguments())
        if template.ndim != grid.ndim:
            raise InputError(f"This template is {template.ndim}-D. Set “Fit in” to {template.ndim}-D.")
        if self.chosen is None:
            return template
        model = self.chosen.model
        return (
            model.template(landmarks=template.vertices)
            if self._kind == "landmarks"
            else model.template(template.centre)
        )

    def _template_source(self) -> Code:
        if isinstance(self.start, Ball):
            return self.start.on(self.choice.overlay.grid, self._kind, self.chosen)[1]
        item = () if self.start.item is None else (self.start.item,)
        made = call("rt.template_from_layer", self.start.layer, *item, **self._layer_arguments())
        if self.chosen is None:
            return made
        place = f"landmarks={made}.vertices" if self._kind == "landmarks" else f"{made}.centre"
        return Code(f"{self.chosen.source}.template({place})")

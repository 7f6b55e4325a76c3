"""One press of Fit: what was asked for, the job that answers it, and the Python that repeats it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.images import layer_frame
from ..core.running import Progress, Steps
from ..layers.display import Display, LayerData
from ..layers.results import layer_data
from ..outlines.fitting import fit_steps
from ..outlines.options import FitOptions
from ..outlines.result import OutlineFit
from ..shapes.from_layers import template_from_layer
from ..shapes.template import Template
from .image_picker import ImageChoice
from .placing import Ball
from .script import IMPORT, Code, call, changed_fields


@dataclass(frozen=True)
class LayerItem:
    """A template still in its layer. Finding a label can take long, so it is read by the job."""

    layer: Any
    item: int | None


@dataclass(frozen=True)
class FitRequest:
    choice: ImageChoice
    start: Ball | LayerItem
    options: FitOptions
    pins: Array
    display: Display

    @property
    def sources(self) -> tuple[Any, ...]:
        return tuple(layer.unique_id for layer in self.choice.layers)

    @property
    def needs(self) -> tuple[Any, ...]:
        return (
            (*self.sources, self.start.layer.unique_id) if isinstance(self.start, LayerItem) else self.sources
        )

    def fingerprint(self, edits: Counter[Any]) -> tuple[Any, ...]:
        """Equal for requests that give the same fit. `edits` counts changes to data, by layer id."""
        layers, start = self.choice.layers, self.start
        if isinstance(start, LayerItem):
            layers = [*layers, start.layer]
        states = [
            (x.unique_id, edits[x.unique_id], x.units, np.vstack(layer_frame(x)).tolist()) for x in layers
        ]
        template = start.item if isinstance(start, LayerItem) else self._template_source()
        return states, template, self.choice.arguments, self.options, self.pins.tolist()

    def script(self) -> str:
        """Ends with the result in `fit`."""
        keywords = changed_fields(self.options) | self.choice.arguments
        if len(self.pins):
            keywords["pins"] = self.pins
        fitting = call("rt.fit_template", self.choice.image, self._template_source(), **keywords)
        return f"{IMPORT}\nfit = {fitting}"

    def steps(self, script: str) -> Steps[tuple[OutlineFit, list[LayerData]]]:
        image, axes = self.choice.image, self.choice.arguments
        fit = yield from fit_steps(image, self._template(), self.options, self.pins, **axes)
        yield Progress("Measuring", 0.95)
        _ = fit.table  # cached, so that the UI thread need not compute it
        return fit, layer_data(fit, display=self.display, script=script, sources=self.sources)

    def _layer_arguments(self) -> dict[str, Any]:
        plane = self.choice.plane
        return {"like": self.choice.layers[0]} | ({"plane": plane} if plane else {})

    def _template(self) -> Template:
        grid = self.choice.overlay.grid
        if isinstance(self.start, Ball):
            return self.start.on(grid)[0]
        template = template_from_layer(self.start.layer, self.start.item, **self._layer_arguments())
        if template.ndim != grid.ndim:
            raise InputError(f"This template is {template.ndim}-D. Set “Fit in” to {template.ndim}-D.")
        return template

    def _template_source(self) -> Code:
        if isinstance(self.start, Ball):
            return self.start.on(self.choice.overlay.grid)[1]
        item = () if self.start.item is None else (self.start.item,)
        return call("rt.template_from_layer", self.start.layer, *item, **self._layer_arguments())

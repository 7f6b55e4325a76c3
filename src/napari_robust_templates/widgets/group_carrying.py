"""Register Group's page that carries a drawing on the mean to every image, and on to Train Model."""

from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import ref
from zlib import crc32

import numpy as np
from napari.layers import Labels, Layer, Points

from ..core.errors import InputError
from ..layers.display import TAG, LayerData, tag_of
from ..layers.drawings import is_points, marker_size, on_mean
from ..layers.group_results import MEAN, ORIGINALS
from ..layers.group_stacks import Originals, grid_placement
from .group_jobs import carried, script_of
from .layer_picker import LayerPicker
from .parts import Form, button, row
from .runner import Job
from .script import Code, call
from .train_inputs import STACK

if TYPE_CHECKING:
    from .register_group import RegisterGroupWidget

_CARRIED = "carried"  # a key of the metadata of the layers made here
_POINT_COLOUR = "#ff4fd8"


class CarryPage(Form):
    def __init__(self, widget: "RegisterGroupWidget") -> None:
        super().__init__()
        self._widget, self._viewer = widget, widget.viewer
        self._state: Any = None  # of the group and the drawing, when last carried
        self._pair: tuple[Any, ...] = ()  # the ids of the stack and the tracings that came of it
        self.drawing = LayerPicker(widget, _is_drawing)
        self.labels_button = button("New labels", "Paint on the mean.", partial(self.draw, Labels))
        self.points_button = button("New points", "Mark landmarks on the mean.", partial(self.draw, Points))
        self.carry_button = button("Carry", "Warp the drawing onto every image.", self.carry)
        help = "Carry what you drew on the mean (see the Carry tab) to every image, and learn its shape."
        self.train_button = button("Train Model", help, partial(self.carry, hand_over=True))
        self.add("Draw", row(self.labels_button, self.points_button), "Add an empty layer on the mean.")
        self.add("Drawing", self.drawing, "Labels or Points, drawn on the mean.")
        self.add("", self.carry_button, "Take the drawing to every image.")

    def draw(self, kind: Any) -> None:
        with self._widget.reporting():
            grid = self._widget.needed_group().grid
            self._widget.show_view(MEAN)
            if kind is Labels:
                layer = Labels(np.zeros(grid.shape, np.uint16), name="labels", **grid_placement(grid))
            else:
                style = {"size": marker_size(grid.shape), "face_color": _POINT_COLOUR}
                layer = Points(ndim=grid.ndim, name="landmarks", **style, **grid_placement(grid))
            self._viewer.add_layer(layer).mode = "paint" if kind is Labels else "add"
            self.drawing.layer = layer

    def carry(self, hand_over: bool = False) -> None:
        with self._widget.reporting():
            group, main, drawing = self._widget.needed_group(), self._widget.picker.layer, self.drawing.layer
            if drawing is None:
                raise InputError("Draw on the mean first: on the Carry tab, press New labels or New points.")
            state = (ref(group), drawing.unique_id, crc32(np.asarray(drawing.data).tobytes()))
            pair = [layer for key in self._pair for layer in self._viewer.layers if layer.unique_id == key]
            if hand_over and state == self._state and len(pair) == 2:  # with any corrections made since
                self._hand_over(*pair)
                return
            stack = self._stack_of(group, main)
            steps = carried(group, drawing, f"{main.metadata[TAG].group} images" if stack is None else None)
            done = partial(self._carried, main, drawing, stack, state, hand_over)
            needs = tuple(layer.unique_id for layer in (main, drawing, stack) if layer is not None)
            self._widget.run(Job(steps, done, needs=needs), "Carrying")

    def hide_carried(self) -> None:
        for layer in self._viewer.layers:
            if _CARRIED in layer.metadata and layer.visible:
                layer.visible = False

    def _stack_of(self, group: Any, main: Any) -> Any:
        """The layer that the group came from, if it holds just the originals."""
        originals, sources = Originals(group), main.metadata[TAG].sources[:1]
        shape = (len(group.members), *originals.grid.shape)
        own = (layer for layer in self._viewer.layers if layer.unique_id in sources)
        return next((layer for layer in own if originals.shared and layer.data.shape == shape), None)

    def _carried(
        self, main: Any, drawing: Any, stack: Any, state: Any, hand_over: bool, made: list[LayerData]
    ) -> None:
        widget, layers = self._widget, self._viewer.layers
        drawing.visible = False
        self.hide_carried()
        widget.show_view(ORIGINALS)
        if stack is None:
            # Earlier tracings may have been corrected, so only their stack of originals is replaced.
            for old in [x for x in layers if x.metadata.get(_CARRIED) == (main.unique_id, "image")]:
                layers.remove(old)
            stack = self._add(main, made[0])
        tracings = self._add(main, made[-1])
        self._state, self._pair = state, (stack.unique_id, tracings.unique_id)
        method = "group.carry_points" if is_points(drawing) else "group.carry_labels"
        line = f"carried = {call(method, call(on_mean.__name__, Code('group'), drawing))}"
        widget.script.set(f"{script_of(main)}\nfrom {on_mean.__module__} import {on_mean.__name__}\n{line}")
        widget.message.say(f"Carried {drawing.name!r} to every image, as {tracings.name!r}.")
        if hand_over:
            self._hand_over(stack, tracings)

    def _add(self, main: Any, made: LayerData) -> Any:
        data, settings, kind = made
        marks = {"metadata": {_CARRIED: (main.unique_id, kind)}}
        return self._viewer.add_layer(Layer.create(data, settings | marks, kind))

    def _hand_over(self, stack: Any, tracings: Any) -> None:
        training = self._widget.bring_up("Train Model")
        inputs = training.inputs
        inputs.source.setCurrentText(STACK)
        inputs.image.picker.layer, inputs.tracings.layer = stack, tracings
        training.message.say(
            f"The examples are in {tracings.name!r}. Correct any that are off, and press Train."
        )


def _is_drawing(layer: Any) -> bool:
    return isinstance(layer, Labels | Points) and not tag_of(layer) and _CARRIED not in layer.metadata

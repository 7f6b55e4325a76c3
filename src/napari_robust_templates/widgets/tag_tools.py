"""What the mouse does in Track Tags: click the RV insertion, and drag a quad."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from ..layers.following import go_to, move_sliders
from ..layers.groups import uncover
from ..layers.overlay import Overlay
from ..layers.tag_pins import dragged
from ..tagging.inputs import Cine
from .parts import button
from .result_base import ResultWidget
from .runner import one_shot


class LayerTool(QObject):
    """A button that is down while one layer is selected, and in one of napari's own modes."""

    used = Signal()
    mode = ""

    def __init__(self, widget: ResultWidget, text: str, help: str) -> None:
        super().__init__(widget)
        self._widget, self._viewer = widget, widget.viewer
        self._layer: Any = None
        self.button = button(text, help, self._pressed, checkable=True)
        # napari is still inside its mouse callback when the data change.
        self._changed = one_shot(self, 0, self._data_changed)
        widget.listen(self._viewer.layers.events, self._layers_changed)
        widget.listen(self._viewer.layers.selection.events.active, self._show_state)

    def put_down(self) -> None:
        if self._held:
            self._layer.mode = "pan_zoom"

    def _pick_up(self) -> Any:
        """The layer to use."""
        raise NotImplementedError

    def _concerns(self, event: Any) -> bool:
        raise NotImplementedError

    def _data_changed(self) -> None:
        raise NotImplementedError

    @property
    def _held(self) -> bool:
        layer = self._layer
        return layer is not None and layer is self._viewer.layers.selection.active and layer.mode == self.mode

    def _pressed(self) -> None:
        if self._held:
            self.put_down()
        else:
            with self._widget.reporting():
                self._viewer.layers.selection.active = self._layer = layer = self._pick_up()
                layer.visible = True  # first, since this resets the mode
                layer.mode = self.mode
        self._show_state()

    def _layers_changed(self, event: Any) -> None:
        if event.type == "mode":
            self._show_state()
        elif event.type == "data" and self._concerns(event):
            self._changed.start()

    def _show_state(self) -> None:
        self.button.setChecked(self._held)


class InsertionTool(LayerTool):
    """One click, or two for both insertions, in place of that slice's earlier ones."""

    mode = "add"

    def __init__(self, widget: Any) -> None:
        super().__init__(widget, "Click", "Click the anterior RV insertion in the image.")
        self._tracker = widget
        self._begun: float | None = None  # the slice that has the first of two clicks

    def _pick_up(self) -> Any:
        inputs, self._begun = self._tracker.inputs, None
        self._cine: Cine = inputs.open_cine()
        if inputs.insertion.layer is None:
            placement = Overlay(self._cine.grid(0)).placement()
            style = {"size": min(self._cine.shape) / 35, "face_color": "#ffb347", "symbol": "diamond"}
            data = np.zeros((0, self._cine.image.ndim))
            inputs.insertion.layer = self._viewer.add_points(data, name="RV insertion", **style, **placement)
        move_sliders(self._viewer, self._cine.image, {self._cine.time_axis - self._cine.image.ndim: 0})
        self._widget.message.say("Click where the right ventricle meets the anterior wall.")
        return inputs.insertion.layer

    def _concerns(self, event: Any) -> bool:
        return self._held and self._layer in event.sources and getattr(event, "action", "") == "added"

    def _data_changed(self) -> None:
        layer = self._layer
        if not len(layer.data):
            self.put_down()
            return
        slices = self._cine.slices_of(layer)
        slices = np.zeros(len(layer.data)) if slices is None else slices
        if first := self._begun != slices[-1]:
            layer.remove(np.flatnonzero(slices[:-1] == slices[-1]).tolist())
        layer.selected_data = set()
        if first and self._tracker.inputs.both_insertions.isChecked():
            self._begun = slices[-1]
            self._widget.message.say("Now click where the right ventricle meets the inferior wall.")
        else:
            self._begun = None
            self.put_down()
            self.used.emit()


class DragTool(LayerTool):
    """A quad counts as dragged however it was moved, so napari's own selection tool serves too."""

    mode = "select"

    def __init__(self, widget: Any) -> None:
        help = "Drag a wrong quad's dot into place, in any frame. That pins it there, and tracks again."
        super().__init__(widget, "Drag a quad", help)
        self._tracker = widget

    def _pick_up(self) -> Any:
        self._widget.needed_result()
        self._tracker.choose_own_cine()
        layer = self._widget.picker.layer
        uncover(self._viewer, layer, self._tracker.inputs.cine.layer)
        go_to(self._viewer, layer)
        return layer

    def _concerns(self, event: Any) -> bool:
        return self._widget.picker.layer in event.sources and getattr(event, "action", "") == "changed"

    def _data_changed(self) -> None:
        if (layer := self._widget.picker.layer) is not None and len(dragged(layer)):
            layer.selected_data = set()
            self.used.emit()

"""What the reviews of objects and of a ventricle share: a list, a pin and undo."""

from collections.abc import Callable
from typing import Any

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QAbstractItemView, QPushButton, QVBoxLayout, QWidget

from ..core.errors import Array
from ..layers.display import RESULT
from .base import JobWidget
from .frame_table import FrameTable
from .image_picker import in_layer_world
from .object_history import Change
from .parts import button
from .placing import DragTool


def short_list(help: str, height: int) -> FrameTable:
    made = FrameTable(help)
    made.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    made.setFixedHeight(height)
    made.setStyleSheet(f"{made.styleSheet()} QHeaderView::section {{ font-size: 8pt; }}")  # so that all fit
    if (columns := made.horizontalHeader()) is not None:
        columns.setHighlightSections(False)
        # Qt keeps room for the arrow in every heading, which pushes the last column out of the dock.
        columns.setSortIndicatorShown(False)
        columns.sectionClicked.connect(lambda: columns.setSortIndicatorShown(True))
    return made


class Review(QWidget):
    """Hidden while it has no result."""

    asked = Signal(object)  # a Change

    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        self._widget, self._viewer = widget, widget.viewer
        self.layer: Any = None
        self.result: Any = None
        self._tool = DragTool(self._viewer, self._dragged)
        self._gestures: dict[QPushButton, Callable[[Array, Array], None]] = {}
        self.pin_button = self._tool_button(
            "Pin", "Click a point that the outline must pass through.", lambda _, point: self.pin(point)
        )
        self.undo_button = button("Undo", "Take back the last edit, also a saved one (Ctrl+Z).", self.undo)
        self.parts = QVBoxLayout(self)
        self.parts.setContentsMargins(0, 0, 0, 0)
        self.parts.setSpacing(4)
        self.hide()

    def pin(self, point: Any) -> None:
        """`point` is in the result's world."""
        raise NotImplementedError

    def facts(self) -> list[str]:
        raise NotImplementedError

    def describe(self, before: Any) -> None:
        """Fill the parts in for `result`, which takes the place of `before`."""
        raise NotImplementedError

    def changed(self, change: Change, before: Any) -> None:
        """Called once the result of a change to `before` is on view."""

    def show_layer(self, layer: Any) -> None:
        before, self.layer = self.result, layer
        self.result = None if layer is None else layer.metadata[RESULT]
        self.setVisible(layer is not None)
        if self.result is not before:
            self.put_down_tools()
            self.describe(before)
        self.enable()

    def enable(self) -> None:
        """One edit at a time: each starts from the result of the last."""
        free = self.result is not None and not self._widget.busy
        self.pin_button.setEnabled(free)
        self.undo_button.setEnabled(free and bool(self.result.edits))

    def undo(self) -> None:
        self.asked.emit(Change("undo"))

    def put_down_tools(self) -> None:
        self._tool.armed = False
        for tool in self._gestures:
            tool.setChecked(False)

    def _rounded(self, values: Any) -> Any:
        """To about a hundredth of a pixel, so that the console line is short and still exact."""
        digits = int(np.ceil(2 - np.log10(np.linalg.norm(self.result.grid.basis, axis=1).min())))
        rounded = np.round(np.asarray(values, float), digits).tolist()
        return tuple(rounded) if isinstance(rounded, list) else rounded

    def _tool_button(self, text: str, help: str, done: Callable[[Array, Array], None]) -> QPushButton:
        """Arms the mouse for one gesture. `done` gets where it began and ended, in the result's world."""

        def pressed() -> None:
            armed = made.isChecked()
            self._widget.put_down_tools()
            if armed:
                self._viewer.dims.ndisplay, self._viewer.layers.selection.active = 2, self.layer
                self._tool.armed = True
                made.setChecked(True)
                self._widget.message.say(help)
            else:
                self._widget.say_state()

        made = button(text, help, pressed, checkable=True)
        self._gestures[made] = done
        return made

    def _in_world(self, position: Any) -> Array:
        return np.asarray(in_layer_world(self._viewer, self.layer, position)[list(self.result.grid.axes)])

    def _dragged(self, start: Any, end: Any, released: bool) -> None:
        if released:
            gestures = [done for tool, done in self._gestures.items() if tool.isChecked()]
            self.put_down_tools()
            with self._widget.reporting():
                for done in gestures:
                    done(self._in_world(start), self._in_world(end))

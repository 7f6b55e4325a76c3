"""Pins: an ordinary Points layer, whose points the outline must pass through."""

from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from ..core.errors import Array
from ..layers.groups import members, remove_roles, update_group
from ..layers.outlines import pins_layer
from ..layers.overlay import Overlay
from ..shapes.template import Template
from .base import JobWidget

GUIDES = "guide"  # the group of the layers that are no part of a result


class Pins(QObject):
    changed = Signal()  # by the user
    adding_changed = Signal(bool)

    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget)
        self._viewer = widget.viewer
        self._seen = np.zeros(0)
        widget.listen(self._viewer.layers.events, self._layers_changed)
        widget.listen(self._viewer.layers.selection.events.active, self._tool_changed)

    @property
    def layer(self) -> Any:
        return members(self._viewer, GUIDES).get("pins")

    @property
    def adding(self) -> bool:
        layer = self.layer
        return layer is not None and layer is self._viewer.layers.selection.active and layer.mode == "add"

    def start_adding(self, overlay: Overlay, template: Template) -> None:
        if self.layer is None:
            update_group(self._viewer, GUIDES, [pins_layer(overlay, template)], prune=False)
        self._viewer.layers.selection.active = self.layer
        self.layer.mode = "add"

    def stop_adding(self) -> None:
        if self.layer is not None:
            self.layer.mode = "pan_zoom"

    def clear(self) -> None:
        self._seen = np.zeros(0)
        remove_roles(self._viewer, GUIDES, "pins")

    def points(self, overlay: Overlay) -> Array:
        """World coordinates of the pins in the plane to be fitted, rounded to keep the script short."""
        if self.layer is None or not len(self.layer.data):
            return np.zeros((0, overlay.grid.ndim))
        digits = int(np.ceil(3 - np.log10(np.linalg.norm(overlay.grid.basis, axis=1).min())))
        return overlay.in_plane(self.layer.data).round(digits)

    def _layers_changed(self, event: Any) -> None:
        if event.type == "mode":
            self._tool_changed()
        elif event.type in ("data", "removed"):
            now = np.zeros(0) if self.layer is None else self.layer.data.flatten()
            if not np.array_equal(now, self._seen):
                self._seen = now
                self.changed.emit()

    def _tool_changed(self) -> None:
        self.adding_changed.emit(self.adding)

"""A layer that shows a running job's state so far, and goes when the job ends."""

import gc
from collections.abc import Callable
from typing import Any

from ..layers.display import LayerData
from ..layers.groups import update_group
from .base import JobWidget
from .runner import one_shot


class ProgressLayer:
    """napari collects all garbage on removing a layer, to free its OpenGL buffers. That is slow.

    So whatever is older than this layer is hidden from the collector for as long as the layer lasts.
    """

    def __init__(self, widget: JobWidget, removed: Callable[[], None] = lambda: None) -> None:
        self._layers, self._viewer, self._removed = widget.viewer.layers, widget.viewer, removed
        self._layer: Any = None
        self._froze = False
        # A job may end while napari is removing several layers, so this one goes just afterwards.
        self._tidy = one_shot(widget, 0, self.remove)
        widget.runner.ended.connect(self._tidy.start)
        widget.closing.connect(self.remove)
        widget.listen(self._layers.events.removing, self._removing)

    def show(self, group: str, made: LayerData) -> None:
        if self._layer is None and not gc.get_freeze_count():  # another's freeze is not ours to undo
            gc.freeze()
            self._froze = True
        (self._layer,) = update_group(self._viewer, group, [made], prune=False)

    def remove(self) -> None:
        self._tidy.stop()
        if self._layer is not None:
            if self._layer in self._layers:
                self._layers.remove(self._layer)
            self._layer = None
            self._removed()
        self._thaw()

    def _removing(self, event: Any) -> None:
        if self._layers[event.index] is not self._layer:  # an older layer's buffers must be freed too
            self._thaw()

    def _thaw(self) -> None:
        if self._froze:
            self._froze = False
            gc.unfreeze()

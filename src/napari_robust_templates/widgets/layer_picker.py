"""A list of layers that keeps up with the viewer."""

from collections.abc import Callable
from typing import Any

from napari.layers import Image, Points
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox

from ..layers.display import tag_of
from .base import JobWidget

_RELEVANT = ("inserted", "removed", "moved", "reordered", "name", "metadata")


class LayerPicker(QComboBox):
    """Offers the layers that `accepts`, topmost first, after an optional entry for no layer.

    Unlike magicgui's, it filters by more than type, and keeps its choice through a renaming.
    """

    changed = Signal()

    def __init__(self, widget: JobWidget, accepts: Callable[[Any], bool], none: str | None = None) -> None:
        super().__init__()
        self._viewer, self._accepts, self._none = widget.viewer, accepts, none
        self._layers: list[Any] = []
        self.setPlaceholderText("None yet")
        self.refresh()
        self.currentIndexChanged.connect(lambda: self.changed.emit())
        widget.listen(self._viewer.layers.events, self._layers_changed)

    @property
    def layer(self) -> Any:
        return self._layers[self.currentIndex()] if self.currentIndex() >= 0 else None

    @layer.setter
    def layer(self, layer: Any) -> None:
        self.setCurrentIndex(self._layers.index(layer))

    @property
    def offered(self) -> list[Any]:
        return [layer for layer in self._layers if layer is not None]

    def rename_none(self, text: str) -> None:
        self._none = text
        self.setItemText(0, text)

    def refresh(self) -> None:
        before = self.layer
        layers = [layer for layer in reversed(self._viewer.layers) if self._accepts(layer)]
        self._layers = [None, *layers] if self._none else layers
        self.blockSignals(True)
        self.clear()
        self.addItems([self._none if layer is None else layer.name for layer in self._layers])
        # An optional input is never chosen for the user.
        fallback = None if self._none else self._viewer.layers.selection.active
        wanted = (layer for layer in (before, fallback) if layer in self._layers)
        self.setCurrentIndex(next(map(self._layers.index, wanted), 0 if self._layers else -1))
        self.blockSignals(False)
        if self.layer is not before:
            self.changed.emit()

    def _layers_changed(self, event: Any) -> None:
        if event.type in _RELEVANT:
            self.refresh()


def holds_image(layer: Any) -> bool:
    """Whether it is an image of the user's, rather than of a result."""
    return isinstance(layer, Image) and not tag_of(layer)


def holds_points(layer: Any) -> bool:
    return isinstance(layer, Points) and not tag_of(layer)


def tell_apart(source: LayerPicker, target: LayerPicker) -> None:
    """In place of one layer as both, take the lowest two."""
    source.refresh()
    target.refresh()
    if len(layers := source.offered[::-1]) > 1 and source.layer is target.layer:
        source.layer, target.layer = layers[:2]

"""Pick an image, its channels, and the frame or slice to work in."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from napari.layers import Image
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QGridLayout, QWidget

from ..core.errors import Array, InputError
from ..core.images import MOST_CHANNELS, axis_role, layer_frame, open_image, unit_ratios
from ..layers.display import tag_of
from ..layers.overlay import CHANNEL_LABELS, TIME_LABELS, Overlay
from .base import JobWidget
from .layer_picker import LayerPicker, holds_image
from .parts import OPEN_SAMPLE, Form, plain_label

NO_IMAGE = f"Open an image first, or try {OPEN_SAMPLE}."
_MOST_LISTED = 64  # channels; a longer axis is something else


@dataclass(frozen=True)
class ImageChoice:
    """`image` and `arguments` are as `fit_template` takes them."""

    layers: list[Any]
    arguments: dict[str, Any]
    plane: dict[int, int]  # the index along every axis that is not spatial
    overlay: Overlay

    @property
    def image(self) -> Any:
        return self.layers if len(self.layers) > 1 else self.layers[0]


def in_layer_world(viewer: Any, layer: Any, position: Any) -> Array:
    """A position in the viewer's axes and units, in those of `layer`."""
    point = np.array(position, float)[-layer.ndim :]
    return point * unit_ratios(viewer.dims.units[-layer.ndim :], layer.units) if viewer.dims.units else point


class ImagePicker(QObject):
    """Adds its rows to `form`, and shows only those that the image needs."""

    image_changed = Signal()
    changed = Signal()  # the dimensions or the channels

    def __init__(self, widget: JobWidget, form: Form) -> None:
        super().__init__(widget)
        self._viewer, self._form = widget.viewer, form
        self.picker = LayerPicker(widget, holds_image)
        self.dimensions, self.channel_axis = QComboBox(), QComboBox()
        self.dimensions.addItems(["2-D, in the current slice", "3-D"])
        self._channel_box, self._where = QWidget(), plain_label()
        self._channel_grid = QGridLayout(self._channel_box)
        self._channel_grid.setContentsMargins(0, 0, 0, 0)
        self.channels: dict[Any, QCheckBox] = {}  # by index, or by layer
        form.add("Image", self.picker, "The image to fit. Only the part round the template is read.")
        form.add("Fit in", self.dimensions, "A curve in the slice on view, or a surface in the stack.")
        form.add("Channel axis", self.channel_axis, "The axis that holds channels, if any does.")
        form.add("Channels", self._channel_box, "The evidence of the ticked channels adds up.")
        form.add("Position", self._where, "The frame or slice to fit. Move the viewer's sliders to choose.")
        self.picker.changed.connect(self._image_picked)
        self.dimensions.currentIndexChanged.connect(self._chosen)
        self.channel_axis.currentIndexChanged.connect(self._channel_axis_picked)
        widget.listen(self._viewer.layers.events, self._layers_changed)
        for event in ("point", "order", "ndisplay"):
            widget.listen(getattr(self._viewer.dims.events, event), self._show_position)
        self._image_picked()

    @property
    def layer(self) -> Any:
        return self.picker.layer

    @property
    def ndim(self) -> int:
        return 3 if self.dimensions.currentIndex() == 1 and len(self._free_axes()) > 2 else 2

    @ndim.setter
    def ndim(self, ndim: int) -> None:
        self.dimensions.setCurrentIndex(ndim - 2)

    def choice(self) -> ImageChoice:
        """What is picked now. Raises InputError if it cannot be fitted."""
        layer = self.layer
        if layer is None:
            raise InputError(NO_IMAGE)
        plane, channel_axis = self._position(), self._channel_axis()
        arguments = self._axis_arguments(plane)
        ticked = [key for key, box in self.channels.items() if box.isChecked()]
        if self.channels and not ticked:
            raise InputError("Tick at least one channel.")
        by_index = layer.rgb or channel_axis is not None
        if by_index and len(ticked) < len(self.channels):
            arguments["channels"] = ticked
        layers = [layer] if by_index or not ticked else ticked
        grid = open_image(layers, self.ndim, **arguments).grid
        return ImageChoice(layers, arguments, plane, Overlay(grid, channel_axis))

    def take(self, layer: Any, ndim: int, channel_axis: int | None, channel: int | None) -> None:
        """Choose the layer, the dimensions and the one channel that a result came from."""
        self.picker.layer = layer
        if channel_axis is not None:
            self.channel_axis.setCurrentIndex(max(self.channel_axis.findData(channel_axis % layer.ndim), 0))
        self.ndim = ndim
        own = layer if channel is None else channel
        if own in self.channels:
            for key, box in self.channels.items():
                box.setChecked(key == own)

    def take_visible(self) -> None:
        """Choose the image on view, if it hides the one that is chosen."""
        for layer in takewhile(lambda own: own is not self.layer, self.picker.offered):
            if layer.visible and layer.opacity == 1 and layer.blending not in ("additive", "minimum"):
                self.picker.layer = layer
                break

    def _axis_arguments(self, plane: dict[int, int]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        channel_axis = self._channel_axis()
        if channel_axis is not None and self._recorded("channel_axis") is None:
            arguments["channel_axis"] = channel_axis
        others = dict(plane)
        if (time_axis := self._recorded("time_axis")) is not None:
            arguments["frame"] = others.pop(time_axis)
        if others:
            arguments["plane"] = others
        return arguments

    def _recorded(self, role: str) -> int | None:
        axis = axis_role(self.layer, role)
        return None if axis is None else int(axis) % self.layer.ndim

    def _channel_axis(self) -> int | None:
        recorded = self._recorded("channel_axis")
        return self.channel_axis.currentData() if recorded is None else recorded

    def _free_axes(self) -> list[int]:
        if self.layer is None:
            return []
        taken = (self._recorded("time_axis"), self._channel_axis())
        return [axis for axis in range(self.layer.ndim) if axis not in taken and self._size(axis) > 1]

    def _size(self, axis: int) -> int:
        return int(self.layer.data.shape[axis])

    def _position(self) -> dict[int, int]:
        """Where the viewer's sliders stand on the axes that are neither spatial nor channels."""
        layer, dims, free = self.layer, self._viewer.dims, self._free_axes()
        shown = [axis - dims.ndim + layer.ndim for axis in dims.displayed]
        spatial = sorted(free, key=lambda axis: shown.index(axis) if axis in shown else -1)[-self.ndim :]
        index = layer.world_to_data(in_layer_world(self._viewer, layer, dims.point))
        plane = {a: round(index[a]) for a in range(layer.ndim) if a not in (*spatial, self._channel_axis())}
        if not all(0 <= place < self._size(axis) for axis, place in plane.items()):
            raise InputError(f"The viewer's sliders are outside {layer.name!r}; move them until it shows.")
        return plane

    def _axis_name(self, axis: int) -> str:
        label = str(self.layer.axis_labels[axis])
        return f"axis {axis}" if label.lstrip("axis -").isdigit() else label

    def _image_picked(self) -> None:
        layer = self.layer
        self.blockSignals(True)
        self.channel_axis.blockSignals(True)
        self.channel_axis.clear()
        self.channel_axis.addItem("None", None)
        if layer is not None and layer.ndim > 2 and not layer.rgb and self._recorded("channel_axis") is None:
            for axis in range(layer.ndim):
                if 1 < self._size(axis) <= _MOST_LISTED and axis != self._recorded("time_axis"):
                    self.channel_axis.addItem(f"{self._axis_name(axis)} ({self._size(axis)} long)", axis)
                    if self._axis_name(axis).lower() in CHANNEL_LABELS:
                        self.channel_axis.setCurrentIndex(self.channel_axis.count() - 1)
        self.channel_axis.blockSignals(False)
        self._form.show_row(self.channel_axis, self.channel_axis.count() > 1)
        self._channel_axis_picked()
        self.ndim = 3 if self._looks_solid() else 2
        self.blockSignals(False)
        self.image_changed.emit()

    def _looks_solid(self) -> bool:
        free = self._free_axes()
        if len(free) < 3 or self._axis_name(free[-3]).lower() in TIME_LABELS:
            return False
        return bool(self.layer.units[free[-3]].is_compatible_with(self.layer.units[free[-1]]))

    def _channel_axis_picked(self) -> None:
        self._form.show_row(self.dimensions, len(self._free_axes()) > 2)
        self._list_channels({})
        self._chosen()

    def _list_channels(self, ticks: dict[Any, bool]) -> None:
        layer = self.layer
        names: dict[Any, str] = {}
        if layer is not None and layer.rgb:
            names = dict(enumerate(("red", "green", "blue")))
        elif layer is not None and (axis := self._channel_axis()) is not None:
            names = {index: str(index) for index in range(self._size(axis))}
        elif layer is not None:
            aligned = [x for x in self._viewer.layers if isinstance(x, Image) and _aligned(x, layer)]
            names = {x: x.name for x in aligned} if len(aligned) > 1 else {}
        for box in self.channels.values():
            box.hide()
            box.deleteLater()
        self.channels = {}
        for number, (key, name) in enumerate(names.items()):
            self.channels[key] = box = QCheckBox(name[:32].replace("&", "&&"))
            box.setChecked(ticks.get(key, number < MOST_CHANNELS if isinstance(key, int) else key is layer))
            box.toggled.connect(self._chosen)
            self._channel_grid.addWidget(box, *divmod(number, 4 if isinstance(key, int) else 1))
        self._form.show_row(self._channel_box, bool(names))

    def _layers_changed(self, event: Any) -> None:
        if event.type in ("inserted", "removed", "name") and self.layer in self._viewer.layers:
            self._list_channels({key: box.isChecked() for key, box in self.channels.items()})

    def _chosen(self) -> None:
        self._show_position()
        self.changed.emit()

    def _show_position(self) -> None:
        text = ""
        if self.layer in self._viewer.layers and self.layer.ndim <= self._viewer.dims.ndim:
            try:
                text = ", ".join(f"{self._axis_name(a)} = {i}" for a, i in self._position().items())
            except InputError:
                text = "outside the image"
        self._where.setText(text)
        self._form.show_row(self._where, bool(text))


def _aligned(one: Any, other: Any) -> bool:
    """Whether two layers could be channels of one image."""
    if tag_of(one) or one.rgb or one.data.shape != other.data.shape or one.units != other.units:
        return False
    return all(map(np.allclose, layer_frame(one), layer_frame(other), strict=True))

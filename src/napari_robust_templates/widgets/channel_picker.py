"""Pick one channel of an image, and the frame, slice or volume to work in."""

from functools import cached_property
from typing import Any

from qtpy.QtWidgets import QComboBox

from ..core.errors import InputError
from ..core.images import ImageSource, open_image
from ..layers.overlay import Overlay
from .base import JobWidget
from .image_picker import NO_IMAGE, ImageChoice, ImagePicker
from .parts import Form


class ChannelPicker(ImagePicker):
    """A choice's `arguments` are as `segment_regions` takes them."""

    def __init__(self, widget: JobWidget, form: Form) -> None:
        super().__init__(widget, form)
        form.relabel(self.picker, "Image", "The image to segment.")
        form.relabel(self.dimensions, "Segment in", "The slice on view, or the whole stack.")
        form.relabel(
            self._channel_box, "Channel", "Each channel is segmented on its own, and keeps its result."
        )
        form.relabel(self._where, "Position", "The frame or slice. Move the viewer's sliders to choose.")

    @cached_property
    def channel(self) -> QComboBox:
        """Made on first use, which is within the base's constructor."""
        box = QComboBox()
        self._channel_grid.addWidget(box)
        box.currentIndexChanged.connect(self._chosen)
        return box

    def choice(self) -> ImageChoice:
        if (layer := self.layer) is None:
            raise InputError(NO_IMAGE)
        plane, channel_axis = self._position(), self._channel_axis()
        arguments = self._axis_arguments(plane)
        if self.channel.count():
            arguments["channel"] = self.channel.currentIndex()
        return ImageChoice([layer], arguments, plane, Overlay(opened(layer, arguments).grid, channel_axis))

    def _list_channels(self, ticks: dict[Any, bool]) -> None:
        layer, box, names = self.layer, self.channel, []
        if layer is not None and layer.rgb:
            names = ["red", "green", "blue"]
        elif layer is not None and (axis := self._channel_axis()) is not None:
            names = list(map(str, range(self._size(axis))))
        if names != list(map(box.itemText, range(box.count()))):
            box.blockSignals(True)
            box.clear()
            box.addItems(names)
            box.blockSignals(False)
        self._form.show_row(self._channel_box, bool(names))


def opened(layer: Any, arguments: dict[str, Any]) -> ImageSource:
    """What `segment_regions` would read."""
    named = {"channels" if name == "channel" else name: value for name, value in arguments.items()}
    return open_image(layer, None, **named)

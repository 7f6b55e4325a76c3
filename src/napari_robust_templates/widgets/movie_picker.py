"""Pick an image, and which of its axes is time."""

from typing import Any

from qtpy.QtWidgets import QComboBox

from ..layers.overlay import CHANNEL_LABELS, TIME_LABELS
from .base import JobWidget
from .image_picker import ImageChoice, ImagePicker
from .parts import Form


class MoviePicker(ImagePicker):
    def __init__(self, widget: JobWidget, form: Form) -> None:
        self.time_axis, self._needs_time, self._ready = QComboBox(), False, False
        super().__init__(widget, form)
        form.add("Time axis", self.time_axis, "The axis that holds the frames, if any does.")
        self.time_axis.currentIndexChanged.connect(self._channel_axis_picked)
        self._ready = True
        self._image_picked()

    @property
    def time(self) -> int | None:
        recorded = None if self.layer is None else self._recorded("time_axis")
        return self.time_axis.currentData() if recorded is None else recorded

    def suit(self, needs_time: bool) -> None:
        """With `needs_time`, the first axis that may be time is taken for it."""
        guessed, self._needs_time = self.time_axis.currentData() == self._likely_time(), needs_time
        if guessed and self.time_axis.currentData() != self._likely_time():  # the user's own choice stays
            self._image_picked()

    def movie_arguments(self, choice: ImageChoice) -> dict[str, Any]:
        """The choice's arguments, with the time axis as `time_axis` and `frame`, and not in `plane`."""
        arguments = dict(choice.arguments)
        plane = dict(arguments.pop("plane", {}))
        if self.time in plane:
            arguments |= {"time_axis": self.time, "frame": plane.pop(self.time)}
        return arguments | ({"plane": plane} if plane else {})

    def _free_axes(self) -> list[int]:
        return [axis for axis in super()._free_axes() if axis != self.time_axis.currentData()]

    def _leading_axes(self) -> list[int]:
        if self.layer is None or self._recorded("time_axis") is not None:
            return []
        axes = (axis for axis in range(self.layer.ndim - 2) if self._size(axis) > 1)
        return [axis for axis in axes if axis != self._recorded("channel_axis")]

    def _likely_time(self) -> int | None:
        names = {axis: self._axis_name(axis).lower() for axis in self._leading_axes()}
        likely = [axis for axis, name in names.items() if name in TIME_LABELS]
        if self._needs_time:
            likely += [axis for axis, name in names.items() if name not in ("z", *CHANNEL_LABELS)]
        return next(iter(likely), None)

    def _image_picked(self) -> None:
        if not self._ready:
            return
        self.time_axis.blockSignals(True)
        self.time_axis.clear()
        self.time_axis.addItem("None", None)
        for axis in self._leading_axes():
            self.time_axis.addItem(f"{self._axis_name(axis)} ({self._size(axis)} long)", axis)
        self.time_axis.setCurrentIndex(max(self.time_axis.findData(self._likely_time()), 0))
        self.time_axis.blockSignals(False)
        self._form.show_row(self.time_axis, self.time_axis.count() > 1)
        super()._image_picked()

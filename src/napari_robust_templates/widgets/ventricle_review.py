"""The review of a left ventricle: its measurements, its volume through the beat, and each plane."""

from typing import Any

from qtpy.QtWidgets import QComboBox

from ..layers.following import index_on_view, move_sliders
from ..plots.objects import CURVE_COLOURS
from ..plots.wording import unit_symbol
from .base import JobWidget
from .measurements import MeasurementTable
from .object_charts import BandChart
from .object_history import Change
from .parts import button, row, tooltip
from .review import Review, short_list

_LAST = {"ok": 1, "beyond the ventricle": 2}  # the other verdicts come first in the list


class VentricleReview(Review):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget)
        self.table = MeasurementTable()
        self.table.setToolTip(
            tooltip("Measurements with their 95% intervals. Papillary muscles count as cavity.")
        )
        self.chart = BandChart(widget, "The cavity through the beat, with its 95% band.", 130)
        self.list = short_list("Each frame of each slice: the bridged first, then the least certain.", 115)
        self.wall = QComboBox()
        self.wall.addItem("Inner wall", "inner")
        self.wall.addItem("Outer wall", "outer")
        self.wall.setToolTip(tooltip("The wall that Pin moves, in the frame and slice on view."))
        help = "Measure again without the slice on view. It is bridged, or at an end left out."
        self.reject_button = button("Reject slice", help, self.reject)
        edits = row(self.wall, self.pin_button, self.reject_button, self.undo_button)
        for part in (self.table, self.chart, edits, self.list):
            self.parts.addWidget(part)
        self.list.chosen.connect(lambda plane: self._go(plane["frame"], plane["slice"]))

    def pin(self, point: Any) -> None:
        arguments = {"point": self._rounded(point), **self._on_view(), "wall": self.wall.currentData()}
        self.asked.emit(Change("pin", arguments))

    def reject(self) -> None:
        self.asked.emit(Change("reject", {"slice": self._on_view()["slice"]}))

    def facts(self) -> list[str]:
        result = self.result
        phases = f"End-diastole is frame {result.end_diastole}, and end-systole frame {result.end_systole}."
        return [
            *[phases] * (result.end_systole is not None),
            *result.notes,
            "For research, not for diagnosis.",
        ]

    def describe(self, before: Any) -> None:
        if (result := self.result) is None:
            return
        self.table.show_table(result.table)
        planes = result.planes.reset_index()
        vagueness = planes["cavity_area_sd"] / planes["cavity_area"]
        order = planes.assign(kind=planes["verdict"].map(_LAST).fillna(0), sure=-vagueness)
        columns = ["frame", "slice", "verdict", "cavity_area", "cavity_area_sd"]
        self.list.show_table(order.sort_values(["kind", "sure"])[columns])
        curve = result.curve
        timed, size = curve["time"].notna().all(), "Volume" if result.stack.shape[1] > 1 else "Area"
        self.chart.setVisible(len(curve) > 1)
        self.chart.begin("Time (s)" if timed else "Frame", f"{size} ({unit_symbol(curve['unit'].iloc[0])})")
        values, low, high = (curve[name].to_numpy() for name in ("estimate", "low", "high"))
        times = (curve["time"] if timed else curve.index).to_numpy()
        self.chart.add_band(times, values, low, high, CURVE_COLOURS[0])

    def enable(self) -> None:
        super().enable()
        self.reject_button.setEnabled(self.pin_button.isEnabled() and self.result.stack.shape[1] > 1)

    @property
    def _axes(self) -> dict[str, int | None]:
        return {"frame": self.result.stack.time_axis, "slice": self.result.stack.slice_axis}

    def _on_view(self) -> dict[str, int]:
        index = index_on_view(self._viewer, self.layer)
        return {name: 0 if axis is None else round(index[axis]) for name, axis in self._axes.items()}

    def _go(self, *place: int) -> None:
        axes = zip(self._axes.values(), place, strict=True)
        if indices := {axis - self.layer.ndim: float(index) for axis, index in axes if axis is not None}:
            move_sliders(self._viewer, self.layer, indices)

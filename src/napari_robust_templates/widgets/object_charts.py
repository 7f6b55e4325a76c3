"""A measure against time with its band, and the posterior of the number of objects."""

from typing import Any

import pyqtgraph as pg
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..core.errors import Array
from ..plots.objects import CURVE_COLOURS, MOST_BANDS, count_bars, curves, family, quantity, time_label
from .base import JobWidget
from .charts import Chart
from .options import spelled
from .parts import Form


class BandChart(Chart):
    def begin(self, x: str, y: str) -> None:
        self.clear()
        for side, text in (("bottom", x), ("left", y)):
            self.getAxis(side).setLabel(text)
        self.enableAutoRange()

    def add_band(
        self, time: Array, values: Array, low: Array, high: Array, colour: str, width: int = 2
    ) -> None:
        brush = pg.mkColor(colour)
        brush.setAlpha(80)
        sides = (pg.PlotDataItem(time, side) for side in (low, high))
        self.addItem(pg.FillBetweenItem(*sides, brush=brush))
        dot = {"symbol": "o", "symbolSize": 4, "symbolBrush": colour, "symbolPen": None}
        self.plot(
            time, values, pen=pg.mkPen(colour, width=width), antialias=True, **dot if len(time) == 1 else {}
        )


class MeasurePicker(QComboBox):
    def offer(self, result: Any) -> None:
        """The result's measures. The choice stays, if it is among them."""
        wanted = self.currentData()
        self.blockSignals(True)
        self.clear()
        for name in result.units:
            self.addItem(spelled(name), name)
        self.setCurrentIndex(max(self.findData(wanted), 0))
        self.blockSignals(False)


class CurvesChart(QWidget):
    """Hidden unless the result is of a time-lapse."""

    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        self._shown: tuple[Any, int | None] = None, None
        form, self.picker = Form(), MeasurePicker()
        help = (
            "Each object through time, with its 95% band; the chosen one is thicker. Of more than "
            f"{MOST_BANDS}, the chosen one with its mother and daughters, or else the first few."
        )
        self.chart = BandChart(widget, help, 150)
        form.add("Plot", self.picker, "The measure to plot against time.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(form)
        layout.addWidget(self.chart)
        self.picker.currentIndexChanged.connect(lambda: self.show_objects(*self._shown))

    def show_objects(self, result: Any, id: int | None) -> None:
        self._shown, timed = (result, id), result is not None and result.time_axis is not None
        self.setVisible(timed)
        if not timed:
            return
        self.picker.offer(result)
        measure = self.picker.currentData()
        self.chart.begin(time_label(result), quantity(result, measure))
        ids = None if id is None or len(result.ids) <= MOST_BANDS else family(result, id)
        for number, curve in enumerate(curves(result, measure, ids)):
            self.chart.add_band(
                *curve[1:], CURVE_COLOURS[number % len(CURVE_COLOURS)], 3 if curve.id == id else 1
            )


class CountChart(BandChart):
    """Hidden unless the objects were found with no starts."""

    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget, "How many objects there are, before any edit. Blue: the 95% interval.", 120)

    def show_objects(self, result: Any) -> None:
        self.setVisible(result.census is not None)
        if result.census is not None:
            counts, probabilities, inside = count_bars(result)
            self.begin("Number of objects", "Probability")
            brushes = [CURVE_COLOURS[0] if within else "#808890" for within in inside]
            self.addItem(
                pg.BarGraphItem(x=counts, height=probabilities, width=0.8, brushes=brushes, pen=None)
            )
            low, high = int(counts.min()) - 2, int(counts.max()) + 2
            self.setXRange(low, high)
            ticks = range(max(low, 0), high + 1, (high - low) // 8 + 1)
            self.getAxis("bottom").setTicks([[(tick, str(tick)) for tick in ticks]])

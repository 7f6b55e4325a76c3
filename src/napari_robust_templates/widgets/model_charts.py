"""A trained model's plots: its examples' scores, and its quality by number of modes."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd
import pyqtgraph as pg
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QComboBox, QLabel, QVBoxLayout, QWidget

from ..core.errors import Array
from ..plots.models import example_table, mode_shares
from ..plots.wording import unit_symbol
from ..trained.model import TrainedModel
from .base import JobWidget
from .charts import COLOURS, Chart
from .parts import row, tooltip

_GREY = "#808890"
# By column of the table; the first that holds decides. A symbol for pyqtgraph, one for the key, and a colour.
_MARKS = {
    "left_out": ("x", "✖", "#e5484d"),
    "unpaired": ("s", "■", COLOURS[1]),
    "mirrored": ("t1", "▲", COLOURS[3]),
}
_MOST_OFFERED = 40  # modes


class ScorePlot(QWidget):
    chosen = Signal(int)  # the number of the example that was clicked

    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        self._model: TrainedModel | None = None
        self._now = np.zeros(0)
        help = "The examples, in standard deviations; click one to see it. The ring follows the sliders."
        self.chart, self.key = Chart(widget, help, 150), QLabel()
        self.across, self.up = QComboBox(), QComboBox()
        for picker, axis in ((self.across, "horizontal"), (self.up, "vertical")):
            picker.setToolTip(tooltip(f"The mode on the {axis} axis, with its share of the variance."))
            picker.currentIndexChanged.connect(self._draw)
        self.dots = pg.ScatterPlotItem(size=9, pen=None, hoverable=True, hoverSize=13, tip=_tip)
        self.ring = pg.ScatterPlotItem(size=15, pen=pg.mkPen(COLOURS[2], width=2), brush=None)
        for angle in (0, 90):
            self.chart.addItem(pg.InfiniteLine(0, angle, pg.mkPen(128, 136, 144, 90)))
        self.chart.addItem(self.ring)
        self.chart.addItem(self.dots)
        self.dots.sigClicked.connect(lambda _, spots, event: self.chosen.emit(int(spots[0].index())))
        self.choices = row(self.across, self.up)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for part in (self.chart, self.key, self.choices):
            layout.addWidget(part)

    def show_model(self, model: TrainedModel | None) -> None:
        shares = np.zeros(0) if model is None else mode_shares(model)[:_MOST_OFFERED]
        self._model, self._now = None, np.zeros(len(shares))  # nothing is drawn while the lists change
        for first, (picker, arrow) in enumerate(((self.across, "→"), (self.up, "↑"))):
            picker.clear()
            picker.addItems([f"{arrow} Mode {k} ({share:.0%})" for k, share in enumerate(shares, 1)])
            picker.setCurrentIndex(min(first, len(shares) - 1))
        self._model = model if len(shares) else None
        self._draw()

    def show_scores(self, scores: Array) -> None:
        """Ring the place of the shape on view."""
        self._now = scores
        self.ring.setData(pos=np.zeros((0, 2)) if self._model is None else scores[None, self._modes])

    @property
    def _modes(self) -> list[int]:
        return [self.across.currentIndex(), self.up.currentIndex()]

    def _draw(self) -> None:
        self.show_scores(self._now)
        self.key.hide()
        if self._model is None:
            self.dots.clear()
            return
        flags, places = example_table(self._model)[list(_MARKS)], self._model.scores[:, self._modes]
        held = [[mark for mark in _MARKS if own[mark]] for own in flags.to_dict("records")]
        styles = [_MARKS[marks[0]] if marks else ("o", "", COLOURS[0]) for marks in held]
        self.dots.setData(
            pos=places,
            symbol=[style[0] for style in styles],
            brush=[pg.mkBrush(style[2]) for style in styles],
            data=[
                ", ".join([f"Example {name}", *(mark.replace("_", " ") for mark in marks)])
                for name, marks in zip(self._model.names, held, strict=True)
            ],
        )
        across, up = np.maximum(abs(places).max(0), 3.0).tolist()
        self.chart.setRange(xRange=(-across, across), yRange=(-up, up), padding=0.07)
        entries = [
            f"<span style='color: {colour}'>{sign}</span> {mark.replace('_', ' ')}"
            for mark, (_, sign, colour) in _MARKS.items()
            if any(marks[:1] == [mark] for marks in held)
        ]
        self.key.setText(" &nbsp; ".join(entries))
        self.key.setVisible(bool(entries))


class QualityPlot(QWidget):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        chosen = " The dashed line marks the model's number of modes."
        self._shares = Chart(widget, f"The share of the variance that so many modes hold.{chosen}", 95)
        help = (
            "Generalisation: how far a model with so many modes misses an example that it has not seen. "
            f"Specificity: how far its draws lie from the nearest example. Lower is better.{chosen}"
        )
        self._distances = Chart(widget, help, 135)
        self._distances.setLabel("bottom", "modes")
        self.curves: dict[str, Any] = {}
        self._titles, self._lines = [QLabel(), QLabel()], []
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for title, chart in zip(self._titles, (self._shares, self._distances), strict=True):
            self._lines.append(pg.InfiniteLine(0, 90, pg.mkPen(_GREY, dash=[4, 4])))
            chart.addItem(self._lines[-1])
            chart.getAxis("left").setWidth(38)
            layout.addWidget(title)
            layout.addWidget(chart)
        layout.addStretch()
        for number, name in enumerate(("compactness", "generalisation", "specificity")):
            chart = self._distances if number else self._shares
            self.curves[name] = chart.plot(pen=pg.mkPen(COLOURS[number], width=2), antialias=True)
        self._shares.setYRange(0, 100, padding=0.12)
        self.show_report(None, 0)

    def show_report(self, report: pd.DataFrame | None, modes: int) -> None:
        shares, *distances = (
            f"<span style='color: {COLOURS[k]}'>{name.capitalize()}</span>"
            for k, name in enumerate(self.curves)
        )
        unit = "" if report is None else f" ({escape(unit_symbol(report['unit'].iloc[0]))})"
        self._titles[0].setText(f"{shares} (%)")
        self._titles[1].setText(" and ".join(distances) + unit)
        for name, curve in self.curves.items():
            values = np.zeros(0) if report is None else report[name].to_numpy()
            curve.setData(np.arange(len(values)), values * (100 if name == "compactness" else 1))
        for line in self._lines:
            line.setPos(modes)
        if report is not None:
            self._distances.setYRange(
                0, report[["generalisation", "specificity"]].max(axis=None) or 1, padding=0.1
            )
            for chart in (self._shares, self._distances):
                chart.setXRange(0, max(len(report) - 1, modes, 1))
                chart.getAxis("bottom").setTickSpacing(levels=[(1 if len(report) < 12 else 5, 0)])


def _tip(x: float, y: float, data: str) -> str:
    return tooltip(data)

"""The histogram of any of a posterior's measures, and a tube's radius along its length."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ..plots.shape_measures import Measured, Profile
from ..plots.wording import unit_symbol
from .base import JobWidget
from .charts import Chart
from .options import spelled
from .parts import Form

_PROFILE = "radius_along_the_tube"
_BINS = 30
_LINE, _BARS, _INTERVAL = "#3d9be9", (61, 155, 233, 170), (46, 164, 79, 70)


class MeasureChart(QWidget):
    """Hidden while there is nothing to plot."""

    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        self._measured: Measured | None = None
        self._wanted = ""  # by the user; kept through a change of level or a new sampling
        form, self.picker = Form(), QComboBox()
        self.chart = Chart(widget, "Green: the credible interval, at the level above.", 130)
        form.add("Plot", self.picker, "A measure's draws as a histogram, or a tube's radius along it.")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(form)
        layout.addWidget(self.chart)
        self.picker.currentIndexChanged.connect(self._picked)

    def show_measures(self, measured: Measured | None) -> None:
        self._measured = measured
        names = [] if measured is None else [*[_PROFILE] * (measured.profile is not None), *measured.draws]
        self.picker.blockSignals(True)
        self.picker.clear()
        for name in names:
            self.picker.addItem(spelled(name), name)
        self.picker.setCurrentIndex(max(self.picker.findData(self._wanted), 0))
        self.picker.blockSignals(False)
        self.setVisible(bool(names))
        self._draw()

    def _picked(self) -> None:
        self._wanted = self.picker.currentData()
        self._draw()

    def _draw(self) -> None:
        self.chart.clear()
        measured, name = self._measured, self.picker.currentData()
        if measured is None or name is None:
            return
        self.chart.showAxis("left", name == _PROFILE)
        if name == _PROFILE and measured.profile is not None:
            self._draw_profile(measured.profile)
        else:
            self._draw_histogram(measured, name)
        self.chart.enableAutoRange()

    def _draw_histogram(self, measured: Measured, name: str) -> None:
        values, row = measured.draws[name], measured.table.loc[name]
        self._label("bottom", spelled(name), row["unit"])
        if len(known := values[np.isfinite(values)]):
            # A pinned landmark's draws differ by less than bins can be told apart.
            margin = 1e-6 * (abs(known).max() or 1)
            counts, edges = np.histogram(known, _BINS, (known.min() - margin, known.max() + margin))
            self.chart.plot(edges, counts, stepMode="center", fillLevel=0, brush=_BARS, pen=None)
        if len(known) == len(values):
            span = pg.LinearRegionItem(
                (row["low"], row["high"]), movable=False, brush=_INTERVAL, pen=(0,) * 4
            )
            span.setZValue(-1)
            self.chart.addItem(span)

    def _draw_profile(self, profile: Profile) -> None:
        self._label("bottom", "From the first tip", profile.unit)
        self._label("left", "Radius", profile.unit)
        if profile.band is not None:
            low, high = (pg.PlotDataItem(profile.positions, side) for side in profile.band)
            self.chart.addItem(pg.FillBetweenItem(low, high, brush=_INTERVAL))
        self.chart.plot(profile.positions, profile.radii, pen=pg.mkPen(_LINE, width=2), antialias=True)

    def _label(self, side: str, text: str, unit: str) -> None:
        axis, symbol = self.chart.getAxis(side), unit_symbol(unit)
        axis.setLabel(f"{text} ({symbol})" if symbol else text)

"""Live plots, in the colours of napari's theme."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from napari.utils.theme import get_theme

from ..core.errors import Array
from ..robust.rho import Rho
from .base import JobWidget
from .parts import tooltip

COLOURS = ("#3d9be9", "#e8890c", "#2ea44f", "#d65db1", "#9a7fe0", "#b5a400")
_MOST_POINTS = 1000  # of each trace
_RESIDUAL_REACH = 8.0


class Chart(pg.PlotWidget):
    def __init__(self, widget: JobWidget, help: str, height: int) -> None:
        super().__init__(enableMenu=False)
        self._viewer = widget.viewer
        self.setFixedHeight(height)
        self.setToolTip(tooltip(help))
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        for side in ("left", "bottom"):  # once the axis has a label, this would freeze a factor of 1000
            self.getAxis(side).enableAutoSIPrefix(False)
        widget.listen(self._viewer.events.theme, self._follow_theme)
        self._follow_theme()

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # so that the panel scrolls

    def _follow_theme(self) -> None:
        theme = get_theme(self._viewer.theme)
        self.setBackground(theme.background.as_hex())
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(theme.secondary.as_hex())
            self.getAxis(side).setTextPen(theme.text.as_hex())


class RhoChart(Chart):
    """A ρ-function and its weights, over a fit's residuals. Those that are `lengths` have no sign."""

    def __init__(self, widget: JobWidget, lengths: bool = False) -> None:
        help = (
            "Grey: the last fit's residuals, in units of their scale, with counts on a logarithmic axis; the "
            "end bars hold all beyond. Orange: their cost ρ. Blue: their weight."
        )
        super().__init__(widget, help, 85 if lengths else 115)
        self._span = (0 if lengths else -_RESIDUAL_REACH, _RESIDUAL_REACH)
        self.hideAxis("left")
        self.histogram = self.plot(stepMode="center", fillLevel=0, brush=(128, 136, 144, 110), pen=None)
        self.rho, self.weight = (self.plot(pen=pg.mkPen(COLOURS[k], width=2), antialias=True) for k in (1, 0))
        for text, colour, x in (
            ("ρ", COLOURS[1], 7.5 if lengths else -7),
            ("weight", COLOURS[0], 0.7 if lengths else 0),
            ("residuals", "#808890", 4 if lengths else 6),
        ):
            label = pg.TextItem(text, colour, anchor=(0.5, 0.5))
            label.setPos(x, 1.2 if lengths else 1.15)
            self.addItem(label)
        self.setRange(xRange=self._span, yRange=(0, 1.38 if lengths else 1.28), padding=0.02)

    def show_rho(self, rho: Rho) -> None:
        r = np.linspace(*self._span, 321)
        cost, weight = rho.rho(r), rho.weight(r)
        self.rho.setData(r, cost / cost.max())
        self.weight.setData(r, np.minimum(weight / rho.weight(0.2), 1.03))

    def show_residuals(self, residuals: Array) -> None:
        known = residuals[np.isfinite(residuals)].clip(*self._span)
        counts, edges = np.histogram(known, 64, self._span)
        self.histogram.setData(edges, np.log1p(counts) / np.log1p(counts.max(initial=1)))


class TraceChart(Chart):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget, "One line for each chain. They should overlap, and show no trend.", 120)
        self.curves: list[Any] = []

    def show_chains(self, values: Array) -> None:
        """(chains, draws)"""
        while len(self.curves) > len(values):
            self.removeItem(self.curves.pop())
        while len(self.curves) < len(values):
            self.curves.append(self.plot(pen=COLOURS[len(self.curves) % len(COLOURS)]))
        steps = np.arange(0, values.shape[1], values.shape[1] // _MOST_POINTS + 1)
        for curve, chain in zip(self.curves, values, strict=True):
            curve.setData(steps, chain[steps])

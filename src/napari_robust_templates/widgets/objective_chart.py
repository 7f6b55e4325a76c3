"""The objective of a group's registration, sweep by sweep."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyqtgraph as pg

from ..groupwise.schedule import Sweep
from .base import JobWidget
from .charts import COLOURS, Chart
from .options import spelled

_HELP = (
    "The objective before each sweep. Costs compare only within one level of detail and one objective, so "
    "each stretch has its own line, which starts from zero."
)


class ObjectiveChart(Chart):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__(widget, _HELP, 129)
        self.curves: dict[str, pg.PlotDataItem] = {}
        self.addLegend(offset=(1, -1), labelTextSize="8pt", verSpacing=-8)
        self.setLabel("bottom", "sweep")
        self.getAxis("bottom").setHeight(42)  # by default, the label loses its descenders
        self.setLabel("left", "change")

    def show_sweeps(self, sweeps: Sequence[Sweep]) -> None:
        lines: dict[str, list[tuple[float, float]]] = {}
        for (_, name), run in groupby(enumerate(sweeps), lambda item: (item[1].level, item[1].objective)):
            own = list(run)
            changes = [(number, sweep.cost - own[0][1].cost) for number, sweep in own]
            lines.setdefault(name, []).extend([*changes, (own[-1][0], np.nan)])  # NaN breaks the line
        if list(lines) != list(self.curves):
            self.clear()
            pens = (pg.mkPen(colour, width=2) for colour in COLOURS)
            self.curves = {name: self.plot(pen=next(pens), name=spelled(name)) for name in lines}
        for name, points in lines.items():
            self.curves[name].setData(*np.transpose(points), connect="finite")

"""The key to a result's colours, which napari does not draw for a Vectors layer."""

from typing import Any

import numpy as np
from qtpy.QtWidgets import QHBoxLayout, QLabel, QWidget

from ..layers.display import TAG
from ..plots.wording import unit_symbol


class ColourKey(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._low, self._bar, self._high = QLabel(), QLabel(), QLabel()
        self._bar.setFixedHeight(8)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (self._low, self._bar, self._high):
            layout.addWidget(part, stretch=int(part is self._bar))

    def describe(self, layer: Any) -> bool:
        """Show the key of a result's main layer; False if it has none."""
        for part in ("edge", "face"):  # of lines, or of points
            if limits := getattr(layer, f"{part}_contrast_limits", None):
                self.show_scale(getattr(layer, f"{part}_colormap"), limits, layer.metadata[TAG].unit)
                return True
        return False

    def show_scale(self, colormap: Any, limits: tuple[float, float], unit: str) -> None:
        places = np.linspace(0, 1, 9)
        colours = (255 * colormap.map(places)).astype(int).tolist()
        stops = ", ".join(f"stop:{at} rgb{tuple(rgba[:3])}" for at, rgba in zip(places, colours, strict=True))
        self._bar.setStyleSheet(f"background: qlineargradient(x1:0, y1:0, x2:1, y2:0, {stops});")
        self._low.setText(f"{limits[0]:.2g}")
        self._high.setText(f"{limits[1]:.2g} {unit_symbol(unit)}")

"""Sliders along a model's first modes."""

from functools import partial

import numpy as np
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QGridLayout, QLabel, QSlider, QWidget

from ..core.errors import Array
from .parts import tooltip

_MOST, _COLUMNS = 6, 2
_LABEL_WIDTH = 56
_REACH, _STEPS = 3, 20  # standard deviations, and steps in each


class ModeSliders(QWidget):
    """`scores` has a value for every mode, so that an example's shape can be shown in full."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip(tooltip("Move along each mode, in standard deviations from the mean."))
        self.scores = np.zeros(0)
        self.sliders = [QSlider(Qt.Orientation.Horizontal) for _ in range(_MOST)]
        self._labels = [QLabel() for _ in self.sliders]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(2)
        for mode, (label, slider) in enumerate(zip(self._labels, self.sliders, strict=True)):
            slider.setRange(-_REACH * _STEPS, _REACH * _STEPS)
            slider.setPageStep(_STEPS)
            slider.setAccessibleName(f"Mode {mode + 1}")
            slider.valueChanged.connect(partial(self._moved, mode))
            label.setFixedWidth(_LABEL_WIDTH)
            line, column = divmod(mode, _COLUMNS)
            grid.addWidget(label, line, 2 * column)
            grid.addWidget(slider, line, 2 * column + 1)

    def offer(self, shares: Array) -> None:
        """Start from the mean of a model whose modes hold these shares of its variance. Emits nothing."""
        self.scores = np.zeros(len(shares))
        for mode, parts in enumerate(zip(self._labels, self.sliders, strict=True)):
            for part in parts:
                part.setVisible(mode < len(shares))
                if mode < len(shares):
                    help = (
                        f"Mode {mode + 1} holds {shares[mode]:.0%} of the variance. In standard deviations."
                    )
                    part.setToolTip(tooltip(help))
        self._show()

    def set(self, scores: Array | float) -> None:
        self.scores[:] = scores
        self._show()
        self.changed.emit()

    def _moved(self, mode: int, steps: int) -> None:
        if mode < len(self.scores):
            self.scores[mode] = steps / _STEPS
            self.set(self.scores)

    def _show(self) -> None:
        for mode, score in enumerate(self.scores[:_MOST]):
            self._labels[mode].setText(f"{mode + 1}: {score:+.1f}")
            self.sliders[mode].blockSignals(True)
            self.sliders[mode].setValue(round(_STEPS * float(np.clip(score, -_REACH, _REACH))))
            self.sliders[mode].blockSignals(False)

"""What Robust Fit and Align Images share: a job's result, and its table."""

from typing import Any

from qtpy.QtWidgets import QWidget

from .frame_table import FrameTable
from .parts import Form, folded
from .result_base import ResultWidget


class GeometryWidget(ResultWidget):
    def __init__(self, viewer: Any, table_help: str) -> None:
        super().__init__(viewer)
        self.inputs, self.view, self.expert = Form(), Form(), Form()
        self.view.add("Result", self.picker, "A result in the viewer, also one opened from a file.")
        self.table = FrameTable(table_help)

    def lay_out(self, parts: list[QWidget], actions: list[QWidget]) -> None:
        """`parts` go between the inputs and the result."""
        for part in (self.inputs, *parts, self.view):
            self.body.addWidget(part)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(folded("Expert options", self.expert))
        self.body.addWidget(self.script)
        self.add_buttons(*actions)

"""What Robust Fit and Align Images share: a job's result, its table, and its files."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QWidget

from .files import ask_to_save, saving
from .frame_table import FrameTable
from .parts import Form, folded
from .result_base import ResultWidget


class GeometryWidget(ResultWidget):
    def __init__(self, viewer: Any, table_help: str) -> None:
        super().__init__(viewer)
        self._saving = self.new_runner()
        self.inputs, self.view, self.expert = Form(), Form(), Form()
        self.view.add("Result", self.picker, "A result in the viewer, also one opened from a file.")
        self.table = FrameTable(table_help)
        self.export_button = self.result_export_button()
        self.save_button = self.result_button(
            "Save…", "Save the result to a file that napari opens.", partial(ask_to_save, self, self.save)
        )

    def lay_out(self, parts: list[QWidget], actions: list[QWidget]) -> None:
        """`parts` go between the inputs and the result."""
        for part in (self.inputs, *parts, self.view):
            self.body.addWidget(part)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(folded("Expert options", self.expert))
        self.body.addWidget(self.script)
        for action in (*actions, self.export_button, self.save_button):
            self.buttons.addWidget(action)

    def save(self, path: str) -> None:
        with self.reporting():
            self._saving.start(saving(self.needed_result(), path, self.message))

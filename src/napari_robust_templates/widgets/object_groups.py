"""A summary of the viewer's object results, in groups that the user names."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..io.tables import write_table
from ..layers.display import RESULT, TAG
from ..layers.overlay import place_of
from ..objects.groups import summarise_objects
from .base import JobWidget
from .files import ask_for_table
from .object_charts import MeasurePicker
from .parts import Form, ScriptBox, button, row, tooltip
from .review import short_list
from .runner import Job
from .script import IMPORT, Code, call, source


class GroupSummary(QWidget):
    def __init__(self, widget: JobWidget) -> None:
        super().__init__()
        self._widget, self._runner = widget, widget.new_runner()
        self._layers: list[Any] = []
        self._typed: dict[Any, str] = {}  # by layer id
        self.table: Any = None
        self.groups = QTableWidget(0, 2)
        self.groups.setHorizontalHeaderLabels(["result", "group"])
        self.groups.setToolTip(
            tooltip("One result for each image. Type its group, or nothing to leave it out.")
        )
        self.groups.setFixedHeight(110)
        if (rows := self.groups.verticalHeader()) and (columns := self.groups.horizontalHeader()):
            rows.hide()
            columns.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        form, self.measure = Form(), MeasurePicker()
        form.add("Measure", self.measure, "What to average. Objects in doubt or at the border are left out.")
        help = "Each group's mean. Its interval holds the outlines' errors and the variation between images."
        self.summarise_button = button("Summarise", help, self.summarise)
        self.export_button = button("Table…", "Write the summary to a file.", self._ask_to_export)
        self.view, self.script = short_list(help, 100), ScriptBox()
        self.view.setToolTip(tooltip(help))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for part in (
            self.groups,
            form,
            row(self.summarise_button, self.export_button),
            self.view,
            self.script,
        ):
            layout.addWidget(part)
        self.groups.itemChanged.connect(self._named)

    def offer(self, layers: list[Any]) -> None:
        """Main layers, the newest first. An earlier result of the same image is no replicate."""
        self._layers, seen = layers, []
        self.groups.blockSignals(True)
        self.groups.setRowCount(len(layers))
        for number, layer in enumerate(layers):
            image = (
                layer.metadata[TAG].sources or id(layer.metadata[RESULT]),
                place_of(layer.metadata[RESULT]),
            )
            group = self._typed.get(layer.unique_id, "" if image in seen else "all")
            seen.append(image)
            self.groups.setItem(number, 0, name := QTableWidgetItem(layer.name))
            name.setFlags(Qt.ItemFlag.ItemIsEnabled)
            self.groups.setItem(number, 1, QTableWidgetItem(group))
        self.groups.blockSignals(False)
        if layers:
            self.measure.offer(layers[0].metadata[RESULT])
        self._forget()

    def summarise(self) -> None:
        groups: dict[str, list[Any]] = {}
        for number, layer in enumerate(self._layers):
            if (item := self.groups.item(number, 1)) is not None and item.text().strip():
                groups.setdefault(item.text().strip(), []).append(layer)
        results = {name: [layer.metadata[RESULT] for layer in own] for name, own in groups.items()}
        fetched = {
            name: [Code(f"{source(x)}.metadata[{RESULT!r}]") for x in own] for name, own in groups.items()
        }
        listed = Code("{" + ", ".join(f"{name!r}: {source(own)}" for name, own in fetched.items()) + "}")
        measure = self.measure.currentData()
        self.script.set(f"{IMPORT}\nsummary = {call('rt.summarise_objects', listed, measure)}")
        self._runner.start(Job(_summarised(results, measure), self._show))

    def export_table(self, path: str) -> None:
        with self._widget.reporting():
            self._widget.message.say(f"Wrote {write_table(self.table.set_index('group'), path)}")

    def _ask_to_export(self) -> None:
        ask_for_table(self, "summary", self.export_table)

    def _named(self, item: QTableWidgetItem) -> None:
        self._typed[self._layers[item.row()].unique_id] = item.text()
        self._forget()

    def _forget(self) -> None:
        self._runner.cancel()
        self._show(None)

    def _show(self, table: Any) -> None:
        self.table = table
        self.view.show_table(table)
        for part in (self.view, self.script):
            part.setVisible(table is not None)
        self.export_button.setEnabled(table is not None)


def _summarised(results: dict[str, list[Any]], measure: str) -> Steps[Any]:
    yield Progress("Summarising", 0.0)
    if not results:
        raise InputError("Type a group beside at least one result.")
    return summarise_objects(results, measure)

"""A result's table, to read."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from ..plots.wording import rounded, unit_symbol
from .parts import tooltip

if TYPE_CHECKING:
    import pandas as pd

_ROW_HEIGHT = 19
_LONGEST_NAME = 22


class MeasurementTable(QTableWidget):
    """Shows rounded numbers. `table` holds them in full."""

    def __init__(self) -> None:
        super().__init__(0, 4)
        self.table: pd.DataFrame | None = None
        self.setHorizontalHeaderLabels(["measure", "estimate", "interval", "unit"])
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setWordWrap(False)
        self.setStyleSheet("QTableWidget::item, QHeaderView::section { padding: 0px 1px; }")
        self.setToolTip(tooltip("Measurements with their credible intervals, at the level above."))
        if (rows := self.verticalHeader()) is not None and (columns := self.horizontalHeader()) is not None:
            rows.hide()
            rows.setMinimumSectionSize(_ROW_HEIGHT)
            rows.setDefaultSectionSize(_ROW_HEIGHT)
            columns.setFixedHeight(_ROW_HEIGHT + 2)
            columns.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            columns.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def show_table(self, table: "pd.DataFrame | None") -> None:
        self.table = table
        rows = [] if table is None else list(table.iterrows())
        self.setRowCount(len(rows))
        long = any(len(str(name)) > _LONGEST_NAME for name, _ in rows)  # cut short, they would all look alike
        if (columns := self.horizontalHeader()) is not None:
            modes = QHeaderView.ResizeMode
            columns.setSectionResizeMode(0, modes.ResizeToContents if long else modes.Stretch)
        for number, (name, row) in enumerate(rows):
            estimate, low, high = rounded(row)
            interval = "" if low == "nan" else f"{low} – {high}"
            if not row.get("supported", True):
                estimate, interval = "", "unsupported"
            cells = (str(name).replace("_", " "), estimate, interval, unit_symbol(row["unit"]))
            for column, text in enumerate(cells):
                self.setItem(number, column, QTableWidgetItem(text))
        self.setFixedHeight(_ROW_HEIGHT * (min(len(rows), 12) + 1 + long) + 8)

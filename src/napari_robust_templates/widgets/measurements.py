"""A result's table, to read."""

from typing import TYPE_CHECKING

from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from ..plots.wording import rounded, unit_symbol
from .parts import tooltip

if TYPE_CHECKING:
    import pandas as pd

_ROW_HEIGHT = 19
_LONGEST_NAME, _NAME_WIDTH = 22, 115


class MeasurementTable(QTableWidget):
    """Shows rounded numbers. `table` holds them in full."""

    def __init__(self) -> None:
        super().__init__(0, 4)
        self.table: "pd.DataFrame | None" = None
        self.setHorizontalHeaderLabels(["measure", "estimate", "interval", "unit"])
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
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
        # Long names take two lines; cut short, they would all look alike.
        long = any(len(str(name)) > _LONGEST_NAME for name, _ in rows)
        self.setWordWrap(long)
        if (lines := self.verticalHeader()) is not None and (columns := self.horizontalHeader()) is not None:
            lines.setDefaultSectionSize(2 * _ROW_HEIGHT - 2 if long else _ROW_HEIGHT)
            modes = QHeaderView.ResizeMode
            columns.setSectionResizeMode(0, modes.Interactive if long else modes.Stretch)
            columns.resizeSection(0, _NAME_WIDTH)
        for number, (name, row) in enumerate(rows):
            estimate, low, high = rounded(row)
            interval = "" if low == "nan" else f"{low} – {high}"
            if not row.get("supported", True):
                estimate, interval = "", "unsupported"
            cells = (str(name).replace("_", " "), estimate, interval, unit_symbol(row["unit"]))
            for column, text in enumerate(cells):
                self.setItem(number, column, item := QTableWidgetItem(text))
                if not column:  # a narrow dock cuts names short
                    item.setToolTip(tooltip(text))
        self.setFixedHeight(_ROW_HEIGHT * (min(len(rows) * (1 + long), 12) + 1 + long) + 8)

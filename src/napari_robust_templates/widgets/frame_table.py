"""A DataFrame of any length, to read, sort and choose rows from."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from qtpy.QtCore import QAbstractTableModel, Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QTableView

from .parts import tooltip

_ROW_HEIGHT = 19
_MEASURED_ROWS = 30  # for the columns' widths


class _Model(QAbstractTableModel):
    """Words only the cells that are on view."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.table, self.order = pd.DataFrame(), np.arange(0)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.table)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.table.columns)

    def data(self, index: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value: Any = self.table.iat[self.order[index.row()], index.column()]
        if pd.isna(value):
            return ""
        fractional = isinstance(value, Real) and not isinstance(value, Integral)
        return format(value, ".0f" if abs(float(value)) >= 1e4 else ".4g") if fractional else str(value)

    def headerData(self, section: int, orientation: Any, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        wanted = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return str(self.table.columns[section]) if wanted and section < self.columnCount() else None

    def sort(self, column: int, order: Any = Qt.SortOrder.AscendingOrder) -> None:
        self.show(self.table, column, order)

    def show(self, table: pd.DataFrame, column: int, order: Any) -> None:
        self.beginResetModel()
        self.table, self.order = table, np.arange(len(table))
        if 0 <= column < len(table.columns):
            values = table.iloc[:, column].reset_index(drop=True)
            rising = order == Qt.SortOrder.AscendingOrder
            self.order = values.sort_values(ascending=rising, kind="stable").index.to_numpy()
        self.endResetModel()


class FrameTable(QTableView):
    chosen = Signal(object)  # the row that the user went to, as a Series

    def __init__(self, help: str) -> None:
        super().__init__()
        self._model = _Model(self)
        self.setModel(self._model)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setMinimumHeight(6 * _ROW_HEIGHT)
        self.setStyleSheet("QTableView::item, QHeaderView::section { padding: 0px 3px; }")
        self.setToolTip(tooltip(f"{help} Select a row to go there; click a heading to sort."))
        rows, columns = self.verticalHeader(), self.horizontalHeader()
        assert rows is not None and columns is not None
        rows.hide()
        rows.setMinimumSectionSize(_ROW_HEIGHT)
        rows.setDefaultSectionSize(_ROW_HEIGHT)
        columns.setFixedHeight(_ROW_HEIGHT + 2)
        columns.setResizeContentsPrecision(_MEASURED_ROWS)
        columns.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._columns = columns
        self.setSortingEnabled(True)

    @property
    def selected(self) -> pd.DataFrame:
        selection = self.selectionModel()
        rows = [] if selection is None else [index.row() for index in selection.selectedRows()]
        return self._model.table.iloc[self._model.order[rows]]

    def show_table(self, table: pd.DataFrame | None) -> None:
        """The sorting stays as it is."""
        sorting = self._columns.sortIndicatorSection(), self._columns.sortIndicatorOrder()
        self._model.show(pd.DataFrame() if table is None else table, *sorting)
        self.resizeColumnsToContents()

    @property
    def place(self) -> int:
        """How far down the list the current row is; -1 if there is none."""
        return self.currentIndex().row()

    def select(self, label: Any) -> None:
        """The row with that label in the table's index, or with None no row. Emits no `chosen`."""
        self.blockSignals(True)
        if label is None:
            self.clearSelection()
        else:
            self.go_to(int((self._model.order == self._model.table.index.get_loc(label)).argmax()))
        self.blockSignals(False)

    def go_to(self, place: int) -> None:
        """Choose the row that is so far down the list, or else the last."""
        self.setCurrentIndex(self._model.index(min(place, len(self._model.table) - 1), 0))

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        if not selected.isEmpty():
            self.chosen.emit(self._model.table.iloc[self._model.order[selected.last().top()]])

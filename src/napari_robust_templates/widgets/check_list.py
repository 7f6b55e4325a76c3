"""A short list of things to tick."""

from collections.abc import Collection, Mapping
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QListWidgetItem, QSizePolicy


class CheckList(QListWidget):
    def __init__(self, ticked: bool, most_rows: int) -> None:
        """`ticked` is how new entries start."""
        super().__init__()
        self._default, self._most_rows = ticked, most_rows
        self._items: dict[Any, QListWidgetItem] = {}
        self.setStyleSheet("QListWidget::item { padding: 0px; margin: 0px; }")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    @property
    def ticked(self) -> list[Any]:
        return [key for key, item in self._items.items() if item.checkState() == Qt.CheckState.Checked]

    @ticked.setter
    def ticked(self, keys: list[Any]) -> None:
        for key, item in self._items.items():
            item.setCheckState(Qt.CheckState.Checked if key in keys else Qt.CheckState.Unchecked)

    def offer(self, names: Mapping[Any, str], unticked: Collection[Any] = ()) -> None:
        """Entries that were there before keep their ticks. New ones among `unticked` start without."""
        new = [key for key in names if key not in self._items and key not in unticked]
        ticked = self.ticked + [key for key in new if self._default]
        self.clear()
        self._items = {key: QListWidgetItem(name, self) for key, name in names.items()}
        self.ticked = ticked
        rows = min(max(len(names), 1), self._most_rows)
        self.setFixedHeight(rows * max(self.sizeHintForRow(0), 18) + 6)

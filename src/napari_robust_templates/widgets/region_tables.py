"""The tables of Segment Regions: each object, the image's totals, and colocalisation."""

from typing import TYPE_CHECKING, Any, NamedTuple

from qtpy.QtWidgets import QTabWidget, QWidget

from ..core.errors import InputError
from ..core.running import Progress, Steps
from ..plots.overviews import overview
from ..regions.colocalisation import Colocalisation
from ..regions.directions import OrientationField
from .frame_table import FrameTable
from .measurements import MeasurementTable
from .parts import page, tooltip

if TYPE_CHECKING:
    import pandas as pd

OBJECTS, IMAGE, COLOCALISATION = range(3)  # the tabs

_FILE_NAMES = "objects", "image", "colocalisation"
_LEAST_HEIGHT = 170


class Tables(NamedTuple):
    objects: "pd.DataFrame | None"
    image: "pd.DataFrame"


def table_steps(result: Any, level: float) -> Steps[Tables]:
    yield Progress("Measuring", 0.0)
    objects = None if isinstance(result, OrientationField) else result.table_at(level)
    return Tables(objects, overview(result, level))


class RegionTables(QTabWidget):
    def __init__(self, comparing: QWidget) -> None:
        """`comparing` holds the controls that go above the table of colocalisation."""
        super().__init__()
        self.objects = FrameTable("Each object's measurements, with the limits of their intervals.")
        self.image, self.shares = MeasurementTable(), MeasurementTable()
        self._objects: "pd.DataFrame | None" = None
        self._full: "pd.DataFrame | None" = None  # with each object's overlap, once that is known
        self.objects.setMinimumHeight(_LEAST_HEIGHT)
        for title, content, help in (
            ("Objects", self.objects, "A row for each object."),
            ("Image", page(self.image, stretch=True), "Totals over the whole image."),
            ("Colocalisation", page(comparing, self.shares, stretch=True), "Compare two channels' objects."),
        ):
            self.setTabToolTip(self.addTab(content, title), tooltip(help))

    @property
    def chosen_id(self) -> int | None:
        return int(rows["id"].iloc[-1]) if len(rows := self.objects.selected) else None

    @property
    def file_name(self) -> str:
        return _FILE_NAMES[self.currentIndex()]

    def on_view(self) -> "pd.DataFrame":
        """In full."""
        objects = None if self._full is None else self._full.set_index("id")
        if (table := (objects, self.image.table, self.shares.table)[self.currentIndex()]) is None:
            advice = " Press Colocalise." * (self.currentIndex() == COLOCALISATION)
            raise InputError(f"This table is empty so far.{advice}")
        return table

    def show_tables(self, tables: Tables | None) -> None:
        self._objects = None if tables is None else tables.objects
        self.image.show_table(None if tables is None else tables.image)
        self.show_shares(None)
        if tables is not None:
            for tab in (OBJECTS, COLOCALISATION):
                self.setTabVisible(tab, tables.objects is not None)

    def show_shares(self, shares: Colocalisation | None, level: float = 0.95) -> None:
        self._full = table = self._objects
        self.shares.setVisible(shares is not None)
        self.shares.show_table(None if shares is None else shares.table_at(level))
        if table is not None and shares is not None:
            own = shares.objects(level).query("channel == 'first'").drop(columns=["channel", "level"])
            own = own.rename(columns={"probability": "colocalised_probability"})
            self._full = table = table.merge(own, "left", "id")
        if table is not None:
            dull = [name for name in table if str(name).endswith("_sd") or name in ("unit", "level")]
            table = table.drop(columns=dull + ["phase"] * (table["phase"].nunique() < 2))
        self.objects.show_table(table)

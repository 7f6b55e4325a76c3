"""A table's cells by column, and what its headings mean."""

import re
import unicodedata
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

from ...core.delimited import Rows, numbers
from ...core.errors import Array, InputError
from ...core.units import MICRONS, unit_name
from ..landmark_tables import COLUMNS
from ..scan import UNCALIBRATED

_BLANK = ("", "na", "nan", "n/a", "#n/a", "null")
_SUMMARIES = {"total", "totals", "sum", "mean", "average", "sd", "min", "max"}
_PIXELS = ("px", "pixel", "pixels", "voxel", "voxels")
_FILLERS = r"(?:centroid|center|centre|position|pos|location|coordinate|coord)"
_AXIS = re.compile(rf"(?:{_FILLERS}[ _.-]?)?([xyz])(?:[ _.-]?{_FILLERS})?")
_WITH_UNIT = re.compile(r"(.+?) ?[(\[](.+)[)\]]|(.+)[ _/](\w+)")


@lru_cache(maxsize=1024)
def meaning(heading: str) -> tuple[str, str | None]:
    """Its name and unit: "Centroid X (µm)" is ("x", "um"). Any unit in brackets is kept."""
    name, unit = unicodedata.normalize("NFKC", heading).lower().lstrip("# "), None
    if len(name) < 80 and (found := _WITH_UNIT.fullmatch(name)):
        stated = unit_name(found[2] or found[4])
        if found[1] or stated in MICRONS or stated in _PIXELS:
            name, unit = found[1] or found[3], UNCALIBRATED if stated in _PIXELS else stated
    return (axis[1] if (axis := _AXIS.fullmatch(name)) else name), unit


def role(heading: str) -> str:
    """Its meaning, with "row" for "y" and the like."""
    name = meaning(heading)[0]
    return COLUMNS.get(name, name)


@dataclass(frozen=True)
class Table:
    name: str
    headings: list[str]
    rows: Rows
    typed: bool = False  # a workbook's numbers have no separators of thousands

    def find(self, *names: str) -> int | None:
        """The column that has the first of these names that any has."""
        for name in names:
            found = [k for k, heading in enumerate(self.headings) if meaning(heading)[0] == name]
            if len(found) > 1:
                both = " and ".join(self.headings[k] for k in found)
                raise InputError(f"the columns {both} mean the same; rename or delete one.")
            if found:
                return found[0]
        return None

    def texts(self, column: int) -> list[str]:
        return [cells[column] if column < len(cells) else "" for _, cells in self.rows]

    def numbers(self, columns: list[int], *, grouped: bool = True) -> Array:
        """(rows, columns), with NaN for blanks."""
        rows = zip(self.rows, *map(self.texts, columns), strict=True)
        cells = [(row[0], "" if text.lower() in _BLANK else text) for row, *texts in rows for text in texts]
        name = ", ".join(self.headings[column] for column in columns)
        typed = self.typed and not any("," in text for _, text in cells)  # only text has a comma
        return numbers(cells, name, len(columns), grouped=grouped and not typed)

    def only(self, rows: Any) -> Table:
        return replace(self, rows=[self.rows[row] for row in rows])

    def without_summary(self) -> Table:
        """Without the rows of totals and means that a spreadsheet or ImageJ's Summarize puts last."""
        for column in range(len(self.headings)):
            words = [text.lower().rstrip(":") for text in self.texts(column)]
            last = list(takewhile(_SUMMARIES.__contains__, reversed(words)))
            # A class of points may be called "min" or "mean", but then more than once.
            once = all(words.count(word) == 1 for word in set(last))
            if once and len(last) < len(words) and set(last) - {"min", "max"}:
                return self.only(range(len(words) - len(last)))
        return self

    def complete(self, columns: list[int]) -> Table:
        """Without the rows that lack any of these."""
        blank = np.array([[text.lower() in _BLANK for text in self.texts(k)] for k in columns]).any(0)
        if blank.all():
            raise InputError(f"no row has all of {', '.join(self.headings[k] for k in columns)}.")
        if blank.any():
            warnings.warn(
                f"{self.name}: left out {blank.sum()} of {len(blank)} rows, which lack a coordinate; "
                f"the first is {self.rows[blank.argmax()][0]}.",
                stacklevel=2,
            )
        return self.only(np.flatnonzero(~blank))

    def features(self, used: list[int]) -> dict[str, Any]:
        """The other columns, as numbers where they are."""
        features: dict[str, Any] = {}
        for column, heading in enumerate(self.headings):
            if column in used or not (any(texts := self.texts(column)) or heading):
                continue
            name = heading or "number"
            name += f" {column + 1}" * (name in features)
            features[name] = texts
            with suppress(InputError):
                values = self.numbers([column], grouped=False)[:, 0]
                if (abs(values) >= 2**53).any():  # a long id would lose its last digits
                    continue
                features[name] = values.astype(int) if (values == np.rint(values)).all() else values
        return features

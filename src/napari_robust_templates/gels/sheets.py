"""The sample sheet: each gel's group, replicate and batch."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.delimited import Rows, cell_text, file_rows, under_header
from ..core.errors import InputError
from ..core.storage import Stored

MOST_SHEET_BYTES = 2**20
_COLUMNS = ("gel", "group", "replicate", "batch")
_FAILED_FORMULAS = {"nan", "#n/a", "#div/0!", "#name?", "#ref!", "#value!"}
_SUFFIXES = (".tif", ".tiff", ".png", ".gif", ".jpg", ".jpeg", ".gel", ".img")


@dataclass(frozen=True)
class SampleSheet(Stored):
    """One entry for each gel, in the gels' order. `control` is the group to compare the others with."""

    gels: tuple[str, ...]
    groups: tuple[str, ...]
    replicates: tuple[str, ...]
    batches: tuple[str, ...]
    control: str


def read_sheet(samples: Any, names: Sequence[str | None], control: str | None = None) -> SampleSheet:
    """Read a DataFrame or a CSV file, for gels with these names; None stands for a gel without one."""
    if isinstance(samples, str | os.PathLike):
        records = _records(file_rows(samples, _is_header, "samples", MOST_SHEET_BYTES))
    else:
        records = _records(_frame_rows(samples))
    # Spreadsheets change the case of what is typed, and that must not make a new group.
    for column in _COLUMNS[1:]:
        spellings: dict[str, str] = {}
        for record in records:
            record[column] = spellings.setdefault(record[column].casefold(), record[column])
    groups = {record["group"].casefold(): record["group"] for record in records}
    chosen = records[0]["group"] if control is None else groups.get(cell_text(control).casefold())
    if chosen is None:
        raise InputError(f"control must be one of the groups {list(groups.values())}; got {control!r}.")
    ordered = [records[row] for row in _rows_of_gels([record["gel"] for record in records], names)]
    gels, group, replicate, batch = (tuple(record[column] for record in ordered) for column in _COLUMNS)
    return SampleSheet(gels, group, replicate, batch, chosen)


def _frame_rows(frame: Any) -> Rows:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"samples must be a DataFrame or the path of a CSV file; got {type(frame).__name__}."
        )
    if cell_text(frame.index.name).casefold() == "gel" and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    cells = [["" if pd.isna(cell) else cell_text(cell) for cell in row] for row in frame.to_numpy(object)]
    header = [cell_text(name) for name in frame.columns]
    return [("header", header), *((f"row {number}", row) for number, row in enumerate(cells, 1))]


def _is_header(cells: list[str]) -> bool:
    return {"gel", "group"} <= {cell.casefold() for cell in cells}


def _records(rows: Rows) -> list[dict[str, str]]:
    columns = "gel and group (replicate and batch are optional)"
    header, filled = under_header(rows, _is_header, "samples", columns)
    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
        raise InputError(f"samples has more than one column called {twice[0]}.")
    given = [dict(zip(header, cells, strict=False)) for _, cells in filled]
    used = [column for column in _COLUMNS if column in _COLUMNS[:2] or any(row.get(column) for row in given)]
    for (where, cells), row in zip(filled, given, strict=True):
        if empty := [column for column in used if not row.get(column)]:
            raise InputError(f"samples: {where} ({', '.join(filter(None, cells))}) has no {empty[0]}.")
        if failed := [column for column in used if row[column].casefold() in _FAILED_FORMULAS]:
            raise InputError(f"samples: {where} has {row[failed[0]]} for its {failed[0]}; give a name.")
    return [
        {"replicate": str(number), "batch": ""} | {column: row[column] for column in used}
        for number, row in enumerate(given, 1)
    ]


def _key(name: str) -> str:
    stem, suffix = os.path.splitext(cell_text(name).casefold())
    return stem if suffix in _SUFFIXES else stem + suffix


def _rows_of_gels(listed: list[str], names: Sequence[str | None]) -> list[int]:
    keys, count = [_key(name) for name in listed], len(names)
    uses = Counter(keys)
    if twice := [name for name, key in zip(listed, keys, strict=True) if uses[key] > 1]:
        raise InputError(f"samples lists the gel {twice[0]!r} more than once.")
    own = [None if name is None else _key(name) for name in names]
    numberings: list[list[str | None]] = [
        [str(number + first) for number in range(count)] for first in (0, 1)
    ]
    for wanted in (own, *numberings):
        if set(wanted) <= set(keys) and len(set(wanted)) == count and (wanted is own or len(keys) == count):
            return [keys.index(str(key)) for key in wanted]
    if any(key is not None for key in own):
        lost = [name for name, key in zip(names, own, strict=True) if key not in keys or own.count(key) > 1]
        raise InputError(
            f"samples has no row of its own for the gel {lost[0]!r}; it lists {', '.join(listed[:12])}. "
            f"Use the gels' names, or their numbers from 1 to {count}."
        )
    if len(keys) != count:
        raise InputError(f"samples has {len(keys)} rows, but there are {count} gels.")
    return list(range(count))

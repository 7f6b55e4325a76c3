"""The sample sheet: each gel's group, replicate and batch."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.storage import Stored

MOST_SHEET_BYTES = 2**20
_COLUMNS = ("gel", "group", "replicate", "batch")
_SUFFIXES = (".tif", ".tiff", ".png", ".gif", ".jpg", ".jpeg", ".gel", ".img")

Rows = list[tuple[str, list[str]]]  # where each row is, for messages, and its cells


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
    records = _records(
        _file_rows(samples) if isinstance(samples, str | os.PathLike) else _frame_rows(samples)
    )
    # Spreadsheets change the case of what is typed, and that must not make a new group.
    for column in _COLUMNS[1:]:
        spellings: dict[str, str] = {}
        for record in records:
            record[column] = spellings.setdefault(record[column].casefold(), record[column])
    groups = {record["group"].casefold(): record["group"] for record in records}
    chosen = records[0]["group"] if control is None else groups.get(_text(control).casefold())
    if chosen is None:
        raise InputError(f"control must be one of the groups {list(groups.values())}; got {control!r}.")
    ordered = [records[row] for row in _rows_of_gels([record["gel"] for record in records], names)]
    gels, group, replicate, batch = (tuple(record[column] for record in ordered) for column in _COLUMNS)
    return SampleSheet(gels, group, replicate, batch, chosen)


def _text(value: Any) -> str:
    text = " ".join(str(value).split())
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _frame_rows(frame: Any) -> Rows:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"samples must be a DataFrame or the path of a CSV file; got {type(frame).__name__}."
        )
    if _text(frame.index.name).casefold() == "gel" and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    cells = [["" if pd.isna(cell) else _text(cell) for cell in row] for row in frame.to_numpy(object)]
    header = [_text(name) for name in frame.columns]
    return [("header", header), *((f"row {number}", row) for number, row in enumerate(cells, 1))]


def _file_rows(path: str | os.PathLike[str]) -> Rows:
    try:
        with open(Path(path).expanduser(), "rb") as stream:
            content = stream.read(MOST_SHEET_BYTES + 1)
        if len(content) > MOST_SHEET_BYTES:
            raise InputError(f"samples: {path} is larger than the limit of {MOST_SHEET_BYTES >> 20} MiB.")
        text = content.decode("utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            rows = [(f"line {reader.line_num}", [_text(cell) for cell in row]) for row in reader]
            if any(_is_header(cells) for _, cells in rows):
                break
    except OSError as error:
        raise InputError(f"samples: cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'samples: {path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    return rows


def _is_header(cells: list[str]) -> bool:
    return {"gel", "group"} <= {cell.casefold() for cell in cells}


def _records(rows: Rows) -> list[dict[str, str]]:
    start = next((number for number, (_, cells) in enumerate(rows) if _is_header(cells)), None)
    if start is None:
        raise InputError(
            "samples needs a header with the columns gel and group (replicate and batch are optional), "
            "separated by commas, semicolons or tabs."
        )
    header = [cell.casefold() for cell in rows[start][1]]
    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
        raise InputError(f"samples has more than one column called {twice[0]}.")
    filled = [(where, cells) for where, cells in rows[start + 1 :] if any(cells) and not _is_header(cells)]
    if not filled:
        raise InputError("samples has a header but no rows.")
    if long := [where for where, cells in filled if any(cells[len(header) :])]:
        raise InputError(f"samples: {long[0]} has more cells than the header. Put quotes round each name.")
    given = [dict(zip(header, cells, strict=False)) for _, cells in filled]
    used = [column for column in _COLUMNS if column in _COLUMNS[:2] or any(row.get(column) for row in given)]
    for (where, cells), row in zip(filled, given, strict=True):
        if empty := [column for column in used if not row.get(column)]:
            raise InputError(f"samples: {where} ({', '.join(filter(None, cells))}) has no {empty[0]}.")
    return [
        {"replicate": str(number), "batch": ""} | {column: row[column] for column in used}
        for number, row in enumerate(given, 1)
    ]


def _key(name: str) -> str:
    stem, suffix = os.path.splitext(_text(name).casefold())
    return stem if suffix in _SUFFIXES else stem + suffix


def _rows_of_gels(listed: list[str], names: Sequence[str | None]) -> list[int]:
    keys, count = [_key(name) for name in listed], len(names)
    if twice := [name for name, key in zip(listed, keys, strict=True) if keys.count(key) > 1]:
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

"""A table of landmarks: a row for each landmark of each image."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..core.delimited import Rows, file_rows, numbers, under_header
from ..core.errors import Array, InputError
from ..trained.pairing import folded

SUFFIXES = (".csv", ".tsv", ".txt")
MOST_TABLE_BYTES = 2**25

HEADINGS = {
    "image": ("image", "file", "filename", "example", "specimen"),
    "id": ("id", "landmark", "point"),
    "z": ("z", "slice", "plane"),
    "y": ("y", "row"),
    "x": ("x", "col", "column"),
}
COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings}


def holds_landmarks(path: Path) -> bool:
    with suppress(InputError):
        return any(_is_header(cells) for _, cells in _rows(path))
    return False


def read_landmarks(path: Path) -> dict[str, Array]:
    """Each image's (k, ndim) landmarks, in array-axis order, by its name in the table."""
    wanted = "image, row and col (or x and y), and optionally id and z"
    header, rows = under_header(_rows(path), _is_header, path.name, wanted)
    columns = [COLUMNS.get(heading, "") for heading in header]
    for column in HEADINGS:
        if columns.count(column) > 1:
            both = " and ".join(heading for heading in header if COLUMNS.get(heading) == column)
            raise InputError(f"{path.name}: the columns {both} mean the same; rename or delete one.")
    records = {where: dict(zip(columns, cells, strict=False)) for where, cells in rows}
    used = [c for c in HEADINGS if c not in ("id", "z") or any(row.get(c) for row in records.values())]
    for where, record in records.items():
        if empty := [column for column in used if not record.get(column)]:
            raise InputError(f"{path.name}: {where} has no {header[columns.index(empty[0])]}.")
    axes = [axis for axis in "zyx" if axis in used]
    cells = [(where, record[axis]) for where, record in records.items() for axis in axes]
    points = numbers(cells, path.name, len(axes))

    spellings: dict[str, str] = {}
    marks: dict[str, dict[str, Array]] = {}
    for (where, record), point in zip(records.items(), points, strict=True):
        image = spellings.setdefault(folded(record["image"]), record["image"])
        own = marks.setdefault(image, {})
        mark = folded(record["id"]) if "id" in used else str(len(own))
        if (mark := mark.lstrip("0") or "0") in own:
            raise InputError(f"{path.name}: {where} gives landmark {record['id']} of {image} a second time.")
        own[mark] = point
    order = _common_ids(marks, path.name) if "id" in used else None
    return {image: np.array([own[mark] for mark in order or own]) for image, own in marks.items()}


def _rows(path: Path) -> Rows:
    return file_rows(path, _is_header, "landmarks", MOST_TABLE_BYTES)


def _is_header(cells: list[str]) -> bool:
    return {"image", "y", "x"} <= {COLUMNS.get(cell.casefold()) for cell in cells}


def _common_ids(marks: dict[str, dict[str, Array]], name: str) -> list[str]:
    """Numbers in rising order, and names in the order in which they first come."""
    counts = Counter(mark for own in marks.values() for mark in own)
    for mark, count in counts.items():
        if count < len(marks):
            rare = count <= len(marks) / 2
            image = next(image for image, own in marks.items() if (mark in own) == rare)
            has = f"has a landmark {mark}, which most lack" if rare else f"has no landmark {mark}"
            raise InputError(f"{name}: {image} {has}. Every image needs the same ids.")
    return sorted(counts, key=float) if all(mark.isdecimal() for mark in counts) else list(counts)

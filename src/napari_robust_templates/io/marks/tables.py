"""Tables of marks: napari's, ImageJ's Results, BigWarp's, Slicer's, and any with x and y."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np

from ...core.delimited import Rows, under_header
from ...core.errors import InputError
from ...core.units import MICRONS, length_ratio
from ..landmark_tables import HEADINGS
from ..scan import UNCALIBRATED
from .columns import Table, meaning, role
from .found import Found, Space
from .frames import IMAGEJ_AREA_OFFSET, IMAGEJ_LINE_OFFSET, Frame
from .sheets import sheets_of

_COORDINATES = ({"x", "y"}, {"xm", "ym"}, {"axis-0", "axis-1"}, {"centroid-0", "centroid-1"})
_SCANNER: dict[Space, str] = {"LPS": "spl", "RAS": "sar"}  # Slicer's headings, in array-axis order
_ONLY_IMAGEJ = {"stddev", "xm", "bx", "perim.", "circ.", "feret", "intden", "rawintden", "%area"}
_MOST_AXES = 32
_LEAST_VERTICES = {"line": 2, "path": 2, "polygon": 3, "rectangle": 4, "ellipse": 4}


def holds_marks(path: Path) -> bool:
    """Also for ImageJ's Results with no coordinates, of which `read_table` says what to do."""
    return any(_begins(cells) for rows in sheets_of(path, _begins).values() for _, cells in rows)


def read_table(path: Path, frame: Frame | None) -> list[Found]:
    every = sheets_of(path, _begins)
    sheets = {title: rows for title, rows in every.items() if any(_is_header(cells) for _, cells in rows)}
    typed = path.suffix.lower() == ".xlsx"
    if not sheets:
        rows = [row for rows in every.values() for row in rows]
        if any(_is_pair(cells) for _, cells in rows):
            return _bigwarp(path.stem, rows)
        if any(_is_results(cells) for _, cells in rows):
            raise InputError(
                "it is an ImageJ Results table with no X and Y columns. Tick Centroid in Analyze > Set "
                "Measurements, and measure again."
            )
        raise InputError(
            "it needs a header that names the coordinates: x and y, row and col, or axis-0 and axis-1, "
            "separated by commas, semicolons or tabs."
        )
    sets = []
    for title, rows in sheets.items():
        headings = next(cells for _, cells in rows if _is_header(cells))
        folded = [heading.casefold() for heading in headings]
        if other := [w for w, cells in rows if _is_header(cells) and [*map(str.casefold, cells)] != folded]:
            raise InputError(f"{other[0]} is a second header, unlike the first. Keep one table in a file.")
        filled = under_header(rows, _is_header, "the table", "")[1]
        sets += _sets(Table(path.stem + f" {title}" * (len(sheets) > 1), headings, filled, typed), frame)
    return sets


def _is_header(cells: list[str]) -> bool:
    roles = {role(cell) for cell in cells if cell and cell[0] not in "-0123456789"}
    return len(roles) > 1 and any(roles.issuperset(own) for own in (*_COORDINATES, *_SCANNER.values()))


def _is_results(cells: list[str]) -> bool:
    """A blank heading alone may be that of R's or pandas' row numbers."""
    names = {cell.lower() for cell in cells}
    numbered = cells[:1] == [""] and ({"X", "Y"} <= set(cells) or "Area" in cells or "mean" in names)
    return numbered or bool(names & _ONLY_IMAGEJ)


def _is_pair(cells: list[str]) -> bool:
    return len(cells) >= 6 and cells[1].lower() in ("true", "false")


def _begins(cells: list[str]) -> bool:
    return _is_header(cells) or _is_pair(cells) or (len(cells) > 1 and _is_results(cells))


def _sets(table: Table, frame: Frame | None) -> list[Found]:
    table = table.without_summary()
    if axes := _numbered(table, "axis"):
        return [_napari(table, axes)]
    if axes := _numbered(table, "centroid"):  # scikit-image's regionprops_table
        return [_points(table, axes, "table", "pixel")]
    if not any(needed <= set(map(role, table.headings)) for needed in _COORDINATES):
        for space, names in _SCANNER.items():
            if len(axes := _present(table, *names)) == 3:
                return [replace(_points(table, axes, "Slicer table", space), unit="mm")]
    if _is_results(table.headings) and (table.headings[0] or table.texts(0)[0] != "0"):
        return [_results(table, frame)]
    return _plain(table)


def _present(table: Table, *names: str) -> list[int]:
    return [column for name in names if (column := table.find(name)) is not None]


def _numbered(table: Table, prefix: str) -> list[int]:
    columns = (table.find(f"{prefix}-{k}") for k in range(_MOST_AXES + 1))
    found = [column for column in takewhile(lambda own: own is not None, columns) if column is not None]
    if len(found) > _MOST_AXES:
        raise InputError(f"it has more than {_MOST_AXES} axes.")
    return found if len(found) > 1 else []


def _points(table: Table, axes: list[int], format: str, space: Space) -> Found:
    table = table.complete(axes)
    return Found(table.name, format, table.numbers(axes), space, features=table.features(axes))


def _napari(table: Table, axes: list[int]) -> Found:
    if len(columns := _present(table, "index", "shape-type")) < 2:
        found = _points(table, axes, "napari CSV", "axes")
        return replace(found, features={k: v for k, v in found.features.items() if k.lower() != "index"})
    if np.isnan(points := table.numbers(axes)).any():
        raise InputError(f"{table.rows[np.isnan(points).any(1).argmax()][0]} lacks a coordinate.")
    keys = list(zip(table.texts(columns[0]), map(str.lower, table.texts(columns[1])), strict=True))
    if (vertex := table.find("vertex-index")) is not None:  # a spreadsheet may have sorted the rows
        order = np.lexsort(table.numbers([vertex, columns[0]], grouped=False).T)
        points, keys = points[order], [keys[row] for row in order]
    shapes = []
    for (number, kind), own in groupby(keys):
        if kind not in _LEAST_VERTICES:
            raise InputError(f"shape {number} has the unknown type {kind!r}.")
        size, least = len(list(own)), _LEAST_VERTICES[kind]
        if size < least or (size > least and kind not in ("path", "polygon")):
            raise InputError(f"shape {number} is a {kind}, which cannot have {size} vertices.")
        shapes.append((kind, size))
    return Found(table.name, "napari CSV", points, "axes", shapes=shapes)


def _results(table: Table, frame: Frame | None) -> Found:
    """In the image's calibrated unit, which the table does not state."""
    if len(axes := _present(table, "y", "x")) < 2 and len(axes := _present(table, "ym", "xm")) < 2:
        return _plain(table)[0]
    roles = {"t": table.find("frame"), "z": table.find("slice"), "c": table.find("ch")}
    stack = {name: column for name, column in roles.items() if column is not None}
    table = table.complete([*axes, *stack.values()])
    # What the point tool measured has no area, and one value.
    clicked = np.zeros((len(table.rows), 1), bool)
    if area := _present(table, "area"):
        clicked = table.numbers(area, grouped=False) == 0
    elif len(extremes := _present(table, "min", "max")) == 2:
        clicked = np.diff(table.numbers(extremes, grouped=False)) == 0
    offsets = np.where(clicked, IMAGEJ_LINE_OFFSET, IMAGEJ_AREA_OFFSET)
    return Found(
        table.name,
        "ImageJ Results",
        table.numbers(axes) - offsets * (1 if frame is None else frame.calibration[-2:]),
        "calibrated",
        stack={name: table.numbers([column])[:, 0] - 1 for name, column in stack.items()},
        features=table.features(axes),
    )


def _plain(table: Table) -> list[Found]:
    """One set for each image that the table names. Where it has x and row, row is something else."""
    found = (table.find(*HEADINGS[axis]) for axis in "zyx")
    axes = [column for column in found if column is not None]
    if len(axes) < 2:
        raise InputError("it has XM and YM, but no other column of ImageJ's Results.")
    axes = axes[1:] if len(axes) == 3 and not any(table.texts(axes[0])) else axes
    table = table.complete(axes)
    points, stack = table.numbers(axes), {}
    units = [meaning(table.headings[axis])[1] for axis in axes]
    if unknown := [unit for unit in units if unit not in (None, UNCALIBRATED, *MICRONS)]:
        raise InputError(f"its coordinates are in {unknown[0]!r}, which is not a known length.")
    unit = units[-1] if units[-1] in MICRONS else None
    if unit and len(axes) == 3 and meaning(table.headings[axes[0]])[0] != "z":
        stack["z"], points, units = points[:, 0], points[:, 1:], units[1:]
    if len({own in MICRONS for own in units}) > 1:
        raise InputError("only some of its coordinates have a unit of length; give it in each heading.")
    points = points * [length_ratio(own or "", unit or "") for own in units]
    if (time := table.find("frame")) is not None and not np.isnan(frames := table.numbers([time])).any():
        stack["t"] = frames[:, 0]
    features = table.features(axes)
    whole = Found(table.name, "table", points, "world" if unit else "pixel", unit, stack, features)
    image = table.find(*HEADINGS["image"])
    return [whole] if image is None else _by_image(whole, table, image)


def _by_image(whole: Found, table: Table, column: int) -> list[Found]:
    """Numbered landmarks are put in order, so that they correspond."""
    rows: dict[str, list[int]] = defaultdict(list)
    images, ids = table.texts(column), table.find(*HEADINGS["id"])
    if "" in images:
        raise InputError(f"{table.rows[images.index('')][0]} has no {table.headings[column]}.")
    order = list(range(len(images)))
    for image in images:
        rows.setdefault(image.casefold(), [])
    if ids is not None and all(map(str.isdecimal, marks := table.texts(ids))):
        order.sort(key=lambda row: int(marks[row]))
    for row in order:
        rows[images[row].casefold()].append(row)
    return [
        replace(
            whole,
            name=images[min(own)],
            image=images[min(own)],
            points=whole.points[own],
            stack={name: values[own] for name, values in whole.stack.items()},
            features={name: [values[row] for row in own] for name, values in whole.features.items()},
        )
        for own in rows.values()
    ]


def _bigwarp(name: str, rows: Rows) -> list[Found]:
    """Rows of name, active, moving (x, y[, z]) and fixed (x, y[, z]), with no header."""
    start = next(row for row, (_, cells) in enumerate(rows) if _is_pair(cells))
    rows = rows[start:]
    width = max(k for k, cell in enumerate(rows[0][1], 1) if cell)
    for where, cells in rows:
        if width not in (6, 8) or not _is_pair(cells) or len(cells) < width or any(cells[width:]):
            raise InputError(
                f"{where} is not one of BigWarp's: a name, true or false, and 4 or 6 coordinates. Any other "
                "table needs a header with x and y."
            )
    # BigWarp leaves out a pair that is switched off, and writes Infinity for a point not yet placed.
    active = [(where, cells) for where, cells in rows if cells[1].lower() == "true"]
    pairs = [(where, cells) for where, cells in active if "infinity" not in map(str.lower, cells[2:])]
    if not pairs:
        raise InputError("none of its landmarks is active and placed in both images.")
    table = Table(name, ["name", "active", *"xyz"[: width // 2 - 1] * 2], pairs)
    if np.isnan(points := table.numbers(list(range(2, width)), grouped=False)).any():
        raise InputError(f"{pairs[np.isnan(points).any(1).argmax()][0]} lacks a coordinate.")
    names = {"name": table.texts(0)}
    return [
        Found(
            f"{name} {side}", "BigWarp", own[:, ::-1], "calibrated", features=names, metadata={"side": side}
        )
        for side, own in zip(("moving", "fixed"), np.hsplit(points, 2), strict=True)
    ]

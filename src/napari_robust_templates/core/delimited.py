"""Tables as people save them: with any usual separator or letter case, a title, and empty rows."""

import csv
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .errors import Array, InputError

Rows = list[tuple[str, list[str]]]  # where each row is, for messages, and its cells
IsHeader = Callable[[list[str]], bool]

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE](-\d{1,3}|\+?0?\d{1,2}))?")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


def cell_text(value: Any) -> str:
    text = " ".join(str(value).split())
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def file_rows(path: str | os.PathLike[str], is_header: IsHeader, name: str, most_bytes: int) -> Rows:
    """Split by whichever separator gives a header. Messages begin with `name`."""
    try:
        with open(Path(path).expanduser(), "rb") as stream:
            content = stream.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise InputError(f"{name}: {path} is larger than the limit of {most_bytes >> 20} MiB.")
        text = content.decode("utf-8-sig")
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            rows = [(f"line {reader.line_num}", [cell_text(cell) for cell in row]) for row in reader]
            if any(is_header(cells) for _, cells in rows):
                break
    except OSError as error:
        raise InputError(f"{name}: cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{name}: {path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    return rows


def under_header(rows: Rows, is_header: IsHeader, name: str, columns: str) -> tuple[list[str], Rows]:
    """The header in lower case, and the filled rows below it. `columns` words what a header needs."""
    start = next((number for number, (_, cells) in enumerate(rows) if is_header(cells)), None)
    if start is None:
        raise InputError(
            f"{name} needs a header with the columns {columns}, separated by commas, semicolons or tabs."
        )
    header = [cell.casefold() for cell in rows[start][1]]
    filled = [(where, cells) for where, cells in rows[start + 1 :] if any(cells) and not is_header(cells)]
    if not filled:
        raise InputError(f"{name} has a header but no rows.")
    if long := [where for where, cells in filled if any(cells[len(header) :])]:
        raise InputError(
            f"{name}: {long[0]} has more cells than the header. Put quotes round a cell with a comma in it."
        )
    return header, filled


def numbers(cells: list[tuple[str, str]], name: str, *, grouped: bool = True) -> Array:
    """From (where, text), with a decimal point or a decimal comma, but the same throughout. A blank is NaN.

    `grouped` says that a spreadsheet may have put in separators of thousands.
    """
    cells = [(where, text.replace("−", "-")) for where, text in cells]
    for where, text in cells:
        if text and not _NUMBER.fullmatch(text):
            raise InputError(f"{name}: {where} has {text[:60]!r} for a coordinate; give a plain number.")
    points, commas = ([cell for cell in cells if mark in cell[1]] for mark in ".,")
    if points and commas:
        raise InputError(
            f"{name}: {points[0][0]} has {points[0][1]} but {commas[0][0]} has {commas[0][1]}. Use one "
            "decimal mark, and no separator of thousands."
        )
    values = np.array([float(text.replace(",", ".") or "nan") for _, text in cells])
    marked = points or commas
    if (
        grouped
        and marked
        and all(_THOUSANDS.fullmatch(text) for _, text in marked)
        and (abs(values) >= 10).any()
    ):
        raise InputError(
            f"{name}: {marked[0][0]} has {marked[0][1]}, which may be thousands or a fraction. Leave out "
            "separators of thousands, or give a fourth decimal."
        )
    return values

"""Tables as people save them: with any usual separator or letter case, a title, and empty rows."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from .errors import Array, InputError

Rows = list[tuple[str, list[str]]]  # where each row is, for messages, and its cells
IsHeader = Callable[[list[str]], bool]

MOST_ROWS, MOST_COLUMNS = 2**22, 2**14
MOST_CELLS = 2**24  # empty ones count, since a few bytes can imply any number of them

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE](-\d{1,3}|\+?0?\d{1,2}))?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def cell_text(value: Any) -> str:
    text = " ".join(str(value).split())
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def split_lines(lines: Iterable[str], separator: str) -> Iterator[tuple[str, list[str]]]:
    """The rows that are not blank. `csv.Error` says where a quote begins that would swallow the rest."""
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    start = end = 0
    cells: list[str] = []
    with suppress(csv.Error):  # a cell has grown too long
        for cells in reader:
            start, end = end, reader.line_num
            if cells and any(map(str.strip, cells)):
                yield f"line {end}", cells
        if not cells:
            return
        end = start
    raise csv.Error(f"line {end + 1} has a quote that is not closed, or a cell that is far too long.")


def file_rows(path: str | os.PathLike[str], is_header: IsHeader, name: str, most_bytes: int) -> Rows:
    """The filled rows, split by whichever separator gives a header. Messages begin with `name`."""

    def rows_by(separator: str) -> Iterator[tuple[str, list[str]]]:
        for where, cells in islice(split_lines(io.StringIO(text, newline=None), separator), MOST_ROWS + 1):
            yield where, [cell_text(cell) for cell in cells]

    def gives_header(separator: str) -> bool:
        with suppress(csv.Error):
            return separator in text and any(is_header(cells) for _, cells in rows_by(separator))
        return False

    try:
        with open(Path(path).expanduser(), "rb") as stream:
            content = stream.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise InputError(f"{name}: {path} is larger than the limit of {most_bytes >> 20} MiB.")
        text = content.decode("utf-8-sig")
        rows = list(rows_by(next(filter(gives_header, _SEPARATORS), _SEPARATORS[-1])))
    except OSError as error:
        raise InputError(f"{name}: cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f'{name}: {path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    except csv.Error as error:
        raise InputError(f"{name}: {error}") from error
    if len(rows) > MOST_ROWS:
        raise InputError(f"{name}: {path} has more than the limit of {MOST_ROWS:,} rows.")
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
    if len(header) > MOST_COLUMNS or len(header) * len(filled) > MOST_CELLS:
        raise InputError(f"{name} has more than {MOST_COLUMNS:,} columns, or {MOST_CELLS:,} cells.")
    if long := [where for where, cells in filled if any(cells[len(header) :])]:
        raise InputError(
            f"{name}: {long[0]} has more cells than the header. Put quotes round a cell with a comma in it."
        )
    return header, filled


def numbers(cells: list[tuple[str, str]], name: str, width: int, *, grouped: bool = True) -> Array:
    """From (where, text), with a decimal point or a decimal comma, but the same throughout. A blank is NaN.

    The cells come row by row, and the result is (rows, width).
    `grouped` says that a spreadsheet may have put in separators of thousands.
    """
    cells = [(where, text.replace("−", "-")) for where, text in cells]
    for where, text in cells:
        if text and not _NUMBER.fullmatch(text):
            raise InputError(f"{name}: {where} has {text[:60]!r} where a plain number belongs.")
    points, commas = ([cell for cell in cells if mark in cell[1]] for mark in ".,")
    if points and commas:
        raise InputError(
            f"{name}: {points[0][0]} has {points[0][1]} but {commas[0][0]} has {commas[0][1]}. Use one "
            "decimal mark, and no separator of thousands."
        )
    values = np.array([float(text.replace(",", ".") or "nan") for _, text in cells])
    if (endless := np.isinf(values)).any():
        raise InputError(f"{name}: {cells[endless.argmax()][0]} has a number that is far too large.")
    marked = points or commas
    values = values.reshape(-1, width)
    if grouped and marked and all(_THOUSANDS.fullmatch(text) for _, text in marked) and _odd(cells, values):
        raise InputError(
            f"{name}: {marked[0][0]} has {marked[0][1]}, which may be thousands or a fraction. Leave out "
            "separators of thousands, or give a fourth decimal."
        )
    return values


def _odd(cells: list[tuple[str, str]], values: Array) -> bool:
    """Whether it would be odd for these cells to have three decimals wherever they have a mark."""
    marked = np.array(["." in text or "," in text for _, text in cells]).reshape(values.shape)
    whole = np.where(marked, 0, np.nan_to_num(abs(values)))
    among_whole_numbers = (marked.any(0) & whole.any(0)).any() and abs(values[marked]).max() >= 10
    return bool((among_whole_numbers and whole.max() < 1000) or abs(values[marked]).max() < 10 <= whole.max())

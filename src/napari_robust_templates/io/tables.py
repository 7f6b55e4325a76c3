"""Write tables of measurements."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from ..core.results import Result
from ..core.storage import atomic_file
from ..layers.overlay import place_of

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?!\d*\.?\d*$))")
_SHEET_SHAPE = (2**20, 2**14)  # the most rows and columns that Excel has


def with_context(table: "pd.DataFrame", result: Result, channel_axis: int | None = None) -> "pd.DataFrame":
    """`table` with what its rows need once they leave `result`: its frame or slice, and its verdict.

    Rows that have their own keep them.
    """
    context = {**place_of(result, channel_axis), "verdict": str(result.verdict)}
    return table.assign(**{name: value for name, value in context.items() if name not in table})


def full_table(result: Result) -> "pd.DataFrame":
    """A result's table as it is written: with its context, and with no column of bare row numbers."""
    table = with_context(result.table, result)
    return table if any(table.index.names) else table.set_index(table.columns[0])


def write_table(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """As an Excel workbook if the name ends in .xlsx, and otherwise as CSV."""
    if Path(path).suffix.lower() == ".xlsx":
        return write_excel(table, path)
    return write_csv(table.rename_axis(index=[*map(as_text, table.index.names)]), path)


def write_csv(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """Write atomically, and return the path. A name without .csv gets it, so no image is overwritten."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".csv":
        target = Path(f"{target}.csv")
    table = table.apply(lambda column: column.map(as_text) if column.dtype.kind == "O" else column)
    text = table.rename(index=as_text, columns=as_text).to_csv(lineterminator="\n")
    with atomic_file(target) as stream:
        # Without the mark, Excel takes UTF-8 for a local code page.
        stream.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    return target


def write_excel(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """As `write_csv`, for .xlsx. Text stays as it is, and is never a formula."""
    import pandas as pd
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    def legal(cell: Any) -> Any:  # XML has no control characters
        return ILLEGAL_CHARACTERS_RE.sub("\ufffd", cell) if isinstance(cell, str) else cell

    target = Path(path).expanduser()
    if target.suffix.lower() != ".xlsx":
        target = Path(f"{target}.xlsx")
    if len(table) >= _SHEET_SHAPE[0] or table.shape[1] + table.index.nlevels > _SHEET_SHAPE[1]:
        rows, columns = table.shape
        raise InputError(f"A table of {rows:,} rows and {columns:,} columns is too large for Excel; use CSV.")
    table = table.apply(lambda column: column.map(legal) if column.dtype.kind == "O" else column)
    table = table.rename(index=legal, columns=legal).rename_axis(index=[*map(legal, table.index.names)])
    with atomic_file(target) as stream, pd.ExcelWriter(stream, engine="openpyxl") as workbook:
        table.to_excel(workbook, sheet_name="table", merge_cells=False, freeze_panes=(1, 0))
        for row in workbook.sheets["table"].iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):  # openpyxl takes =A1 for a formula, and #N/A for an error
                    cell.data_type, cell.quotePrefix = "s", True
    return target


def as_text(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a name such as =A1 or -/- as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

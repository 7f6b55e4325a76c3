"""Columns of numbers from any table, for the jobs that take no coordinates."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..core.delimited import under_header
from ..core.errors import InputError
from .guards import reading
from .marks.columns import Table
from .marks.sheets import sheets_of

if TYPE_CHECKING:
    import pandas as pd


def read_columns(path: str | os.PathLike[str], names: str | list[str]) -> "pd.Series | pd.DataFrame":
    """Of a text table or a workbook, by their headings. As in pandas, one bare name gives a Series."""
    import pandas as pd

    file, listed = Path(path), [names] if isinstance(names, str) else list(names)
    wanted = [name.casefold() for name in listed]

    def is_header(cells: list[str]) -> bool:
        return set(wanted) <= {cell.casefold() for cell in cells}

    with reading(file):
        every = sheets_of(file, is_header).values()
        sheets = [rows for rows in every if any(is_header(cells) for _, cells in rows)]
        if not sheets and (first := next((cells for rows in every for _, cells in rows if any(cells)), None)):
            raise InputError(
                f"no header has all of the columns {', '.join(listed)}. It begins: {', '.join(first)[:200]}"
            )
        if len(sheets) > 1:
            raise InputError("several of its sheets have these columns. Keep one.")
        header, rows = under_header(sheets[0] if sheets else [], is_header, "it", ", ".join(listed))
        if twice := [name for name in wanted if header.count(name) > 1]:
            raise InputError(f"it has more than one column called {twice[0]}.")
        table = Table(file.stem, header, rows, typed=file.suffix.lower() == ".xlsx").without_summary()
        values = table.numbers([header.index(name) for name in wanted])
        if (blank := np.isnan(values).any(1)).any():
            raise InputError(f"{table.rows[blank.argmax()][0]} lacks a value. Fill it in, or delete the row.")
    frame = pd.DataFrame(values, columns=listed)
    return frame[names] if isinstance(names, str) else frame

"""Write tables of measurements."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.results import Result
from ..core.storage import atomic_file
from ..layers.overlay import place_of

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"\s*(?:[=@]|[+-](?!\d*\.?\d*$))")


def with_context(table: "pd.DataFrame", result: Result, channel_axis: int | None = None) -> "pd.DataFrame":
    """`table` with what its rows need once they leave `result`: its frame or slice, and its verdict.

    Rows that have their own keep them.
    """
    context = {**place_of(result, channel_axis), "verdict": str(result.verdict)}
    return table.assign(**{name: value for name, value in context.items() if name not in table})


def write_csv(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """Write atomically, and return the path. A name without .csv gets it, so no image is overwritten."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".csv":
        target = Path(f"{target}.csv")
    table = table.apply(lambda column: column.map(_as_text) if column.dtype.kind == "O" else column)
    text = table.rename(index=_as_text, columns=_as_text).to_csv(lineterminator="\n")
    with atomic_file(target) as stream:
        # Without the mark, Excel takes UTF-8 for a local code page.
        stream.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
    return target


def _as_text(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running a name such as =A1 or -/- as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

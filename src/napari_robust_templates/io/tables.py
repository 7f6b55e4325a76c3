"""Write tables of measurements."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.results import Result
from ..core.storage import atomic_file
from ..layers.overlay import place_of

if TYPE_CHECKING:
    import pandas as pd


def with_context(table: "pd.DataFrame", result: Result, channel_axis: int | None = None) -> "pd.DataFrame":
    """`table` with what its rows need once they leave `result`: its frame or slice, and its verdict."""
    return table.assign(**place_of(result, channel_axis), verdict=str(result.verdict))


def write_csv(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """Write atomically, and return the path. A name without .csv gets it, so no image is overwritten."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".csv":
        target = Path(f"{target}.csv")
    with atomic_file(target) as stream:
        stream.write(table.to_csv(lineterminator="\n").encode())
    return target

"""Write tables of measurements."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.storage import atomic_file

if TYPE_CHECKING:
    import pandas as pd


def write_csv(table: "pd.DataFrame", path: str | os.PathLike[str]) -> Path:
    """Write atomically, and return the path. A name without .csv gets it, so no image is overwritten."""
    target = Path(path).expanduser()
    if target.suffix.lower() != ".csv":
        target = Path(f"{target}.csv")
    with atomic_file(target) as stream:
        stream.write(table.to_csv(lineterminator="\n").encode())
    return target

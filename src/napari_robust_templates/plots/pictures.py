"""Write a figure to a file."""

import os
from pathlib import Path

from matplotlib.figure import Figure

from ..core.storage import atomic_file

KINDS = ("png", "svg", "pdf")


def write_picture(figure: Figure, path: str | os.PathLike[str]) -> Path:
    """Write atomically, and return the path. A name of another kind gets .png, so no scan is overwritten."""
    target = Path(path).expanduser()
    if target.suffix[1:].lower() not in KINDS:
        target = Path(f"{target}.png")
    with atomic_file(target) as stream:
        figure.savefig(stream, format=target.suffix[1:].lower(), dpi=200)
    return target

"""Write results, warps, layers and tables in other programs' formats. See docs/exporting.md."""

from .exporting import export, exportable
from .formats import FORMATS, Format

__all__ = ["FORMATS", "Format", "export", "exportable"]

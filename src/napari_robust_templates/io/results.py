"""Open saved results."""

from ..core.storage import load
from ..outlines import posterior  # noqa: F401  (defines every kind of result that a file may hold)

__all__ = ["load"]

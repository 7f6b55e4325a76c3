"""Open saved results."""

from importlib import import_module

from ..core.storage import load

# Between them, these define every kind of result that a file may hold.
for module in (
    "outlines.posterior",
    "matching.posterior",
    "gels.result",
    "tagging.posterior",
    "tagging.stack",
    "warps",
):
    import_module(f"..{module}", __package__)

__all__ = ["load"]

"""Open saved results."""

import os
from typing import Any

from ..core import storage

# Between them, these define every kind of result that a file may hold.
_HOMES = (
    "outlines.posterior",
    "objects.result",
    "census.result",
    "trained.model",
    "outlines.model_posterior",
    "shapes.unclosed",
    "warps",
    "matching.posterior",
    "tagging.posterior",
    "tagging.stack",
    "gels.result",
    "cardiac.result",
    "geometry.posterior",
    "geometry.drift",
    "groupwise.result",
    "groupwise.searching",
    "regions.colocalisation",
    "regions.directions",
)


def load(path: str | os.PathLike[str]) -> Any:
    """Read back any saved result, by its file's name or by the name that `save` was given."""
    return storage.load(path, [f"napari_robust_templates.{home}" for home in _HOMES])

"""Find, among a viewer's layers, the scans that a result came from."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.images import axis_role
from ...layers.display import RESULT, TAG


def sources_of(layer: Any, layers: Iterable[Any]) -> dict[str, Any]:
    """`like` and `moving` for `export`. Only scans count: a result holds all other geometry itself."""
    result, ids = layer.metadata.get(RESULT), getattr(layer.metadata.get(TAG), "sources", ())
    scans = {own.unique_id: own for own in layers if axis_role(own, "to_scanner") is not None}
    found = {}
    if type(result).__name__ == "Alignment" and ids and ids[0] in scans:
        found["moving"] = scans[ids[0]]
    if hasattr(result, "tracked"):
        result = next(iter(result.tracked.values()), None)
    # A result that was opened from a file has no sources, so go by where the scans lie.
    for id in sorted(scans, key=lambda id: id not in ids[-1:]):
        if hasattr(result, "grid") and _lies_on(result.grid, scans[id]):
            return found | {"like": scans[id]}
    return found


def _lies_on(grid: Any, scan: Any) -> bool:
    if grid.placement is None or len(grid.position) != scan.ndim:
        return False
    alike = (
        np.allclose(grid.placement[name], getattr(scan, name)) for name in ("scale", "translate", "rotate")
    )
    return tuple(scan.data.shape[axis] for axis in grid.axes) == grid.shape and all(alike)

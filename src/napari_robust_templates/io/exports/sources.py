"""Find, among a viewer's layers, the images that a result came from."""

from collections.abc import Iterable
from typing import Any

from ...core.images import axis_role
from ...layers.display import RESULT, TAG


def sources_of(layer: Any, layers: Iterable[Any]) -> dict[str, Any]:
    """`like` and `moving` for `export`, where they are scans: a result holds all other geometry itself."""
    ids = getattr(layer.metadata.get(TAG), "sources", ())
    present = {own.unique_id: own for own in layers if axis_role(own, "to_scanner") is not None}
    if type(layer.metadata.get(RESULT)).__name__ == "Alignment":
        return {
            name: present[own] for name, own in zip(("moving", "like"), ids, strict=False) if own in present
        }
    return {"like": present[ids[0]]} if ids and ids[0] in present else {}

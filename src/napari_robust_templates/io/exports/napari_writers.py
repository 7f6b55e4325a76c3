"""The writers that napari.yaml offers to File > Save Selected Layers."""

from types import SimpleNamespace
from typing import Any

from ...core.errors import InputError
from ...core.images import settings_frame
from ...layers.display import RESULT, LayerData
from ...layers.following import open_viewer
from .exporting import export
from .sources import sources_of


def write_layers(path: str, layers: list[LayerData]) -> list[str]:
    """One layer, or the layers of one result. An Image layer that is selected with them is their source."""
    return _write(path, layers, None)


def write_warp(path: str, layers: list[LayerData]) -> list[str]:
    return _write(path, layers, "warp")


def _write(path: str, layers: list[LayerData], what: str | None) -> list[str]:
    every = [_stand_in(*layer) for layer in layers]
    images = [own for own in every if hasattr(own, "rgb") and RESULT not in own.metadata]
    rest = [own for own in every if all(own is not image for image in images)]
    if not rest:
        rest, images = images, []
    things = {id(own.metadata.get(RESULT, own)): own.metadata.get(RESULT, own) for own in rest}
    if len(things) != 1 or len(images) > 1:
        raise InputError(
            "Select one layer, or the layers of one result, and at most one image that they lie on."
        )
    viewer = open_viewer()
    sources = sources_of(rest[-1], () if viewer is None else viewer.layers)
    if images:
        sources["like"] = images[0]
    return [str(export(rest[0] if len(rest) == 1 else things.popitem()[1], path, what, **sources))]


def _stand_in(data: Any, settings: dict[str, Any], kind: str) -> Any:
    """napari hands a writer a layer's settings, and not the layer."""
    ndim = len(settings["scale"])
    basis, origin = settings_frame(settings, ndim)
    layer = SimpleNamespace(**settings | {"data": data, "ndim": ndim})
    layer.data_to_world = lambda point: point @ basis + origin
    if kind == "labels":
        layer.selected_label = 1
    elif kind == "surface":
        layer.vertices, layer.faces = data[:2]
    return layer

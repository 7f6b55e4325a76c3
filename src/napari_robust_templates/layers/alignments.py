"""The layers of two aligned images, and of a stack's drift."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..geometry.alignment import Alignment
from ..geometry.drift import Drift
from .display import Display, LayerData, Tag, tagged
from .overlay import Overlay
from .warping import kind_of, looks_of

USUAL_NAME = "alignment"

_OUTLIER_COLOURS = {None: "transparent", 1: "#ff4d5e"}
_SURE, _DOUBTED = "#35e0ff", "#ff4d5e"
_PLACEMENT = ("scale", "translate", "rotate", "shear", "units", "axis_labels")
_MOST_SAMPLES = 2**18


def result_layers(result: Alignment | Drift, display: Display) -> list[LayerData]:
    if isinstance(result, Drift):
        return [_drift_layer(result, display)]
    overlay = Overlay(result.grid, display.channel_axis)

    def raster(pixels: Array, kind: str, tag: Tag, **style: Any) -> LayerData:
        data, placement = overlay.raster(pixels, np.zeros(pixels.ndim))
        return tagged(data, kind, tag, **style, **placement)

    def image(pixels: Array, role: str, colormap: str, hidden: bool) -> LayerData:
        tag = Tag(role, hidden=hidden, follows=("contrast_limits",))
        return raster(pixels, "image", tag, colormap=colormap, contrast_limits=_limits(pixels), rgb=False)

    outliers = result.outliers.astype(np.uint8)
    return [
        image(result.aligned, "aligned", "gray", hidden=False),
        image(result.gain, "gain", "viridis", hidden=True),
        raster(outliers, "labels", Tag("outliers", main=True), colormap=_OUTLIER_COLOURS, opacity=0.5),
    ]


def corrected_data(drift: Drift, layer: Any) -> LayerData:
    """An Image or Labels layer without its drift, as napari's tuple, which any thread may make."""
    if (kind := kind_of(layer)) is None or kind not in ("image", "labels"):
        raise InputError(f"layer must be an Image or Labels layer; got {type(layer).__name__}.")
    data, looks = drift.corrected(layer), looks_of(layer, kind)
    placement = {name: getattr(layer, name) for name in _PLACEMENT}
    placement["affine"] = layer.affine.affine_matrix.copy()
    return data, looks | placement | {"name": f"{layer.name} corrected"}, kind


def corrected_layer(drift: Drift, layer: Any) -> Any:
    """A new layer: `layer`, which has the axes of the stack that was measured, without its drift."""
    from napari.layers import Layer

    return Layer.create(*corrected_data(drift, layer))


def _drift_layer(drift: Drift, display: Display) -> LayerData:
    """In each frame, an arrow from the middle to where the reference's middle has drifted."""
    grid, frames = drift.grid, np.arange(len(drift.motions))
    overlay = Overlay(grid, display.channel_axis, time_axis=drift.time_axis)
    middle = (np.array(grid.shape) - 1) / 2
    drifted = grid.to_index(np.array([warp.inverse(grid.to_world(middle[None]))[0] for warp in drift.warps]))
    starts, ends = (overlay.points(x, frame=frames) for x in (np.tile(middle, (len(frames), 1)), drifted))
    colours = [_DOUBTED if motion.reasons else _SURE for motion in drift.motions]
    style = {
        "edge_color": colours,
        "edge_width": max(grid.shape) / 150,
        "vector_style": "arrow",
        "opacity": 1,
    }
    arrows = np.stack([starts, ends - starts], 1)
    return tagged(arrows, "vectors", Tag("drift", main=True), **style, **overlay.placement())


def _limits(pixels: Array) -> tuple[float, float]:
    some = pixels.ravel()[:: pixels.size // _MOST_SAMPLES | 1]
    some = some[np.isfinite(some)]
    low, high = np.quantile(some, [0.001, 0.999]).tolist() if len(some) else (0.0, 0.0)
    return low, high if high > low else low + max(abs(low), 1)

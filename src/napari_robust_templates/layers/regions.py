"""The layers of segmented regions, of their posterior, and of the live preview."""

from typing import Any

import numpy as np

from ..core.errors import Array
from ..regions.posterior import RegionPosterior
from ..regions.result import Regions
from .directions import direction_layer, wulff_layer
from .display import Display, LayerData, Tag, tagged
from .overlay import Overlay

USUAL_NAME = "regions"
PREVIEW = "preview"  # the role of its layer
BAND, INSIDE = 1, 2  # the confidence region's labels, as for an outline
OBJECT, RIM = 1, 2  # the preview's

# napari's own begin with a dark brown. None of these is the confidence region's green.
_LABEL_COLOURS = ["#ffe14d", "#ff4fd8", "#3d8bff", "#ff8a30", "#a66bff", "#ff4d5e", "#35e0ff"]
_REGION_COLOURS = {None: "transparent", BAND: "#5dff7a", INSIDE: "transparent"}
_PREVIEW_COLOURS = {None: "transparent", OBJECT: "#35e0ff", RIM: "white"}
_PROBABILITY_COLOURS = {"name": "probability", "colors": [[0.1, 0.4, 1, 0], [0.1, 0.4, 1, 1]]}
_RESIDUAL_COLOURS = {"name": "residual", "colors": [[0.1, 0.5, 1, 1], [0, 0, 0, 1], [1, 0.35, 0.1, 1]]}
_MOST_SAMPLES = 2**18


def result_layers(result: Regions | RegionPosterior, display: Display) -> list[LayerData]:
    regions, overlay = result.regions, Overlay(result.grid, display.channel_axis)
    _ = result.verdict  # cached, so that the UI thread need not compute it
    stride, table = regions.orientation.tensors.stride, result.table_at(display.level)
    rows = table.assign(index=table["id"])
    tag = Tag("labels", main=True, locked=True, follows=("features",))
    return [
        *_model_and_residual(regions, overlay),
        _image(overlay, regions.membership, "membership", (0, 1), colormap="magma"),
        *(_uncertainty(result, overlay, display.level) if isinstance(result, RegionPosterior) else ()),
        direction_layer(regions.orientation, overlay, Tag("orientation", hidden=True)),
        wulff_layer(regions.wulff_shapes(), stride, overlay, Tag("Wulff shapes", hidden=True)),
        _raster(overlay, regions.labels, "labels", tag, colormap=_LABEL_COLOURS, opacity=0.45, features=rows),
    ]


def preview_layer(overlay: Overlay, mask: Array, window: tuple[slice, ...], axes: list[int]) -> LayerData:
    """The mask of a window, with a rim where the window stops short of the image's border along `axes`."""
    marks = mask.astype(np.uint8)
    for axis in axes:
        sides = np.moveaxis(marks, axis, 0)
        if window[axis].start > 0:
            sides[0] = RIM
        if window[axis].stop < overlay.grid.shape[axis]:
            sides[-1] = RIM
    data, placement = overlay.raster(marks, np.array([part.start for part in window]))
    tag = Tag(PREVIEW, locked=True)
    return tagged(data, "labels", tag, colormap=_PREVIEW_COLOURS, opacity=0.4, **placement)


def extent_of(regions: Regions, id: int) -> tuple[Array, float]:
    """The object's pixel nearest its centroid, which a curved one does not hold; and its true width."""
    for layer in regions.layers:
        if id <= layer.count:
            break
        id -= layer.count
    index, spacing = np.argwhere(layer.labels.reshape(regions.grid.shape) == id), regions.grid.spacing
    nearest = np.linalg.norm((index - index.mean(0)) * spacing, axis=1).argmin()
    return index[nearest], float(((np.ptp(index, axis=0) + 1) * spacing).max())


def _model_and_residual(regions: Regions, overlay: Overlay) -> list[LayerData]:
    model, residual = regions.model, regions.residual
    some = abs(residual.ravel()[:: residual.size // _MOST_SAMPLES + 1])
    reach = float(np.quantile(some[np.isfinite(some)], 0.999)) if np.isfinite(some).any() else 0.0
    low, high = float(model.min()), float(model.max())
    return [
        _image(overlay, model, "model", (low, high if high > low else low + 1), colormap="gray"),
        _image(overlay, residual, "residual", (-(reach or 1), reach or 1), colormap=_RESIDUAL_COLOURS),
    ]


def _uncertainty(posterior: RegionPosterior, overlay: Overlay, level: float) -> list[LayerData]:
    """A probability for each phase, and one region that holds the boundaries of all."""
    layers, marks = [], np.zeros(posterior.grid.shape, np.uint8)
    for phase in range(1, len(posterior.drawn) + 1):
        role, style = "probability" + f" {phase}" * (phase > 1), {"colormap": _PROBABILITY_COLOURS}
        layers.append(_image(overlay, posterior.probability(phase), role, (0, 1), **style))
        inner, outer = posterior.region(level, phase)
        marks[inner & (marks != BAND)] = INSIDE
        marks[outer & ~inner] = BAND
    tag = Tag("confidence", ndisplay=2 if marks.ndim == 3 else None)  # in 3-D it would wrap the labels
    return [*layers, _raster(overlay, marks, "labels", tag, colormap=_REGION_COLOURS, opacity=0.35)]


def _image(overlay: Overlay, data: Array, role: str, limits: tuple[float, float], **style: Any) -> LayerData:
    tag = Tag(role, hidden=True, follows=("contrast_limits",))
    return _raster(overlay, data, "image", tag, contrast_limits=limits, rgb=False, **style)


def _raster(overlay: Overlay, pixels: Array, kind: str, tag: Tag, **style: Any) -> LayerData:
    data, placement = overlay.raster(pixels, np.zeros(pixels.ndim))
    return tagged(data, kind, tag, **style, **placement)

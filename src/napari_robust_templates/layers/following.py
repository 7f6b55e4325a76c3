"""Keep results in sight: cut along the axis that is sliced, and bring the sliders to a new result."""

import sys
from dataclasses import replace
from inspect import unwrap
from typing import Any
from weakref import WeakSet, ref

import numpy as np

from ..core.images import unit_ratios
from .display import TAG, LayerData, sibling, tag_of

# What follows the result. The rest, such as opacity and visibility, is the user's to change.
_FOLLOWING = {
    "vectors": ("features", "edge_colormap", "edge_contrast_limits", "edge_color", "edge_width"),
    "points": ("features", "size"),
    "surface": ("colormap", "contrast_limits"),
}
_COLOURED = {"vectors": "edge_color", "points": "face_color"}
_watched: WeakSet[Any] = WeakSet()


def open_viewer() -> Any:
    """The current viewer, or None. There can be none until something else has loaded napari."""
    napari = sys.modules.get("napari")
    return None if napari is None else unwrap(napari.current_viewer())


def follow_view(viewer: Any) -> None:
    """From now on, show surfaces in the 3-D view and their sections in slices, and go to opened results."""
    if viewer in _watched:
        return
    _watched.add(viewer)
    weak = ref(viewer)

    def switched(event: Any) -> None:
        for layer in getattr(weak(), "layers", ()):
            _suit_view(layer, event.value)
        turned()

    def turned() -> None:
        if (viewer := weak()) is not None:
            for layer in viewer.layers:
                _cut_again(viewer, layer)

    def moved() -> None:
        if (viewer := weak()) is not None:
            show_slice(viewer)

    def inserted(event: Any) -> None:
        viewer, layer = weak(), event.value
        if viewer is not None and (tag := tag_of(layer)) and tag.owner is None:  # opened from a file
            _suit_view(layer, viewer.dims.ndisplay)
            _cut_again(viewer, layer)
            if tag.main:
                go_to(viewer, layer)
                show_slice(viewer)

    viewer.dims.events.ndisplay.connect(switched)
    viewer.dims.events.order.connect(turned)
    viewer.dims.events.point.connect(moved)
    viewer.layers.events.inserted.connect(inserted)


def _ratios(dims: Any, layer: Any) -> Any:
    """How many of a layer's units make one of the sliders', along each of its axes."""
    return unit_ratios(dims.units[-layer.ndim :], layer.units) if dims.units else np.ones(layer.ndim)


def index_on_view(viewer: Any, layer: Any) -> Any:
    """Where the sliders are, in a layer's data."""
    dims = viewer.dims
    ratios = _ratios(dims, layer)
    return np.array(layer.world_to_data(np.array(dims.point)[-layer.ndim :] * ratios))


def move_sliders(viewer: Any, layer: Any, indices: dict[int, float]) -> None:
    """To these indices along some of a layer's axes, which are counted from the end."""
    dims, index, axes = viewer.dims, index_on_view(viewer, layer), list(indices)
    ratios = _ratios(dims, layer)
    index[axes] = list(indices.values())
    point = np.array(layer.data_to_world(index)) / ratios
    dims.set_point([dims.ndim + axis for axis in axes], point[axes].tolist())


def show_slice(viewer: Any) -> None:
    """Give each Tracks layer of a stack the rows of the slice on view, and labels those of the frame."""
    for layer in viewer.layers:
        _show_frame(viewer, layer)
        if (tag := tag_of(layer)) and tag.slices and (main := sibling(viewer, layer)) is not None:
            if main.ndim > viewer.dims.ndim:  # it is still being added
                continue
            number, rows = round(index_on_view(viewer, main)[tag.slices.axis]), tag.slices.rows
            if number != tag.slices.shown:
                layer.metadata[TAG] = replace(tag, slices=replace(tag.slices, shown=number))
                layer.data = rows.get(number, next(iter(rows.values()))[:1])  # one row draws nothing


def _show_frame(viewer: Any, layer: Any) -> None:
    if (tag := tag_of(layer)) is None or layer.ndim > viewer.dims.ndim:
        return
    if tag.locked and tag.owner in (None, layer.unique_id):  # a duplicate is the user's to paint
        layer.editable = False
    if tag.frames and (number := round(index_on_view(viewer, layer)[tag.frames.axis])) != tag.frames.shown:
        layer.metadata[TAG] = replace(tag, frames=replace(tag.frames, shown=number))
        for name, value in tag.frames.settings(number).items():
            setattr(layer, name, value)


def go_to(viewer: Any, layer: Any) -> None:
    """Move those sliders that miss `layer` to its middle."""
    dims, (low, high) = viewer.dims, layer.extent.data
    index = index_on_view(viewer, layer)
    sliced = (axis - dims.ndim for axis in dims.not_displayed if axis >= dims.ndim - layer.ndim)
    if missed := [axis for axis in sliced if index[axis] < low[axis] - 0.5 or index[axis] > high[axis] + 0.5]:
        move_sliders(viewer, layer, {axis: np.rint((low + high) / 2)[axis] for axis in missed})


def centre_on(viewer: Any, layer: Any, place: Any, span: float) -> None:
    """Bring a `place` in a layer's data to the middle of the view, which then spans at most `span` of it."""
    dims, camera = viewer.dims, viewer.scene.camera
    ratios = _ratios(dims, layer)
    point = np.array(dims.point, float)
    point[-layer.ndim :] = np.array(layer.data_to_world(place)) / ratios
    dims.set_point(dims.not_displayed, point[list(dims.not_displayed)].tolist())
    camera.center = tuple(point[list(dims.displayed)])
    camera.zoom = max(camera.zoom, min(viewer.canvas.size) * ratios[-1] / span)


def cut_for(viewer: Any, layer: LayerData) -> LayerData:
    """`layer`, or if it holds cross-sections along another axis than the viewer slices, those it needs."""
    _, settings, kind = layer
    tag = settings["metadata"][TAG]
    if tag.sections is None:
        return layer
    shown = [axis - viewer.dims.ndim for axis in viewer.dims.displayed]
    sliced = [number for number, axis in enumerate(tag.sections.axes) if axis not in shown]
    if len(sliced) != 1 or sliced[0] == tag.sections.along:
        return layer
    data, fresh, _ = tag.sections.cut(sliced[0])
    tag = replace(tag, sections=replace(tag.sections, along=sliced[0]))
    return data, settings | fresh | {"metadata": settings["metadata"] | {TAG: tag}}, kind


def fill(layer: Any, data: Any, settings: dict[str, Any], kind: str) -> None:
    """Replace a layer's data, and the settings that go with it."""
    layer.data = data
    if kind in _COLOURED and len(data):
        _colour_by_lasting_feature(layer, _COLOURED[kind], settings)
    for name in (*_FOLLOWING.get(kind, ()), *settings["metadata"][TAG].follows):
        if name == "edge_width" and settings.get(name) == layer.edge_width:
            continue  # setting it would build the mesh again
        if name in settings and (kind == "surface" or len(data)):
            setattr(layer, name, settings[name])


def _colour_by_lasting_feature(layer: Any, setting: str, settings: dict[str, Any]) -> None:
    """napari warns on losing the feature that it colours by, even if the next setting names another."""
    features, colour = settings.get("features", ()), settings.get(setting)
    if isinstance(colour, str) and colour in features:
        old = layer.features.select_dtypes(float).columns
        if 0 < len(lasting := [name for name in old if name in features]) < len(old):
            setattr(layer, setting, lasting[0])


def _cut_again(viewer: Any, layer: Any) -> None:
    if tag_of(layer):
        data, settings, kind = cut_for(viewer, (None, {"metadata": layer.metadata}, "vectors"))
        if data is not None:
            fill(layer, data, settings, kind)
            layer.metadata = settings["metadata"]


def _suit_view(layer: Any, ndisplay: int) -> None:
    if (tag := tag_of(layer)) and tag.ndisplay:
        layer.visible = tag.ndisplay == ndisplay

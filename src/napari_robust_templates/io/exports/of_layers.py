"""What a layer has to export. A Scan and the marks read from a file count as layers."""

from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...core.images import is_layer, layer_frame, pixels_of
from ...core.units import length_ratio
from .contents import Offers, Outline, Outlines, Pixels, Spots
from .curves import traced
from .of_results import mask_of
from .places import SPACE, Place, in_space

_ELLIPSE_VERTICES = 100


def offers(layer: Any, like: Any) -> Offers:
    if hasattr(layer, "selected_label"):
        return {
            "outlines": lambda: traced(_pixels(layer, like)),
            "labels": lambda: _pixels(layer, like),
            "mask": lambda: mask_of(_pixels(layer, like)),
        }
    if hasattr(layer, "rgb"):
        return {"image": lambda: _pixels(layer, like)}
    if hasattr(layer, "symbol"):
        return {"points": lambda: _points(layer, like)}
    if hasattr(layer, "shape_type"):
        return {"outlines": lambda: _shapes(layer, like)}
    if hasattr(layer, "faces"):
        return {"outlines": lambda: _surface(layer, like)}
    return {}


def _pixels(layer: Any, like: Any) -> Pixels:
    place, values = Place.of_image(layer), np.asarray(pixels_of(layer))
    names = "".join(sorted(place.axes, key=place.axes.__getitem__))
    if values.ndim > layer.ndim:
        if "c" in names:
            raise InputError("An image with both channels and colours cannot be exported; split it first.")
        names += "c"
    if like is not None and place.to_scanner is None:
        place = place.within(Place.of_image(like))
    return Pixels.arranged(values, names, place)


def _located(layer: Any, like: Any, data: Array) -> tuple[Array, Array | None, Place]:
    """Indices and frames in `like`, or else the layer's own."""
    place, data = Place.of_marks(layer), np.asarray(data, float)
    if like is None:
        index = in_space(data[:, [place.axes[name] for name in SPACE if name in place.axes]])
        return index, np.rint(data[:, place.axes["t"]]).astype(int) if "t" in place.axes else None, place
    # As in a viewer, the axes line up from the last.
    image = Place.of_image(like)
    missing = len(image.axes) - layer.ndim
    if missing < 0:
        raise InputError(f"like has {len(image.axes)} axes, but the layer has {layer.ndim}.")
    axes = {name: axis - missing for name, axis in image.axes.items() if axis >= missing}
    basis, origin = layer_frame(layer)
    world, space = data @ basis + origin, [axes[name] for name in SPACE if name in axes]
    ratios = [length_ratio(layer.units[axis], image.unit) for axis in space]
    frames = None
    if "t" in axes:
        steps, starts = (
            layer_frame(like) if is_layer(like) else (np.eye(len(image.axes)), np.zeros(len(image.axes)))
        )
        time = image.axes["t"]
        frames = np.rint((world[:, axes["t"]] - starts[time]) / steps[time, time]).astype(int)
    return image.to_index(world[:, space] * ratios), frames, image.across(len(space))


def _points(layer: Any, like: Any) -> Spots:
    index, frames, place = _located(layer, like, layer.data)
    features = {str(name): column.to_numpy() for name, column in layer.features.items()}
    return Spots(index, place, features.pop("name", np.arange(1, len(index) + 1)), frames, features)


def _shapes(layer: Any, like: Any) -> Outlines:
    from ...shapes.meshing import ring, unit_circle

    outlines, place = [], _located(layer, like, np.zeros((0, layer.ndim)))[2]
    for number, (data, kind) in enumerate(zip(layer.data, layer.shape_type, strict=True), 1):
        index, frames, _ = _located(layer, like, data)
        if kind == "ellipse":  # the four corners round it
            index = index.mean(0) + unit_circle(_ELLIPSE_VERTICES)[0] @ (index[[1, 3]] - index[0]) / 2
        cells = ring(index)[1][: -1 if kind in ("line", "path") else None]
        outlines.append(
            Outline(str(number), number, None if frames is None else int(frames[0]), index, cells)
        )
    return Outlines(outlines, place)


def _surface(layer: Any, like: Any) -> Outlines:
    (index, frames, place), faces = _located(layer, like, layer.vertices), np.asarray(layer.faces, np.int64)
    if np.linalg.det(Place.of_marks(layer).basis) < 0:
        faces = faces[:, ::-1]
    outlines = []
    for frame in [None] if frames is None else np.unique(frames).tolist():
        own = faces if frames is None else faces[frames[faces[:, 0]] == frame]
        used, cells = np.unique(own, return_inverse=True)
        outlines += [Outline("1", 1, frame, index[used], cells.reshape(own.shape))] * bool(len(own))
    return Outlines(outlines, place)

"""The reader of marks that napari.yaml offers to napari."""

import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...layers.display import LayerData
from ...layers.following import open_viewer
from ..scan import UNCALIBRATED
from .frames import Frame
from .imagej import roi_members
from .kinds import Marks, Points, Shapes, Surface
from .placing import POINT_PIXELS
from .reading import TABLE_SUFFIXES, read_marks
from .tables import holds_marks

MOST_LAYERS = 8  # more sets of points than this share one layer, with a slider
_HEAD = 4096
_COLOUR = "yellow"


def get_marks_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]] | None:
    """Declines the tables, archives and JSON that hold something else."""
    return read_layers if all(_may_hold_marks(Path(file)) for file in np.ravel(path)) else None


def read_layers(path: str | list[str]) -> list[LayerData]:
    viewer = open_viewer()  # napari does not tell a reader whose layers these are
    image = None if viewer is None else shown_image(viewer)
    frame = None if image is None else Frame.of(image)
    try:
        sets = [marks for file in np.ravel(path) for marks in read_marks(file, image)]
    except InputError as error:
        if frame is None or frame.name not in str(error).partition(": ")[2]:
            raise
        raise InputError(f"{error} To open it with no image, hide the images.") from error
    points = [marks for marks in sets if isinstance(marks, Points)]
    if len(points) == len(sets) > MOST_LAYERS and len({marks.ndim for marks in points}) == 1:
        return [_stacked(points, Path(np.ravel(path)[0]).stem, frame)]
    return [layer_data(marks, frame) for marks in sets]


def shown_image(viewer: Any) -> Any:
    """The selected visible image; or else the top one, if all lie alike; or None if there is none."""
    images = [layer for layer in viewer.layers if layer.visible and hasattr(layer, "rgb")]
    images = [layer for layer in images if layer in viewer.layers.selection] or images
    frames = [Frame.of(image) for image in images]
    if len({(own.shape, own.basis.tobytes(), own.origin.tobytes(), own.units) for own in frames}) > 1:
        raise InputError("Several different images are shown. Select the one that the marks belong to.")
    return images[-1] if images else None


def layer_data(marks: Marks, frame: Frame | None) -> LayerData:
    """On an image, the layer's data are its indices: napari slices and sizes marks by those."""
    axes = list(range(frame.ndim))[-marks.ndim :] if frame else []

    def data_of(own: Array) -> Array:
        world = marks.data_to_world(own)
        return frame.to_index(world, axes).round(9) if frame else world

    units = [UNCALIBRATED if str(unit) == "unit" else unit for unit in marks.units]
    settings = {"name": marks.name, "units": units, "metadata": marks.metadata, "features": marks.features}
    if frame:
        scale, affine = frame.spacing[axes], np.eye(marks.ndim + 1)
        affine[:-1] = np.column_stack([frame.basis[np.ix_(axes, axes)].T / scale, frame.origin[axes]])
        settings |= {"scale": scale, "affine": affine}
    if isinstance(marks, Surface):
        return (data_of(marks.vertices), marks.faces), settings | {"shading": "smooth"}, "surface"
    if isinstance(marks, Shapes):
        style = {"shape_type": marks.shape_type, "face_color": "transparent", "edge_color": _COLOUR}
        return [data_of(shape) for shape in marks.data], settings | style, "shapes"
    assert isinstance(marks, Points)
    known = np.isfinite(marks.data).all(1)
    data = data_of(marks.data[known])
    settings |= {"features": marks.features[known].reset_index(drop=True), "face_color": _COLOUR}
    width = np.ptp(data, axis=0).max() if len(data) else 0
    if frame is None and width:  # the file's unit may be of any size
        return data, settings | {"size": width / 50}, "points"
    return data, settings | {"size": POINT_PIXELS}, "points"


def _stacked(sets: list[Points], name: str, frame: Frame | None) -> LayerData:
    import pandas as pd

    layers = [
        layer_data(replace(marks, features=marks.features.assign(set=marks.name)), frame) for marks in sets
    ]
    data = np.vstack([np.insert(own, 0, number, axis=1) for number, (own, _, _) in enumerate(layers)])
    first = layers[0][1]
    settings = first | {
        "name": name,
        "units": [UNCALIBRATED, *first["units"]],
        "metadata": {"format": first["metadata"]["format"]},
        "features": pd.concat([own["features"] for _, own, _ in layers], ignore_index=True),
    }
    if frame:
        affine = np.eye(data.shape[1] + 1)
        affine[1:, 1:] = first["affine"]
        settings |= {"scale": [1, *first["scale"]], "affine": affine}
    return data, settings, "points"


def _may_hold_marks(path: Path) -> bool:
    """A damaged file is accepted, so that its error is shown."""
    suffix = path.suffix.lower()
    try:
        if suffix in TABLE_SUFFIXES:
            return holds_marks(path)
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return bool(roi_members(archive))
        if suffix == ".json" and not path.name.lower().endswith(".mrk.json"):
            with path.open("rb") as stream:
                return b"markups" in stream.read(_HEAD)
    except Exception:  # parsers raise nearly every type of error on damaged bytes
        return True
    return True

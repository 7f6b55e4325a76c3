"""Put what a parser found into an image's world. This is the one place where coordinates are converted."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...core.units import MICRONS, length_ratio, unit_name
from ..scan import UNCALIBRATED
from .found import Found
from .frames import Frame, swap_ras_lps
from .kinds import Marks, Points, Shapes, Surface

POINT_PIXELS = 10.0  # napari's default size
_FARTHEST = 1e15


def placed(found: Found, frame: Frame | None) -> Marks:
    import pandas as pd

    if (abs(found.points) > _FARTHEST).any():
        raise InputError(f"a coordinate is infinite, or beyond {_FARTHEST:g}.")
    if found.space == "RAS":
        found = replace(found, points=swap_ras_lps(found.points[:, ::-1])[:, ::-1], space="LPS")
    if frame is None:
        frame, index = _on_its_own(found)
    else:
        index = _indices(found, frame)
        if ((index < -1) | (index > frame.shape[-index.shape[1] :])).any(1).mean() > 0.5:
            warnings.warn(
                f"Most of {found.name} lies outside {frame.name}. Check its image and its unit.", stacklevel=2
            )
    axes = list(range(frame.ndim - index.shape[1], frame.ndim))
    counted = [
        axis not in frame.spatial or (found.shapes is not None and _is_slice(axis, index, found, frame))
        for axis in axes
    ]
    data = np.where(counted, index, frame.to_world(index, axes))
    shared: dict[str, Any] = {
        "name": found.name,
        "units": frame.units[axes[0] :],
        "scale": tuple(np.where(counted, frame.basis.diagonal()[axes], 1.0).tolist()),
        "translate": tuple(np.where(counted, frame.origin[axes], 0.0).tolist()),
        "metadata": {"format": found.format, "image": found.image} | found.metadata,
    }

    def features(count: int) -> Any:
        return pd.DataFrame(found.features, index=pd.RangeIndex(count))

    if found.faces is not None:
        return Surface(vertices=data, faces=found.faces, features=features(len(data)), **shared)
    if found.shapes is not None:
        kinds, counts = map(list, zip(*found.shapes, strict=True))
        parts = np.split(data, np.cumsum(counts)[:-1])
        return Shapes(data=parts, shape_type=kinds, features=features(len(parts)), **shared)
    size = np.full(len(data), POINT_PIXELS * frame.spacing[-1])
    return Points(data=data, size=size, features=features(len(data)), **shared)


def _is_slice(axis: int, index: Array, found: Found, frame: Frame) -> bool:
    """Whether the shapes are flat, and this is the axis across them."""
    if axis >= frame.ndim - 2 or found.space not in ("pixel", "axes"):
        return False
    along = index[:, axis - frame.ndim]
    return bool((along == np.rint(along)).all()) and not frame.basis[axis, -2:].any()


def _on_its_own(found: Found) -> tuple[Frame, Array]:
    """With no image, the file's own numbers, after those of its frames and slices."""
    leading = [role for role in "tz" if role in found.stack and found.stack[role].any()]
    index = np.column_stack([*(found.stack[role] for role in leading), found.points])
    frame = Frame.plain((0,) * index.shape[1])
    units = (UNCALIBRATED,) * len(leading) + (found.unit or UNCALIBRATED,) * found.points.shape[1]
    return replace(frame, units=units, time_axis=0 if "t" in leading else None), index


def _indices(found: Found, frame: Frame) -> Array:
    """Along the image's last axes, from the first on which the marks have a place."""
    if found.space == "axes":
        if found.points.shape[1] > frame.ndim:
            raise InputError(f"it has {found.points.shape[1]} axes, but {frame.name} has {frame.ndim}.")
        return found.points
    spatial = _spatial_indices(found, frame)
    columns = dict(zip(frame.last_spatial(spatial.shape[1]), spatial.T, strict=True))
    # A layer that napari opened itself does not say which axis is time.
    unnamed = [axis for axis in range(frame.ndim - 2) if axis not in (frame.channel_axis, *columns)]
    slices = [] if len(frame.spatial) < 3 else frame.spatial[:1]
    frames = unnamed[:1] if frame.time_axis is None else [frame.time_axis]
    # ImageJ calls the frames of a plain movie slices.
    homes = {"t": frames, "z": slices or frames}
    for role in sorted(found.stack.keys() & homes.keys(), key=lambda role: not found.stack[role].any()):
        for axis in homes[role]:
            columns.setdefault(axis, found.stack[role])
    if frame.channel_axis is not None and frame.channel_axis > min(columns) and "c" in found.stack:
        columns[frame.channel_axis] = found.stack["c"]
    zeros = np.zeros(len(spatial))
    return np.column_stack([columns.get(axis, zeros) for axis in range(min(columns), frame.ndim)])


def _spatial_indices(found: Found, frame: Frame) -> Array:
    points = found.points
    if found.space == "LPS":
        index = frame.lps_to_index(points[:, ::-1] * length_ratio(found.unit or "mm", "mm"))
        if len(frame.spatial) == 2 and (abs(index[:, 0]) > 0.5).any():
            raise InputError(f"some of it lies off the one slice of {frame.name}. Give the whole scan.")
        return index[:, -len(frame.spatial) :]
    if points.shape[1] == 3 > len(frame.spatial) and not np.ptp(points[:, 0]):
        points = points[:, 1:]  # many programs write one z for a flat image
    axes = frame.last_spatial(points.shape[1])
    if found.space == "pixel":
        return points
    if found.space == "calibrated":
        return points / frame.calibration[axes]
    if found.unit in MICRONS:
        if any(unit_name(frame.units[axis]) not in MICRONS for axis in axes):
            raise InputError(f"its lengths are in {found.unit}, but {frame.name} has no pixel size.")
        points = points * [length_ratio(found.unit, frame.units[axis]) for axis in axes]
    return frame.to_index(points)

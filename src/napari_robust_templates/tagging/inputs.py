"""Check the arguments of tag tracking, and split a stack into slices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_index
from ..core.grid import Grid
from ..core.images import axis_role, is_layer, layer_frame, open_image, pixels_of
from ..shapes.from_layers import template_from_layer
from ..shapes.raster import rasterise

MOST_FRAMES, MOST_SLICES, MOST_SIDE, LEAST_SIDE = 200, 64, 2048, 24
MOST_VALUES = 2**27  # in one slice


class Cine:
    """One tagged series: frames of a slice, or of a stack. The last two axes are the image's."""

    def __init__(self, image: Any, spacing: Any, time_axis: int | None, name: str) -> None:
        self.image, self.spacing, self.name, self.data = image, spacing, name, pixels_of(image, name)
        shape = tuple(self.data.shape)
        if getattr(image, "rgb", False) or axis_role(image, "channel_axis") is not None:
            raise InputError(f"{name} must be grey, but has colours or channels; give one of them.")
        if len(shape) not in (3, 4):
            hint = "a single frame shows no motion" if len(shape) == 2 else f"got shape {shape}"
            raise InputError(f"{name} must be (frames, rows, columns), or have slices in front; {hint}.")
        axis = axis_role(image, "time_axis") if time_axis is None else time_axis
        self.time_axis = whole_index(-3 if axis is None else axis, len(shape), "time_axis")
        if self.time_axis >= len(shape) - 2:
            raise InputError(f"time_axis must come before the rows and columns; got {time_axis}.")
        self.stacked, self.shape = len(shape) == 4, shape[-2:]
        self.frames, self.slices = shape[self.time_axis], shape[1 - self.time_axis] if self.stacked else 1
        if self.frames < 2:
            raise InputError(f"{name} has a single frame, which shows no motion.")
        if not LEAST_SIDE <= min(self.shape) <= max(self.shape) <= MOST_SIDE:
            raise InputError(
                f"{name}: frames must be {LEAST_SIDE} to {MOST_SIDE} pixels a side; got {self.shape}."
            )
        if (
            self.frames > MOST_FRAMES
            or not 0 < self.slices <= MOST_SLICES
            or self.frames * np.prod(self.shape) > MOST_VALUES
        ):
            raise InputError(
                f"{name} may have {MOST_FRAMES} frames, {MOST_SLICES} slices and {MOST_VALUES:,} values in a "
                f"slice; got shape {shape}."
            )

    def grid(self, number: int) -> Grid:
        plane = {1 - self.time_axis: number} if self.stacked else None
        return open_image(self.image, 2, self.spacing, time_axis=self.time_axis, frame=0, plane=plane).grid

    def _of_slice(self, data: Any, number: int) -> Array:
        return np.asarray(data[(slice(None),) * (1 - self.time_axis) + (number,)] if self.stacked else data)

    def read(self, number: int) -> Array:
        """One slice's frames, in single precision and in units of the first frame's range."""
        frames = self._of_slice(self.data, number)
        if frames.dtype.kind == "f" and not np.isfinite(frames).all():
            raise InputError(f"{self.name} must be finite, but holds NaN or infinity.")
        low, high = float(frames[0].min()), float(frames[0].max())
        values = np.subtract(frames, low, dtype=np.float32 if frames.itemsize <= 2 else float, order="C")
        values /= high - low or 1
        return values.astype(np.float32, copy=False)

    def times(self, given: Any) -> tuple[Array, str]:
        """Each frame's time after the first, and their unit."""
        given = axis_role(self.image, "frame_times") if given is None else given
        if given is None:
            return np.arange(self.frames, dtype=float), "frame"
        times = finite_array(given, "frame_times")
        times = times * np.arange(self.frames) if not times.ndim else times
        if times.shape != (self.frames,) or not (np.diff(times) > 0).all():
            raise InputError(
                f"frame_times must be the seconds between frames, or {self.frames} rising times."
            )
        return times - times[0], "s"

    def walls(self, myocardium: Any) -> list[Array | None]:
        """Each slice's mask, or None where it is to be found."""
        if myocardium is None:
            return [None] * self.slices
        if hasattr(myocardium, "shape_type"):
            outlines = [
                template_from_layer(myocardium, k, plane=self._plane(myocardium, k))
                for k in range(len(myocardium.data))
            ]
            owners = [self.slice_of(myocardium, shape[0]) for shape in myocardium.data]
            parts: list[Any] = [
                [o for o, owner in zip(outlines, owners, strict=True) if owner == k]
                for k in range(self.slices)
            ]
        elif _is_outline(myocardium) or (
            isinstance(myocardium, list | tuple) and any(map(_is_outline, myocardium))
        ):
            parts = (
                list(myocardium) if self.stacked and isinstance(myocardium, list | tuple) else [myocardium]
            )
        else:
            parts = self._masks(pixels_of(myocardium, "myocardium"))
        if len(parts) != self.slices:
            raise InputError(
                f"myocardium must have one outline for each of the {self.slices} slices; got {len(parts)}."
            )
        walls = [self._wall(part, number) for number, part in enumerate(parts)]
        if all(wall is None for wall in walls):
            raise InputError("myocardium is empty in the first frame; leave it out to have the wall found.")
        return walls

    def _plane(self, layer: Any, item: int) -> dict[int, int]:
        return {axis: round(float(at)) for axis, at in enumerate(layer.data[item][0][:-2])}

    def slice_of(self, layer: Any, point: Array) -> int:
        """The slice in which a layer's point lies."""
        axis = 1 - self.time_axis - 4
        if not self.stacked or layer.ndim < -axis:
            return 0
        basis, origin = layer_frame(self.image) if is_layer(self.image) else (np.eye(4), np.zeros(4))
        return round(float((layer.data_to_world(point)[axis] - origin[axis]) / basis[axis, axis]))

    def _masks(self, data: Any) -> list[Array]:
        if tuple(data.shape) == tuple(self.data.shape):
            return [self._of_slice(data, number)[0] for number in range(self.slices)]
        wanted = (self.slices, *self.shape) if self.stacked else self.shape
        if tuple(data.shape) != wanted:
            raise InputError(
                f"myocardium must have the first frame's shape, {wanted}; got {tuple(data.shape)}."
            )
        return list(np.asarray(data).reshape(-1, *self.shape))

    def _wall(self, part: Any, number: int) -> Array | None:
        wall = np.zeros(self.shape, bool)
        if isinstance(part, np.ndarray):
            if part.shape != self.shape:
                raise InputError(
                    f"myocardium must have the first frame's shape, {self.shape}; got {part.shape}."
                )
            wall = part != 0
            if part.dtype != bool and len(labels := np.unique(part[wall])) > 1:
                raise InputError(
                    f"myocardium must be one label, as in labels == {labels[0]}, but has {len(labels)} values."
                )
        elif part is not None:
            grid = self.grid(number)
            for outline in part if isinstance(part, list | tuple) else [part]:  # what lies between them
                if not _is_outline(outline) or outline.vertices.shape[1:] != (2,):
                    raise InputError("myocardium: an outline must be a 2-D Template, or a fit of one.")
                wall ^= rasterise(
                    grid.to_index(outline.vertices), grid.index_cells(outline.cells), self.shape
                )
        return wall if wall.any() else None

    def landmarks(self, value: Any, name: str, most: int) -> Sequence[Array | None]:
        """Each slice's (k, 2) world points, k up to `most`. Slices without their own take the nearest's."""
        if value is None:
            return [None] * self.slices
        points = plane_points(value, name)
        if is_layer(value):
            owners = np.array([self.slice_of(value, point) for point in value.data])
            groups = [
                points[owners == owners[abs(owners - k).argmin()]] for k in range(self.slices) if len(owners)
            ]
        elif self.stacked and points.ndim == 3:
            groups = list(points)
        else:
            groups = [points.reshape(-1, 2)] * self.slices
        if len(groups) != self.slices or not all(1 <= len(group) <= most for group in groups):
            many = "one point" if most == 1 else f"1 to {most} points"
            raise InputError(
                f"{name} must be {many}; or, for a stack, that for each slice, as (slices, k, 2)."
            )
        return groups


def _is_outline(value: Any) -> bool:
    return hasattr(value, "vertices") and hasattr(value, "cells")


def plane_points(value: Any, name: str) -> Array:
    """(..., 2) world coordinates within the image plane, from an array or a Points layer."""
    if is_layer(value):
        basis, origin = layer_frame(value)
        return np.asarray(finite_array(value.data, name) @ basis + origin)[..., -2:]
    points = finite_array(value, name)
    if points.shape[-1:] != (2,):
        raise InputError(f"{name} must have two coordinates each, row and column; got shape {points.shape}.")
    return points


def checked_pins(pinned: Any, cine: Cine) -> list[Array]:
    """Each slice's (k, 4) rows of quad, frame and position."""
    columns = 4 + cine.stacked
    pins = finite_array([] if pinned is None else pinned, "pinned")
    pins = pins.reshape(-1, columns) if not pins.size or pins.shape == (columns,) else pins
    if pins.shape[1:] != (columns,) or (pins[:, :-2] % 1).any() or (pins[:, :-2] < 0).any():
        rows = "(slice, quad, frame, row, column)" if cine.stacked else "(quad, frame, row, column)"
        raise InputError(f"pinned must be rows of {rows}, whose numbers are whole and count from 0.")
    if (pins[:, -3] >= cine.frames).any() or (cine.stacked and (pins[:, 0] >= cine.slices).any()):
        raise InputError(
            f"pinned: the cine has {cine.frames} frames and {cine.slices} slices, counted from 0."
        )
    return [pins[pins[:, 0] == number, 1:] if cine.stacked else pins for number in range(cine.slices)]

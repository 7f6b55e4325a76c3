"""Check the user's arguments, and read the part of the stack round the start."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, check_size, finite_array, positive_per_axis, whole_index
from ..core.grid import Grid
from ..core.images import MOST_CROP_VALUES, axis_role, in_unit, is_layer, layer_frame, open_image, pixels_of
from ..core.running import Progress, Steps
from ..shapes.from_layers import chosen_item, template_from_layer
from ..shapes.template import Template
from .options import WALLS, VentricleEdit
from .stack import ShortAxisStack

LEAST_RADIUS = 1.5  # pixels
MOST_PLANES = 20_000


def read_stack(
    image: Any,
    start: Any,
    spacing: Any = None,
    *,
    unit: str | None = None,
    time_axis: int | None = None,
    slice_axis: int | None = None,
    frame: int | None = None,
    slice: int | None = None,
    frame_times: Any = None,
) -> Steps[ShortAxisStack]:
    shape = tuple(pixels_of(image, "stack").shape)
    axes = time_axis, slice_axis = _axes(image, shape, time_axis, slice_axis)
    counts = [1 if axis is None else shape[axis] for axis in axes]
    if not 0 < counts[0] * counts[1] <= MOST_PLANES:
        raise InputError(f"stack must have 1 to {MOST_PLANES:,} planes; its shape is {shape}.")
    drawn = _drawn_at(start, image)
    frame = drawn.get(time_axis, 0) if frame is None else frame
    slice = drawn.get(slice_axis, counts[1] // 2) if slice is None else slice
    first = whole_index(frame, counts[0], "frame"), whole_index(slice, counts[1], "slice")

    def plane(place: Sequence[int]) -> dict[int, int]:
        return {axis: index for axis, index in zip(axes, place, strict=True) if axis is not None}

    gap, in_plane = _spacings(image, spacing, len(shape), time_axis, slice_axis)
    source = open_image(image, 2, in_plane, plane=plane(first))
    grid = in_unit(source.grid if spacing is None else replace(source.grid, unit="unit"), unit, spacing)
    if is_layer(image) and slice_axis is not None and counts[1] > 1:
        gap = _layer_gap(image, grid, slice_axis, plane(first))
    if is_layer(start):
        start = template_from_layer(start, like=image if is_layer(image) else None, plane=plane(first))
    centre, radius = _circle(start, grid)
    reach = 4 * radius / grid.spacing + 16
    window = grid.window(centre - reach, centre + reach)
    sides = *counts, *(part.stop - part.start for part in window)
    check_size(sides, MOST_CROP_VALUES, "stack", "values round the start", "Bin it first.")
    times, planes = _times(image, frame_times, counts[0], time_axis), []
    for place in np.ndindex(*counts):
        position = tuple(plane(place).get(axis) for axis in range(len(shape)))
        planes.append(replace(source, channels=((source.channels[0][0], position),)).read(window)[0])
        if place[1] == 0:
            yield Progress("Reading", 0.05 * place[0] / counts[0])
    crop, corner = np.reshape(planes, (*counts, *planes[0].shape)), np.array([part.start for part in window])
    known = crop[first][np.isfinite(crop[first])]
    if not known.size or known.min() == known.max():
        raise InputError(f"stack is blank round the start, in frame {first[0]} of slice {first[1]}.")
    flat = np.append((centre - corner) * grid.spacing, radius)
    return ShortAxisStack(crop, corner, grid, time_axis, slice_axis, gap, times, flat)


def _axes(image: Any, shape: tuple[int, ...], time: int | None, across: int | None) -> tuple[int | None, ...]:
    if is_layer(image):
        if getattr(image, "rgb", False) or axis_role(image, "channel_axis") is not None:
            raise InputError("stack must have one channel; pass that channel's array, with its spacing.")
        labels = list(map(str, image.axis_labels))
        time = axis_role(image, "time_axis") if time is None else time
        if across is None and "z" in labels and len(shape) - (time is not None) > 2:
            across = labels.index("z")
    time = None if time is None else whole_index(time, len(shape), "time_axis")
    across = None if across is None else whole_index(across, len(shape), "slice_axis")
    if time is not None and time == across:
        raise InputError(f"time_axis and slice_axis must differ; both are {time}.")
    if (left := len(shape) - (time is not None) - (across is not None)) != 2:
        raise InputError(
            f"stack has shape {shape}, which leaves {left} axes for a slice's rows and columns. Name the "
            "others: time_axis=0, slice_axis=1 for (frames, slices, rows, columns)."
        )
    return time, across


def _drawn_at(start: Any, image: Any) -> dict[int | None, int]:
    """The image's index along each axis, at the shape or point that the user drew."""
    if not is_layer(start) or not (hasattr(start, "shape_type") or hasattr(start, "symbol")):
        return {}
    ndim = len(pixels_of(image).shape)
    place = np.asarray(start.data_to_world(np.atleast_2d(start.data[chosen_item(start)])[0]))[-ndim:]
    if is_layer(image):
        basis, origin = layer_frame(image)
        place = (place - origin[-len(place) :]) @ np.linalg.pinv(basis[-len(place) :, -len(place) :])
    return {axis: round(index) for axis, index in enumerate(place.tolist(), ndim - len(place))}


def _spacings(image: Any, spacing: Any, ndim: int, time: int | None, across: int | None) -> tuple[float, Any]:
    """An array's distance between slices, and its pixel size."""
    if spacing is None or across is None or is_layer(image):
        return 1.0, spacing
    if finite_array(spacing, "spacing").shape != (3,):
        raise InputError(
            "spacing must be three numbers, one for each spatial axis, such as (distance between slices, "
            f"row, column); got {spacing!r}."
        )
    steps = positive_per_axis(spacing, 3, "spacing").tolist()
    return steps.pop([axis for axis in range(ndim) if axis != time].index(across)), steps


def _layer_gap(image: Any, grid: Grid, slice_axis: int, plane: dict[int, int]) -> float:
    basis = layer_frame(image)[0]
    if abs(basis[np.ix_(list(plane), grid.axes)]).max() > 1e-6 * abs(basis[slice_axis, slice_axis]):
        raise InputError("stack: the layer is rotated or sheared out of its slices' plane.")
    solid = open_image(image, 3, plane={a: k for a, k in plane.items() if a != slice_axis}).grid
    volume, area = (abs(np.linalg.det(own.basis @ own.metric)) for own in (solid, grid))
    return float(volume / area)


def _circle(start: Any, grid: Grid) -> tuple[Array, float]:
    """The start's centre as an index, and its true radius."""
    if not isinstance(start, Template) or start.ndim != 2 or start.free:
        raise InputError(
            "start must be a closed 2-D template on the cavity, such as Template.circle((row, column), "
            f"radius), or a layer that holds one; got {start!r:.80}."
        )
    centre, radius = grid.to_index(start.centre), start.radius * np.sqrt(abs(np.linalg.det(grid.metric)))
    if (centre < 0).any() or (centre > np.array(grid.shape) - 1).any():
        raise InputError(
            f"start lies outside the image, at index {centre.round(1).tolist()} of {grid.shape}."
        )
    if not LEAST_RADIUS * grid.spacing.max() <= radius <= (grid.spacing * grid.shape).max():
        raise InputError(
            f"start's radius must be from {LEAST_RADIUS} pixels to the image's size, in the image's "
            f"physical units; got {start.radius:.3g}."
        )
    return centre, float(radius)


def _times(image: Any, given: Any, frames: int, time_axis: int | None) -> Array | None:
    if given is None and is_layer(image) and time_axis == axis_role(image, "time_axis"):
        own = getattr(image, "metadata", {}).get("frame_times")
        usable = own is not None and np.shape(own) == (frames,) and (np.diff(own) > 0).all()
        return np.array(own, float) if usable else None
    if given is None:
        return None
    times = finite_array(given, "frame_times")
    if times.shape != (frames,) or (np.diff(times) <= 0).any():
        raise InputError(f"frame_times must be {frames} increasing times in seconds, one for each frame.")
    return times


def checked_slices(slices: Any, stack: ShortAxisStack) -> tuple[int, int] | None:
    if slices is None:
        return None
    if not isinstance(slices, tuple | list | np.ndarray) or len(slices) != 2:
        raise InputError(f"slices must be the first and the last slice to count; got {slices!r}.")
    low, high = sorted(whole_index(number, stack.shape[1], "slices") for number in slices)
    if not low <= stack.first[1] <= high:
        raise InputError(f"slices {low} to {high} must include the start's slice, {stack.first[1]}.")
    return low, high


def checked_pin(
    stack: ShortAxisStack, point: Any, frame: int = 0, slice: int = 0, wall: str = "inner"
) -> VentricleEdit:
    place = finite_array(point, "point")
    if place.shape != (2,):
        raise InputError(f"point must be a (row, column) position in the slice; got shape {place.shape}.")
    if not isinstance(wall, str) or wall not in WALLS:
        raise InputError(f"wall must be 'inner' or 'outer'; got {wall!r}.")
    index = stack.to_flat(place) / stack.spacing
    if (index < 0).any() or (index > np.array(stack.crop.shape[2:]) - 1).any():
        raise InputError(f"point {place.tolist()} is far from the ventricle; give it in world coordinates.")
    number, frame = whole_index(slice, stack.shape[1], "slice"), whole_index(frame, stack.shape[0], "frame")
    return VentricleEdit(number, frame, tuple(place.tolist()), wall)


def checked_pins(pins: Any, stack: ShortAxisStack) -> tuple[VentricleEdit, ...]:
    pins = () if pins is None else pins
    if not isinstance(pins, tuple | list) or not all(
        isinstance(pin, tuple | list) and len(pin) in (3, 4) for pin in pins
    ):
        raise InputError("pins must be a list of (point, frame, slice) or (point, frame, slice, wall).")
    return tuple(checked_pin(stack, *pin) for pin in pins)

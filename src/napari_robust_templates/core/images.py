"""Turn an array or a layer into a grid and a way to read crops. Layers are known by duck typing."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .errors import Array, InputError, check_size, claimed_shape, positive_per_axis, whole_index
from .grid import Grid
from .units import MICRONS, unit_name

MOST_CHANNELS = 16
MOST_CROP_VALUES = 2**29
MOST_FRAMES = 1_000_000
MOST_LOADED_VALUES = 2**33  # of an image that must be in memory all at once


@dataclass(frozen=True)
class ImageSource:
    """Channels on one grid. Nothing is read until `read` asks for a window."""

    grid: Grid
    channels: tuple[tuple[Any, tuple[int | None, ...]], ...]  # array, and its index on non-spatial axes

    def read(self, window: tuple[slice, ...]) -> Array:
        """(channels, *window) in the image's own dtype. It is in C order, for which kernels are compiled."""
        size = np.prod([float(part.stop - part.start) for part in window]) * len(self.channels)
        if size > MOST_CROP_VALUES:
            raise InputError(
                f"template is too large: its surroundings hold {size:.3g} values and the limit is "
                f"{MOST_CROP_VALUES:.3g}. Fit it on a binned copy of the image."
            )
        crops = []
        for data, position in self.channels:
            spatial = iter(window)
            crop = data[tuple(next(spatial) if index is None else index for index in position)]
            if isinstance(crop, np.ma.MaskedArray):
                crop = np.ma.filled(crop.astype(float), np.nan)
            crops.append(np.asarray(crop))
        return np.array(crops, np.result_type(*crops), order="C")


def is_layer(value: Any) -> bool:
    return hasattr(value, "data_to_world")


def axis_role(layer: Any, role: str) -> int | None:
    """A layer's "time_axis" or "channel_axis", where the reader of its file recorded one."""
    return getattr(layer, role, getattr(layer, "metadata", {}).get(role)) if is_layer(layer) else None


def name_of(image: Any, otherwise: str) -> str:
    """A layer's name. That of a dask or zarr array means nothing to its user."""
    return str(getattr(image, "name", otherwise)) if is_layer(image) else otherwise


def layer_frame(layer: Any) -> tuple[Array, Array]:
    """(basis, origin) such that world = data @ basis + origin."""
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)), float)
    return np.array([layer.data_to_world(step) for step in np.eye(layer.ndim)]) - origin, origin


def shear_matrix(shear: Any, ndim: int) -> Array:
    """napari gives a shear as a matrix, or as the entries above its diagonal."""
    if np.ndim(shear) == 2:
        return np.asarray(shear)
    matrix = np.eye(ndim)
    matrix[np.triu_indices(ndim, 1)] = shear
    return matrix


def settings_frame(settings: Mapping[str, Any], ndim: int) -> tuple[Array, Array]:
    """As `layer_frame`, from the keyword arguments of a layer."""
    shear = shear_matrix(settings.get("shear", np.eye(ndim)), ndim)
    linear = settings.get("rotate", np.eye(ndim)) @ shear * settings.get("scale", np.ones(ndim))
    affine = np.asarray(settings.get("affine", np.eye(ndim + 1)))
    origin = affine[:-1] @ np.append(settings.get("translate", np.zeros(ndim)), 1)
    return (affine[:-1, :-1] @ linear).T, origin


def open_image(
    image: Any,
    ndim: int | None,
    spacing: Any = None,
    channel_axis: int | None = None,
    channels: Sequence[int] | int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
) -> ImageSource:
    """The `ndim` spatial axes of an array, a layer, or a list of layers that are channels of one image.

    With None, there may be two or three.
    """
    if isinstance(image, list | tuple) and image and all(map(is_layer, image)):
        parts = [open_image(x, ndim, spacing, channel_axis, channels, time_axis, frame, plane) for x in image]
        return _joined(parts)
    layer = image if is_layer(image) else None
    data = pixels_of(image)
    rgb = getattr(layer, "rgb", False)
    channel_axis = -1 if rgb else axis_role(layer, "channel_axis") if channel_axis is None else channel_axis
    recorded = time_axis is None
    time_axis = axis_role(layer, "time_axis") if recorded else time_axis
    if frame is None and time_axis is not None and isinstance(plane, Mapping):
        axis = whole_index(time_axis, len(data.shape), "time_axis")
        time_axis = None if axis in plane or axis - len(data.shape) in plane else axis
    if recorded and time_axis is not None and frame is None:
        frames = data.shape[whole_index(time_axis, len(data.shape), "time_axis")]
        raise InputError(
            f"frame is needed: the image is a movie of {frames} frames. Choose one, as in frame=0."
        )
    if (
        frame is not None
        and time_axis is None
        and len(data.shape) - (channel_axis is not None) <= (ndim or 2)
    ):
        raise InputError(
            f"frame: this {ndim or 2}-D image (shape {tuple(data.shape)}) has no frames; leave frame out."
        )
    position = _fixed_axes(data.shape, time_axis, frame, plane)
    positions = [tuple(position)]
    if channel_axis is not None:
        axis = _free_axis(channel_axis, position, "channel_axis")
        wanted = (
            range(min(data.shape[axis], 3) if rgb else data.shape[axis]) if channels is None else channels
        )
        picked = dict.fromkeys(
            whole_index(c, data.shape[axis], "channels") for c in np.ravel(wanted).tolist()
        )
        positions = [(*position[:axis], c, *position[axis + 1 :]) for c in picked]
    elif channels is not None:
        raise InputError("channels needs channel_axis, to say which axis holds them.")
    if not 1 <= len(positions) <= MOST_CHANNELS:
        raise InputError(f"channels: choose 1 to {MOST_CHANNELS} channels; got {len(positions)}.")
    axes = tuple(axis for axis, index in enumerate(positions[0]) if index is None)
    if len(axes) not in ((ndim,) if ndim else (2, 3)):
        needed = f"the template has {ndim}" if ndim else "2 or 3 are needed"
        raise InputError(
            f"image has {len(axes)} spatial dimensions (shape {tuple(data.shape)}), but {needed}. "
            "Name extra axes with channel_axis, time_axis and frame, or plane={axis: index}."
        )
    ndim = len(axes)
    shape = tuple(int(data.shape[axis]) for axis in axes)
    if min(shape) < 2:
        raise InputError(f"image must be at least 2 pixels along each spatial axis; got {shape}.")
    if layer is None:
        basis = np.diag(positive_per_axis(1 if spacing is None else spacing, ndim, "spacing"))
        unit = "pixel" if spacing is None or (basis == np.eye(ndim)).all() else "unit"
        grid = Grid(shape, basis, np.zeros(ndim), np.eye(ndim), unit, axes, positions[0])
    elif spacing is not None:
        kind, advice = "a layer", "set the layer's scale"
        if not hasattr(layer, "events"):
            kind, advice = "an image from read_image", "to use another, pass image.data with spacing"
        own = tuple(float(layer.scale[axis]) for axis in axes)
        raise InputError(f"spacing cannot be given with {kind}, which has its own, {own}; {advice}.")
    else:
        grid = _layer_grid(layer, shape, axes, positions[0][: layer.ndim])
    return ImageSource(grid, tuple((data, place) for place in positions))


def in_unit(grid: Grid, unit: str | None, spacing: Any) -> Grid:
    """With the unit, if any, that the user gave for an array's spacing."""
    if unit is None:
        return grid
    if spacing is None:
        raise InputError("unit is that of an array's spacing, so it needs spacing. A layer has its own.")
    if unit_name(unit) not in MICRONS:
        raise InputError(f"unit must be a unit of length, such as 'mm'; got {unit!r}.")
    return replace(grid, unit=unit_name(unit))


def pixels_of(image: Any, name: str = "image") -> Any:
    """The array of real numbers that `image` is or holds. It may be lazy."""
    if isinstance(image, str | os.PathLike):
        raise InputError(
            f"{name} must be an array or a layer, not a path; use rt.read_image({os.fspath(image)!r})."
        )
    data = image
    if is_layer(image):
        data = image.data[0] if getattr(image, "multiscale", False) else image.data
    if isinstance(data, list | tuple):
        check_size(claimed_shape(data), MOST_LOADED_VALUES, name, "values", "Stack the list with dask.")
        try:
            data = np.asarray(data)
        except ValueError as error:
            raise InputError(f"{name} must be a regular array; its rows differ in length.") from error
    if not hasattr(data, "shape") or not hasattr(data, "dtype"):
        raise InputError(f"{name} must be an array or a layer; got {type(image).__name__}.")
    if np.dtype(data.dtype).kind not in "buif":
        raise InputError(f"{name} must hold real numbers; its dtype is {data.dtype}.")
    return data


def _free_axis(value: Any, position: list[int | None], name: str) -> int:
    axis = whole_index(value, len(position), name)
    if position[axis] is not None:
        raise InputError(f"{name}: axis {axis} is named twice.")
    return axis


def _fixed_axes(
    shape: tuple[int, ...], time_axis: int | None, frame: int | None, plane: Mapping[int, int] | None
) -> list[int | None]:
    position: list[int | None] = [None] * len(shape)
    if (time_axis is None) != (frame is None):
        raise InputError("time_axis and frame go together: say which axis is time, and which frame to fit.")
    if time_axis is not None:
        axis = _free_axis(time_axis, position, "time_axis")
        position[axis] = whole_index(frame, shape[axis], "frame")
    if not isinstance(plane, Mapping | None):
        raise InputError(f"plane must map axes to indices, such as {{0: 12}}; got {plane!r}.")
    for named, index in (plane or {}).items():
        axis = _free_axis(named, position, "plane's axis")
        position[axis] = whole_index(index, shape[axis], "plane's index (the number of a slice)")
    return position


def _layer_grid(
    layer: Any, shape: tuple[int, ...], axes: tuple[int, ...], position: tuple[int | None, ...]
) -> Grid:
    full, origin = layer_frame(layer)
    spatial = list(axes)
    basis = full[np.ix_(spatial, spatial)]
    if not np.isfinite(full).all() or np.linalg.matrix_rank(basis) < len(axes):
        raise InputError("image: the layer's spacing is zero or not finite along a spatial axis.")
    origin = (origin + np.array([index or 0 for index in position]) @ full)[spatial]
    units = layer.units
    if len({str(units[axis]) == "pixel" for axis in axes}) > 1:
        raise InputError(
            f"image: some spatial axes have no known spacing (units {[str(units[axis]) for axis in axes]}). "
            "Set the layer's scale and units for every axis, or fit one plane."
        )
    steps = full[spatial] * unit_ratios(units, [units[axes[-1]]] * len(units))
    inverse = np.linalg.inv(basis)
    gram = inverse @ steps @ steps.T @ inverse.T
    metric = np.eye(len(axes)) if np.allclose(gram, np.eye(len(axes))) else np.linalg.cholesky(gram)
    placement = {
        name: np.array(getattr(layer, name), float) for name in ("scale", "translate", "rotate", "shear")
    }
    placement["affine"] = np.array(getattr(layer.affine, "affine_matrix", layer.affine), float)
    names = {"units": tuple(map(str, units)), "axis_labels": tuple(map(str, layer.axis_labels))}
    return Grid(shape, basis, origin, metric, str(units[axes[-1]]), axes, position, placement | names)


def unit_ratios(units: Any, targets: Any) -> Array:
    """How many of each target make one of each unit; 1 where they measure different things.

    Axes pair up from the last, as in napari.
    """
    ratios = np.ones(len(units))
    for axis in range(-min(len(units), len(targets)), 0):
        unit, target = units[axis], targets[axis]
        if hasattr(unit, "is_compatible_with") and unit.is_compatible_with(target):
            ratios[axis] = (1 * unit).to(target).magnitude
    return ratios


def _joined(parts: list[ImageSource]) -> ImageSource:
    first = parts[0].grid
    for grid in (part.grid for part in parts[1:]):
        alike = np.allclose(grid.basis @ first.inverse, np.eye(first.ndim), atol=1e-6)
        aligned = alike and np.allclose(first.to_index(grid.origin), 0, atol=1e-3)
        if grid.shape != first.shape or grid.unit != first.unit or not aligned:
            raise InputError("image: layers given as channels must share one shape, scale and position.")
    channels = tuple(channel for part in parts for channel in part.channels)
    if len(channels) > MOST_CHANNELS:
        raise InputError(
            f"image: at most {MOST_CHANNELS} channels can be fitted together; got {len(channels)}."
        )
    return ImageSource(first, channels)

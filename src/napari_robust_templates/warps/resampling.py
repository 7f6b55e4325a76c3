"""Carry an image onto another grid, tile by tile."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise, product
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import ndimage

from ..core.errors import Array, InputError, check_size, whole_number
from ..core.grid import Grid
from ..core.images import MOST_LOADED_VALUES, axis_role, is_layer, open_image
from ..core.running import in_parts

Map = Callable[[Array], Array]

_TILE_PIXELS = 2**17
_TOLERANCE = 0.01  # source pixels, for the map interpolated between nodes


def resample(
    pull: Map,
    ndim: int,
    image: Any,
    like: Any,
    spacing: Any,
    like_spacing: Any,
    labels: bool | None,
    fill: float,
    order: int,
    extra: dict[str, int | None],
) -> Array:
    """See `Warp.resample`. `pull` takes target points to the source."""
    source, data = _opened(image, ndim, spacing, extra, "image")
    target = _target_grid(like, like_spacing, source, extra)
    if whole_number(order, "order", 0) > 5:
        raise InputError(f"order must be from 0 to 5; got {order}.")
    shape = list(data.shape)
    for axis, size in zip(source.axes, target.shape, strict=True):
        shape[axis] = size
    check_size(data.shape, MOST_LOADED_VALUES, "image", "values", "Resample a part at a time.")
    check_size(shape, MOST_LOADED_VALUES, "like", "values", "Resample a part at a time.")
    data = np.ma.filled(data.astype(float), np.nan) if np.ma.is_masked(data) else np.asarray(data)
    if labels is None:
        labels = data.dtype == bool or hasattr(image, "selected_label")
    order, dtype = 0 if labels else order, _output_type(data.dtype, fill, labels)

    last = tuple(range(-ndim, 0))
    out = np.empty(shape, dtype)
    sources, outs = np.moveaxis(data, source.axes, last), np.moveaxis(out, source.axes, last)
    planes = [(_prepared(sources[k], order), outs[k]) for k in np.ndindex(sources.shape[:-ndim])]
    tiles = _tiles(target.shape)

    def locate(index: Array) -> Array:
        return source.to_index(pull(target.to_world(index)))

    def run(part: slice) -> None:
        for tile in tiles[part]:
            places = _places(locate, tile)
            inside = np.ones(places.shape[1:], bool)
            for along, size in zip(places, source.shape, strict=True):
                inside &= (along >= -0.5) & (along < size - 0.5)
            np.copyto(places, 0, where=~inside)
            for plane, result in planes:
                result[tile] = _values(plane, places, order, dtype)
                result[tile][~inside] = fill

    in_parts(run, len(tiles))
    return out


def _opened(image: Any, ndim: int, spacing: Any, extra: dict[str, int | None], name: str) -> tuple[Grid, Any]:
    """The grid of the spatial axes, and the whole array."""
    channel, time = (
        axis_role(image, role) if extra.get(role) is None and is_layer(image) else extra.get(role)
        for role in ("channel_axis", "time_axis")
    )
    first_channel = 0 if channel is not None or getattr(image, "rgb", False) else None
    axes = getattr(image, "ndim", None)
    if axes is not None and (spatial := axes - (channel is not None) - (time is not None)) != ndim:
        raise InputError(
            f"{name} has {spatial} spatial dimensions, but the warp has {ndim}. "
            "Name extra axes with channel_axis and time_axis."
        )
    try:
        opened = open_image(image, ndim, spacing, channel, first_channel, time, None if time is None else 0)
    except InputError as error:
        raise error if name == "image" else InputError(f"{name}: {error}") from None
    if len(opened.channels) > 1:
        raise InputError(f"{name} must be one array or layer; resample a list of layers one at a time.")
    return opened.grid, opened.channels[0][0]


def _target_grid(like: Any, spacing: Any, source: Grid, extra: dict[str, int | None]) -> Grid:
    if like is None or isinstance(like, Grid):
        if spacing is not None:
            raise InputError("like_spacing needs like, as an array or a shape.")
        if like is not None and like.ndim != source.ndim:
            raise InputError(f"like has {like.ndim} spatial dimensions, but the warp has {source.ndim}.")
        return like or source
    if isinstance(like, tuple | list) and all(isinstance(size, Integral) for size in like):
        like = np.broadcast_to(False, [whole_number(size, "like's size", 1) for size in like])
    if spacing is None and not is_layer(like) and source.placement is None and source.unit != "pixel":
        raise InputError("like_spacing must be given with spacing: each array has its own.")
    named = is_layer(like) and any(axis_role(like, role) is not None for role in extra)
    plain = named or getattr(like, "ndim", source.ndim) == source.ndim
    return _opened(like, source.ndim, spacing, {} if plain else extra, "like")[0]


def _output_type(dtype: np.dtype[Any], fill: float, labels: bool) -> np.dtype[Any]:
    if not isinstance(fill, Real | np.bool_):
        raise InputError(f"fill must be one number; got {fill!r}.")
    if dtype.kind == "f":
        return dtype
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if low <= fill <= high and fill == int(fill) and (labels or dtype.kind != "b"):
        return dtype
    if labels:
        raise InputError(f"fill must be a value that labels of type {dtype} can hold; got {fill!r}.")
    return np.promote_types(dtype, np.float32)


def _prepared(plane: Array, order: int) -> Array:
    if order > 1:
        if not np.isfinite(plane).all():
            raise InputError("order must be 0 or 1 for an image with NaN, which a spline would spread.")
        return np.asarray(ndimage.spline_filter(plane.astype(float), order, mode="reflect"))
    # SciPy has no half or extended floats, and would swap foreign bytes again for every tile.
    usable = {np.float16: np.float32, np.longdouble: np.float64}.get(plane.dtype.type, plane.dtype.type)
    return plane.astype(usable, copy=False)


def _values(plane: Array, places: Array, order: int, dtype: np.dtype[Any]) -> Array:
    if order == 0:  # SciPy would pass large labels through floats
        nearest = (
            np.minimum((x + 0.5).astype(np.intp), n - 1) for x, n in zip(places, plane.shape, strict=True)
        )
        return np.asarray(plane[tuple(nearest)])
    output = np.float64 if dtype.kind == "f" else dtype.newbyteorder("=")  # SciPy rounds and clips integers
    mode = "nearest" if order == 1 else "reflect"
    return np.asarray(ndimage.map_coordinates(plane, places, output, order, mode, prefilter=False))


def _tiles(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    side = _TILE_PIXELS ** (1 / len(shape))
    cuts = [np.linspace(0, size, int(np.ceil(size / side)) + 1).astype(int) for size in shape]
    return list(product(*([slice(a, b) for a, b in pairwise(c)] for c in cuts)))


def _places(locate: Map, tile: tuple[slice, ...]) -> Array:
    """(ndim, *tile) source indices: from the coarsest nodes that also predict the points between them."""
    sizes = [part.stop - part.start for part in tile]

    def exact(axes: list[Array]) -> Array:
        index = np.stack(
            np.meshgrid(*(x + p.start for x, p in zip(axes, tile, strict=True)), indexing="ij"), -1
        )
        with np.errstate(invalid="ignore", over="ignore"):
            return np.moveaxis(locate(index.reshape(-1, len(tile))).reshape(index.shape), -1, 0).copy()

    for stride in (16, 8, 4):
        nodes, checks, to_checks, to_pixels = zip(*(_nodes(size, stride) for size in sizes), strict=True)
        coarse = exact(list(nodes))
        if abs(_spread(coarse, to_checks) - exact(list(checks))).max() <= _TOLERANCE:
            return _spread(coarse, to_pixels)
    return exact([np.arange(size) for size in sizes])


@cache
def _nodes(size: int, stride: int) -> tuple[Array, Array, Array, Array]:
    """Along one axis: nodes, points between them, and the matrices from nodes to those and to all pixels."""
    from scipy.interpolate import CubicSpline  # slow to import

    pixels = np.arange(size, dtype=float)
    if size <= 4:
        return pixels, pixels, np.eye(size), np.eye(size)
    nodes = np.linspace(0, size - 1, max(4, -(-size // stride) + 1))
    # Off centre, so that a ripple in step with the nodes does not pass unseen.
    checks = nodes[:-1] + np.diff(nodes) * np.resize([0.5, 0.38, 0.6], len(nodes) - 1)
    spline = CubicSpline(nodes, np.eye(len(nodes)))
    return nodes, checks, spline(checks), spline(pixels)


def _spread(values: Array, matrices: tuple[Array, ...]) -> Array:
    for matrix in matrices:  # each pass moves the axis that it has filled in to the end
        values = np.tensordot(values, matrix, (1, 1))
    return values

"""Carry a layer through a warp."""

from inspect import unwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import axis_role, is_layer, layer_frame
from .display import LayerData
from .world import frame_placement

if TYPE_CHECKING:
    from ..warps.base import Warp

KINDS = ("image", "labels", "points", "shapes")
MOST_PIXELS = 2**30

_ROLES = ("time_axis", "channel_axis")
_LOOKS = {
    "image": ("colormap", "contrast_limits", "gamma", "rgb"),
    "labels": ("colormap", "features"),
    "points": ("face_color", "border_color", "symbol", "size"),
    "shapes": ("face_color", "edge_color", "edge_width", "z_index"),
}
_PIECES = 64  # into which a shape's outline is cut, so that it can bend
_PROBES = 17  # along each axis of an image, to find where it goes


def apply_warp(layer: Any, warp: "Warp", like: Any = None, unit: str | None = None) -> Any:
    """A new layer: an Image, Labels, Points or Shapes `layer` carried through `warp`.

    The warp acts on the layer's world coordinates; for the other direction, give `warp.inverted`.
    like: a layer of the frame that the warp leads to, for its units. If it has pixels, an image is put on
        those. Otherwise the image gets a grid that just holds it.
    unit: that frame's unit, where there is no `like`. By default, the layer's own.
    """
    from napari.layers import Layer

    return Layer.create(*warped_data(layer, warp, like, unit))


def kind_of(layer: Any) -> str | None:
    """One of `KINDS`, or None."""
    names = (base.__name__.lower() for base in type(layer).__mro__)
    return next((name for name in names if name in KINDS), None) if is_layer(layer) else None


def looks_of(layer: Any, kind: str) -> dict[str, Any]:
    """The settings that a moved copy keeps."""
    settings = {name: getattr(layer, name) for name in ("opacity", "blending", *_LOOKS[kind])}
    if kind in ("image", "labels"):
        settings["metadata"] = {role: axis for role in _ROLES if (axis := axis_role(layer, role)) is not None}
    return settings


def warped_data(layer: Any, warp: "Warp", like: Any = None, unit: str | None = None) -> LayerData:
    """`apply_warp` as napari's (data, keyword arguments, layer type), which any thread may make."""
    from ..warps.base import Warp  # here, so that showing an outline loads no warps

    layer, like = unwrap(layer), unwrap(like)
    if (kind := kind_of(layer)) is None:
        raise InputError(
            f"layer must be an Image, Labels, Points or Shapes layer; got {type(layer).__name__}."
        )
    if not isinstance(warp, Warp):
        raise InputError(f"warp must be a warp, such as a result's .warp; got {type(warp).__name__}.")
    if like is not None and not is_layer(like):
        raise InputError(f"like must be a layer; got {type(like).__name__}.")
    axes, extra = _axes(layer, warp.ndim)
    if like is not None:
        unit = str(like.units[_axes(like, warp.ndim)[0][-1]])
    basis, origin = layer_frame(layer)
    settings = looks_of(layer, kind)
    if kind in ("image", "labels"):
        on_pixels = kind_of(like) in ("image", "labels")
        grid = _grid(like, warp.ndim) if on_pixels else _holding(_grid(layer, warp.ndim), warp)
        data: Any = warp.resample(layer, grid, **extra)
        block, corner = grid.basis, grid.origin
    else:
        data, settings = _vertices(layer, kind, warp, axes, settings)
        block, corner = np.eye(warp.ndim), np.zeros(warp.ndim)
    basis[axes], basis[:, axes] = 0, 0
    basis[np.ix_(axes, axes)], origin[axes] = block, corner
    units = tuple(unit if unit and axis in axes else str(own) for axis, own in enumerate(layer.units))
    naming = {"name": f"{layer.name} warped", "axis_labels": layer.axis_labels}
    return data, settings | frame_placement(basis, origin, units) | naming, kind


def _axes(layer: Any, ndim: int) -> tuple[list[int], dict[str, Any]]:
    """The axes that the warp moves, and the others by role. Unless they are named, the others come first."""
    if layer.ndim < ndim:
        raise InputError(f"The layer {layer.name!r} is {layer.ndim}-D, but the warp is {ndim}-D.")
    extra = {role: axis % layer.ndim for role in _ROLES if (axis := axis_role(layer, role)) is not None}
    free = [axis for axis in range(layer.ndim) if axis not in extra.values()]
    if len(free) < ndim:
        raise InputError(f"The layer {layer.name!r} has {len(free)} spatial axes, but the warp has {ndim}.")
    extra |= dict(zip((role for role in _ROLES if role not in extra), free[:-ndim], strict=False))
    return free[-ndim:], extra


def _grid(layer: Any, ndim: int) -> Grid:
    axes, (basis, origin) = _axes(layer, ndim)[0], layer_frame(layer)
    return _plain_grid([layer.data.shape[axis] for axis in axes], basis[np.ix_(axes, axes)], origin[axes])


def _plain_grid(shape: Any, basis: Array, origin: Array) -> Grid:
    ndim = len(shape)
    return Grid(
        tuple(map(int, shape)), basis, origin, np.eye(ndim), "unit", tuple(range(ndim)), (None,) * ndim
    )


def _holding(grid: Grid, warp: "Warp") -> Grid:
    """An upright grid round the warped image, whose pixels have grown as the image has."""
    index = np.indices((_PROBES,) * grid.ndim).reshape(grid.ndim, -1).T / (_PROBES - 1)
    probes = grid.to_world(index * (np.array(grid.shape) - 1))
    moved = warp(probes)
    if not (found := np.isfinite(moved).all(1)).any():
        raise InputError("The warp takes no part of this image anywhere.")
    spacing = np.linalg.norm(grid.basis, axis=0) * _growth(warp, probes[found])
    shape = np.ceil(np.ptp(moved[found], axis=0) / spacing - 1e-6) + 1
    if not shape.prod() <= MOST_PIXELS:
        raise InputError(
            f"The warped image would have {shape.prod():.3g} pixels. Choose a layer as its grid."
        )
    return _plain_grid(shape, np.diag(spacing), moved[found].min(0))


def _growth(warp: "Warp", points: Array) -> float:
    """The typical factor by which lengths change."""
    volumes = abs(np.linalg.det(warp.jacobian(points[:: len(points) // 1000 + 1])))
    return float(np.median(volumes) ** (1 / warp.ndim)) if len(points) and (volumes > 0).all() else 1.0


def _vertices(
    layer: Any, kind: str, warp: "Warp", axes: list[int], looks: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Points or shapes, without any that the warp takes nowhere."""
    basis, origin = layer_frame(layer)
    shapes = list(map(_bendable, layer.data, layer.shape_type, strict=True)) if kind == "shapes" else []
    moved = np.array(
        layer.data if kind == "points" else np.vstack([np.zeros((0, layer.ndim)), *shapes]), float
    )
    world = (moved @ basis + origin)[:, axes]
    moved[:, axes] = warp(world)
    found = np.isfinite(moved).all(1)
    if kind == "points":
        rows = np.flatnonzero(found)
        data: Any = moved[rows]
    else:
        parts = np.split(moved, np.cumsum([len(shape) for shape in shapes]))[:-1]
        rows = np.flatnonzero([np.isfinite(part).all() for part in parts])
        data = [parts[row] for row in rows]
        looks["shape_type"] = ["path" if name in ("line", "path") else "polygon" for name in layer.shape_type]
    if not len(rows):
        return None, {"ndim": layer.ndim}
    growth = _growth(warp, world[found]) * np.linalg.norm(basis[axes[-1]])
    for name in looks.keys() - {"opacity", "blending"}:
        values = np.asarray(looks[name])[rows]
        if name in ("size", "edge_width"):
            values = values * growth
        looks[name] = values.tolist() if kind == "shapes" and values.ndim == 1 else values
    return data, looks | {"features": layer.features.iloc[rows].reset_index(drop=True)}


def _bendable(vertices: Array, shape_type: str) -> Array:
    """A shape's outline, with its corners and enough vertices between them."""
    if shape_type == "ellipse":  # given by the corners of its box
        turn = np.linspace(0, 2 * np.pi, _PIECES, endpoint=False)
        sides = np.diff(vertices[:3], axis=0) / 2
        return np.asarray(vertices.mean(0) + np.column_stack([np.cos(turn), np.sin(turn)]) @ sides)
    closed = shape_type not in ("line", "path")
    path = np.vstack([vertices, vertices[:1]]) if closed else vertices
    lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
    counts = np.ceil(_PIECES * lengths / (lengths.sum() or 1)).astype(int).clip(1)
    cuts = [np.linspace(a, b, n, endpoint=False) for a, b, n in zip(path, path[1:], counts, strict=False)]
    return np.vstack(cuts if closed else [*cuts, path[-1:]])

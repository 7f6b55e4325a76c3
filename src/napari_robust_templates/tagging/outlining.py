"""The wall that the user gives, as a mask of each slice's first frame."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, check_size
from ..core.grid import Grid
from ..core.images import is_layer, layer_frame, pixels_of
from ..shapes.from_layers import template_from_layer
from ..shapes.raster import rasterise
from .inputs import MOST_VALUES, Cine
from .landmarks import world_ratios


def walls_of(myocardium: Any, cine: Cine) -> list[Array | None]:
    """Each slice's mask, or None where it is to be found."""
    if myocardium is None:
        return [None] * cine.slices
    parts: list[Any]
    if hasattr(myocardium, "shape_type"):
        parts = _shapes(myocardium, cine)
    elif _holds_outline(myocardium):
        parts = list(myocardium) if cine.stacked and isinstance(myocardium, list | tuple) else [myocardium]
    else:
        parts = _masks(myocardium, cine)
    if len(parts) != cine.slices:
        raise InputError(
            f"myocardium must have one outline for each of the {cine.slices} slices; got {len(parts)}."
        )
    walls = [_wall(part, cine.grid(number)) for number, part in enumerate(parts)]
    if not any(wall.any() for wall in walls):
        raise InputError(
            "myocardium covers none of the first frame; outline it there, or leave it out to have it found."
        )
    return [wall if wall.any() else None for wall in walls]


def _is_outline(value: Any) -> bool:
    return hasattr(value, "vertices") and hasattr(value, "cells")


def _holds_outline(value: Any, depth: int = 2) -> bool:
    if depth and isinstance(value, list | tuple):
        return any(_holds_outline(item, depth - 1) for item in value)
    return _is_outline(value)


def _shapes(layer: Any, cine: Cine) -> list[list[Any]]:
    """Each slice's outlines: the shapes that napari shows on its first frame."""
    frames, slices = cine.index_of(layer, cine.time_axis), cine.slices_of(layer)
    parts: list[list[Any]] = [[] for _ in range(cine.slices)]
    for item in range(len(layer.data)):
        if frames is not None and frames[item]:
            continue
        try:
            outline = template_from_layer(layer, item, like=cine.image)
        except InputError as error:
            raise InputError(f"myocardium: {str(error).removeprefix('template: ')}") from error
        for number, part in enumerate(parts):
            if slices is None or slices[item] == number:
                part.append(outline)
    return parts


def _masks(myocardium: Any, cine: Cine) -> list[Array]:
    data, wanted = pixels_of(myocardium, "myocardium"), (cine.slices,) * cine.stacked
    check_size(data.shape[-2:], MOST_VALUES, "myocardium", "pixels in a frame")
    leading = tuple(data.shape[:-2])
    if leading == tuple(cine.data.shape[:-2]):
        masks = [cine.of_slice(data, number)[0] for number in range(cine.slices)]
    elif leading == wanted and len(data.shape) >= 2:
        masks = list(np.asarray(data)) if cine.stacked else [np.asarray(data)]
    else:
        shape = (*wanted, *cine.shape)
        raise InputError(f"myocardium must have the first frame's shape, {shape}; got {tuple(data.shape)}.")
    if is_layer(myocardium) and is_layer(cine.image):
        return [_as_shown(mask, myocardium, cine.grid(number)) for number, mask in enumerate(masks)]
    return masks


def _as_shown(mask: Array, layer: Any, grid: Grid) -> Array:
    """A layer's plane on the image's pixels. One painted over a flipped or turned image has other indices."""
    (basis, origin), ratios = layer_frame(layer), world_ratios(layer, grid)
    inverse = np.linalg.inv(basis[-2:, -2:] * ratios)
    steps, corner = grid.basis @ inverse, (grid.origin - origin[-2:] * ratios) @ inverse
    if np.allclose(steps, np.eye(2)) and np.allclose(corner, 0, atol=0.01):
        return mask
    index = np.rint(np.moveaxis(np.indices(grid.shape), 0, -1) @ steps + corner).clip(-1, mask.shape)
    return np.asarray(np.pad(mask, 1)[*np.moveaxis(index.astype(int) + 1, -1, 0)])


def _wall(part: Any, grid: Grid) -> Array:
    if isinstance(part, np.ndarray):
        return _one_label(part, grid.shape)
    outlines = [] if part is None else part if isinstance(part, list | tuple) else [part]
    if not all(_is_outline(x) and x.vertices.shape[1:] == (2,) for x in outlines):
        raise InputError("myocardium: an outline must be a 2-D Template, or a fit of one.")
    masks = [rasterise(grid.to_index(x.vertices), grid.index_cells(x.cells), grid.shape) for x in outlines]
    wall, *holes = sorted(masks, key=np.count_nonzero, reverse=True) or [np.zeros(grid.shape, bool)]
    return np.asarray(wall & ~np.any(holes, 0))


def _one_label(mask: Array, shape: tuple[int, ...]) -> Array:
    if mask.shape != shape:
        raise InputError(f"myocardium must have the first frame's shape, {shape}; got {mask.shape}.")
    labels = np.unique(mask[mask != 0])
    if not np.isfinite(labels).all():
        raise InputError("myocardium must be finite, but holds NaN or infinity.")
    if len(labels) > 1:
        raise InputError(
            f"myocardium must be one label, as in labels == {labels[0]}, but has {len(labels)} values."
        )
    return np.asarray(mask != 0)

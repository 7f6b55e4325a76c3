"""A square grid on a group's mean, as each image's warp bends it."""

from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..warps import Warp
from .display import LayerData, Tag, tagged
from .group_stacks import Originals, stack_placement

_MOST_SEGMENTS = 200_000  # in all
_DETAILS = ((16, 3), (12, 2), (8, 2), (6, 1))  # cells along the longer side, and segments to a cell
_CORRECTIONS = 3
_COLOUR = "#ffe14d"


def grid_layer(originals: Originals, tag: Tag) -> LayerData:
    """On the originals. In 3-D, a slice shows where it cuts the grid's walls."""
    group, grid = originals.group, originals.grid
    count, slices = len(group.members), grid.shape[0] if grid.ndim == 3 else 1
    for detail in _DETAILS:
        points, ends = _square_grid(group.grid, *detail)
        if (needed := count * slices * len(ends)) <= _MOST_SEGMENTS:
            break
    stride = min(-(-needed // _MOST_SEGMENTS), slices)  # so many slices share one cut
    heights, rows = np.arange(0, slices, stride), []
    for number in range(count):
        warp = originals.warp(number)
        index = grid.to_index(warp(points))[None] if grid.ndim == 2 else _cuts(warp, points, grid, heights)
        index[..., :-2] /= stride
        pairs = np.insert(index, 0, number, -1)[:, ends].reshape(-1, 2, grid.ndim + 1)
        pairs[:, 1] -= pairs[:, 0]
        rows.append(pairs.astype(np.float32))
    basis = grid.basis.copy()
    basis[:-2] *= stride
    style = {"edge_color": _COLOUR, "edge_width": max(grid.shape[-2:]) / 350, "vector_style": "line"}
    placement = stack_placement(group, replace(grid, basis=basis))
    return tagged(np.concatenate(rows), "vectors", tag, opacity=0.8, **style, **placement)


def _square_grid(grid: Grid, cells: int, parts: int) -> tuple[Array, Array]:
    """World points in the middle slice, and the pairs of them that are joined."""
    last = np.array(grid.shape) - 1
    extents = (last * grid.spacing)[-2:]
    counts = np.maximum(np.rint(cells * extents / extents.max()), 1).astype(int) * parts + 1
    numbers = np.arange(counts.prod()).reshape(counts)
    lines = numbers[::parts], numbers.T[::parts]
    ends = np.concatenate([np.stack([line[:, :-1], line[:, 1:]], -1).reshape(-1, 2) for line in lines])
    used, ends = np.unique(ends, return_inverse=True)
    index = np.tile(last / 2, (len(used), 1))
    index[:, -2:] = np.column_stack(np.unravel_index(used, counts)) / (counts - 1) * last[-2:]
    return grid.to_world(index), ends.reshape(-1, 2)


def _cuts(warp: Warp, points: Array, grid: Grid, heights: Array) -> Array:
    """(heights, points, 3) indices: each point slides along z until the warp takes it to that slice."""
    places = points + (heights[:, None] - grid.to_index(points)[:, 0])[..., None] * grid.basis[0]
    for _ in range(_CORRECTIONS):
        index = grid.to_index(warp(places))
        places += (heights[:, None] - index[..., 0])[..., None] * grid.basis[0]
    index[..., 0] = heights[:, None]
    return index

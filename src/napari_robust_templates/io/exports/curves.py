"""Outlines as ordered vertices, and labels as outlines."""

import numpy as np

from ...core.errors import Array
from .contents import Outline, Outlines, Pixels
from .places import in_space

_LEVEL = 0.499  # at exactly a half, voxels that touch along an edge give a surface that is not a manifold

type Curve = tuple[Array, bool]  # (n, 3) vertices, and whether the last joins the first


def curves(outline: Outline) -> list[Curve]:
    """A flat outline's own; or the rings in which each slice cuts a surface."""
    vertices, cells = outline.vertices, outline.cells
    if cells.shape[1] == 2:
        return [(vertices[order], closed) for order, closed in _chains(cells)]
    heights = vertices[:, 0]
    slices = range(max(0, int(np.ceil(heights.min()))), int(np.floor(heights.max())) + 1)
    return [curve for z in slices for curve in _cut(vertices, cells, z)]


def traced(labels: Pixels) -> Outlines:
    """Half-way between the pixels inside and outside, so each outline holds its pixels' centres."""
    from scipy.ndimage import find_objects

    from ...shapes.meshing import level_set

    place, outlines = labels.place, []
    for frame, volume in enumerate(labels.values[:, 0]):
        ids = np.unique(volume)
        ids = ids[ids != 0]
        numbers = np.where(volume, np.searchsorted(ids, volume) + 1, 0)  # an id may be huge
        ndim = 3 if len(volume) > 1 else 2
        for number, (id, box) in enumerate(zip(ids.tolist(), find_objects(numbers), strict=True), 1):
            mask = numbers[box] == number
            vertices, cells = level_set(np.pad(mask.reshape(mask.shape[-ndim:]), 1).astype(float), _LEVEL)
            index = in_space(vertices - 1) + [side.start for side in box]
            cells = cells[:, ::-1] if np.linalg.det(place.basis) < 0 else cells
            outlines.append(
                Outline(str(int(id)), int(id), frame if "t" in place.axes else None, index, cells)
            )
    return Outlines(outlines, place)


def _chains(links: Array) -> list[tuple[list[int], bool]]:
    """Each run of (from, to) links, and whether it returns to its start."""
    following = dict(links.tolist())
    chains = []
    for start in [*sorted(following.keys() - following.values()), *following]:
        order = [start]
        while order[-1] in following:
            order.append(following.pop(order[-1]))
        if len(order) > 1:
            closed = order[-1] == start
            chains.append((order[:-1] if closed else order, closed))
    return chains


def _cut(vertices: Array, cells: Array, z: int) -> list[Curve]:
    # A vertex in the slice counts as below it, so a triangle that crosses has one edge up and one down.
    above, onward = vertices[:, 0] > z, np.roll(cells, -1, 1)
    up, down = ~above[cells] & above[onward], above[cells] & ~above[onward]
    crossing = np.stack([np.c_[cells[up], onward[up]], np.c_[onward[down], cells[down]]], 1)
    edges, links = np.unique(crossing.reshape(-1, 2), axis=0, return_inverse=True)
    low, high = vertices[edges.T]
    points = low + ((z - low[:, 0]) / (high[:, 0] - low[:, 0]))[:, None] * (high - low)
    points[:, 0] = z
    found = []
    for order, closed in _chains(links.reshape(-1, 2)):
        ring = points[order]
        ring = ring[(ring != np.roll(ring, 1, 0)).any(1)]
        if len(ring) > 1 + closed:
            found.append((ring, closed))
    return found

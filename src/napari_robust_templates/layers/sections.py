"""Outlines as line segments. napari draws no cross-section of a surface, so they are cut here."""

import numpy as np

from ..core.errors import Array


def segments(vertices: Array, cells: Array, depth: int, axis: int = 0) -> Array:
    """(m, 2, columns) ends of a curve's segments, or of a surface's cuts by the slices 0 to `depth` - 1.

    Slices run along column `axis`. Columns after the coordinates are values, and are interpolated.
    """
    corners = vertices[cells]
    if cells.shape[1] == 2:
        return np.asarray(corners)
    heights = corners[..., axis]
    first, stop = (np.ceil(ends).clip(0, depth).astype(int) for ends in (heights.min(1), heights.max(1)))
    counts = stop - first
    starts = np.repeat(corners, counts, 0)
    ends = np.roll(starts, -1, 1)
    slices = np.arange(len(starts)) - np.repeat(np.cumsum(counts) - counts - first, counts)
    # A corner that lies in the slice counts as below it, so exactly two of a triangle's edges cross.
    crossing = (starts[..., axis] <= slices[:, None]) != (ends[..., axis] <= slices[:, None])
    starts, ends, slices = starts[crossing], ends[crossing], np.repeat(slices, 2)
    cuts = starts + ((slices - starts[:, axis]) / (ends[:, axis] - starts[:, axis]))[:, None] * (
        ends - starts
    )
    cuts[:, axis] = slices
    return np.asarray(cuts.reshape(-1, 2, vertices.shape[1]))

"""Frames of unit axes, as rows, that follow a curve or a surface."""

import numpy as np

from ..core.errors import Array
from ..core.rotations import plane_turn
from ..core.vectors import unit_vectors


def carried_frames(before: Array, after: Array, tangents: bool) -> Array:
    """Frames about the unit vectors `after`, whose other axes are those of `before`, turned the least."""
    if before.shape[1] == 2:
        return np.stack([after, after[:, ::-1] * [-1, 1]], 1)
    side = np.cross(before, np.eye(3)[abs(before).argmin(1)])
    side -= (
        (side * after).sum(1, keepdims=True)
        / (1.001 + (before * after).sum(1, keepdims=True))
        * (before + after)
    )
    side = unit_vectors(side)
    return np.roll(np.stack([after, side, np.cross(after, side)], 1), -tangents, 1)


def frames_along(tangents: Array) -> Array:
    """Frames whose last axis is the tangent. In 2-D the first is the normal of `Figure.normals`."""
    if tangents.shape[1] == 2:
        return np.stack([tangents[:, ::-1] * [1, -1], tangents], 1)
    return carried_frames(tangents, tangents, True)


def untwisted_frames(points: Array) -> Array:
    """(n, ndim, ndim) rows of unit axes along an even curve: those across it, and then its tangent."""
    frames = frames_along(unit_vectors(np.gradient(points, axis=0, edge_order=2)))
    if points.shape[1] == 2:
        return frames
    # Each frame's turn about the tangent from the last, which is then undone.
    overlaps = frames[1:, :2] @ frames[:-1, :2].transpose(0, 2, 1)
    turns = np.arctan2(overlaps[:, 1, 0] - overlaps[:, 0, 1], overlaps[:, 0, 0] + overlaps[:, 1, 1])
    frames[:, :2] = plane_turn(np.append(0, np.cumsum(turns))) @ frames[:, :2]
    return frames

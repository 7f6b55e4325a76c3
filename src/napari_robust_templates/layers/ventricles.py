"""The layers of a measured ventricle."""

from dataclasses import replace

import numpy as np

from ..cardiac.result import Ventricle
from ..cardiac.sections import FOUND
from ..core.errors import Array
from .display import Display, LayerData, Tag, tagged
from .meshes import vectors
from .overlay import Overlay
from .world import frame_placement

USUAL_NAME = "ventricle"
_INNER, _OUTER, _GUESSED = [1, 0.3, 0.25, 1], [0.35, 1, 0.5, 1], [1, 0.8, 0.2, 1]


def overlay_of(result: Ventricle) -> Overlay:
    """That of the first frame of the first slice. Data coordinates are the stack's indices."""
    grid, stack = result.grid, result.stack
    position = tuple(None if index is None else 0 for index in grid.position)
    if grid.placement is None:  # an array, whose frames have no length
        scale = np.ones(len(position))
        scale[list(grid.axes)] = grid.spacing
        if stack.slice_axis is not None:
            scale[stack.slice_axis] = stack.gap
        units = tuple("pixel" if axis == stack.time_axis else grid.unit for axis in range(len(scale)))
        grid = replace(grid, placement=frame_placement(np.diag(scale), 0 * scale, units))
    return Overlay(replace(grid, position=position))


def result_layers(result: Ventricle, display: Display) -> list[LayerData]:
    overlay, stack = overlay_of(result), result.stack

    def placed(points: Array, frames: Array, slices: Array) -> Array:
        full = overlay.points(result.grid.to_index(points))
        for axis, numbers in ((stack.time_axis, frames), (stack.slice_axis, slices)):
            if axis is not None:
                full[..., axis] = numbers.reshape(-1, *[1] * (full.ndim - 2))
        return full

    frames, slices = np.nonzero(result.sections.shares)
    rings = placed(result.outlines[frames, slices], frames, slices)
    ends = np.stack([rings, np.roll(rings, -1, -2)], -2).reshape(-1, 2, rings.shape[-1])
    sure = (result.sections.states == FOUND) & (result.sections.shares >= 0.5)
    colours = np.where(sure[frames, slices][:, None, None], [_INNER, _OUTER], _GUESSED)
    colours = np.repeat(colours.reshape(-1, 4), rings.shape[-2], 0) if len(ends) else np.array(_GUESSED)
    layers = [
        tagged(result.labels.copy(), "labels", Tag("labels"), opacity=0.2, **overlay.placement()),
        vectors(overlay, ends, Tag("walls", main=True), 0.35, edge_color=colours, opacity=1),
    ]
    if pins := [edit for edit in result.edits if edit.point]:
        columns = zip(*((pin.point, pin.frame, pin.slice) for pin in pins), strict=True)
        style = {"size": 2.5, "face_color": "transparent", "border_color": "red", "border_width": 0.15}
        layers.insert(
            1, tagged(placed(*map(np.array, columns)), "points", Tag("pins"), **style, **overlay.placement())
        )
    return layers

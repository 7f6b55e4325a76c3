"""Curves, points and surfaces as Vectors, Points and Surface layers. Vectors draw far faster than Shapes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from .colouring import Colouring
from .display import LayerData, Sections, Tag, tagged
from .overlay import Overlay
from .sections import segments

DOT = 4  # a point's diameter, in line widths


def line_width(overlay: Overlay, outline: Array) -> float:
    """In pixels: thin beside the object, so that the edge shows on both sides."""
    return max(float(np.ptp(overlay.grid.to_index(outline)[:, -2:], axis=0).mean()) / 110, 0.25)


def in_stack(grid: Grid, points: Array) -> Array:
    """The pixel indices of world points. One beyond a stack would move the slider's stops off the slices."""
    index = grid.to_index(points)
    if grid.ndim == 3:
        index[..., 0] = index[..., 0].clip(0, grid.shape[0] - 1)
    return index


def _index(grid: Grid, outline: Array, cells: Array) -> Array:
    """A surface is left whole, since only its cuts within the stack are drawn."""
    return grid.to_index(outline) if cells.shape[1] == 3 else in_stack(grid, outline)


def lines(
    overlay: Overlay, outlines: Array, cells: Array, tag: Tag, colour: str, width: float = 1, **settings: Any
) -> LayerData:
    """(count, n, ndim) world outlines in one colour; dots, with no cells. `width` multiplies the usual."""
    grid, thickness = overlay.grid, width * line_width(overlay, outlines[0])
    if not len(cells):
        return dots(overlay, outlines, tag, DOT * thickness, face_color=colour, **settings)

    def cut(axis: int) -> LayerData:
        cuts = [segments(_index(grid, outline, cells), cells, grid.shape[axis], axis) for outline in outlines]
        ends = np.concatenate([overlay.points(part, draw) for draw, part in enumerate(cuts)])
        return vectors(overlay, ends, tag, thickness, edge_color=colour, **settings)

    tag = _with_sections(tag, overlay, cells, cut)
    return cut(0)


def coloured_line(
    overlay: Overlay, outline: Array, cells: Array, colouring: Colouring, tag: Tag
) -> LayerData:
    """One outline, with the values at its vertices as features."""
    grid, values = overlay.grid, colouring.features
    columns = np.column_stack([_index(grid, outline, cells), *values.values()])

    def cut(axis: int) -> LayerData:
        cuts = segments(columns, cells, grid.shape[axis], axis)
        settings: dict[str, Any] = {
            "features": dict(zip(values, cuts[..., grid.ndim :].mean(1).T, strict=True))
        }
        if len(cuts):
            settings |= colouring.style("edge")
        ends = overlay.points(cuts[..., : grid.ndim])
        return vectors(overlay, ends, tag, line_width(overlay, outline), opacity=1.0, **settings)

    tag = _with_sections(replace(tag, unit=colouring.unit), overlay, cells, cut)
    return cut(0)


def _with_sections(tag: Tag, overlay: Overlay, cells: Array, cut: Callable[[int], LayerData]) -> Tag:
    return replace(tag, sections=Sections(overlay.spatial_axes, cut)) if cells.shape[1] == 3 else tag


def vectors(overlay: Overlay, ends: Array, tag: Tag, width: float, **settings: Any) -> LayerData:
    """From (k, 2, ndim) ends in the layer's coordinates."""
    data = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], 1)
    style = {"vector_style": "line", "edge_width": width, "ndim": ends.shape[-1]}
    return tagged(data, "vectors", tag, **style, **settings, **overlay.placement())


def paths(overlay: Overlay, points: Array, tag: Tag, width: float, **settings: Any) -> LayerData:
    """From (..., vertices, ndim) world points, joined in order."""
    index = overlay.points(in_stack(overlay.grid, points))
    ends = np.stack([index[..., :-1, :], index[..., 1:, :]], -2).reshape(-1, 2, index.shape[-1])
    return vectors(overlay, ends, tag, width, **settings)


def dots(overlay: Overlay, points: Array, tag: Tag, size: Any, **settings: Any) -> LayerData:
    """From (count, n, ndim) world points. On a slider, each of the `count` has its own position."""
    data = overlay.points(in_stack(overlay.grid, points), np.arange(len(points))[:, None])
    style = {"size": size, "border_color": "transparent", "border_width": 0, "ndim": data.shape[-1]}
    style["canvas_size_limits"] = (3, 10_000)  # any smaller, and its soft rim is all there is
    return tagged(np.concatenate(data), "points", tag, **style | settings, **overlay.placement())


def surfaces(overlay: Overlay, outlines: Array, cells: Array, colouring: Colouring, tag: Tag) -> LayerData:
    """(count, n, 3) world outlines, each coloured alike."""
    grid, draws = overlay.grid, np.arange(len(outlines))
    vertices = np.concatenate(overlay.points(in_stack(grid, outlines), draws[:, None]))
    if (parts := colouring.features.get("part")) is not None:
        # One part may lie within another, so they are seen through, and the smallest is painted last.
        sizes = {part: np.ptp(outlines[0, parts == part], axis=0).sum() for part in np.unique(parts)}
        cells = cells[np.argsort([-sizes[part] for part in parts[cells[:, 0]]], kind="stable")]
    faces = np.concatenate(grid.index_cells(cells) + outlines.shape[1] * draws[:, None, None])
    return tagged(
        (vertices, faces, np.tile(colouring.values, len(draws))),
        "surface",
        tag,
        colormap=colouring.colormap,
        contrast_limits=colouring.limits,
        shading="none",  # shadows would be taken for values
        **({} if parts is None else {"opacity": 0.5, "blending": "translucent_no_depth"}),
        **overlay.placement(),
    )

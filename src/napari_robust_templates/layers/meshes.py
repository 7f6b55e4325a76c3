"""Curves and surfaces as Vectors and Surface layers. Vectors draw far faster than Shapes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array
from .display import LayerData, Sections, Tag, tagged
from .overlay import Overlay
from .sections import segments

COLORMAPS = {"uncertainty": "spring", "weight": "autumn"}  # neither has a dark end to lose on a dark image


def colour_limits(colour: str, values: Array) -> tuple[float, float]:
    return 0.0, 1.0 if colour == "weight" else float(values.max()) or 1.0


def line_width(overlay: Overlay, outline: Array) -> float:
    """In pixels: thin beside the object, so that the edge shows on both sides."""
    return max(float(np.ptp(overlay.grid.to_index(outline)[:, -2:], axis=0).mean()) / 110, 0.25)


def lines(
    overlay: Overlay, outlines: Array, cells: Array, tag: Tag, colour: str, width: float = 1, **settings: Any
) -> LayerData:
    """(count, n, ndim) world outlines in one colour. `width` is a multiple of the usual."""
    grid = overlay.grid

    def cut(axis: int) -> LayerData:
        cuts = [segments(grid.to_index(outline), cells, grid.shape[axis], axis) for outline in outlines]
        ends = np.concatenate([overlay.points(part, draw) for draw, part in enumerate(cuts)])
        thickness = width * line_width(overlay, outlines[0])
        return vectors(overlay, ends, tag, thickness, edge_color=colour, **settings)

    tag = _with_sections(tag, overlay, cut)
    return cut(0)


def coloured_line(
    overlay: Overlay, outline: Array, cells: Array, values: dict[str, Array], colour: str, tag: Tag
) -> LayerData:
    """One outline, with `values` at its vertices as features, coloured by the one named."""
    grid = overlay.grid
    columns = np.column_stack([grid.to_index(outline), *values.values()])

    def cut(axis: int) -> LayerData:
        cuts = segments(columns, cells, grid.shape[axis], axis)
        settings: dict[str, Any] = {
            "features": dict(zip(values, cuts[..., grid.ndim :].mean(1).T, strict=True))
        }
        if len(cuts):
            settings |= {
                "edge_color": colour,
                "edge_colormap": COLORMAPS[colour],
                "edge_contrast_limits": colour_limits(colour, values[colour]),
            }
        ends = overlay.points(cuts[..., : grid.ndim])
        return vectors(overlay, ends, tag, line_width(overlay, outline), opacity=1.0, **settings)

    tag = _with_sections(tag, overlay, cut)
    return cut(0)


def _with_sections(tag: Tag, overlay: Overlay, cut: Callable[[int], LayerData]) -> Tag:
    return replace(tag, sections=Sections(overlay.spatial_axes, cut)) if overlay.grid.ndim == 3 else tag


def vectors(overlay: Overlay, ends: Array, tag: Tag, width: float, **settings: Any) -> LayerData:
    """From (k, 2, ndim) ends in the layer's coordinates."""
    data = np.stack([ends[:, 0], ends[:, 1] - ends[:, 0]], 1)
    style = {"vector_style": "line", "edge_width": width, "ndim": ends.shape[-1]}
    return tagged(data, "vectors", tag, **style, **settings, **overlay.placement())


def surfaces(
    overlay: Overlay, outlines: Array, cells: Array, values: Array, colour: str, tag: Tag
) -> LayerData:
    """(count, n, 3) world outlines, each coloured by the same `values`."""
    grid, draws = overlay.grid, np.arange(len(outlines))
    index = grid.to_index(outlines)
    # A vertex beyond the stack would move every stop of the viewer's slider off its slice.
    index[..., 0] = index[..., 0].clip(0, grid.shape[0] - 1)
    vertices = np.concatenate(overlay.points(index, draws[:, None]))
    faces = np.concatenate(grid.index_cells(cells) + index.shape[1] * draws[:, None, None])
    return tagged(
        (vertices, faces, np.tile(values, len(draws))),
        "surface",
        tag,
        colormap=COLORMAPS[colour],
        contrast_limits=colour_limits(colour, values),
        shading="none",  # shadows would be taken for values
        **overlay.placement(),
    )

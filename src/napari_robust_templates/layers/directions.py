"""An orientation field as short lines, and a prior's Wulff shapes as ellipses."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..regions.directions import OrientationField
from .display import Display, LayerData, Sections, Tag, tagged
from .ellipses import ELLIPSE_COLOUR, rings
from .meshes import vectors
from .overlay import Overlay

USUAL_NAME = "orientation"

# In one slice, in all, and the least distance between two in the finest pixels.
_LINES, _ELLIPSES = (10_000, 60_000, 6), (1_500, 6_000, 14)
_FILL = 0.45  # a mark's reach from its centre, as a share of that distance
_COHERENCE_COLOURS = {
    "name": "coherence",
    "colors": [[1, 0.6, 0.1, 0], [1, 0.6, 0.1, 0.15], [1, 0.6, 0.1, 1]],
    "controls": [0, 0.5, 1],
}


def result_layers(result: OrientationField, display: Display) -> list[LayerData]:
    overlay = Overlay(result.grid, display.channel_axis)
    _ = result.verdict  # cached, so that the UI thread need not compute it
    data, placement = overlay.raster(result.coherence, np.zeros(result.grid.ndim))
    style = {"colormap": "viridis", "contrast_limits": (0, 1), "rgb": False, "opacity": 0.6}
    return [
        tagged(data, "image", Tag("coherence", hidden=True), **style, **placement),
        direction_layer(result, overlay, Tag("directions", main=True)),
    ]


def direction_layer(field: OrientationField, overlay: Overlay, tag: Tag) -> LayerData:
    """Lines along fibres and edges, which fade where the image has no direction."""
    grid, tensors = field.grid, field.tensors
    coherence = tensors.coherence

    def cut(axis: int) -> LayerData:
        centres, apart = _lattice(grid, axis, *_LINES)
        cells = _cells(centres, tensors.stride, coherence.shape)
        reach = _FILL * apart * np.linalg.eigh(tensors.matrices[cells])[1][..., 0] / grid.spacing
        # Two halves that start at the centre, since a slice shows the vectors that start in it.
        starts = np.tile(centres, (2, 1))
        ends = np.stack([starts, starts + np.concatenate([reach, -reach])], 1)
        style: dict[str, Any] = {
            "features": {"coherence": np.tile(coherence[cells], 2).astype(float)},
            "edge_color": "coherence",
            "edge_colormap": _COHERENCE_COLOURS,
            "edge_contrast_limits": (0, 1),
        }
        return _lines(overlay, ends, tag, apart / 9, **style)

    tag = _with_sections(tag, overlay, cut)
    return cut(0)


def wulff_layer(shapes: Array, stride: Array, overlay: Overlay, tag: Tag) -> LayerData:
    """From (..., ndim, ndim) matrices on every `stride`th pixel. A volume's are cut by each slice."""
    grid = overlay.grid
    shapes = shapes.reshape((1, *shapes.shape)[-5:])

    def cut(axis: int) -> LayerData:
        centres, apart = _lattice(grid, axis, *_ELLIPSES)
        own, plane = shapes[_cells(centres, stride, shapes.shape[:3])].astype(float), _plane(grid, axis)
        values, ways = np.linalg.eigh(np.linalg.inv(own @ own.mT)[:, plane][..., plane])
        axes = np.zeros((len(own), 2, grid.ndim))
        axes[..., plane] = ways.mT / np.sqrt(values)[..., None]
        # One scale for all, since a geodesic prior's differ only in size.
        points = rings(centres, _FILL * apart * math.sqrt(values.min()) * axes / grid.spacing)[0]
        ends = np.stack([points[:, :-1], points[:, 1:]], 2).reshape(-1, 2, grid.ndim)
        return _lines(overlay, ends, tag, apart / 30, edge_color=ELLIPSE_COLOUR)

    tag = _with_sections(tag, overlay, cut)
    return cut(0)


def _plane(grid: Grid, sliced: int) -> list[int]:
    return [axis for axis in range(grid.ndim) if grid.ndim == 2 or axis != sliced]


def _lattice(grid: Grid, sliced: int, on_view: int, in_all: int, least: int) -> tuple[Array, float]:
    """Pixel indices, thinned within each slice; and the true distance between them."""
    plane, shape = _plane(grid, sliced), np.array(grid.shape)
    most = max(min(on_view, in_all * shape[plane].prod() / shape.prod()), 1)
    apart = max(math.sqrt((shape * grid.spacing)[plane].prod() / most), least * grid.spacing.min())
    steps = np.ones(grid.ndim, int)
    steps[plane] = np.ceil(apart / grid.spacing[plane] - 1e-6)
    spans = (np.maximum(shape // steps, 1) - 1) * steps
    firsts = (shape - 1 - spans) // 2
    places = map(np.arange, firsts, firsts + spans + 1, steps, strict=True)
    return np.stack(np.meshgrid(*places, indexing="ij"), -1).reshape(-1, grid.ndim), float(apart)


def _cells(centres: Array, stride: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """Where pixels lie on the tensors' (z, y, x) grid."""
    index = np.pad(centres, [(0, 0), (3 - centres.shape[1], 0)]) // stride
    return tuple(np.minimum(index, np.subtract(shape, 1)).T)


def _lines(overlay: Overlay, ends: Array, tag: Tag, width: float, **style: Any) -> LayerData:
    grid = overlay.grid
    ends = ends.clip(0, np.subtract(grid.shape, 1))  # one beyond would move the sliders' stops off the slices
    return vectors(overlay, overlay.points(ends), tag, float(width / grid.spacing[-1]), opacity=1.0, **style)


def _with_sections(tag: Tag, overlay: Overlay, cut: Callable[[int], LayerData]) -> Tag:
    return replace(tag, sections=Sections(overlay.spatial_axes, cut)) if overlay.grid.ndim == 3 else tag

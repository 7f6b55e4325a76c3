"""The layers of a field of objects, or of a time-lapse."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.errors import Array
from ..objects.result import Objects
from ..shapes.meshing import join
from .cine_overlay import CineOverlay
from .display import Display, LayerData, PerFrame, Sections, Tag, tagged
from .meshes import in_stack, vectors
from .overlay import Overlay
from .sections import segments

# Vermilion, orange, pale yellow and blue, which the colour-blind tell apart. A verdict is ok above 0.5.
CONFIDENCE_COLOURS: dict[str, Any] = {
    "name": "confidence",
    "colors": [[0.84, 0.25, 0, 1], [0.95, 0.6, 0, 1], [0.95, 0.93, 0.7, 1], [0.15, 0.55, 0.95, 1]],
    "controls": [0, 0.5, 0.75, 1],
}
LEAST_PROBABILITY = 0.05  # of a candidate that is shown

_SHADES = 10
_MOST_CELLS_ON_VIEW, _MOST_CELLS = 70_000, 400_000  # napari builds a mesh of those on view at each change
_LARGEST_TRACK = 10**6  # napari allocates a row for every id up to the largest
_PROBABILITY_COLOURS = {"name": "object probability", "colors": [[1, 1, 1, 0], [1, 1, 1, 1]]}


def result_layers(result: Objects, display: Display) -> list[LayerData]:
    overlay = overlay_of(result, display)
    _ = result.verdict  # cached, so that the UI thread need not compute it
    return [
        *_probability(result, overlay),
        *_outlines(result, overlay),
        *_tracks(result, overlay),
        *_candidates(result, overlay),
        *_pins(result, overlay),
        _labels(result, overlay),
    ]


def overlay_of(result: Objects, display: Display) -> Overlay:
    return Overlay(result.grid, display.channel_axis, time_axis=result.time_axis)


def certainty(result: Objects) -> Array:
    """Each row's confidence; or its probability of existing, if that is less."""
    table = result.table
    return np.asarray(np.minimum(table["confidence"], table.get("existence", 1)), float)


def extent_of(result: Objects, number: int) -> tuple[Array, float]:
    """The world centre and the width of one row of the table; of its largest piece, if it has several."""
    vertices = max(result.rows[number], key=lambda piece: piece.estimate[0]).vertices
    return vertices.mean(0), float(np.ptp(vertices, axis=0).max())


def selected_layer(result: Objects, overlay: Overlay, id: int | None) -> LayerData:
    """One object's outline in each of its frames."""
    numbers = np.flatnonzero(result.table["id"].to_numpy() == id).tolist()
    style = {"edge_color": "white", "blending": "translucent_no_depth"}  # in 3-D, labels would hide it
    return _cut_outlines(result, overlay, numbers, Tag("selected"), 0.5, **style)


def _labels(result: Objects, overlay: Overlay) -> LayerData:
    data, placement = overlay.raster(result.labels, np.zeros(result.grid.ndim))
    tag, frame = Tag("labels", main=True, locked=True, follows=("features", "colormap")), None
    if result.time_axis is not None:
        frames = PerFrame(result.time_axis - data.ndim, partial(_label_settings, result))
        tag, frame = replace(tag, frames=frames, follows=()), 0
    return tagged(data, "labels", tag, opacity=0.35, **_label_settings(result, frame), **placement)


def _label_settings(result: Objects, frame: int | None) -> dict[str, Any]:
    table = result.table
    chosen = np.ones(len(table), bool) if frame is None else table["frame"].to_numpy() == frame
    rows, shades = table[chosen], np.nan_to_num(_SHADES * certainty(result)[chosen]).astype(int)
    shades, middles = shades.clip(0, _SHADES - 1), (np.arange(_SHADES) + 0.5) / _SHADES
    stops = np.array(CONFIDENCE_COLOURS["colors"])
    palette = np.column_stack([np.interp(middles, CONFIDENCE_COLOURS["controls"], part) for part in stops.T])
    # napari checks each entry slowly, so the commonest shade is the default, and its ids are not listed.
    usual = np.bincount(shades, minlength=_SHADES).argmax()
    others = zip(rows["id"][shades != usual].tolist(), palette[shades[shades != usual]], strict=True)
    return {
        "features": rows.assign(index=rows["id"]).reset_index(drop=True),
        "colormap": {None: palette[usual], 0: np.zeros(4), **dict(others)},
    }


def _outlines(result: Objects, overlay: Overlay) -> list[LayerData]:
    """Of all rows; or, if napari would be slow to draw those, of the least certain."""
    order, solid = np.argsort(certainty(result), kind="stable"), result.grid.ndim == 3
    cells = np.cumsum([sum(len(piece.fit.cells) for piece in result.rows[k]) for k in order])
    most = _MOST_CELLS if solid else min(_MOST_CELLS_ON_VIEW * len(result.times), _MOST_CELLS)
    if not (numbers := order[cells <= most].tolist()):
        return []
    style = {"edge_colormap": CONFIDENCE_COLOURS, "edge_contrast_limits": (0, 1), "edge_color": "confidence"}
    return [
        _cut_outlines(result, overlay, numbers, Tag("outlines", ndisplay=2 if solid else None), 0.3, **style)
    ]


def _cut_outlines(
    result: Objects, overlay: Overlay, numbers: Sequence[int], tag: Tag, width: float, **style: Any
) -> LayerData:
    grid, values, meshes = result.grid, certainty(result), []
    for number in numbers:
        for piece in result.rows[number]:
            beside = np.broadcast_to([piece.fit.frame, values[number]], (len(piece.vertices), 2))
            meshes.append((np.hstack([grid.to_index(piece.vertices), beside]), piece.fit.cells))
    columns, cells = join(meshes) if meshes else (np.zeros((0, grid.ndim + 2)), np.zeros((0, grid.ndim), int))

    def cut(axis: int) -> LayerData:
        cuts = segments(columns, cells, grid.shape[axis], axis)
        ends = overlay.points(cuts[..., : grid.ndim], frame=cuts[..., -2])
        settings = {"features": {"confidence": cuts[:, 0, -1]}, "opacity": 1.0}
        by_feature = "edge_colormap" in style
        return vectors(
            overlay, ends, tag, width, **settings, **(style if len(cuts) or not by_feature else {})
        )

    if grid.ndim == 3:
        tag = replace(tag, sections=Sections(overlay.spatial_axes, cut))
    return cut(0)


def _tracks(result: Objects, overlay: Overlay) -> list[LayerData]:
    """napari's tracks have time first, and then at most three axes."""
    table, time, grid = result.table, result.time_axis, result.grid
    if result.following is None or time is None or not len(table) or time > grid.axes[0]:
        return []
    centres = np.array([extent_of(result, number)[0] for number in range(len(table))])
    points = overlay.points(in_stack(grid, centres), frame=table["frame"].to_numpy())[:, time:]
    if points.shape[1] > 4:
        return []
    ids = result.ids.tolist()
    own = ids if ids[0] >= 0 and ids[-1] <= _LARGEST_TRACK else range(1, len(ids) + 1)
    tracks = dict(zip(ids, own, strict=True))
    pairs = ((tracks.get(daughter), tracks.get(mother)) for daughter, mother in result.parents.items())
    settings = {
        "graph": {daughter: [mother] for daughter, mother in pairs if daughter and mother},
        "features": {name: table[name].to_numpy() for name in ("id", "parent", "confidence")},
        "tail_length": len(result.times),
        "blending": "translucent",
    }
    data = np.column_stack([table["id"].map(tracks), points])
    placement = CineOverlay(overlay, time).tracks_placement()
    return [tagged(data, "tracks", Tag("tracks", follows=("features", "graph")), **settings, **placement)]


def _probability(result: Objects, overlay: Overlay) -> list[LayerData]:
    if result.sampling is None:
        return []
    data, placement = overlay.raster(result.probability(), np.zeros(result.grid.ndim))
    style = {"colormap": _PROBABILITY_COLOURS, "contrast_limits": (0, 1), "rgb": False, "opacity": 0.15}
    tag = Tag("probability", ndisplay=2 if result.grid.ndim == 3 else None)
    return [tagged(data, "image", tag, **style, **placement)]


def doubtful_candidates(result: Objects) -> Any:
    """The rows of a census's candidates that were left out, but may exist."""
    assert result.census is not None
    table = result.census.candidates
    return table[(table["id"] == 0) & (table["probability"] >= LEAST_PROBABILITY)]


def _candidates(result: Objects, overlay: Overlay) -> list[LayerData]:
    if result.census is None or not len(rows := doubtful_candidates(result)):
        return []
    grid = result.grid
    settings = {
        "size": 2 * rows["radius"].to_numpy() / grid.spacing[-1],
        "features": {"probability": rows["probability"].to_numpy()},
        "face_color": "transparent",
        "border_color": "#cc79a7",
        "border_width": 0.06,
    }
    points = overlay.points(in_stack(grid, result.census.centres[rows.index]))
    return [tagged(points, "points", Tag("candidates"), **settings, **overlay.placement())]


def _pins(result: Objects, overlay: Overlay) -> list[LayerData]:
    fits = [piece.fit for piece in result.pieces if len(piece.fit.pins)]
    if not fits:
        return []
    points = np.vstack([overlay.points(in_stack(result.grid, fit.pins), frame=fit.frame) for fit in fits])
    style = {"size": 1.5, "face_color": "red", "border_color": "white"}
    return [tagged(points, "points", Tag("pins"), **style, **overlay.placement())]

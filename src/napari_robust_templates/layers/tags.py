"""The layers of tracked tags, of their posterior, and of a stack of either."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..tagging.posterior import TagPosterior
from ..tagging.result import SliceResult
from ..tagging.stack import TagStack, Tracked, parts_of
from .cine_overlay import CineOverlay
from .display import ARRIVING, Display, LayerData, PerSlice, Tag, tagged
from .meshes import vectors
from .tag_maps import measures_of, moved_wall, painted

MAP, WALL = "strain", "wall"  # roles
SHOWN_DRAWS = 12

_DRAW_COLOUR, _LOST_COLOUR, _QUAD_COLOUR = "#35e0ff", "#ff4fd8", "#fff36b"
_BLUE, _PALE, _RED = [0.1, 0.35, 1, 1], [0.95, 0.95, 0.9, 1], [1, 0.15, 0.05, 1]
_CORNERS = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) - 0.5
_SIDES = np.stack([_CORNERS, np.roll(_CORNERS, -1, 0)], 1)
_TAIL = 6  # frames


def slices_of(result: Tracked) -> tuple[CineOverlay, dict[int, SliceResult]]:
    """The cine's overlay, and the slices that were tracked, by their index in it."""
    parts = parts_of(result)
    overlay = CineOverlay.of(parts[0].grid, parts[0].tracks.time_axis)
    return overlay, {overlay.slice_of(part.grid): part for part in parts}


def map_measures(result: Tracked) -> tuple[str, ...]:
    return measures_of(parts_of(result)[0].estimate.anatomy.short_axis)


def result_layers(result: Tracked, display: Display) -> list[LayerData]:
    overlay, parts = slices_of(result)
    measures = map_measures(result)
    if display.measure not in (None, *measures):
        names = ", ".join(map(repr, measures))
        raise InputError(f"measure must be one of {names} in this view; got {display.measure!r}.")
    size = _quad_size(parts)
    places = {number: overlay.points(part.grid, part.positions) for number, part in parts.items()}
    dead = np.concatenate([places[number][~part.alive] for number, part in parts.items()])
    grid = np.concatenate([_tag_lines(overlay, part, part.estimate.coefficients) for part in parts.values()])
    sampled = {number: part for number, part in parts.items() if isinstance(part, TagPosterior)}
    paths = {number: (places[number][None], part.alive) for number, part in parts.items()}
    return [
        *_maps(overlay, parts, display.measure or measures[0]),
        _wall(overlay, parts, len(result.slices) if isinstance(result, TagStack) else max(parts) + 1),
        vectors(overlay.plane, grid, Tag("grid"), size / 28, edge_color=_QUAD_COLOUR, opacity=0.8),
        *([_draws(overlay, sampled, display)] if sampled else []),
        _tracks(overlay, paths, "tracks", "#5dff7a", tail_width=2),
        _points(overlay, dead, Tag("dead quads"), 0.6 * size, _LOST_COLOUR, symbol="x"),
        *_pins(overlay, parts, size),
        _quads(overlay, parts, places, size),
    ]


def arriving_layer(result: Tracked, previews: list[Any], display: Display) -> LayerData:
    overlay, parts = slices_of(result)
    numbered = [p if isinstance(p, tuple) else (next(iter(parts)), p) for p in previews]
    points = [np.concatenate(overlay.points(parts[k].grid, preview.positions)) for k, preview in numbered]
    return _points(overlay, np.concatenate(points), Tag(ARRIVING), 0.12 * _quad_size(parts), _DRAW_COLOUR)


def linking_layer(overlay: CineOverlay, grid: Grid, positions: Array) -> LayerData:
    """Where tracking has put one slice's quads so far."""
    return _points(overlay, np.concatenate(overlay.points(grid, positions)), Tag("linking"), 2.0, "#ffb347")


def _quad_size(parts: dict[int, SliceResult]) -> float:
    return next(iter(parts.values())).estimate.lattice.period


def _points(overlay: CineOverlay, data: Array, tag: Tag, size: float, colour: str, **style: Any) -> LayerData:
    style = {"size": size, "face_color": colour, "border_color": "transparent"} | style
    return tagged(data, "points", tag, **style, **overlay.plane.placement())


def _quads(
    overlay: CineOverlay, parts: dict[int, SliceResult], places: dict[int, Array], size: float
) -> LayerData:
    """They stand for their result. Their features say which quad the user has dragged."""
    rows = []
    for number, part in parts.items():
        frames, quads = np.indices(part.alive.shape).reshape(2, -1)
        rows.append((np.full(len(quads), number), quads, frames, part.alive_probability.ravel()))
    columns = map(np.concatenate, zip(*rows, strict=True))
    features = dict(zip(("slice", "quad", "frame", "alive_probability"), columns, strict=True))
    data = np.concatenate([np.concatenate(points) for points in places.values()])
    return _points(overlay, data, Tag("quads", main=True), 0.22 * size, _QUAD_COLOUR, features=features)


def _pins(overlay: CineOverlay, parts: dict[int, SliceResult], size: float) -> list[LayerData]:
    places = []
    for part in parts.values():
        pins = part.tracks.pinned
        places.append(overlay.points(part.grid, pins[None, :, 2:])[0])
        places[-1][:, overlay.time_axis] = pins[:, 1]
    style = {"border_color": "red", "border_width": 0.15}
    data = np.concatenate(places)
    return [_points(overlay, data, Tag("pins"), 0.8 * size, "transparent", **style)] if len(data) else []


def _tag_lines(overlay: CineOverlay, part: SliceResult, coefficients: Array) -> Array:
    """(k, 2, ndim) the ends of the live quads' sides, which lie on the tags."""
    sides = part.tracks.cells[:, None, None] + _SIDES
    _, first, shared = np.unique(np.concatenate(sides.sum(2)), axis=0, return_index=True, return_inverse=True)
    seen = np.zeros((len(first), len(part.alive)), bool)
    np.logical_or.at(seen, shared.ravel(), part.alive.T.repeat(len(_SIDES), 0))
    ends = replace(part.estimate, coefficients=coefficients).places(
        np.concatenate(np.concatenate(sides)[first])
    )
    return np.asarray(overlay.points(part.grid, ends).reshape(*seen.T.shape, 2, -1)[seen.T])


def _draws(overlay: CineOverlay, parts: dict[int, TagPosterior], display: Display) -> LayerData:
    drawn = {k: part.draws[:: -(-len(part.draws) // SHOWN_DRAWS)] for k, part in parts.items()}
    if display.draws == "slider":  # a Tracks layer can have no axis before time
        ends = [
            np.insert(_tag_lines(overlay, part, coefficients), 0, draw, -1)
            for number, part in parts.items()
            for draw, coefficients in enumerate(drawn[number])
        ]
        width = _quad_size({**parts}) / 28
        return vectors(
            overlay.plane.on_slider(),
            np.concatenate(ends),
            Tag("draws"),
            width,
            edge_color=_DRAW_COLOUR,
            opacity=1,
        )
    paths = {}
    for number, part in parts.items():
        places = replace(part.estimate, coefficients=drawn[number]).places(part.tracks.cells)
        paths[number] = overlay.points(part.grid, places), part.alive
    return _tracks(overlay, paths, "sampled tracks", _DRAW_COLOUR, tail_width=1, opacity=0.6)


def _tracks(
    overlay: CineOverlay, paths: dict[int, tuple[Array, Array]], role: str, colour: str, **style: Any
) -> LayerData:
    """From each slice's (draws, frames, quads, ndim) places and its lives. A death breaks a track."""
    rows = {}
    for number, (places, alive) in paths.items():
        shown = np.broadcast_to(alive.T, (len(places), *alive.T.shape)).copy()
        shown[0, 0, 0] |= not shown.any()  # napari cannot draw a layer with no rows
        births = np.diff(shown.astype(int), prepend=0) > 0
        ids = births.cumsum().reshape(shown.shape)[shown] - 1
        rows[number] = np.column_stack([ids, places.swapaxes(1, 2)[shown][:, overlay.time_axis :]])
    tag = Tag(role, slices=PerSlice(-3 - overlay.time_axis, rows) if overlay.stacked else None)
    style["blending"] = "translucent"
    with suppress(ImportError):  # a batch draws its report with no napari
        from napari.utils import Colormap

        style["colormaps_dict"] = {"track_id": Colormap([colour, colour])}
    data = next(iter(rows.values()))
    return tagged(data, "tracks", tag, tail_length=_TAIL, **style, **overlay.tracks_placement())


def _maps(overlay: CineOverlay, parts: dict[int, SliceResult], measure: str) -> list[LayerData]:
    values, unsupported, corner = painted({k: moved_wall(part, measure) for k, part in parts.items()})
    known = abs(values[np.isfinite(values)])
    reach = float(f"{np.quantile(known, 0.99) if known.size else 0:.2g}") or 1.0
    signed = measure != "displacement"
    colours = {"name": "signed motion", "colors": [_BLUE, _PALE, _RED]}
    key = {
        "colormap": colours if signed else {"name": "motion", "colors": [_PALE, _RED]},
        "contrast_limits": (-reach * signed, reach),
    }
    data, placement = overlay.raster(values, corner)
    measured = tagged(
        data, "image", Tag(MAP, follows=tuple(key)), opacity=0.55, rgb=False, **key, **placement
    )
    chequers = np.indices(values.shape[2:]).sum(0) % 2  # so that it cannot be read as a colour of the key
    data, placement = overlay.raster((unsupported * (1 + chequers)).astype(np.uint8), corner)
    marks = {None: "transparent", 1: _LOST_COLOUR, 2: "black"}
    return [measured, tagged(data, "labels", Tag("unsupported"), colormap=marks, opacity=0.5, **placement)]


def _wall(overlay: CineOverlay, parts: dict[int, SliceResult], slices: int) -> LayerData:
    """In the first frame. With the cine's shape, it can be corrected and given as the myocardium."""
    first = next(iter(parts.values())).tracks
    masks = np.zeros((slices, len(first.times), *first.myocardium.shape), np.uint8)
    for number, part in parts.items():
        masks[number, 0] = part.tracks.myocardium
    data, placement = overlay.raster(masks, np.zeros(2))
    colours = {None: "transparent", 1: "#5dff7a"}
    tag = Tag(WALL, marked=np.flatnonzero(data))
    return tagged(data, "labels", tag, colormap=colours, opacity=0.35, **placement)

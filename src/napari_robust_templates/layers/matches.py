"""The layers of a match of two point sets, and of its posterior."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..core.errors import Array
from ..matching import points, sampling
from ..matching.posterior import MatchPosterior
from ..matching.result import PointMatch
from ..warps.base import Warp
from .display import ARRIVING, Display, LayerData, Tag
from .ellipses import ELLIPSE_COLOUR, rings
from .world import World, grid_over, thinned

SOURCE_COLOUR, TARGET_COLOUR = "#ff4fd8", "#4fe36b"
SHOWN_WARPS = {2: 20, 3: 8}  # by number of dimensions
MOST_ELLIPSES = 1000

_DRAW_COLOUR = "#35e0ff"
_PROBABILITY_COLOURS = {
    "name": "match probability",
    "colors": [[1, 0.15, 0.1, 1], [1, 0.8, 0.1, 1], [0.25, 0.6, 1, 1]],
}


def match_of(result: PointMatch | MatchPosterior) -> PointMatch:
    return result.fit if isinstance(result, MatchPosterior) else result


def world_of(match: PointMatch) -> World:
    return World.around(match.target, match.unit)


def drawn_source(match: PointMatch, display: Display, source: Array) -> Array:
    """Where the layers put these source points."""
    # The layers are in the target's unit, where another unit's coordinates would mean nothing.
    return match.warp(source) if display.lines == "warped" or match.source_unit != match.unit else source


def result_layers(result: PointMatch | MatchPosterior, display: Display) -> list[LayerData]:
    match = match_of(result)
    world, (ours, theirs) = world_of(match), result.pairs.T
    drawn = partial(drawn_source, match, display)
    lone_source, lone_target = (
        thinned(np.delete(side, rows, 0)) for side, rows in ((match.source, ours), (match.target, theirs))
    )
    shown = thinned(np.arange(len(ours)))
    ends = np.stack([drawn(match.source[ours[shown]]), match.target[theirs[shown]]], 1)
    return [
        world.paths(_grids(match, [match.warp]), Tag("grid"), "#a0a8b0", 0.12, opacity=0.6),
        *(_spread(result, world, display) if isinstance(result, MatchPosterior) else ()),
        world.points(match.warp(thinned(match.source)), Tag("warped source"), SOURCE_COLOUR, 0.45),
        world.points(drawn(lone_source), Tag("unmatched source"), SOURCE_COLOUR, 1.5, symbol="x"),
        world.points(lone_target, Tag("unmatched target"), TARGET_COLOUR, 1.5, symbol="x"),
        pair_lines(world, ends, result.probability[shown]),
    ]


def pair_lines(world: World, ends: Array, probability: Array) -> LayerData:
    """(k, 2, ndim) lines, coloured by probability. They stand for their result."""
    tag = Tag("pairs", main=True)
    if not len(ends):  # napari cannot colour by an empty feature
        return world.paths(ends, tag, "white", 0.25)
    key = {"edge_colormap": _PROBABILITY_COLOURS, "edge_contrast_limits": (0.0, 1.0)}
    features = {"probability": probability.astype(float)}
    return world.paths(ends, tag, "probability", 0.25, features=features, **key)


def converging_layer(world: World, preview: points.Preview) -> LayerData:
    """Where EM has taken the source so far."""
    return world.points(thinned(preview.moved), Tag("converging"), "#ffb347", 0.8)


def arriving_layer(
    result: PointMatch | MatchPosterior, previews: list[sampling.Preview], display: Display
) -> LayerData:
    match = match_of(result)
    grids = _grids(match, [preview.warp for preview in previews[-SHOWN_WARPS[match.warp.ndim] :]])
    return world_of(match).paths(grids, Tag(ARRIVING), _DRAW_COLOUR, 0.08, opacity=0.5)


def _spread(posterior: MatchPosterior, world: World, display: Display) -> list[LayerData]:
    rows = np.linspace(0, len(posterior.warps) - 1, min(SHOWN_WARPS[world.ndim], len(posterior.warps)))
    grids = _grids(posterior.fit, [posterior.warps[row] for row in rows.astype(int)])
    if display.draws == "slider":
        draws = world.on_slider().paths(grids, Tag("draws"), _DRAW_COLOUR, 0.15)
    else:
        draws = world.paths(grids, Tag("draws"), _DRAW_COLOUR, 0.08, opacity=0.25)
    centres, axes = posterior.ellipses(thinned(posterior.fit.source, MOST_ELLIPSES), display.level)
    return [draws, world.paths(rings(centres, axes), Tag("ellipses"), ELLIPSE_COLOUR, 0.08)]


def _grids(match: PointMatch, warps: Sequence[Warp]) -> Array:
    """(warps, lines, vertices, ndim): a square grid over the source, as each warp bends it."""
    grid = grid_over(match.source)
    return np.array([warp(grid) for warp in warps])

"""The layers of a fitted outline, of its posterior, and of the guides shown while fitting."""

import numpy as np

from ..core.errors import Array
from ..outlines.posterior import OutlinePosterior
from ..outlines.result import OutlineFit
from ..outlines.sampling import Preview
from ..shapes.template import Template
from .display import ARRIVING, Display, LayerData, Tag, tagged
from .meshes import coloured_line, line_width, lines, surfaces
from .overlay import Overlay

SHOWN_DRAWS = {2: 50, 3: 16}  # by number of dimensions
BAND, INSIDE = 1, 2  # the region's labels

_DRAW_COLOUR, _REGION_COLOUR = "#35e0ff", "#5dff7a"
_PROBABILITY_COLOURS = {"name": "probability", "colors": [[0.1, 0.4, 1, 0], [0.1, 0.4, 1, 1]]}


def result_layers(result: OutlineFit | OutlinePosterior, display: Display) -> list[LayerData]:
    if isinstance(result, OutlinePosterior):
        return _posterior_layers(result, display)
    return _estimate(result, result.vertices, display)


def _posterior_layers(posterior: OutlinePosterior, display: Display) -> list[LayerData]:
    overlay = Overlay(posterior.grid, display.channel_axis)
    probability, placement = overlay.raster(posterior.probability(crop=True), posterior.fit.corner)
    style = {"colormap": _PROBABILITY_COLOURS, "contrast_limits": (0, 1), "opacity": 0.25, "rgb": False}
    return [
        tagged(probability, "image", _in_slices("probability", overlay), **style, **placement),
        *_region(posterior, overlay, display),
        *_draws(posterior, overlay, display),
        *_estimate(posterior, posterior.mean, display),
    ]


def _vertex_values(result: OutlineFit | OutlinePosterior) -> dict[str, Array]:
    """What an outline can be coloured by."""
    return {"uncertainty": result.uncertainty, "weight": result.weights.astype(float)}


def _draws_layer(overlay: Overlay, outlines: Array, cells: Array) -> LayerData:
    width, opacity = (1.0, 1.0) if overlay.slider else (0.3, 0.35)
    return lines(overlay, outlines, cells, _in_slices("draws", overlay), _DRAW_COLOUR, width, opacity=opacity)


def arriving_layer(
    result: OutlineFit | OutlinePosterior, previews: list[Preview], display: Display
) -> LayerData:
    outlines = np.concatenate([preview.outlines for preview in previews])[-SHOWN_DRAWS[result.grid.ndim] :]
    overlay = Overlay(result.grid, display.channel_axis)
    return lines(overlay, outlines, previews[-1].cells, Tag(ARRIVING), _DRAW_COLOUR, 0.5, opacity=0.6)


def template_layer(overlay: Overlay, template: Template) -> LayerData:
    tag = _in_slices("template", overlay)
    return lines(overlay, template.vertices[None], template.cells, tag, "white", 0.6, opacity=0.6)


def prior_layer(overlay: Overlay, outlines: Array, cells: Array) -> LayerData:
    return lines(overlay, outlines, cells, Tag("prior draws"), "#ffb347", 0.5, opacity=0.6)


def pins_layer(overlay: Overlay, template: Template) -> LayerData:
    """An empty Points layer."""
    placement = overlay.placement()
    size = max(5 * line_width(overlay, template.vertices), 1.5)
    data = np.zeros((0, len(placement["scale"])))
    return tagged(data, "points", Tag("pins"), size=size, face_color="red", border_color="white", **placement)


def _in_slices(role: str, overlay: Overlay) -> Tag:
    """For a layer that would only hide the surface in the 3-D view."""
    return Tag(role, ndisplay=2 if overlay.grid.ndim == 3 else None)


def _estimate(result: OutlineFit | OutlinePosterior, outline: Array, display: Display) -> list[LayerData]:
    overlay, values, colour = (
        Overlay(result.grid, display.channel_axis),
        _vertex_values(result),
        display.colour,
    )
    solid = result.grid.ndim == 3
    tag = Tag("outline", main=True, ndisplay=2 if solid else None)
    line = coloured_line(overlay, outline, result.cells, values, colour, tag)
    if not solid:
        return [line]
    if display.draws == "slider" and isinstance(result, OutlinePosterior):
        return [line]  # the mean surface would hide the draws
    tag = Tag("surface", ndisplay=3)
    return [surfaces(overlay, outline[None], result.cells, values[colour], colour, tag), line]


def _region(posterior: OutlinePosterior, overlay: Overlay, display: Display) -> list[LayerData]:
    inner, outer = posterior.region(display.level, display.region == "pointwise", crop=True)
    labels = np.where(inner, INSIDE, BAND * outer).astype(np.uint8)
    data, placement = overlay.raster(labels, posterior.fit.corner)
    colours = {None: "transparent", BAND: _REGION_COLOUR, INSIDE: "transparent"}
    layers = [
        tagged(data, "labels", _in_slices("region", overlay), colormap=colours, opacity=0.3, **placement)
    ]
    if display.region == "whole":  # a region thinner than a pixel shows only by its bounds
        bounds, tag = np.concatenate(posterior.envelopes(display.level)), _in_slices("region bounds", overlay)
        layers.append(lines(overlay, bounds, posterior.cells, tag, _REGION_COLOUR, 0.4, opacity=0.9))
    return layers


def _draws(posterior: OutlinePosterior, overlay: Overlay, display: Display) -> list[LayerData]:
    total, ndim = len(posterior.offsets), posterior.grid.ndim
    rows = np.linspace(0, total - 1, min(SHOWN_DRAWS[ndim], total)).astype(int)
    outlines = posterior.centre + posterior.offsets[rows]
    if display.draws == "overlaid":
        return [_draws_layer(overlay, outlines, posterior.cells)]
    overlay = overlay.on_slider()
    layers = [_draws_layer(overlay, outlines, posterior.cells)]
    if ndim == 3:
        values, tag = _vertex_values(posterior)[display.colour], Tag("surface draws", ndisplay=3)
        layers.append(surfaces(overlay, outlines, posterior.cells, values, display.colour, tag))
    return layers

"""The layers of a fitted template, of its posterior, and of the guides shown while fitting."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import Array
from ..outlines.posterior import OutlinePosterior
from ..outlines.result import OutlineFit
from ..outlines.sampling import Preview
from ..shapes.template import Template
from .colouring import Colouring, part_colours
from .curves import centre_line_layer, hoop_layer
from .display import ARRIVING, Display, LayerData, Tag, tagged
from .landmarks import ellipse_layer, landmark_layer
from .meshes import coloured_line, line_width, lines, surfaces
from .overlay import Overlay
from .ridges import ridge_layers
from .traits import Traits, fit_of, shape_traits

SHOWN_DRAWS = {2: 50, 3: 16}  # by number of dimensions
BAND, INSIDE = 1, 2  # the region's labels

_CLOUD_DRAWS = 200
_NO_CELLS = np.zeros((0, 2), int)
_DRAW_COLOUR, _REGION_COLOUR = "#35e0ff", "#5dff7a"
_PROBABILITY_COLOURS = {"name": "probability", "colors": [[0.1, 0.4, 1, 0], [0.1, 0.4, 1, 1]]}


def result_layers(result: OutlineFit | OutlinePosterior, display: Display) -> list[LayerData]:
    fit, sampled = fit_of(result), isinstance(result, OutlinePosterior)
    outline = result.mean if isinstance(result, OutlinePosterior) else result.vertices
    overlay, colouring = Overlay(result.grid, display.channel_axis), Colouring.of(result, display.colour)
    drawing = _Drawing(result, outline, shape_traits(fit), overlay, colouring, display)
    return [
        *(drawing.probability() + drawing.region() + drawing.draws() if sampled else ()),
        *drawing.parts(),
        # On a slider, the mean surface would hide the draws.
        *(() if sampled and display.draws == "slider" else drawing.surface()),
        *drawing.details(),
        drawing.main(),
    ]


def arriving_layer(
    result: OutlineFit | OutlinePosterior, previews: list[Preview], display: Display
) -> LayerData:
    outlines = np.concatenate([preview.outlines for preview in previews])[-SHOWN_DRAWS[result.grid.ndim] :]
    overlay = Overlay(result.grid, display.channel_axis)
    return lines(overlay, outlines, previews[-1].cells, Tag(ARRIVING), _DRAW_COLOUR, 0.5, opacity=0.6)


def template_layer(overlay: Overlay, template: Template) -> LayerData:
    tag = _in_slices("template", template.cells)
    return lines(overlay, template.vertices[None], template.cells, tag, "white", 0.6, opacity=0.6)


def prior_layer(overlay: Overlay, outlines: Array, cells: Array) -> LayerData:
    return lines(overlay, outlines, cells, Tag("prior draws"), "#ffb347", 0.5, opacity=0.6)


def pins_layer(overlay: Overlay, template: Template) -> LayerData:
    """An empty Points layer."""
    placement = overlay.placement()
    size = max(5 * line_width(overlay, template.vertices), 1.5)
    data = np.zeros((0, len(placement["scale"])))
    return tagged(data, "points", Tag("pins"), size=size, face_color="red", border_color="white", **placement)


def _in_slices(role: str, cells: Array, main: bool = False) -> Tag:
    """For a layer that would only hide the surface in the 3-D view."""
    return Tag(role, main=main, ndisplay=2 if len(cells) and cells.shape[1] == 3 else None)


@dataclass(frozen=True, eq=False)
class _Drawing:
    """Each method gives those layers of one kind that the result has."""

    result: Any
    outline: Array  # the fit, or the posterior mean
    traits: Traits
    overlay: Overlay
    colouring: Colouring
    display: Display

    def main(self) -> LayerData:
        if not self.traits.joined:
            return self._landmarks()
        tag = _in_slices("outline", self.result.cells, main=True)
        return coloured_line(self.overlay, self.outline, self.result.cells, self.colouring, tag)

    def surface(self) -> list[LayerData]:
        if not self.traits.solid:
            return []
        tag = Tag("surface", ndisplay=3)
        return [surfaces(self.overlay, self.outline[None], self.result.cells, self.colouring, tag)]

    def details(self) -> list[LayerData]:
        overlay, outline, level, layers = self.overlay, self.outline, self.display.level, []
        if (path := getattr(fit_of(self.result).template, "path", None)) is not None:
            layers.append(centre_line_layer(overlay, path))
        if self.display.ridges and self.traits.bends:
            layers += ridge_layers(overlay, self.result, outline, level)
        if self.traits.labelled:
            layers.append(ellipse_layer(overlay, outline, self.result.covariances, level))
            if self.traits.joined:
                layers.append(self._landmarks())
        return layers

    def parts(self) -> list[LayerData]:
        if self.traits.parts is None or not self.traits.closed:
            return []
        fit = fit_of(self.result)
        style = {"colormap": part_colours(fit.labels), "opacity": 0.25}
        return [self._raster(fit.label_image(crop=True), "labels", "parts", ("colormap",), **style)]

    def probability(self) -> list[LayerData]:
        if not self.traits.closed:
            return []
        style: dict[str, Any] = {"colormap": _PROBABILITY_COLOURS, "contrast_limits": (0, 1), "rgb": False}
        style["opacity"] = 0.25 if self.traits.parts is None else 0.08  # it would tint the parts' colours
        return [self._raster(self.result.probability(crop=True), "image", "probability", **style)]

    def region(self) -> list[LayerData]:
        posterior, overlay, level, layers = self.result, self.overlay, self.display.level, []
        cells, pointwise = posterior.cells, self.traits.closed and self.display.region == "pointwise"
        if self.traits.closed:
            inner, outer = posterior.region(level, pointwise, crop=True)
            labels = np.where(inner, INSIDE, BAND * outer).astype(np.uint8)
            colours = {None: "transparent", BAND: _REGION_COLOUR, INSIDE: "transparent"}
            layers.append(self._raster(labels, "labels", "region", colormap=colours, opacity=0.3))
        if pointwise or not self.traits.joined:
            return layers
        if cells.shape[1] < posterior.grid.ndim:
            return [hoop_layer(overlay, self.outline, cells, posterior.covariances, level, _REGION_COLOUR)]
        # A region thinner than a pixel shows only by its bounds.
        bounds, tag = np.concatenate(posterior.envelopes(level)), _in_slices("region bounds", cells)
        return [*layers, lines(overlay, bounds, cells, tag, _REGION_COLOUR, 0.4, opacity=0.9)]

    def draws(self) -> list[LayerData]:
        cells, slider, layers = self.result.cells, self.display.draws == "slider", []
        overlay = self.overlay.on_slider() if slider else self.overlay
        outlines = self._some_draws(SHOWN_DRAWS[overlay.grid.ndim])
        width, opacity = (1.0, 1.0) if slider else (0.3, 0.35)
        if self.traits.joined:
            tag = _in_slices("draws", cells)
            layers.append(lines(overlay, outlines, cells, tag, _DRAW_COLOUR, width, opacity=opacity))
        if self.traits.labelled:
            cloud, tag = outlines if slider else self._some_draws(_CLOUD_DRAWS), Tag("landmark draws")
            layers.append(lines(overlay, cloud, _NO_CELLS, tag, _DRAW_COLOUR, width, opacity=opacity**0.5))
        if slider and self.traits.solid:
            layers.append(
                surfaces(overlay, outlines, cells, self.colouring, Tag("surface draws", ndisplay=3))
            )
        return layers

    def _landmarks(self) -> LayerData:
        names = getattr(fit_of(self.result).template, "names", ())
        tag = Tag("landmarks", main=not self.traits.joined)
        return landmark_layer(self.overlay, self.outline, names, self.colouring, tag)

    def _some_draws(self, most: int) -> Array:
        offsets = self.result.offsets
        rows = np.linspace(0, len(offsets) - 1, min(most, len(offsets))).astype(int)
        return np.asarray(self.result.centre + offsets[rows])

    def _raster(
        self, crop: Array, kind: str, role: str, follows: tuple[str, ...] = (), **style: Any
    ) -> LayerData:
        data, placement = self.overlay.raster(crop, fit_of(self.result).corner)
        tag = Tag(role, ndisplay=2 if self.traits.solid else None, follows=follows)
        return tagged(data, kind, tag, **style, **placement)

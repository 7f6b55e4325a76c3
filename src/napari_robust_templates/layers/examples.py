"""Bring one training example into view."""

from itertools import product
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.images import ImageSource
from ..shapes.template import Template
from ..trained.example_set import Examples, all_pixels
from .display import LayerData, Tag, tagged
from .following import move_sliders
from .groups import update_group
from .models import numbers
from .outlines import template_layer
from .overlay import Overlay
from .world import World

EXAMPLE = "example"  # the group of layers that shows an example from files

_LANDMARK_COLOUR = "#ff4fd8"


def corner_of(examples: Examples) -> Array:
    """The least world coordinates of the examples' images, or of their tracings."""
    return np.asarray(np.min([_span(item).min(0) for item in examples.images or examples.shapes], 0))


def go_to_example(viewer: Any, examples: Examples, number: int) -> bool:
    """Go to its slice, or show its layers in place of the others'. False if its layers are gone."""
    if not examples.places:
        frame, index = update_group(viewer, EXAMPLE, _example_layers(examples, number))[0], {}
    else:
        layers, place = {layer.unique_id: layer for layer in viewer.layers}, examples.places[number]
        if (frame := layers.get(place.layers[0])) is None:
            return False
        if not (index := place.index):
            # A mask that is an Image layer is opaque, and would hide its image.
            opaque = len(place.layers) > 1 and hasattr(layers.get(place.layers[-1]), "rgb")
            for key in {key for other in examples.places for key in other.layers} & set(layers):
                layers[key].visible = key in place.layers[: -1 if opaque else None]
    if index := index | _middle_slice(examples, number, frame.ndim):
        move_sliders(viewer, frame, index)
    return True


def _example_layers(examples: Examples, number: int) -> list[LayerData]:
    """For an example from files or from a fit: its image, as the mean of its channels, and its tracing."""
    shape, layers = examples.shapes[number], []
    image = examples.images[number] if examples.images else None
    if image is not None:
        data = all_pixels(image).mean(0, dtype=np.float32)
        known = np.nan_to_num(data, posinf=0, neginf=0)
        limits = (float(known.min()), float(known.max())) if np.ptp(known) else (0.0, 1.0)
        style = {"contrast_limits": limits, "rgb": False, "blending": "translucent_no_depth"}
        layers.append(_raster(image.grid, data, "image", Tag("image", follows=("contrast_limits",)), **style))
    if isinstance(shape, ImageSource):
        labels = np.nan_to_num(all_pixels(shape)[0]).astype(np.int32)
        return [*layers, _raster((image or shape).grid, labels, "labels", Tag("mask"), opacity=0.4)]
    if isinstance(shape, Template) and image is not None:
        lines, settings, kind = template_layer(Overlay(image.grid), shape)
        return [*layers, (lines, settings | {"edge_color": _LANDMARK_COLOUR, "opacity": 1}, kind)]
    world = World.around(shape, image.grid.unit if image else "unit")
    text = numbers(len(shape), _LANDMARK_COLOUR)
    return [*layers, world.points(shape, Tag("landmarks", follows=("text",)), _LANDMARK_COLOUR, text=text)]


def _raster(grid: Grid, data: Array, kind: str, tag: Tag, **settings: Any) -> LayerData:
    data, placement = Overlay(grid).raster(data, np.zeros(grid.ndim))
    return tagged(data, kind, tag, **settings, **placement)


def _span(item: Any) -> Array:
    if isinstance(item, ImageSource):
        return item.grid.to_world(np.array(list(product(*((0, side - 1) for side in item.grid.shape)))))
    return np.asarray(getattr(item, "vertices", item))


def _middle_slice(examples: Examples, number: int, ndim: int) -> dict[int, float]:
    """The slice through the middle of a 3-D tracing, along an axis that is counted from the end."""
    shape = examples.shapes[number]
    source = examples.images[number] if examples.images else shape
    if not isinstance(source, ImageSource) or source.grid.ndim < 3:
        return {}
    if isinstance(shape, ImageSource):
        heights = np.flatnonzero(all_pixels(shape)[0].any((1, 2)))
    else:
        heights = source.grid.to_index(_span(shape))[:, 0]
    return {source.grid.axes[0] - ndim: float(np.rint(heights.mean()))}

"""A trained model's shape and its draws. They stand to the left of the images, on a clear background."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..trained.model import TrainedModel
from .display import Display, LayerData, Tag, tagged
from .sections import segments
from .world import World, frame_placement

USUAL_NAME = "model"
DRAWS = ("draws", "draws from above")  # roles

_SHAPE_COLOUR, _MEAN_COLOUR, _DRAW_COLOUR = "#35e0ff", "#808890", "#ffb347"
_PART_COLOURS = {"name": "parts", "colors": [_SHAPE_COLOUR, "#d65db1"]}
_DRAW_COLOURS = {"name": "drawn parts", "colors": [_DRAW_COLOUR, "#d65db1"]}
_OVERLAID, _GALLERY = 30, (2, 3)  # how many draws; surfaces would hide each other, so they stand in rows
_CONTOURS = 7
_MARKER = 0.1  # in sizes
_MOST_NUMBERED = {False: 30, True: 15}  # landmarks, by whether they are joined and so close together


@dataclass(frozen=True)
class Stand(World):
    """Data are in sizes about the shape's centre: a finer scale would shorten the sliders' steps."""

    centre: Array = field(default_factory=lambda: np.zeros(0))
    scale: float = 1.0

    @classmethod
    def beside(cls, model: TrainedModel, corner: Any = 0.0, unit: str | None = None) -> Stand:
        """To the left of images whose least world coordinates are `corner`."""
        centre = corner + _reach(model) * model.poses.size * np.r_[np.ones(model.ndim - 1), -1]
        return cls(model.ndim, unit or model.unit, _MARKER, centre=centre, scale=model.poses.size)

    @classmethod
    def under(cls, layer: Any) -> Stand:
        """That of a model's main layer."""
        return cls(
            layer.ndim, str(layer.units[-1]), _MARKER, False, np.array(layer.translate), layer.scale[-1]
        )

    def flat(self) -> Stand:
        """For layers that show in every slice."""
        return replace(self, ndim=2, centre=self.centre[-2:])

    def placement(self) -> dict[str, Any]:
        return frame_placement(self.scale * np.eye(self.ndim), self.centre, (self.unit,) * self.ndim)


def result_layers(model: TrainedModel, display: Display) -> list[LayerData]:
    return shape_layers(model, Stand.beside(model))


def shape_layers(model: TrainedModel, stand: Stand, scores: Any = ()) -> list[LayerData]:
    """The shape at these standard deviations along the modes, over the mean."""
    mean, shape = (points[None] / model.poses.size for points in (model.mean, model.shape(scores)))
    solid = 3 if model.ndim == 3 else None
    main = Tag("shape", main=True, ndisplay=solid)
    layers = []
    if solid:
        tag = Tag("shape from above", ndisplay=2)
        layers.append(_figures(model, stand.flat(), shape, tag, _SHAPE_COLOUR, 1.0))
    if _is_surface(model):
        return [*layers, _surfaces(model, stand, shape, main, _PART_COLOURS)]
    layers.append(_figures(model, stand, mean, Tag("mean", ndisplay=solid), _MEAN_COLOUR, 0.6))
    if model.figure.labelled and len(model.cells):
        layers.append(_landmarks(model, stand, shape[0], Tag("landmarks", ndisplay=solid)))
    elif model.figure.labelled:
        return [*layers, _landmarks(model, stand, shape[0], main)]
    return [*layers, _figures(model, stand, shape, main, _SHAPE_COLOUR, 1.0)]


def draw_layers(model: TrainedModel, stand: Stand, seed: int = 0) -> list[LayerData]:
    """Shapes from the prior."""
    count = int(np.prod(_GALLERY)) if _is_surface(model) else _OVERLAID
    shapes = model.draw(count, seed) / model.poses.size
    tag = Tag(DRAWS[0], ndisplay=3 if model.ndim == 3 else None)
    if _is_surface(model):
        rows, columns = np.indices(_GALLERY).reshape(2, -1)
        shapes += (np.column_stack([0 * rows, rows, -1 - columns]) * 1.7 * _reach(model))[:, None]
        layers = [_surfaces(model, stand, shapes, tag, _DRAW_COLOURS)]
    else:
        style = {"opacity": 0.5, "blending": "translucent_no_depth"}  # the shape stays in front
        layers = [_figures(model, stand, shapes, tag, _DRAW_COLOUR, 0.4, **style)]
    if model.ndim == 3:
        tag = Tag(DRAWS[1], ndisplay=2)
        layers.append(
            _figures(model, stand.flat(), shapes, tag, _DRAW_COLOUR, 1.0 if _is_surface(model) else 0.4)
        )
    return layers


def _is_surface(model: TrainedModel) -> bool:
    return bool(model.cells.shape[1] == 3)


def _reach(model: TrainedModel) -> Array:
    """How far from its centre the shape may come along each axis, in sizes."""
    spread = model.alignment.aligned[~model.alignment.outliers].std(0)
    return np.asarray((abs(model.mean) / model.poses.size + 3 * spread).max(0) + 2 * _MARKER)


def _figures(
    model: TrainedModel, stand: Stand, shapes: Array, tag: Tag, colour: str, weight: float, **settings: Any
) -> LayerData:
    """(count, n, ndim) shapes as lines, or as points if nothing joins them. A surface gives its contours."""
    if not len(model.cells):
        points = np.concatenate(shapes)[:, -stand.ndim :]
        return stand.points(points, tag, colour, max(weight, 0.6), border_width=0, **settings)
    if _is_surface(model):
        heights = model.mean[:, 0] / model.poses.size
        step = np.ptp(heights) / _CONTOURS
        shapes = (shapes - [heights.min() + step / 2, 0, 0]) / [step, 1, 1]
        ends = np.concatenate([segments(shape, model.cells, _CONTOURS) for shape in shapes])
        weight /= 2
    else:
        ends = np.concatenate(shapes[:, model.cells])
    return stand.paths(ends[..., -stand.ndim :], tag, colour, 0.25 * weight, **settings)


def _landmarks(model: TrainedModel, stand: Stand, points: Array, tag: Tag) -> LayerData:
    """With the numbers that a verdict names them by."""
    text = numbers(len(points), _SHAPE_COLOUR) | {
        "visible": len(points) <= _MOST_NUMBERED[len(model.cells) > 0]
    }
    return stand.points(points, replace(tag, follows=("text",)), _SHAPE_COLOUR, border_width=0, text=text)


def numbers(count: int, colour: str) -> dict[str, Any]:
    """A Points layer's `text`."""
    return {"string": [f"  {k}" for k in range(count)], "color": colour, "anchor": "lower_left", "size": 8}


def _surfaces(model: TrainedModel, stand: Stand, shapes: Array, tag: Tag, colours: Any) -> LayerData:
    parts = model.figure.parts
    faces = np.concatenate(model.cells + shapes.shape[1] * np.arange(len(shapes))[:, None, None])
    data = np.concatenate(shapes), faces, np.tile(parts.astype(float), len(shapes))
    style = {"colormap": colours, "contrast_limits": (0, max(int(parts.max()), 1)), "shading": "smooth"}
    return tagged(data, "surface", tag, **style, **stand.placement())

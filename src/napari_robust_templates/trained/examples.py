"""The user's tracings and images, checked and paired. Every error names its example."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, check_size, claimed_shape, finite_array
from ..core.grid import Grid
from ..core.images import MOST_CROP_VALUES, ImageSource, axis_role, is_layer, open_image, pixels_of
from ..core.units import unit_name
from ..shapes.from_layers import template_from_layer
from ..shapes.template import Template, traced_template
from .boundaries import Boundary
from .procrustes import rms_radius

KINDS = ("auto", "landmarks", "masks", "outlines", "curves")
MOST_EXAMPLES = 1000
MOST_LANDMARKS = 2000
MOST_PARTS = 16
_MOST_SIZE_RATIO = 6.0


@dataclass(frozen=True)
class Example:
    """Lengths are true ones: world coordinates times the grid's metric."""

    name: str
    points: Array | None  # landmarks, or an open curve
    boundary: Boundary | None
    labels: tuple[int, ...]  # of a mask's parts
    grid: Grid | None
    image: ImageSource | None


@contextmanager
def naming(name: str, argument: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{argument}, example {name}: {error}") from error


def listed(shapes: Any, images: Any, names: Any) -> tuple[list[Any], list[Any], list[str]]:
    """One tracing, one image or None, and one name, for each example."""
    shapes = _each(shapes, "shapes")
    if names is not None and len(names := _each(names, "names")) != len(shapes):
        raise InputError(
            f"names must give one name for each of the {len(shapes)} examples; got {len(names)}."
        )
    names = [str(name) for name in names or range(len(shapes))]
    if len(shapes) < 2:
        found = f"example {names[0]} is the only one" if shapes else "there are none"
        raise InputError(f"shapes must hold at least 2 examples, and ten or more is better; {found}.")
    if images is None:
        return shapes, [None] * len(shapes), names
    images = _each(images, "images")
    if len(images) != len(shapes):
        lone = (
            f"{names[len(images)]} has no image"
            if len(images) < len(shapes)
            else f"{len(shapes)} has no tracing"
        )
        raise InputError(
            f"images: there are {len(images)} images and {len(shapes)} tracings; example {lone}."
        )
    if any(missing := [image is None for image in images]):
        raise InputError(f"images, example {names[missing.index(True)]}: the image is missing (None).")
    return shapes, images, names


def _each(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | os.PathLike):
        raise InputError(f"{name} must be a list, not a path; for a folder, use rt.read_examples(folder).")
    if isinstance(values, bytes | dict) or is_layer(values) or not (sides := claimed_shape(values)):
        raise InputError(
            f"{name} must be a list, with one entry for each example; got {type(values).__name__}."
        )
    if len(getattr(values, "shape", ())) == 2 and name == "shapes":
        raise InputError(
            f"shapes must hold at least 2 examples; this is example 0 alone, of shape {values.shape}."
        )
    check_size(sides[:1], MOST_EXAMPLES, name, "examples")
    return list(values)


def kind_of(shape: Any) -> str:
    if isinstance(shape, Template) or hasattr(shape, "shape_type") or hasattr(shape, "faces"):
        return "outlines"
    if hasattr(shape, "symbol"):
        return "landmarks"
    if is_layer(shape) or isinstance(shape, ImageSource):
        return "masks"
    sides = shape.shape if hasattr(shape, "shape") else pixels_of(shape, "its tracing").shape
    return "landmarks" if len(sides) == 2 and sides[1] <= 3 else "masks"


def spacings(spacing: Any, count: int) -> list[Any]:
    if spacing is None or (array := finite_array(spacing, "spacing")).ndim < 2:
        return [spacing] * count
    if len(array) != count:
        raise InputError(
            f"spacing must be one for all, or a row for each of the {count} examples; got {len(array)}."
        )
    return list(array)


def read_example(
    name: str, shape: Any, image: Any, kind: str, spacing: Any, channel_axis: int | None
) -> Example:
    with naming(name, "shapes"):
        if kind == "masks":
            return _from_mask(name, shape, image, spacing, channel_axis)
        if kind == "outlines":
            parts = [_as_template(shape, image)]
            vertices = parts[0].vertices
        else:
            vertices = _as_points(shape)
    with naming(name, "images"):
        source = None if image is None else _opened(image, vertices.shape[1], spacing, channel_axis)
        metric = np.eye(vertices.shape[1]) if source is None else source.grid.metric
        if source is not None:
            _check_overlap(source.grid, vertices)
    grid = None if source is None else source.grid
    if kind == "outlines":
        return Example(name, None, Boundary.of(parts, metric), (1,), grid, source)
    return Example(name, vertices @ metric, None, (1,), grid, source)


def _opened(image: Any, ndim: int, spacing: Any, channel_axis: int | None = None) -> ImageSource:
    return image if isinstance(image, ImageSource) else open_image(image, ndim, spacing, channel_axis)


def _as_template(shape: Any, image: Any) -> Template:
    if is_layer(shape):
        return template_from_layer(shape, like=image)
    return shape if isinstance(shape, Template) else Template.from_polygon(shape)


def _as_points(shape: Any) -> Array:
    if np.ma.is_masked(shape):
        raise InputError("some of its points are masked; every example needs them all.")
    points = finite_array(
        [shape.data_to_world(p) for p in shape.data] if is_layer(shape) else shape, "its points"
    )
    if points.ndim != 2 or points.shape[1] not in (2, 3) or len(points) < 2:
        raise InputError(
            f"its points must be (k, 2) or (k, 3), in array-axis order; got shape {points.shape}."
        )
    if not np.ptp(points, axis=0).any():
        raise InputError("all its points coincide.")
    return points


def _check_overlap(grid: Grid, points: Array) -> None:
    index = grid.to_index(points)
    if (outside := ((index < -1) | (index > grid.shape)).any(1).mean()) > 0.3:
        raise InputError(
            f"{outside:.0%} of its tracing lies outside its image. Are x and y swapped? "
            "Coordinates are in array-axis order "
            "(row, column) and physical units (index × spacing)."
        )


def _from_mask(name: str, mask: Any, image: Any, spacing: Any, channel_axis: int | None) -> Example:
    if isinstance(mask, ImageSource):
        ndim = mask.grid.ndim
    else:
        ndim = len(pixels_of(mask, "its mask").shape) - (axis_role(mask, "channel_axis") is not None)
    if ndim not in (2, 3):
        raise InputError(f"a mask must have 2 or 3 dimensions; this has {ndim}.")
    if 1 in getattr(mask, "shape", ()):
        raise InputError(f"its mask has shape {mask.shape}; drop the axis of length 1, as np.squeeze does.")
    traced, source = _opened(mask, ndim, spacing), None
    grid = traced.grid
    if image is not None:
        source = _opened(image, ndim, spacing, channel_axis)
        grid = _shared_grid(grid, source.grid)
        source = replace(source, grid=grid)
    check_size(grid.shape, MOST_CROP_VALUES, "its mask", "pixels", "Crop it round the object.")
    values = np.nan_to_num(traced.read(tuple(map(slice, [0] * ndim, grid.shape, strict=True)))[0])
    labels, sizes = np.unique(values[values != 0], return_counts=True)
    if not len(labels):
        raise InputError("its mask is empty: it has no non-zero pixel.")
    if sizes.sum() == values.size and len(labels) == 1:
        raise InputError("its mask is full: it has no background (zero) pixel.")
    rims = [np.take(values, [0, -1], axis).ravel() for axis in range(ndim)]
    if len(labels) == 1 and (np.concatenate(rims) != 0).mean() > 0.9:
        raise InputError("its mask covers the image's border, where zero is expected. Is it inverted?")
    if len(labels) > MOST_PARTS or (labels % 1).any():
        raise InputError(
            f"its mask has {len(labels)} different values, but must have whole-number labels for at most "
            f"{MOST_PARTS} parts of one object. The tracings come first, then the images."
        )
    parts = [traced_template(values == label, np.zeros(ndim), grid) for label in labels]
    boundary = Boundary.of(parts, grid.metric, sizes * abs(np.linalg.det(grid.basis @ grid.metric)))
    return Example(name, None, boundary, tuple(map(int, labels)), grid, source)


def _shared_grid(mask: Grid, image: Grid) -> Grid:
    """A mask lies on its image's pixels, so whichever of the two knows where those are speaks for both."""
    if mask.shape != image.shape:
        raise InputError(f"its mask has shape {mask.shape} and its image {image.shape}; they do not pair up.")
    plain = [(grid.basis == np.eye(grid.ndim)).all() and not grid.origin.any() for grid in (mask, image)]
    corners = np.diag(image.shape)
    if (
        not any(plain)
        and abs(
            image.to_index(mask.to_world(np.vstack([0 * corners[0], corners])))
            - np.vstack([0 * corners[0], corners])
        ).max()
        > 0.5
    ):
        raise InputError(
            "its mask and its image differ in spacing, origin or orientation; they do not pair up."
        )
    return mask if plain[1] and not plain[0] else image


def check_alike(examples: Sequence[Example], kind: str) -> None:
    """All must have the same dimensions, landmarks, parts, channels and unit as most of them."""

    def ndim(example: Example) -> int:
        return len(example.boundary.pose.centre if example.boundary else example.points[0])  # type: ignore[index]

    traits: dict[str, list[Any]] = {
        "dimensions": [ndim(e) for e in examples],
        "landmarks": [len(e.points) if kind == "landmarks" and e.points is not None else 0 for e in examples],
        "as its labels": [e.labels if len(e.labels) > 1 else "one label" for e in examples],
        "channels": [len(e.image.channels) if e.image else 0 for e in examples],
        "as its unit": [
            unit_name(e.grid.unit).replace("pixel", "unit") if e.grid else None for e in examples
        ],
    }
    for what, values in traits.items():
        usual = Counter(values).most_common(1)[0][0]
        for example, value in zip(examples, values, strict=True):
            if value != usual:
                raise InputError(
                    f"shapes, example {example.name}: it has {value} {what}, but most have {usual}."
                )
    sizes = np.array([e.boundary.size if e.boundary else rms_radius(e.points) for e in examples])  # type: ignore[arg-type]
    ratios = sizes / np.median(sizes)
    if len(examples) > 2 and examples[0].grid and max(ratios.max(), 1 / ratios.min()) > _MOST_SIZE_RATIO:
        odd = int(abs(np.log(ratios)).argmax())
        raise InputError(
            f"shapes, example {examples[odd].name}: it is {ratios[odd]:.2g} times the size of most; "
            "check its tracing and its spacing."
        )
    if kind == "landmarks" and not 3 <= (count := traits["landmarks"][0]) <= MOST_LANDMARKS:
        raise InputError(
            f"shapes must have 3 to {MOST_LANDMARKS:,} landmarks; example {examples[0].name} has {count}."
        )

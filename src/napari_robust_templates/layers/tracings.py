"""`examples_from_layers`: a traced stack, or pairs of an image and its tracing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, whole_index
from ..core.images import ImageSource, axis_role, is_layer, layer_frame, open_image, pixels_of, unit_ratios
from ..core.running import Progress, Steps, finish
from ..shapes.from_layers import template_from_layer
from ..shapes.template import Template
from ..trained.example_set import Examples, Place, all_pixels
from ..trained.pairing import Named, paired, tracing_signs

_OPEN = ("path", "line")
_READING = Progress("Reading the layers", 0.0)


def examples_from_layers(
    image: Any, tracings: Any = None, *, channel_axis: int | None = None, channels: Any = None
) -> Examples:
    """The traced examples in some layers, for `rt.train_model(**examples)`.

    image: a stack whose first axis counts the examples, several stacks that are its channels, or None to
        learn the shape alone. Slices with no tracing are skipped.
    tracings: Labels; Points, in the same order on each slice; or Shapes, whose polygons are the walls of one
        object and whose paths are open curves.
    channel_axis, channels: as for `fit_template`.

    For a layer of its own for each example, give two lists in the same order. Or give one list of them all,
    which pair up by name, or else in their order.
    """
    return finish(layer_steps(image, tracings, channel_axis=channel_axis, channels=channels))


def layer_steps(
    image: Any, tracings: Any = None, *, channel_axis: int | None = None, channels: Any = None
) -> Steps[Examples]:
    """`examples_from_layers` as a generator of progress."""
    if is_layer(tracings):
        images = [] if image is None else _layers([image] if is_layer(image) else image, "image")
        sources = [_Traced(images, tracings, True, channel_axis, channels)]
    else:
        pairs = _pairs(image, tracings)
        sources = [_Traced(own, tracing, False, channel_axis, channels) for own, tracing in pairs]
    shapes, pictures, names, places = [], [], [], []
    first, skipped = sources[0], set(range(sources[0].count))
    for source in sources:
        if source.kind != first.kind:
            raise InputError(
                f"tracings: {source.layer.name!r} holds {source.kind}, but {first.layer.name!r} holds "
                f"{first.kind}. Trace every example in the same way."
            )
        traced = yield from source.tracings()
        if not traced and not source.stacked:
            raise source.error("it is empty; trace it, or leave it out.")
        for number in sorted(traced):
            shapes.append(traced[number])
            pictures += [source.picture(number)] if source.images else []
            names.append(str(number) if source.stacked else source.frame.name)
            places.append(source.place(number))
        skipped -= set(traced)
    if len(shapes) < 2 and first.stacked:
        found = f"only slice {names[0]} is" if shapes else "no slice is"
        raise first.error(f"{found} traced. Trace at least 2, and ten or more is better.")
    return Examples(shapes, pictures or None, names, first.kind, tuple(sorted(skipped)), tuple(places))


def is_tracing(layer: Any) -> bool:
    """A mask that was opened from a file is an Image layer, and known by its name alone."""
    named = _named(layer)
    return named.traced or (_is_grey(layer) and tracing_signs(named) > 0)


def _named(layer: Any) -> Named:
    drawn = any(hasattr(layer, name) for name in ("selected_label", "symbol", "shape_type"))
    return Named(layer, repr(layer.name), layer.name, drawn)


def _is_grey(layer: Any) -> bool:
    return getattr(layer, "rgb", None) is False


def _layers(values: Any, argument: str) -> list[Any]:
    listed = list(values) if hasattr(values, "__iter__") and not hasattr(values, "dtype") else [values]
    if strays := [value for value in listed if not is_layer(value)]:
        raise InputError(
            f"{argument} must be a layer or a list of layers; got {type(strays[0]).__name__}. "
            "Give arrays straight to train_model."
        )
    return listed


def _pairs(images: Any, tracings: Any) -> Sequence[tuple[list[Any], Any]]:
    if tracings is None:
        if is_layer(images):
            raise InputError("tracings is missing: give a Labels, Points or Shapes layer after the image.")
        named = [_named(layer) for layer in _layers(images, "image")]
        tracings = [item.item for item in named if tracing_signs(item)]
        images = [item.item for item in named if not tracing_signs(item)] or None
        try:
            pairs = [([image.item] if image else [], own.item) for image, own in paired(named, "layers")]
        except InputError:
            if _partly_named(named) or (images and len(images) != len(tracings)):
                raise
        else:
            if pairs:
                return pairs
    tracings = _layers(tracings, "tracings")
    if not tracings:
        raise InputError("tracings: there are none. Select each image together with its tracing.")
    if images is None:
        return [([], tracing) for tracing in tracings]
    if len(images := _layers(images, "image")) != len(tracings):
        lone = max(images, tracings, key=len)[min(len(images), len(tracings))]
        raise InputError(
            f"There are {len(images)} images and {len(tracings)} tracings; {lone.name!r} is left over."
        )
    return [([image], tracing) for image, tracing in zip(images, tracings, strict=True)]


def _partly_named(named: list[Named]) -> bool:
    """Whether some tracing is named after an image, so that the layers' order is not what was meant."""
    images = [item.stem.casefold() for item in named if not tracing_signs(item)]
    return any(image in item.stem.casefold() for item in named if tracing_signs(item) for image in images)


@dataclass(frozen=True)
class _Traced:
    """One tracing layer on its image. Indices and world coordinates are those of `frame`."""

    images: list[Any]  # channels of one image, if any
    layer: Any
    stacked: bool
    channel_axis: int | None
    channels: Any

    def __post_init__(self) -> None:
        for image in self.images:
            if image is self.layer or not hasattr(image, "rgb"):
                raise InputError(
                    f"image: {image.name!r} is not an image to learn from. The image comes first, then its "
                    "tracings."
                )

    def error(self, cause: str) -> InputError:
        return InputError(f"tracings, layer {self.layer.name!r}: {cause}")

    @property
    def frame(self) -> Any:
        return self.images[0] if self.images else self.layer

    @cached_property
    def kind(self) -> str:
        if hasattr(self.layer, "shape_type"):
            is_open = [kind in _OPEN for kind in self.layer.shape_type]
            if any(is_open) and not all(is_open):
                raise self.error(
                    f"shape {is_open.index(True)} is an open path, but shape {is_open.index(False)} is "
                    "closed. Draw only polygons, or only paths."
                )
            return "curves" if any(is_open) else "outlines"
        if hasattr(self.layer, "symbol"):
            return "landmarks"
        if not _named(self.layer).traced and not _is_grey(self.layer):
            raise self.error("it must be a Labels, Points or Shapes layer.")
        return "masks"

    @cached_property
    def axes(self) -> list[int]:
        """The frame's, less that of its channels."""
        channel = axis_role(self.frame, "channel_axis") if self.channel_axis is None else self.channel_axis
        if channel is not None:
            channel = whole_index(channel, self.frame.ndim, "channel_axis")
        axes = [axis for axis in range(self.frame.ndim) if axis != channel]
        if len(axes) - self.stacked not in (2, 3):
            wanted = "a stack of 2-D or 3-D examples along its first axis" if self.stacked else "2-D or 3-D"
            raise InputError(
                f"{self.frame.name!r} must be {wanted}, but has {len(axes)} axes besides any channel axis."
            )
        return axes

    @cached_property
    def own_axes(self) -> list[int]:
        """The tracings' that go with those. A layer made by napari's buttons has the channel axis too."""
        if self.layer.ndim not in (self.frame.ndim, len(self.axes)):
            raise self.error(
                f"it has {self.layer.ndim} axes, but {self.frame.name!r} has {self.frame.ndim}. "
                "Choose that image's own tracings, or name its channel axis."
            )
        return self.axes if self.layer.ndim == self.frame.ndim else list(range(self.layer.ndim))

    @cached_property
    def onto_frame(self) -> tuple[Array, Array]:
        """(matrix, offset): the frame's index = the tracings' index @ matrix + offset."""
        own, axes = self.own_axes, self.axes
        (basis, origin), (theirs, their_origin) = layer_frame(self.layer), layer_frame(self.frame)
        ratios = unit_ratios([self.layer.units[a] for a in own], [self.frame.units[a] for a in axes])
        inverse = np.linalg.pinv(theirs[np.ix_(axes, axes)])
        return basis[np.ix_(own, own)] * ratios @ inverse, (
            origin[own] * ratios - their_origin[axes]
        ) @ inverse

    def picture(self, number: int) -> ImageSource:
        plane = {self.axes[0]: number} if self.stacked else None
        ndim = len(self.axes) - self.stacked
        return open_image(self.images, ndim, None, self.channel_axis, self.channels, plane=plane)

    def place(self, number: int) -> Place:
        ids = tuple(getattr(layer, "unique_id", None) for layer in (*self.images, self.layer))
        return Place(ids, {self.axes[0] - self.frame.ndim: number} if self.stacked else {})

    @property
    def count(self) -> int:
        """The frame's number of slices; 0 if it has no pixels."""
        if not self.images and self.kind != "masks":
            return 0
        return int(pixels_of(self.frame).shape[self.axes[0]]) if self.stacked else 1

    def tracings(self) -> Steps[dict[int, Any]]:
        """By the number of their slice."""
        if self.kind == "masks":
            return (yield from self._masks())
        items: dict[int, list[int]] = {}
        data = [np.atleast_2d(item) for item in self.layer.data]
        for item, points in enumerate(data):
            numbers = np.unique(np.rint(self._indices(points)[:, 0] * self.stacked))
            what = f"{'point' if self.kind == 'landmarks' else 'shape'} {item}"
            if len(numbers) > 1:
                raise self.error(f"{what} spans several slices; each example lies on one.")
            items.setdefault(self._slice(numbers[0], what), []).append(item)
        traced = {}
        for number in items:
            yield _READING
            traced[number] = self._drawn(number, items[number], data)
        return traced

    def _slice(self, place: float, what: str) -> int:
        if not np.isfinite(place) or (self.images and not 0 <= round(place) < self.count):
            raise self.error(f"{what} lies outside the stack {self.frame.name!r}.")
        return round(place)

    def _indices(self, points: Array) -> Array:
        matrix, offset = self.onto_frame
        return np.asarray(points[:, self.own_axes] @ matrix + offset)

    def _drawn(self, number: int, items: list[int], data: list[Array]) -> Array | Template:
        where = f"slice {number}" if self.stacked else "it"
        spatial = self.axes[self.stacked :]
        if self.kind == "outlines":
            if len(spatial) == 3:
                raise self.error("polygons are flat, but the examples are 3-D. Use Convert to Labels on it.")
            try:
                walls = [template_from_layer(self.layer, item, like=self.frame) for item in items]
                return Template.nested(*walls) if len(walls) > 1 else walls[0]
            except InputError as error:
                raise self.error(f"{where} has a bad outline ({error})") from error
        if self.kind == "curves" and len(items) > 1:
            raise self.error(f"{where} has {len(items)} paths, but an example is one open curve.")
        index = self._indices(np.concatenate([data[item] for item in items]))[:, self.stacked :]
        if self.images:
            return self.picture(number).grid.to_world(index)
        units = [self.layer.units[axis] for axis in spatial]
        basis, origin = layer_frame(self.layer)
        world = index @ basis[np.ix_(spatial, spatial)] + origin[spatial]
        return np.asarray(world * unit_ratios(units, units[-1:] * len(units)))

    def _masks(self) -> Steps[dict[int, Any]]:
        (matrix, offset), first, traced = self.onto_frame, int(self.stacked), {}
        own_shape = [pixels_of(self.layer, "tracings").shape[axis] for axis in self.own_axes]
        same_shape = own_shape[first:] == [pixels_of(self.frame).shape[a] for a in self.axes[first:]]
        # Labels that were given no scale are still meant for the pixels of an image of their shape.
        if same_shape and any(map(_is_unplaced, (self.layer, self.frame))):
            matrix, offset = np.eye(len(matrix)), np.zeros(len(matrix))
        channel = next((axis for axis in range(self.layer.ndim) if axis not in self.own_axes), None)
        for own in range(own_shape[0] if self.stacked else 1):
            yield _READING
            plane = {self.own_axes[0]: own} if self.stacked else None
            source = open_image(self.layer, len(own_shape) - first, channel_axis=channel, plane=plane)
            labels = all_pixels(source).max(0)  # a copy, so that painting may go on during training
            if labels.any():
                number = self._slice(first * (own * matrix[0, 0] + offset[0]), f"its slice {own}")
                if number in traced:
                    raise self.error(f"two of its slices lie on slice {number}; check its scale.")
                grid = self.picture(number).grid if self.images else source.grid
                labels = self._resampled(labels, matrix[first:, first:], offset[first:], grid.shape)
                grid = source.grid if same_shape and _is_unplaced(self.frame) else grid
                traced[number] = ImageSource(grid, ((labels, (None,) * grid.ndim),))
        return traced

    def _resampled(self, labels: Array, matrix: Array, offset: Array, shape: tuple[int, ...]) -> Array:
        """On the image's pixels, wherever the labels' own lie."""
        from scipy.ndimage import affine_transform

        unmoved = np.allclose(matrix, np.eye(len(shape))) and abs(offset).max() < 0.01
        if unmoved and labels.shape == shape:
            return labels
        # napari makes a new Labels layer as large as all the others together, so a larger one may be right.
        if (unmoved or _is_unplaced(self.layer)) and np.less(labels.shape, shape).any():
            raise self.error(
                f"its masks have shape {labels.shape} and the images of {self.frame.name!r} {shape}; they do "
                "not pair up."
            )
        back = np.linalg.inv(matrix)
        moved = affine_transform(labels, back.T, -offset @ back, shape, order=0, mode="grid-constant")
        if np.count_nonzero(moved) < 0.8 * np.count_nonzero(labels) * abs(np.linalg.det(matrix)):
            raise self.error(f"its labels reach outside {self.frame.name!r}; check its scale and translate.")
        return np.asarray(moved)


def _is_unplaced(layer: Any) -> bool:
    basis, origin = layer_frame(layer)
    return bool((basis == np.eye(layer.ndim)).all() and not origin.any())

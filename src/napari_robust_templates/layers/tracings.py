"""`examples_from_layers`: a traced stack, or pairs of an image and its tracing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, whole_index
from ..core.images import ImageSource, axis_role, is_layer, layer_frame, open_image, pixels_of, unit_ratios
from ..core.running import Progress, Steps, finish
from ..shapes.from_layers import template_from_layer
from ..shapes.template import Template
from ..trained.example_set import Examples, Place
from ..trained.pairing import Named, paired, tracing_signs

_OPEN = ("path", "line")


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
    shapes, pictures, names, places, skipped = [], [], [], [], []
    for source in sources:
        if source.kind != sources[0].kind:
            raise InputError(
                f"tracings: {source.layer.name!r} holds {source.kind}, but {sources[0].layer.name!r} holds "
                f"{sources[0].kind}. Trace every example in the same way."
            )
        for number, shape in source.tracings():
            yield Progress("Reading the layers", 0.0)
            if shape is not None:
                shapes.append(shape)
                pictures += [source.picture(number)] if source.images else []
                names.append(str(number) if source.stacked else source.frame.name)
                places.append(source.place(number))
            elif source.stacked:
                skipped.append(number)
            else:
                raise source.error("it is empty; trace it, or leave it out.")
    if len(shapes) < 2 and sources[0].stacked:
        found = f"only slice {names[0]} is" if shapes else "no slice is"
        raise sources[0].error(f"{found} traced. Trace at least 2, and ten or more is better.")
    return Examples(shapes, pictures or None, names, sources[0].kind, tuple(skipped), tuple(places))


def is_tracing(layer: Any) -> bool:
    return any(hasattr(layer, name) for name in ("selected_label", "symbol", "shape_type"))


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
        # A mask that was opened from a file is an Image layer, and known by its name alone.
        named = [Named(x, repr(x.name), x.name, is_tracing(x)) for x in _layers(images, "image")]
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
        if self.images and is_tracing(self.frame) and not is_tracing(self.layer):
            raise self.error("it is an image. The image comes first, then its tracings.")
        if hasattr(self.layer, "faces") or not hasattr(self.layer, "multiscale") or not self._has_pixels:
            raise self.error("it must be a Labels, Points or Shapes layer.")
        return "masks"

    @property
    def _has_pixels(self) -> bool:
        return hasattr(self.layer, "selected_label") or getattr(self.layer, "rgb", None) is False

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

    def tracings(self) -> Iterator[tuple[int, Any]]:
        """Each slice's number, and its tracing or None."""
        if self.kind == "masks":
            yield from ((number, self._mask(number)) for number in range(self._count))
            return
        items: dict[int, list[int]] = {}
        data = [np.atleast_2d(item) for item in self.layer.data]
        for item, points in enumerate(data):
            numbers = np.unique(np.rint(self._indices(points)[:, 0] * self.stacked))
            if len(numbers) > 1:
                raise self.error(f"shape {item} spans several slices; each example lies on one.")
            if not np.isfinite(numbers[0]) or (self.images and not 0 <= numbers[0] < self._count):
                what = "point" if self.kind == "landmarks" else "shape"
                raise self.error(f"{what} {item} is on slice {numbers[0]:.0f}, outside {self.frame.name!r}.")
            items.setdefault(int(numbers[0]), []).append(item)
        for number in range(self._count) if self.images or not self.stacked else sorted(items):
            yield number, self._drawn(number, items[number], data) if number in items else None

    @property
    def _count(self) -> int:
        return int(pixels_of(self.frame).shape[self.axes[0]]) if self.stacked else 1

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

    def _mask(self, number: int) -> ImageSource | None:
        """On the image's pixels, wherever the labels' own lie."""
        data, (matrix, offset), first = pixels_of(self.layer, "tracings"), self.onto_frame, int(self.stacked)
        own_shape = [data.shape[axis] for axis in self.own_axes]
        same_shape = own_shape == [pixels_of(self.frame).shape[axis] for axis in self.axes]
        # Labels that were given no scale are still meant for the pixels of an image of their shape.
        if same_shape and any(map(_is_unplaced, (self.layer, self.frame))):
            matrix, offset = np.eye(len(matrix)), np.zeros(len(matrix))
        plane = {}
        if self.stacked:
            own = (number - offset[0]) / matrix[0, 0]
            if abs(own - round(own)) * abs(matrix[0, 0]) > 0.5 or not 0 <= round(own) < own_shape[0]:
                return None
            plane[self.own_axes[0]] = round(own)
        channel = next((axis for axis in range(self.layer.ndim) if axis not in self.own_axes), None)
        source = open_image(self.layer, len(own_shape) - first, channel_axis=channel, plane=plane)
        # A copy, so that painting may go on during training.
        labels = source.read(tuple(slice(0, side) for side in source.grid.shape)).max(0)
        if not labels.any():
            return None
        grid, matrix, offset = source.grid, matrix[first:, first:], offset[first:]
        if not (same_shape and np.allclose(matrix, np.eye(grid.ndim)) and abs(offset).max() < 0.01):
            from scipy.ndimage import affine_transform

            grid, back = self.picture(number).grid, np.linalg.inv(matrix)
            labels = affine_transform(
                labels, back.T, -offset @ back, grid.shape, order=0, mode="grid-constant"
            )
            if not labels.any():
                raise self.error(
                    f"its labels lie outside {self.frame.name!r}; check its scale and translate."
                )
        elif self.images and not _is_unplaced(self.frame):
            grid = self.picture(number).grid
        return replace(source, grid=grid, channels=((labels, (None,) * grid.ndim),))


def _is_unplaced(layer: Any) -> bool:
    basis, origin = layer_frame(layer)
    return bool((basis == np.eye(layer.ndim)).all() and not origin.any())

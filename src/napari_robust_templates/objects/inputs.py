"""The user's image, frame by frame, and the labels that go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, check_size, finite_array, whole_index
from ..core.grid import MOST_WHOLE_PIXELS
from ..core.images import MOST_FRAMES, ImageSource, axis_role, in_unit, is_layer, open_image, pixels_of
from ..outlines.scene import window_for
from ..shapes.from_layers import templates_in_plane
from ..shapes.template import Template
from .blobs import Blob, Box
from .labelled import read_blobs


class Movie:
    """Every channel of an image. `frames` are all those of its time axis, or only `frame`, or only 0."""

    def __init__(
        self,
        image: Any,
        spacing: Any = None,
        channel_axis: int | None = None,
        channels: Any = None,
        time_axis: int | None = None,
        frame: int | None = None,
        plane: Mapping[int, int] | None = None,
        frame_times: Any = None,
        unit: str | None = None,
    ) -> None:
        joined = isinstance(image, list | tuple) and len(image) > 0 and all(map(is_layer, image))
        first = image[0] if joined else image
        self.shape = shape = tuple(int(size) for size in pixels_of(first).shape)
        layer = first if is_layer(first) else None
        channel_axis = axis_role(layer, "channel_axis") if channel_axis is None else channel_axis
        channel_axis = -1 if getattr(layer, "rgb", False) else channel_axis
        time_axis = axis_role(layer, "time_axis") if time_axis is None else time_axis
        if not isinstance(plane, Mapping | None):
            raise InputError(f"plane must map axes to indices, such as {{0: 12}}; got {plane!r}.")
        sliced = {whole_index(axis, len(shape), "plane's axis") for axis in plane or ()}
        self.time_axis = None if time_axis is None else whole_index(time_axis, len(shape), "time_axis")
        self.time_axis = None if self.time_axis in sliced and frame is None else self.time_axis
        self.channel_axis = (
            None if channel_axis is None else whole_index(channel_axis, len(shape), "channel_axis")
        )
        ndim = len(shape) - len({self.time_axis, self.channel_axis, *sliced} - {None})
        if ndim not in (2, 3):
            raise InputError(
                f"image has {ndim} spatial dimensions (shape {shape}), and needs 2 or 3. "
                "Name extra axes with channel_axis, time_axis, or plane={axis: index}."
            )
        time_axis = self.time_axis
        self.time_axis = time_axis if frame is None else None
        self.frames = range(1 if time_axis is None else shape[time_axis])
        if frame is not None and time_axis is not None:
            self.frames = self.frames[whole_index(frame, len(self.frames), "frame") :][:1]
        check_size([len(self.frames)], MOST_FRAMES, "image", "frames")
        self.layer = layer

        @lru_cache(maxsize=4)
        def source(number: int) -> ImageSource:
            at = frame if self.time_axis is None else number
            opened = open_image(image, ndim, spacing, channel_axis, None, time_axis, at, plane)
            return replace(opened, grid=in_unit(opened.grid, unit, spacing))

        self.source, self.grid = source, source(self.frames[0]).grid
        self.channels = len(source(self.frames[0]).channels)
        if channels is not None and channel_axis is None and not joined:
            raise InputError("channels needs channel_axis, to say which axis holds them.")
        wanted = range(self.channels) if channels is None else np.ravel(channels).tolist()
        self.steering = tuple(dict.fromkeys(whole_index(c, self.channels, "channels") for c in wanted))
        if not self.steering:
            raise InputError("channels: choose at least one channel to fit.")
        self.times, self.time_unit = self._times(layer, frame_times)

    def _times(self, layer: Any, given: Any) -> tuple[Array, str]:
        if self.time_axis is None:
            return np.zeros(1), ""
        count = len(self.frames)
        recorded = None if layer is None else layer.metadata.get("frame_times")
        if given is None and (recorded is None or len(recorded) != count or (np.diff(recorded) <= 0).any()):
            if layer is None or str(layer.units[self.time_axis]) == "pixel":
                return np.arange(count, dtype=float), "frame"
            step, first = abs(layer.scale[self.time_axis]), layer.translate[self.time_axis]
            return first + step * np.arange(count), str(layer.units[self.time_axis])
        times = finite_array(recorded if given is None else given, "frame_times")
        times = times * np.arange(count) if times.ndim == 0 else times
        if times.shape != (count,) or (np.diff(times) <= 0).any():
            raise InputError(
                f"frame_times must be the seconds between frames, or {count} rising times in seconds."
            )
        return times, "s"

    def read(self, frame: int, box: Box) -> Array:
        return self.source(frame).read(box)

    def _label_position(self, shape: tuple[int, ...], frame: int, name: str) -> tuple[int | None, ...]:
        """Labels have the image's spatial axes; or all of its axes; or all but that of the channels."""
        position = self.source(frame).grid.position
        position = (*position, 0)[: len(self.shape)]  # a layer does not count its colours as an axis
        everything = range(len(self.shape))
        for axes in (
            self.grid.axes,
            [axis for axis in everything if axis in (self.time_axis, *self.grid.axes)],
            [axis for axis in everything if axis != self.channel_axis],
        ):
            if shape == tuple(self.shape[axis] for axis in axes):
                return tuple(position[axis] for axis in axes)
        if shape == self.shape:
            return position
        hint = " If the image has channels or frames, name them with channel_axis or time_axis."
        raise InputError(
            f"{name} must have the image's shape, {self.grid.shape}; got {shape}."
            + hint * (len(shape) < self.grid.ndim)
        )

    def has_frames(self, labels: Any, name: str) -> bool:
        return not _is_drawn(labels) and len(pixels_of(labels, name).shape) > self.grid.ndim

    def _drawn(self, starts: Any, frame: int, name: str) -> Iterator[tuple[int, Blob]]:
        if is_layer(starts):
            position = self.source(frame).grid.position
            plane = {a: at for a, at in enumerate(position) if at is not None and a != self.channel_axis}
            starts = templates_in_plane(starts, self.layer, plane)
        for label, template in enumerate([starts] if isinstance(starts, Template) else starts, 1):
            if template.free or template.ndim != self.grid.ndim:
                raise InputError(
                    f"{name}: each template must be closed, and {self.grid.ndim}-D like the image."
                )
            index = self.grid.to_index(template.vertices)
            if np.ptp(index, axis=0).max() >= 3:  # a smaller one is a seed
                try:
                    window_for(self.grid, template, np.zeros(0), 0)  # refuses one that is outside or vast
                except InputError as error:
                    raise InputError(f"{name}, number {label}: {error}") from error
            blob = Blob.inside(template.vertices, template.cells, self.grid)
            if not blob.cut_to(self.grid.shape).mask.any():
                raise InputError(
                    f"{name}, number {label}: it lies outside the image, at {template.centre.tolist()}."
                )
            yield label, blob

    def blobs(self, labels: Any, frame: int, name: str) -> list[tuple[int, Blob]]:
        """From a label image; or from templates, or a layer of shapes or points, numbered from 1."""
        if _is_drawn(labels):
            return list(self._drawn(labels, frame, name))
        data = pixels_of(labels, name)
        position = self._label_position(tuple(int(size) for size in data.shape), frame, name)
        check_size(self.grid.shape, MOST_WHOLE_PIXELS, name, "pixels", "Refine a crop at a time.")
        if self.channel_axis is None or tuple(data.shape) != self.shape:
            return read_blobs(data, position, name)
        # Labels that were painted over one channel belong to all.
        painted = (
            read_blobs(
                data, (*position[: self.channel_axis], channel, *position[self.channel_axis + 1 :]), name
            )
            for channel in range(self.shape[self.channel_axis])
        )
        return max(painted, key=len)


def _is_drawn(starts: Any) -> bool:
    listed = isinstance(starts, list | tuple) and all(isinstance(s, Template) for s in starts)
    return listed or isinstance(starts, Template) or (is_layer(starts) and hasattr(starts, "selected_data"))


def label_dtype(labels: Any) -> str:
    dtype = np.dtype(np.int32 if _is_drawn(labels) else pixels_of(labels, "labels").dtype)
    return dtype.name if dtype.kind in "iu" else "int32"

"""Where the pixels of a result or a layer lie: in the source image, in its world and in a scanner."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...core.grid import Grid
from ...core.images import MOST_CHANNELS, axis_role, layer_frame
from ...core.units import MICRONS, SECONDS, length_ratio, unit_name
from ...layers.overlay import CHANNEL_LABELS, TIME_LABELS
from ..marks.frames import Frame, swap_ras_lps
from ..scan import UNCALIBRATED

SPACE = "zyx"


@dataclass(frozen=True, eq=False)
class Place:
    """world = index @ basis + origin, both (z, y, x). A flat image is the slice z = 0."""

    axes: dict[str, int]  # the source's axis for each of t, c, z, y and x that it has
    basis: Array
    origin: Array
    unit: str
    height: int = 0  # in rows; 0 where there is no image
    interval: float | None = None  # seconds between frames
    to_scanner: Array | None = None  # as in Scan

    @classmethod
    def plain(cls, ndim: int, unit: str) -> Place:
        """For points that belong to no image."""
        return cls(_roles(ndim), np.eye(3), np.zeros(3), unit_name(unit))

    @classmethod
    def of_image(cls, image: Any) -> Place:
        frame = Frame.of(image)
        axes = _roles(frame.ndim, getattr(image, "axis_labels", ()), frame.time_axis, frame.channel_axis)
        place = _of_transform(axes, frame.basis, frame.origin, frame.units)
        return replace(place, height=frame.shape[axes["y"]], to_scanner=frame.to_scanner)

    @classmethod
    def of_marks(cls, layer: Any) -> Place:
        """A Points, Shapes or Surface layer's own data coordinates."""
        axes = _roles(layer.ndim, getattr(layer, "axis_labels", ()), axis_role(layer, "time_axis"))
        return _of_transform(axes, *layer_frame(layer), layer.units)

    @classmethod
    def of_grid(cls, grid: Grid, like: Any = None, time_axis: int | None = None) -> Place:
        """Of the image that `grid` was taken from. Only `like` knows where that lay in a scanner."""
        frame = None if like is None else Frame.of(like)
        if frame and tuple(frame.shape[axis] for axis in grid.axes if axis < frame.ndim) != grid.shape:
            raise InputError(
                f"like has the shape {frame.shape}, but the result is of an image of {grid.shape} pixels."
            )
        place = _of_transform(*_transform_of(grid, frame, time_axis))
        if frame and frame.to_scanner is not None:
            place = cls.of_image(like)
            if not set(grid.axes) <= {place.axes.get(name) for name in SPACE}:
                raise InputError("like: the result does not lie along this image's spatial axes.")
        return replace(place, height=dict(zip(grid.axes, grid.shape, strict=True)).get(place.axes["y"], 0))

    @property
    def spacing(self) -> Array:
        return np.asarray(np.linalg.norm(self.basis, axis=1))

    @property
    def calibrated(self) -> bool:
        return self.unit in MICRONS

    @property
    def ndim(self) -> int:
        return 2 + ("z" in self.axes)

    @property
    def to_ras(self) -> Array:
        """As `Scan.to_scanner`. With no scanner, the world's (x, y, z) are taken for LPS, as ITK does."""
        if self.to_scanner is not None:
            return self.to_scanner
        matrix = np.eye(4)
        rows = np.vstack([self.basis, self.origin])[:, ::-1] * length_ratio(self.unit, "mm")
        matrix[:3] = swap_ras_lps(rows).T
        return matrix

    def to_lps(self, index: Array) -> Array:
        """Millimetres in (x, y, z) order."""
        return swap_ras_lps(index @ self.to_ras[:3, :3].T + self.to_ras[:3, 3])

    def to_world(self, index: Array) -> Array:
        return np.asarray(index @ self.basis + self.origin)

    def to_index(self, world: Array, unit: str | None = None) -> Array:
        """(..., 3), from (y, x) or (z, y, x) in `unit`. Points with no z lie in the first slice."""
        n = world.shape[-1]
        if n > self.ndim:
            raise InputError(f"like is a {self.ndim}-D image, but the coordinates are {n}-D.")
        offsets = world * length_ratio(unit or self.unit, self.unit) - self.origin[-n:]
        return in_space(offsets @ np.linalg.inv(self.basis[-n:, -n:]))

    def on_grid(self, grid: Grid, index: Array) -> Array:
        """(..., 3) indices, from those along the axes of a grid that was taken from this image."""
        columns = dict(zip(grid.axes, np.moveaxis(index, -1, 0), strict=True))
        held = {name: np.full(index.shape[:-1], float(self.along(grid, name) or 0)) for name in SPACE}
        return np.stack([columns.get(self.axes.get(name, -1), held[name]) for name in SPACE], -1)

    def along(self, grid: Grid, name: str) -> int | None:
        """The frame or slice at which the grid was taken, if the image has that axis."""
        return grid.position[self.axes[name]] if name in self.axes else None

    def across(self, ndim: int) -> Place:
        """For points of this many coordinates. Those with no z belong to every slice."""
        return replace(
            self, axes={name: axis for name, axis in self.axes.items() if name != "z" or ndim == 3}
        )

    def shifted(self, corner: Array) -> Place:
        """With its first pixel at this index."""
        scanner = None if self.to_scanner is None else self.to_scanner.copy()
        if scanner is not None:
            scanner[:, 3] = scanner @ [*corner, 1]
        return replace(self, origin=self.to_world(corner), to_scanner=scanner)

    def within(self, image: Place) -> Place:
        """In the scanner of an image that shares its world."""
        if image.to_scanner is None or self.ndim > image.ndim:
            return self
        corners = image.to_index(self.to_world(np.eye(4, 3))[:, -self.ndim :], self.unit)
        matrix = np.eye(4)
        matrix[:3] = np.vstack([corners[:3] - corners[3], corners[3]]).T
        matrix[0, 0] = matrix[0, 0] or 1  # a flat image keeps the scan's thickness
        return replace(self, to_scanner=image.to_scanner @ matrix)


def in_space(points: Array) -> Array:
    """(..., 3), with zeros for a missing z."""
    return np.concatenate([np.zeros((*points.shape[:-1], 3 - points.shape[-1])), points], -1)


def _roles(
    ndim: int,
    labels: Any = (),
    time: int | None = None,
    channel: int | None = None,
    spatial: tuple[int, ...] = (),
) -> dict[str, int]:
    """Axes that nothing names are x, y, z, t and c, from the last. Those in `spatial` are space."""
    named = {"t": time, "c": channel}
    for name, spellings in (("t", TIME_LABELS), ("c", CHANNEL_LABELS)):
        if named[name] is None:
            found = (axis for axis, label in enumerate(labels) if str(label).lower() in spellings)
            named[name] = next((axis for axis in found if axis not in spatial), None)
    axes = {name: axis % ndim for name, axis in named.items() if axis is not None}
    free = [axis for axis in reversed(range(ndim)) if axis not in (*axes.values(), *spatial)]
    space = sorted([*spatial, *free][:3])
    rest = [axis for axis in free if axis not in space]
    unused = [name for name in "tc" if name not in axes]
    if len(space) < 2 or len(rest) > len(unused):
        raise InputError(
            f"Only 2-D and 3-D data, with frames and channels, can be exported; got {ndim} axes."
        )
    return axes | dict(zip(unused, rest, strict=False)) | dict(zip(SPACE[-len(space) :], space, strict=True))


def _transform_of(
    grid: Grid, frame: Frame | None, time: int | None
) -> tuple[dict[str, int], Array, Array, Any]:
    """The arguments of `_of_transform`, for all the axes of the grid's source."""
    stated, last = grid.placement or {}, max(grid.axes[-1], time or 0)
    ndim = len(grid.position) if stated else last + 1  # an array's colours come after its spatial axes
    labels, channel = stated.get("axis_labels", ()), None
    if ndim - 1 > last and labels[-1] != "x" and (grid.position[-1] or 0) < MOST_CHANNELS:
        channel = ndim - 1  # a grid does not say whether a last axis is channels or was cut across
    if frame and frame.ndim == ndim:
        time = frame.time_axis if time is None and frame.time_axis not in grid.axes else time
        channel = frame.channel_axis if frame.channel_axis not in (None, *grid.axes) else channel
    flips = np.where(np.diag(stated.get("rotate", np.eye(ndim))) < 0, -1.0, 1.0)
    steps = np.diag(flips * stated.get("scale", 1))
    starts = np.array(stated.get("translate", np.zeros(ndim)), float)
    units = np.array(stated.get("units", (UNCALIBRATED,) * ndim), object)
    own = list(grid.axes)
    steps[np.ix_(own, own)], starts[own], units[own] = (
        grid.basis @ grid.metric,
        grid.origin @ grid.metric,
        grid.unit,
    )
    return _roles(ndim, labels, time, channel, grid.axes), steps, starts, units


def _of_transform(axes: dict[str, int], steps: Array, starts: Array, units: Any) -> Place:
    space = [axes[name] for name in SPACE if name in axes]
    n, unit = len(space), unit_name(units[space[-1]])
    ratios = np.array([length_ratio(units[axis], unit) for axis in space])
    basis, origin = np.eye(3), in_space(starts[space] * ratios)
    basis[-n:, -n:] = steps[np.ix_(space, space)] * ratios
    if n == 2:  # a flat image is as thick as a pixel is wide
        basis[0, 0] = np.linalg.norm(basis[2])
    seconds = SECONDS.get(unit_name(units[axes["t"]])) if "t" in axes else None
    interval = seconds * abs(float(steps[axes["t"], axes["t"]])) if seconds else None
    return Place(axes, basis, origin, unit, interval=interval)

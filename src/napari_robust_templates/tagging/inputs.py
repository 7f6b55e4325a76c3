"""Check a tagged series, and split a stack into slices."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_index
from ..core.grid import Grid
from ..core.images import axis_role, is_layer, layer_frame, open_image, pixels_of, unit_ratios

MOST_FRAMES, MOST_SLICES, MOST_SIDE, LEAST_SIDE = 200, 64, 2048, 24
MOST_VALUES = 2**27  # in one slice
_MOST_GROWTH = 1e6  # over the first frame's range; single precision would overflow on its powers


class Cine:
    """One tagged series: frames of a slice, or of a stack. The last two axes are the image's."""

    def __init__(self, image: Any, spacing: Any, time_axis: int | None, name: str) -> None:
        self.image, self.spacing, self.name, self.data = image, spacing, name, pixels_of(image, name)
        shape = tuple(self.data.shape)
        if getattr(image, "rgb", False) or axis_role(image, "channel_axis") is not None:
            raise InputError(f"{name} must be grey, but has colours or channels; give one of them.")
        if len(shape) not in (3, 4):
            hint = "a single frame shows no motion" if len(shape) == 2 else f"got shape {shape}"
            raise InputError(f"{name} must be (frames, rows, columns), or have slices in front; {hint}.")
        axis = axis_role(image, "time_axis") if time_axis is None else time_axis
        self.time_axis = whole_index(-3 if axis is None else axis, len(shape), "time_axis")
        if self.time_axis >= len(shape) - 2:
            raise InputError(f"time_axis must come before the rows and columns; got {time_axis}.")
        self.stacked, self.shape = len(shape) == 4, shape[-2:]
        self.frames, self.slices = shape[self.time_axis], shape[1 - self.time_axis] if self.stacked else 1
        if self.frames < 2:
            raise InputError(f"{name} has a single frame, which shows no motion.")
        if not LEAST_SIDE <= min(self.shape) <= max(self.shape) <= MOST_SIDE:
            raise InputError(
                f"{name}: frames must be {LEAST_SIDE} to {MOST_SIDE} pixels a side; got {self.shape}."
            )
        if (
            self.frames > MOST_FRAMES
            or not 0 < self.slices <= MOST_SLICES
            or self.frames * np.prod(self.shape) > MOST_VALUES
        ):
            raise InputError(
                f"{name} may have {MOST_FRAMES} frames, {MOST_SLICES} slices and {MOST_VALUES:,} values in a "
                f"slice; got shape {shape}."
            )

    def paired(self, second: Any) -> Cine:
        """The other series of a line-tagged pair, whose axes are the same."""
        shape, found = tuple(self.data.shape), tuple(pixels_of(second, "second").shape)
        if found != shape:
            raise InputError(f"second must have cine's shape, {shape}; got {found}.")
        return Cine(second, self.spacing, self.time_axis, "second")

    def grid(self, number: int) -> Grid:
        plane = {1 - self.time_axis: number} if self.stacked else None
        return open_image(self.image, 2, self.spacing, time_axis=self.time_axis, frame=0, plane=plane).grid

    def of_slice(self, data: Any, number: int) -> Array:
        return np.asarray(data[(slice(None),) * (1 - self.time_axis) + (number,)] if self.stacked else data)

    def read(self, number: int) -> Array:
        """One slice's frames, in single precision and in units of the first frame's range."""
        frames = self.of_slice(self.data, number)
        if np.ma.is_masked(self.data) or (frames.dtype.kind == "f" and not np.isfinite(frames).all()):
            raise InputError(f"{self.name} must be finite, but holds NaN, infinity or masked values.")
        low, high = float(frames[0].min()), float(frames[0].max())
        values = np.subtract(frames, low, dtype=np.float32 if frames.itemsize <= 2 else float, order="C")
        values /= high - low or 1
        if max(values.max(), -values.min()) > _MOST_GROWTH and high > low:
            raise InputError(
                f"{self.name}: the first frame is blank beside the others; it must show the tags."
            )
        return values.astype(np.float32, copy=False)

    def times(self, given: Any) -> tuple[Array, str]:
        """Each frame's time after the first, and their unit."""
        given = axis_role(self.image, "frame_times") if given is None else given
        given = self._seconds_apart() if given is None else given
        if given is None:
            return np.arange(self.frames, dtype=float), "frame"
        times = finite_array(given, "frame_times")
        times = times * np.arange(self.frames) if not times.ndim else times
        if times.shape != (self.frames,) or not (np.diff(times) > 0).all():
            raise InputError(
                f"frame_times must be the seconds between frames, or {self.frames} rising times."
            )
        return times - times[0], "s"

    def _seconds_apart(self) -> float | None:
        """From a layer whose time axis has a unit of time."""
        unit = self.image.units[self.time_axis] if is_layer(self.image) else None
        if not (hasattr(unit, "is_compatible_with") and unit.is_compatible_with("s")):  # type: ignore[union-attr]
            return None
        return float(abs(self.image.scale[self.time_axis]) * unit_ratios([unit], ["s"])[0])

    def index_of(self, layer: Any, axis: int) -> Array | None:
        """Along one of the cine's leading axes, where each of a layer's points or shapes lies.

        None if the layer lacks that axis, so that napari shows it all along.
        """
        axis -= len(self.data.shape)
        if layer.ndim < -axis:
            return None
        places = np.array([layer.data_to_world(np.atleast_2d(item)[0])[axis] for item in layer.data])
        if is_layer(self.image):
            basis, origin = layer_frame(self.image)
            places = places * unit_ratios(layer.units, self.image.units)[axis]
            places = (places - origin[axis]) / basis[axis, axis]
        return np.rint(places)

    def slices_of(self, layer: Any) -> Array | None:
        return self.index_of(layer, 1 - self.time_axis) if self.stacked else None

"""One channel, as the solver sees it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError, check_size
from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.storage import Stored
from .scales import some
from .territories import eroded

MOST_PIXELS = 2**28
FEWEST_PIXELS = {2: 8, 3: 5}  # along an axis
_SPIKE, _LONE = 12.0, 0.08  # noise deviations above its neighbours; and their height, as a share of its own


@dataclass(frozen=True, eq=False)
class Picture(Stored):
    """`pixels` are float32 and (z, y, x).

    They run from 0 to 1 with the objects bright, and are 0 if not `seen`.
    """

    pixels: Array
    seen: Array
    zero: float  # the image's value at 0
    unit: float  # its change from 0 to 1; negative for dark objects
    grid: Grid

    @property
    def ndim(self) -> int:
        return self.grid.ndim

    @cached_property
    def pixel(self) -> float:
        """The least spacing: the unit of every length within this package."""
        return float(self.grid.spacing.min())

    @cached_property
    def steps(self) -> Array:
        return np.append(np.ones(3 - self.ndim), (self.grid.spacing / self.pixel).round(9))

    def widths(self, length: float) -> Array:
        """A length in pixels along each axis, for a filter."""
        return np.where(np.greater(self.pixels.shape, 1), np.maximum(length / self.steps, 0.5), 0)

    def shown(self, image: Array) -> Array:
        """In the shape of the user's image."""
        return image.reshape(self.grid.shape)

    def values(self, levels: Array) -> Array:
        return np.asarray(self.zero + self.unit * levels)


def read_picture(source: ImageSource, dark: bool = False) -> Picture:
    grid = source.grid
    if len(source.channels) > 1:
        raise InputError(
            f"image has {len(source.channels)} channels; choose one, as in channel=0. Segment "
            "each on its own, "
            "and compare them with colocalise."
        )
    if min(grid.shape) < FEWEST_PIXELS[grid.ndim]:
        raise InputError(
            f"image must have at least {FEWEST_PIXELS[grid.ndim]} pixels along each spatial axis; got "
            f"{grid.shape}. "
            "If an axis holds channels or colours, name it with channel_axis."
        )
    check_size(grid.shape, MOST_PIXELS, "image", "pixels", "Crop or bin it.")
    raw = source.read(tuple(slice(0, side) for side in grid.shape)).reshape((1, *grid.shape)[-3:])
    if raw.dtype == bool:  # which has no quantiles
        raw = raw.astype(np.uint8)
    seen = np.isfinite(raw)
    if not seen.any():
        raise InputError("image has no data: every pixel is NaN.")
    seen &= ~_padding(raw, seen)
    pixels = np.zeros(raw.shape, np.float32)
    low, high = float(raw[seen].min()), float(raw[seen].max())
    if low == high:
        raise InputError(f"image is constant (every pixel is {low:g}).")
    zero, unit = (high, low - high) if dark else (low, high - low)
    for plane, own, known in zip(pixels, raw, seen, strict=True):  # in double precision, without a large copy
        np.copyto(plane, (own.astype(float) - zero) / unit, where=known)
    return Picture(pixels, seen, zero, unit, grid)


def _padding(raw: Array, seen: Array) -> Array:
    """The zeros that registration or a mask leaves.

    Unlike a dark background, they end in an unblurred step.
    """
    zeros = raw == 0
    if not eroded(zeros).any() or not len(rest := some(raw[seen & ~zeros])):
        return np.zeros_like(zeros)
    rim, (low, high) = raw[~eroded(~zeros) & ~zeros & seen], np.quantile(rest, [0.25, 0.75])
    apart = len(rim) and 0 < 0.5 * high < low < high and np.quantile(rim, 0.25) > 0.7 * low
    return (
        zeros
        if apart and np.quantile(rest, 0.01) > 0.3 * low and len(np.unique(rest)) > 8
        else np.zeros_like(zeros)
    )


def without_spikes(picture: Picture, noise: float) -> Picture:
    """With hot pixels missing, and scaled again. They are sharper than any blur would let a spot be."""
    pixels, seen = picture.pixels, picture.seen.copy()
    middle = pixels[:, 1:-1, 1:-1]
    around = np.maximum(pixels[:, :-2, 1:-1], pixels[:, 2:, 1:-1])
    around = np.maximum(np.maximum(around, pixels[:, 1:-1, :-2], out=around), pixels[:, 1:-1, 2:], out=around)
    z, y, x = np.nonzero(middle - around > _SPIKE * noise)
    corners = np.median([pixels[z, y + dy, x + dx] for dy in (0, 2) for dx in (0, 2)], 0)
    lone = around[z, y, x] - corners < _LONE * (middle[z, y, x] - corners) + 2 * noise
    seen[z[lone], y[lone] + 1, x[lone] + 1] = False
    if not lone.any() or not (top := float(pixels.max(where=seen, initial=0))):
        return picture
    return Picture(pixels * seen / np.float32(top), seen, picture.zero, picture.unit * top, picture.grid)

"""An image's edges as points, to fit shapes to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import open_image
from ..core.options import Options, option
from .pyramid import read_pixels

_LEAST_BLUR = 0.7  # in each axis's own pixels
_ABOVE_NOISE = 3.5  # times the median slope, which is over four standard deviations of a 2-D image's noise
_MOST_SAMPLES = 2**20  # that set the threshold


@dataclass(frozen=True)
class EdgeOptions(Options):
    smoothing: float = option(
        2.0,
        "The blur before edges are sought, in the finest pixels. More ignores texture.",
        between=(0.7, 50),
    )


@dataclass(frozen=True, eq=False, repr=False)
class EdgePoints:
    """Stands for a Points layer, so that a fit has the image's unit. `np.asarray` gives the points."""

    data: Array  # (n, ndim), in the world
    units: tuple[str, ...]
    symbol = "disc"  # by which a Points layer is known

    def __repr__(self) -> str:
        return f"<EdgePoints: {len(self)} in {self.ndim}-D>"

    def __len__(self) -> int:
        return len(self.data)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.data, dtype, copy=copy)

    @property
    def ndim(self) -> int:
        return len(self.units)

    def data_to_world(self, position: Array) -> Array:
        return position


def edge_points(
    image: Any,
    smoothing: float = EdgeOptions.smoothing,
    *,
    spacing: Any = None,
    channel_axis: int | None = None,
    channels: Sequence[int] | int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
) -> EdgePoints:
    """Where a 2-D or 3-D image is steepest, to a fraction of a pixel, in world coordinates.

    The threshold comes from the image: above its noise, and above half of Otsu's split of its slopes.
    smoothing: the blur's standard deviation, in the finest pixels. More ignores texture, but shrinks curves.
    Channels are averaged. The other arguments are as for `fit_template`.
    """
    options = EdgeOptions(smoothing)
    source = open_image(image, None, spacing, channel_axis, channels, time_axis, frame, plane)
    grid = source.grid
    slopes, strength = _slopes(read_pixels(source, "image"), grid, options.smoothing)
    strong = strength > _threshold(strength)
    index = np.argwhere(strong[(slice(1, -1),) * grid.ndim]) + 1
    # Devernay's peak: along the axis that crosses the edge most squarely, so that nothing is interpolated.
    step = np.eye(grid.ndim, dtype=int)[abs(slopes[:, *index.T]).argmax(0)]
    before, here, after = (strength[*(index + way * step).T] for way in (-1, 0, 1))
    if not (peak := (here > before) & (here >= after)).any():
        raise InputError("image: it has no edges that stand out from its noise.")
    shift = (before - after)[peak] / (2 * ((before - here) + (after - here))[peak])
    units = [grid.placement["units"][axis] if grid.placement else grid.unit for axis in grid.axes]
    return EdgePoints(grid.to_world(index[peak] + shift[:, None] * step[peak]), tuple(units))


def _slopes(pixels: Array, grid: Grid, smoothing: float) -> tuple[Array, Array]:
    """The gradient by index, and its length in the world. Both are NaN near a missing pixel."""
    low, high = np.fmin.reduce(pixels, None), np.fmax.reduce(pixels, None)
    pixels = ((pixels - low) / (high - low or 1)).astype(np.float32)  # an offset would swamp float32
    blur = np.maximum(smoothing * grid.spacing.min() / grid.spacing, _LEAST_BLUR)
    orders = np.eye(grid.ndim, dtype=int).tolist()
    slopes = np.array([ndimage.gaussian_filter(pixels, blur, order, mode="nearest") for order in orders])
    to_world = (grid.spacing.min() * grid.inverse).astype(np.float32)
    return slopes, np.sqrt(sum(np.tensordot(row, slopes, 1) ** 2 for row in to_world))


def _threshold(strength: Array) -> float:
    from skimage.filters import threshold_otsu

    some = strength.ravel()[:: strength.size // _MOST_SAMPLES | 1]
    if not len(some := some[np.isfinite(some)].astype(float)):
        return np.inf
    # Otsu's is too high for the fainter of two objects; the floor is above the rounding of a ramp.
    return max(_ABOVE_NOISE * float(np.median(some)), float(threshold_otsu(some)) / 2, 1e-5)

"""A crop of an image, read in small blocks that follow a shape, at any resolution."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.blocks import sample_blocks
from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.pixels import block_means
from ..shapes.mesh import lift
from ..shapes.placing import outside_the_image
from ..shapes.template import Pose


class Picture:
    """Coordinates are true lengths: world coordinates times the grid's metric."""

    def __init__(self, crop: Array, grid: Grid, corner: Array) -> None:
        known: Array = np.asarray(np.isfinite(crop).all(0))
        if not known.any():
            raise InputError("image has no data round the template: every pixel there is NaN.")
        self.channels = [_standard(channel, known) for channel in crop]
        if not any(channel.any() for channel in self.channels):
            raise InputError(f"image is constant round the template (every pixel is {crop[0][known][0]:g}).")
        self.known: Array = known
        self.spacing, self.given = grid.spacing, len(crop)
        self._index = Pose(grid.to_index(np.zeros(grid.ndim)) - corner, grid.inverse_metric @ grid.inverse)
        self._levels: dict[tuple[int, int], tuple[Array, Array]] = {}
        self._derived: dict[object, int] = {}

    def index(self, points: Array) -> Array:
        return self._index(points)

    def shows(self, points: Array) -> Array:
        """Whether each point lies on a pixel that has a value."""
        index = np.rint(self.index(points))
        within: Any = ((index >= 0) & (index < self.known.shape)).all(1)
        return np.asarray(within & self.known[tuple((index * within[:, None]).astype(int).T)])

    def derived(self, key: object, make: Callable[[Picture], Array]) -> int:
        """The number of a further channel, which is made on first use."""
        if key not in self._derived:
            self.channels.append(make(self).astype(np.float32))
            self._derived[key] = len(self.channels) - 1
        return self._derived[key]

    def blocks(
        self, channel: int, centres: Array, strides: Array, shape: tuple[int, ...], step: float
    ) -> Array:
        """(sites, *shape) samples, `strides` (sites, ndim, ndim) apart, blurred to suit `step`."""
        ndim = len(shape)
        pixels, factors = self._level(channel, step)
        steps = np.zeros((len(centres), 3, 3))
        steps[:, -ndim:, -ndim:] = strides @ (self._index.matrix / factors)
        corners = (
            lift((self.index(centres) - (factors - 1) / 2) / factors)
            - lift(np.subtract(shape, 1) / 2) @ steps
        )
        out = np.empty((len(centres), *(1, *shape)[-3:]), np.float32)
        sample_blocks(pixels, corners, steps, out)
        return out.reshape(len(centres), *shape)

    def _level(self, channel: int, step: float) -> tuple[Array, Array]:
        from scipy.ndimage import gaussian_filter

        rung = max(round(2 * math.log2(step / self.spacing.min())), 0)
        if (channel, rung) not in self._levels:
            pixels, widths = self.channels[channel], 2 ** (rung / 2) * self.spacing.min() / self.spacing
            factors = np.maximum(np.minimum(widths // 1.9, np.array(pixels.shape) // 2), 1).astype(int)
            if (factors > 1).any():
                pixels = block_means(pixels, factors)
            blur = 0.45 * np.sqrt(np.maximum((widths / factors) ** 2 - 1, 0))
            pixels = gaussian_filter(pixels, blur, mode="nearest", truncate=3) if blur.any() else pixels
            self._levels[channel, rung] = (
                np.ascontiguousarray(pixels).reshape((1, *pixels.shape)[-3:]),
                factors,
            )
        return self._levels[channel, rung]


def _standard(channel: Array, known: Array) -> Array:
    """Free of gain and offset. Hot pixels are cut down, and missing ones take the median."""
    values = channel.ravel() if known.all() else channel[known]
    some = values[:: len(values) // 50_000 * 2 + 1].astype(float)
    low, middle, high = np.quantile(some, [0.002, 0.5, 0.998])
    if high == low:
        low, high = float(values.min()), float(values.max())
    scaled = ((channel - middle) / (high - low or 1.0)).astype(np.float32)
    scaled[~known] = 0
    return scaled.clip(-1.5, 1.5, out=scaled)


def read_picture(
    source: ImageSource, pose: Pose, points: Array, reach: float
) -> tuple[Picture, Array, Array]:
    """All that a search within `reach` sizes of these posed points can use; also its crop and its corner."""
    grid = source.grid
    to_index = grid.inverse_metric @ grid.inverse
    centre = pose.centre @ to_index + grid.to_index(np.zeros(grid.ndim))
    per_size = np.linalg.norm(pose.matrix @ to_index, axis=0)
    radius = np.linalg.norm(points, axis=1).max()
    if (centre + radius * per_size < 0).any() or (centre - radius * per_size > grid.shape).any():
        raise outside_the_image(grid.to_world(centre), grid)
    if per_size.max() < 1 or (per_size > 3 * np.array(grid.shape)).all():
        raise InputError(
            f"template is {2 * radius * per_size.max():.3g} pixels across, which cannot be right; "
            "is the image's spacing in the same unit as the model's?"
        )
    margin = (1.2 * radius + 0.7 * reach + 0.5) * per_size + 8
    window = grid.window(centre - margin, centre + margin)
    crop, corner = source.read(window), np.array([part.start for part in window])
    return Picture(crop, grid, corner), crop, corner

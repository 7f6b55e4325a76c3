"""The crop round a template, in the working frame that the fit uses.

Working coordinates are (z, y, x) from the crop's first pixel, in units of the finest pixel spacing.
Intensities run from 0 to 1. So nothing later depends on the unit of length, the gain or the offset.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.pixels import known_block_means
from ..core.rays import sample_rays
from ..core.rotations import cayley_rotation, growth_of
from ..shapes.lattice import Lattice
from ..shapes.mesh import lift
from ..shapes.placing import outside_the_image
from ..shapes.template import Template
from .channels import distinct_channels, independence
from .spikes import drop_spikes

_MARGIN_RADII, _MARGIN_PIXELS = 1.1, 10
_BLOCK = 2**13
_LEAST_RADIUS = 1.0  # pixels


@dataclass(frozen=True)
class Placement:
    """A lattice posed in the working frame. A vertex moved by u radii lies at base + u · fibre."""

    lattice: Lattice
    centre: Array
    matrix: Array
    radius: float
    swell: Array | None = None  # (n, 1) factors on a round lattice's radii, which make it any star's shape

    @cached_property
    def cells(self) -> Array:
        """Facing outwards, also where the image's axes mirror the world's."""
        cells = self.lattice.cells
        return cells if np.linalg.det(self.matrix) > 0 else np.ascontiguousarray(cells[:, ::-1])

    @cached_property
    def base(self) -> Array:
        return np.asarray(self._swollen(self.lattice.points) @ self.matrix + self.centre)

    @cached_property
    def fibres(self) -> Array:
        return np.asarray(self._swollen(self.lattice.directions) @ self.matrix)

    def _swollen(self, vectors: Array) -> Array:
        return vectors if self.swell is None else vectors * self.swell

    def outline(self, coefficients: Array) -> Array:
        return np.asarray(self.base + self.fibres * (self.lattice.basis @ coefficients)[:, None])

    def shifted(self, motion: Array) -> Placement:
        """After a shift, an enlargement and turns, in the order of `Lattice.motions`."""
        ndim = self.lattice.ndim
        growth = min(max(1 + float(motion[ndim]), 0.3), 3.0)
        matrix = growth * self.matrix
        if motion[ndim + 1 :].any():
            z, y, x = (*motion[ndim + 1 :] / growth, 0, 0)[:3]  # about each axis
            matrix = cayley_rotation(np.array([x, -y, z])) @ matrix
        centre = self.centre + motion[:ndim] @ self.matrix[-ndim:]
        return Placement(self.lattice, centre, matrix, self.radius * growth, self.swell)


@dataclass(frozen=True)
class Scene:
    pixels: Array  # (channels, z, y, x) float32; NaN where missing
    step: Array  # (3,) the pixel spacing
    first: Array  # (3,) where the first pixel lies
    ranges: Array  # (channels, 2) the image's values that became 0 and 1
    independence: Array  # (channels,) the share of each one's evidence that counts
    to_working: Array  # working = (world - anchor) @ to_working, on the last ndim coordinates
    to_world_matrix: Array
    anchor: Array
    unit: float  # the true length of one working unit
    channels: Array  # which of the crop's channels these are
    taken: Scene | None = None  # 1 where another object lies, which the search does not enter

    def from_world(self, points: Array) -> Array:
        return lift((points - self.anchor) @ self.to_working)

    def to_world(self, points: Array) -> Array:
        return np.asarray(points[..., -len(self.anchor) :] @ self.to_world_matrix + self.anchor)

    def place(self, template: Template, lattice: Lattice) -> Placement:
        matrix = np.eye(3)
        matrix[-template.ndim :, -template.ndim :] = template.pose.matrix @ self.to_working
        return Placement(lattice, self.from_world(template.centre), matrix, self.radius(template))

    def channel(self, number: int) -> Scene:
        own = slice(number, number + 1)
        return replace(
            self, pixels=self.pixels[own], ranges=self.ranges[own], independence=self.independence[own]
        )

    def radius(self, template: Template) -> float:
        return float(growth_of(template.pose.matrix @ self.to_working))

    def profiles(self, starts: Array, strides: Array, length: int, groups: Array, count: int) -> Array:
        """(channels, count, length) samples along rays; see `sample_rays`."""
        starts, strides = (starts - self.first) / self.step, strides / self.step
        return np.array(
            [sample_rays(channel, starts, strides, length, groups, count) for channel in self.pixels]
        )

    def binned(self, size: float) -> Scene:
        """With pixels averaged into blocks no wider than `size`, for a search that takes long strides."""
        if size < 2:
            return self
        shape = np.array(self.pixels.shape[1:])
        factors = np.maximum(np.minimum(size // self.step, shape // 4), 1).astype(int)
        means = known_block_means(self.pixels, factors)
        first = self.first + self.step * (factors - 1) / 2
        return replace(self, pixels=means, step=self.step * factors, first=first)


def window_for(grid: Grid, template: Template, pins: Array, reach: float) -> tuple[slice, ...]:
    """All the pixels that a fit of `template` can use."""
    index = grid.to_index(template.vertices)
    low, high = index.min(0), index.max(0)
    if (high < -0.5).any() or (low > np.subtract(grid.shape, 0.5)).any():
        raise outside_the_image(template.centre, grid)
    extent = np.sqrt(((template.pose.matrix @ grid.inverse) ** 2).sum(0))
    if extent.max() < _LEAST_RADIUS:
        raise InputError(
            f"template is too small: its radius is {extent.max():.2g} pixels, and at least 1 is needed."
        )
    if (low < 0).all() and (high > grid.shape).all() and (extent > np.multiply(grid.shape, 2)).any():
        raise InputError(
            "template is far larger than the image; is its radius in the image's physical units?"
        )
    if len(pins):
        pinned = grid.to_index(pins)
        if ((pinned < low - 2 * extent) | (pinned > high + 2 * extent)).any():
            raise InputError("pins must lie within two radii of the template; move the template or the pin.")
        low, high = np.minimum(low, pinned.min(0)), np.maximum(high, pinned.max(0))
    margin = max(_MARGIN_RADII, reach + 0.35) * extent + _MARGIN_PIXELS
    return grid.window(low - margin, high + margin)


def make_scene(crop: Array, grid: Grid, window: tuple[slice, ...]) -> Scene:
    values = crop.reshape(len(crop), -1)
    if crop.dtype.kind == "f" and not np.isfinite(values).all():
        values = np.where(np.isfinite(values), values, np.nan)
    ranges = np.array([np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)], float).T
    if np.isnan(ranges).all():
        raise InputError("image has no data round the template: every pixel there is NaN.")
    spans = ranges[:, 1] - ranges[:, 0]
    if not (spans > 0).any():
        raise InputError(f"image is constant round the template (every pixel is {np.nanmax(ranges):g}).")
    pixels = np.empty((int((spans > 0).sum()), values.shape[1]), np.float32)
    for row, channel in zip(
        pixels, np.flatnonzero(spans > 0), strict=True
    ):  # a constant channel says nothing
        for part in range(0, len(row), _BLOCK):  # in double precision, without a copy of a large crop
            block = values[channel, part : part + _BLOCK].astype(float)
            block -= ranges[channel, 0]
            block *= 1 / spans[channel]
            row[part : part + _BLOCK] = block
        drop_spikes(row.reshape(crop.shape[1:]))
    channels, pixels = np.flatnonzero(spans > 0), pixels.reshape(len(pixels), *(1, *crop.shape[1:])[-3:])
    if len(distinct := distinct_channels(pixels)) < len(pixels):
        channels, pixels = channels[distinct], pixels[distinct]
    unit = float(grid.spacing.min())
    step = np.ones(3)
    step[-grid.ndim :] = grid.spacing / unit
    return Scene(
        pixels,
        step,
        np.zeros(3),
        ranges[channels],
        independence(pixels),
        grid.inverse * step[-grid.ndim :],
        grid.basis / step[-grid.ndim :, None],
        grid.to_world(np.array([part.start for part in window])),
        unit,
        channels,
    )

"""Walls as radii about a centre, and the image along those radii."""

import numpy as np

from ..core.errors import Array
from ..core.rays import sample_rays
from ..shapes.mesh import lift

RAYS = 64
ANGLES = 2 * np.pi * np.arange(RAYS) / RAYS
DIRECTIONS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
_WAVES = np.arange(1, 7)
BASIS = np.column_stack([np.ones(RAYS), np.cos(ANGLES[:, None] * _WAVES), np.sin(ANGLES[:, None] * _WAVES)])
# A pressurised chamber is nearly elliptical: each wave's typical height, as a share of the radius.
_SPREADS = np.r_[10.0, np.tile(np.where(_WAVES == 1, 0.3, 0.5 / _WAVES**3), 2)]
_PIN_WIDTH = 0.5  # radians


def points_of(centres: Array, radii: Array) -> Array:
    return np.asarray(centres[..., None, :] + radii[..., None] * DIRECTIONS)


def polar(points: Array, centre: Array) -> tuple[Array, Array]:
    rows, columns = (points - centre).T
    return np.hypot(rows, columns), np.arctan2(columns, rows)


def radii_of(points: Array, centre: Array) -> Array:
    """Of an outline that is star-shaped about `centre`."""
    distances, angles = polar(points, centre)
    return np.asarray(np.interp(ANGLES, angles, distances, period=2 * np.pi))


def size_of(radii: Array) -> Array:
    """The radius of the disc with the same area."""
    return np.asarray(np.sqrt((radii**2).mean(-1)))


def smooth_ring(radii: Array, precision: Array) -> Array:
    """The most probable wall, given each radius with that precision."""
    prior = (_SPREADS * radii.mean()) ** -2.0
    weighted = BASIS.T * (precision + 1e-3 * prior[1])
    return np.asarray(BASIS @ np.linalg.solve(weighted @ BASIS + np.diag(prior), weighted @ radii))


def through_pins(radii: Array, centre: Array, pins: Array) -> Array:
    """The wall, bent locally so that it passes through the (k, 2) pins."""
    if not len(pins):
        return radii
    distances, angles = polar(pins, centre)
    bumps, among = (np.exp((np.cos(own[:, None] - angles) - 1) / _PIN_WIDTH**2) for own in (ANGLES, angles))
    misses = distances - np.interp(angles, ANGLES, radii, period=2 * np.pi)
    return np.asarray(radii + bumps @ np.linalg.solve(among + 1e-3 * np.eye(len(pins)), misses))


def profiles(plane: Array, spacing: Array, centre: Array, first: Array, stride: float, count: int) -> Array:
    """(RAYS, count) values outwards from the radii `first`. A ray with no data is NaN."""
    starts, strides = lift(points_of(centre, first) / spacing), lift(stride * DIRECTIONS / spacing)
    return sample_rays(plane[None], starts, strides, count, np.arange(RAYS), RAYS)


def along(values: Array, places: Array) -> Array:
    """Each row of `values`, interpolated at its row of fractional indices."""
    places = places.clip(0, values.shape[-1] - 1.001)
    whole = places.astype(int)
    before, after = np.take_along_axis(values, whole, -1), np.take_along_axis(values, whole + 1, -1)
    return np.asarray(before + (places - whole) * (after - before))

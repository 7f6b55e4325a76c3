"""Analytic shapes, simulated images of them, and scores of an outline against the truth.

A shape has `distance(points)`, signed and negative inside, which is exact to first order near its boundary.
Nothing here uses the package's own geometry.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special, stats


class Ellipsoid:
    """Also an ellipse, a disc or a ball. `degrees` turns it in the plane of the last two axes."""

    def __init__(self, centre, radii, degrees=0.0):
        self.centre = np.array(centre, float)
        self.radii, self.axes = radii * np.ones(len(centre)), np.eye(len(centre))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        self.axes[-2:, -2:] = [[cos, -sin], [sin, cos]]
        self.size = (np.pi if len(centre) == 2 else 4 * np.pi / 3) * self.radii.prod()

    def distance(self, points):
        unit = (points - self.centre) @ self.axes / self.radii + 1e-12
        length = np.linalg.norm(unit, axis=-1)
        return (length - 1) * length / np.linalg.norm(unit / self.radii, axis=-1)

    @property
    def perimeter(self):
        return 4 * self.radii.max() * special.ellipe(1 - (self.radii.min() / self.radii.max()) ** 2)


class Lobed:
    """r(θ) = radius · (1 + Σ a cos(kθ + φ)), from `waves` = {k: (a, φ)}."""

    def __init__(self, centre, radius, waves):
        self.centre, self.radius, self.waves = np.array(centre, float), radius, waves
        self.size = np.pi * radius**2 * (1 + sum(a**2 for a, _ in waves.values()) / 2)

    def distance(self, points):
        offset = points - self.centre
        angle, reach, slope = np.arctan2(offset[..., 1], offset[..., 0]), 1.0, 0.0
        for k, (a, phase) in self.waves.items():
            reach, slope = reach + a * np.cos(k * angle + phase), slope + a * k * np.sin(k * angle + phase)
        return (np.linalg.norm(offset, axis=-1) - self.radius * reach) * reach / np.hypot(reach, slope)


class Horseshoe:
    """Every point within `half_width` of a circular arc that spans ±`degrees`: a C with round ends."""

    def __init__(self, centre, radius, half_width, degrees):
        self.centre, self.radius, self.half_width = np.array(centre, float), radius, half_width
        self.span = np.radians(degrees)
        self.size = 4 * self.span * radius * half_width + np.pi * half_width**2

    def distance(self, points):
        offset = points - self.centre
        angle = np.arctan2(offset[..., 1], offset[..., 0]).clip(-self.span, self.span)
        return np.linalg.norm(offset - self.radius * directions(angle), axis=-1) - self.half_width

    def corners(self):
        arc, cap = np.linspace(-self.span, self.span, 30), np.linspace(0, np.pi, 8)[1:-1]
        spine = self.radius * directions(np.concatenate([arc, [arc[-1]] * 6, arc[::-1], [arc[0]] * 6]))
        outward = np.concatenate([arc, arc[-1] + cap, arc[::-1] + np.pi, arc[0] + np.pi + cap])
        return self.centre + spine + self.half_width * directions(outward)


@dataclass
class Hollow:
    outer: Ellipsoid
    inner: Ellipsoid

    @property
    def size(self):
        return self.outer.size - self.inner.size

    def distance(self, points):
        return np.maximum(self.outer.distance(points), -self.inner.distance(points))


@dataclass
class Membrane:
    """A thin sheet along another shape's boundary."""

    shape: object
    thickness: float = 1.5

    def distance(self, points):
        return abs(self.shape.distance(points)) - self.thickness / 2


def directions(angles):
    return np.stack([np.cos(angles), np.sin(angles)], -1)


def pixel_centres(size, spacing=1.0):
    return np.moveaxis(np.indices(size), 0, -1) * np.asarray(spacing, float)


def mask(shape, size, spacing=1.0):
    return shape.distance(pixel_centres(size, spacing)) < 0


def render(shape, size, blur=1.0, spacing=1.0, fine=3):
    """1 inside and 0 outside: drawn on a finer grid, blurred, and then averaged over each pixel.

    The blur knows nothing beyond the border, so to cut a shape off, crop the result.
    """
    spacing = spacing * np.ones(len(size))
    factors = np.round(fine * spacing / spacing.min()).astype(int)
    step = spacing / factors
    points = pixel_centres(size * factors, step) - (spacing - step) / 2
    cover = (0.5 - shape.distance(points) / step.max()).clip(0, 1)
    cover = ndimage.gaussian_filter(cover, blur / step, mode="nearest")
    return cover.reshape(np.column_stack([size, factors]).ravel()).mean(tuple(range(1, 2 * len(size), 2)))


def noisy(image, sigma=0.05, seed=0):
    return image + np.random.default_rng(seed).normal(0, sigma, image.shape)


def boundary_error(vertices, shape):
    """The mean distance of the vertices from the true boundary."""
    return abs(shape.distance(vertices)).mean()


def enclosed(vertices, cells):
    """The area or volume inside outward-facing cells, for one outline or a batch."""
    corners = (vertices - vertices.mean(-2, keepdims=True))[..., cells, :]
    return np.linalg.det(corners).sum(-1) / special.factorial(cells.shape[1])


def distance_to_curve(points, vertices, cells):
    """From each point to the nearest segment of a 2-D outline."""
    starts, sides = vertices[cells[:, 0]], vertices[cells[:, 1]] - vertices[cells[:, 0]]
    offsets = np.reshape(points, (-1, 1, 2)) - starts
    shares = ((offsets * sides).sum(-1) / (sides**2).sum(-1)).clip(0, 1)
    return np.linalg.norm(offsets - shares[..., None] * sides, axis=-1).min(1)


def curve_crosses_itself(vertices, cells):
    """Whether any two segments each have their ends on opposite sides of the other."""
    starts, ends = (vertices @ [1, 1j])[cells.T]
    sides = (ends - starts).conj()[:, None]
    straddles = (sides * (starts - starts[:, None])).imag * (sides * (ends - starts[:, None])).imag < 0
    adjacent = (cells[:, None, :, None] == cells[:, None]).any((2, 3))
    return bool((straddles & straddles.T & ~adjacent).any())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def fewest_hits(trials, level):
    """Calibrated intervals cover the truth less often than this in under one run in 500."""
    return stats.binom.ppf(0.002, trials, level)


def most_hits(trials, level):
    return stats.binom.isf(0.002, trials, level)


SIZE = (64, 72)
DISC = Ellipsoid((31.3, 36.6), 15)
BLOB = Lobed((31.3, 36.6), 15, {2: (0.08, 0.5), 3: (0.07, 2.0)})
VOLUME = (28, 30, 32)
BALL = Ellipsoid((13.6, 14.3, 15.8), 7)

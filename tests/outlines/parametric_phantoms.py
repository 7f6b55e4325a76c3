"""Analytic tubes and superquadrics for `phantoms.render`. Nothing here uses the package's own geometry."""

import numpy as np
from scipy.spatial import KDTree


class Worm:
    """Round sections along `line(t)`, of `radius(t)`, for t from 0 to 1, with round caps."""

    def __init__(self, line, radius):
        t = np.linspace(0, 1, 1500)
        self.line, self.radii = np.stack(line(t), 1), radius(t) * np.ones(len(t))
        self.along = np.append(0, np.linalg.norm(np.diff(self.line, axis=0), axis=1).cumsum())
        self.length = self.along[-1] + self.radii[0] + self.radii[-1]
        self.radius = np.trapezoid(self.radii, self.along) / self.along[-1]
        self._tree = KDTree(self.line)

    def distance(self, points):
        reach, nearest = self._tree.query(points, distance_upper_bound=self.radii.max() + 3)
        return np.minimum(reach, 1e3) - self.radii[np.minimum(nearest, len(self.radii) - 1)]

    def radii_near(self, points):
        return self.radii[self._tree.query(points)[1]]

    def clicks(self, count, miss, seed):
        """Points that each miss the line by `miss` radii, in a direction that drifts along it."""
        rng, ndim = np.random.default_rng(seed), self.line.shape[1]
        ways = rng.normal(size=ndim) + 0.5 * rng.normal(size=(count, ndim)).cumsum(0)
        ways /= np.linalg.norm(ways, axis=1)[:, None]
        rows = np.searchsorted(self.along, np.linspace(0, self.along[-1], count)).clip(0, len(self.line) - 1)
        return self.line[rows] + miss * self.radius * ways


class Brick:
    """A superellipse or superellipsoid. The columns of `axes` are its own."""

    def __init__(self, centre, radii, powers, axes, taper=0.0):
        self.centre, self.radii, self.powers = (
            np.array(centre, float),
            np.array(radii, float),
            np.ravel(powers),
        )
        self.axes, self.taper = axes, taper

    def _level(self, points):
        own = (points - self.centre) @ self.axes / self.radii
        rest = abs(own[..., 1:]) / np.maximum(1 + self.taper * own[..., :1], 0.1)
        p, q = self.powers[0], self.powers[-1]
        return (abs(own[..., 0]) ** p + (rest**q).sum(-1) ** (p / q)) ** (1 / p)

    def distance(self, points):
        level = self._level(points)
        slopes = [(self._level(points + 1e-5 * way) - level) / 1e-5 for way in np.eye(len(self.centre))]
        return (level - 1) / (np.linalg.norm(slopes, axis=0) + 1e-9)


def turned(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


# Each with the size of its image.
C_TUBE = Worm(lambda t: (45.2 + 28 * np.cos(5.2 * t), 44.6 + 28 * np.sin(5.2 * t)), lambda t: 5), (90, 90)
S_TUBE = (
    Worm(lambda t: (40.3 + 20 * np.sin(2 * np.pi * t), 20.4 + 110 * t), lambda t: 5 + 1.5 * np.cos(5 * t)),
    (80, 150),
)
HELIX = (
    Worm(
        lambda t: (10.3 + 24 * t, 21.2 + 11 * np.cos(8 * t), 21.6 + 11 * np.sin(8 * t)),
        lambda t: 3.2 + 0.8 * t,
    ),
    (45, 43, 43),
)

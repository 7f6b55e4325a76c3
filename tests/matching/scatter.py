"""Pairs of point sets whose true partners and warp are known. Lengths are in mean spacings."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Scatter:
    source: np.ndarray
    target: np.ndarray
    partner: np.ndarray  # each source point's row in the target, or -1
    warp: Callable

    @property
    def sets(self):
        return self.source, self.target

    @property
    def pairs(self):
        rows = np.flatnonzero(self.partner >= 0)
        return np.column_stack([rows, self.partner[rows]])

    def right(self, pairs):
        return self.partner[pairs[:, 0]] == pairs[:, 1]

    def f1(self, match):
        return 2 * self.right(match.pairs).sum() / (len(match.pairs) + len(self.pairs))

    def warp_error(self, warp):
        """The root-mean-square error of a coordinate, at the source points that have partners."""
        points = self.source[self.partner >= 0]
        return np.sqrt(np.mean((warp(points) - self.warp(points)) ** 2))


def turn(degrees, ndim=2):
    """A rotation matrix; in 3-D, about a skew axis."""
    axis = np.array([0, 0, 1] if ndim == 2 else [2 / 7, 3 / 7, 6 / 7])
    return Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()[:ndim, :ndim]


def uniform(count, ndim, rng):
    return rng.uniform(0, count ** (1 / ndim), (count, ndim))


def waves(points, rng, bend=0.02, matrix=None, shift=0.0):
    """Three waves, each `bend` of the points' extent high, then a linear map about their centre."""
    ndim, side, centre = points.shape[1], np.ptp(points, axis=0).max(), points.mean(0)
    numbers, heights = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in rng.normal(size=(2, 3, ndim)))
    numbers, phases = numbers * rng.uniform(3, 6, (3, 1)) / side, rng.uniform(0, 2 * np.pi, 3)
    matrix = np.eye(ndim) if matrix is None else matrix

    def warp(x):
        bent = x - centre + bend * side * np.sin((x - centre) @ numbers.T + phases) @ heights
        return bent @ matrix.T + centre + shift

    return warp


def observe(points, warp, rng, noise=0.04, missing=0.1, overlap=1.0):
    """Two shuffled views of the points. Each misses some, and `overlap` of each lies within the other."""
    moved = warp(points) + noise * rng.normal(size=points.shape)
    across = points[:, 0].argsort().argsort() / len(points)
    ours, theirs = (
        rng.permutation(np.flatnonzero((rng.random(len(points)) >= missing) & (x <= 1 / (2 - overlap))))
        for x in (across, 1 - across)
    )
    rows = np.full(len(points), -1)
    rows[theirs] = np.arange(len(theirs))
    return Scatter(points[ours], moved[theirs], rows[ours], warp)


def scatter(count=400, ndim=2, seed=0, *, bend=0.02, matrix=None, shift=0.0, **view):
    """Uniformly random points, so some lie much closer together than the mean spacing."""
    rng = np.random.default_rng(seed)
    points = uniform(count, ndim, rng)
    return observe(points, waves(points, rng, bend, matrix, shift), rng, **view)


def crowded(seed, ndim=2, count=600):
    """So noisy that many points have more than one likely partner."""
    return scatter(count, ndim, seed, noise=0.15 if ndim == 2 else 0.2, missing=0.15, bend=0.01)


def within_ellipses(points, centres, axes):
    """`axes` holds each ellipse's semi-axes as rows."""
    return (np.linalg.solve(axes.mT, (points - centres)[..., None]) ** 2).sum((1, 2)) <= 1

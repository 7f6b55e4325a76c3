"""Plate splines under the prior exp(-stiffness · bending energy), on a few hundred knots.

While every point is a knot, the posterior mean is the classic smoothing spline, but for a weak pull of its
affine part towards the pose.
"""

import numpy as np
from scipy.linalg import null_space

from ..core.errors import Array
from .linear import AffineWarp
from .linear_models import AffineBasis
from .plates import ClampedPlateWarp, PlateWarp, ThinPlateWarp, green_matrix
from .regression import Basis, Design, LinearFit, regress

MOST_KNOTS = 300
_SPARE_KNOTS = 60  # away from the points: without them, the warp would seem certain where there are no data
_BALL = 1.5  # its radius, over the distance to the farthest point
# Root-mean-square bends in the points' radii, and a weak log-normal belief about them.
_AMPLITUDES, _TYPICAL, _SPREAD = np.geomspace(1e-5, 10, 241), 0.1, 1.5


class PlateBasis(Basis):
    """An affine change of the pose, then bends of equal energy, from the broadest to the narrowest."""

    def __init__(self, points: Array, pose: AffineWarp, clamped: bool) -> None:
        self.affine, self.clamped = AffineBasis(points, pose), clamped
        self.centre, ndim = self.affine.centre, pose.ndim
        self.radius = _BALL * float(np.linalg.norm(points - self.centre, axis=1).max())
        self._knots = _knots((points - self.centre) / self.radius)
        self.knots = self.centre + self.radius * self._knots
        green, flat = (
            green_matrix(self._knots, self._knots, clamped),
            self.affine.features(self.knots, ndim + 1),
        )
        # A free plate has finite energy only if its weights have no net force or moment.
        allowed = np.eye(len(green)) if clamped else null_space(flat.T)
        values, vectors = np.linalg.eigh(allowed.T @ green @ allowed)
        kept = np.flatnonzero(values > 1e-11 * values[-1])[::-1]
        values, vectors = values[kept], allowed @ vectors[:, kept]
        vectors *= np.sign(np.cos(np.arange(len(green))) @ vectors)  # so that a seed fixes a draw
        self.shares = values / values.sum()  # of the mean square bend at the knots
        self._weights = vectors / np.sqrt(values * values.sum() / len(green))
        # Its tilt is free too, and is left to the affine part.
        self._tilts = np.linalg.lstsq(flat, green @ self._weights)[0] * (not clamped)

    def start(self, points: Array) -> Array:
        return self.affine.start(points)

    def features(self, points: Array, count: int) -> Array:
        flat = self.affine.features(points, count)
        bends = slice(count - flat.shape[1])
        green = green_matrix((points - self.centre) / self.radius, self._knots, self.clamped)
        return np.hstack([flat, green @ self._weights[:, bends] - flat @ self._tilts[:, bends]])

    def warp(self, coefficients: Array) -> PlateWarp:
        flat, bends = np.split(coefficients, [len(self._tilts)])
        linear = self.affine.warp(flat - self._tilts[:, : len(bends)] @ bends)
        kind = ClampedPlateWarp if self.clamped else ThinPlateWarp
        return kind(linear, self.centre, self.radius, self.knots, self._weights[:, : len(bends)] @ bends)


def _knots(points: Array) -> Array:
    """Well-spread points of these, then spare ones that fill the gaps in the unit ball."""
    spare = np.random.default_rng(0).uniform(-1, 1, (2000, points.shape[1]))
    knots: list[Array] = []
    for pool, count in ((points, MOST_KNOTS), (spare[(spare**2).sum(1) < 0.85], _SPARE_KNOTS)):
        columns, gaps = pool.T.copy(), np.full(len(pool), np.inf)
        for knot in knots:
            gaps = np.minimum(gaps, ((columns - knot[:, None]) ** 2).sum(0))
        for _ in range(count):
            if (widest := gaps.max()) < 1e-8:
                break
            knots.append(pool[(gaps >= widest * (1 - 1e-7)).argmax()])  # rounding must not break ties
            gaps = np.minimum(gaps, ((columns - knots[-1][:, None]) ** 2).sum(0))
    return np.array(knots)


class PlateModel:
    """`amplitude` is the prior's root-mean-square bend, in the points' radii."""

    def __init__(self, points: Array, pose: AffineWarp, clamped: bool) -> None:
        self.basis, self.amplitude = PlateBasis(points, pose, clamped), _TYPICAL
        self._starts = pose(points)
        self._features = self.basis.features(points, pose.ndim + 1 + len(self.basis.shares))

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> LinearFit:
        affine = self.basis.affine
        variance, flat = (self.amplitude * affine.scale) ** 2, affine.ndim + 1
        # Leave out the bends that together would add under a hundredth to a point's variance.
        left = np.cumsum(self.basis.shares[::-1]) * variance * precision.max()
        bends = min(max(int(np.count_nonzero(left > 0.01)), 8 * affine.ndim), len(left))
        prior, features = np.append(affine.pose_prior, [variance] * bends), self._features[:, : flat + bends]
        fit = regress(self.basis, self._starts, Design(features), prior, destinations, precision)
        if learn:
            self.amplitude = _best_amplitude(fit, flat, self.amplitude)
        return fit


def _best_amplitude(fit: LinearFit, flat: int, present: float) -> float:
    """By the exact marginal likelihood: along the posterior's own axes, the bends are independent."""
    root, means = (x / np.sqrt(fit.prior[-1]) for x in (fit.root[flat:, flat:], fit.coefficients[flat:]))
    variances, axes = np.linalg.eigh(root.T @ root)
    variances, ratios = variances.clip(1e-14, 1), (_AMPLITUDES[:, None] / present) ** 2
    factors, pulls = 1 + (1 / variances - 1) * ratios, ((axes.T @ means) ** 2).sum(1) / variances
    # Only the change from the present amplitude, whose own term is huge where the data are precise.
    scores = (ratios - 1) / factors @ pulls - means.shape[1] * np.log(factors).sum(1)
    return float(_AMPLITUDES[(scores - (np.log(_AMPLITUDES / _TYPICAL) / _SPREAD) ** 2).argmax()])

"""The most probable pose and shape, given where some vertices seem to lie.

Images, point clouds, pins and known landmarks all reduce to `Sightings`. Everything here is in the model's
own frame, which `pose` takes to the world.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of, rotation, turn_angle, turn_generators
from ..core.running import kernel
from ..robust.rho import Rho
from ..shapes.priors import FLAT_TOP_TILT, flat_top_cost
from ..shapes.template import Pose
from .deformation import Deformation


class Sightings(NamedTuple):
    """Vertex sites[r] lies gaps[r] ± spreads[r] from where it now is, along the unit directions[r]."""

    sites: Array
    directions: Array
    gaps: Array
    spreads: Array
    shares: Array  # how much of each is news: neighbours make the same mistakes
    tolerances: Array  # the scale at which the ρ-function judges each; infinite for one that is certain

    @classmethod
    def certain(cls, sites: Array, directions: Array, gaps: Array, spread: float) -> Sightings:
        ones = np.ones(len(sites))
        return cls(sites, directions, gaps, spread * ones, ones, np.inf * ones)

    @classmethod
    def of_points(cls, sites: Array, offsets: Array, spread: float) -> Sightings:
        """Each vertex lies at its (sites, ndim) offset, for certain."""
        ndim = offsets.shape[1]
        axes = np.tile(np.eye(ndim), (len(sites), 1))
        return cls.certain(np.repeat(sites, ndim), axes, offsets.ravel(), spread)

    @classmethod
    def along(
        cls, sites: Array, axes: Array, gaps: Array, spreads: Array, shares: Array | float, tolerances: Array
    ) -> Sightings:
        """Along (sites, k, ndim) `axes`. `gaps` are (sites, k), and the rest broadcast to that."""
        columns = np.empty((4, *gaps.shape))
        columns[0], columns[1], columns[2], columns[3] = gaps, spreads, shares, tolerances
        return cls(np.repeat(sites, gaps.shape[1]), axes.reshape(-1, axes.shape[2]), *columns.reshape(4, -1))

    def joined(self, *others: Sightings) -> Sightings:
        return Sightings(*(np.concatenate(parts) for parts in zip(self, *others, strict=True)))

    def take(self, rows: Array) -> Sightings:
        return Sightings(*(part[rows] for part in self))


class PosePrior(NamedTuple):
    """Independent normals about `centre`: the shift in sizes, the log size, and the turn in radians."""

    centre: Pose
    shift: float
    size: float
    turn: float


@kernel
def _rows(motions: Array, slopes: Array, sites: Array, directions: Array) -> Array:
    first = motions.shape[2]
    rows = np.zeros((len(sites), first + slopes.shape[2]), np.float32)
    for r in range(len(sites)):
        for axis in range(directions.shape[1]):
            along, own, out = np.float32(directions[r, axis]), slopes[sites[r], axis], rows[r, first:]
            for k in range(first):
                rows[r, k] += along * motions[sites[r], axis, k]
            for k in range(len(own)):
                out[k] += along * own[k]
    return rows


class Solver:
    """Parameters are a small shift, growth and turns of the current pose, then the coefficients."""

    def __init__(self, deformation: Deformation, prior: PosePrior, pose: Pose | None = None) -> None:
        self.deformation, self.prior, self.pose = deformation, prior, pose or prior.centre
        self.ndim = ndim = len(self.pose.centre)
        self._turns = turn_generators(ndim)
        self.pose_precision = np.repeat(prior[1:], [ndim, 1, len(self._turns)]) ** -2.0
        self.move_to(np.zeros(deformation.size))

    def move_to(self, coefficients: Array) -> None:
        self.coefficients = coefficients
        self.points, self.slopes = self.deformation.linearised(coefficients)
        shifts = np.broadcast_to(np.eye(self.ndim), (len(self.points), self.ndim, self.ndim))
        turns = (self.points @ self._turns).transpose(1, 2, 0)
        self.motions = np.concatenate([shifts, self.points[..., None], turns], axis=2)

    @property
    def world(self) -> Array:
        return self.pose(self.points)

    @property
    def jacobian(self) -> Array:
        """(n, ndim, parameters)."""
        return np.concatenate([self.motions, self.slopes], axis=2, dtype=np.float32)

    @property
    def deviations(self) -> Array:
        """How far each parameter now is from its prior's centre."""
        centre = self.prior.centre
        relative = self.pose.matrix @ np.linalg.inv(centre.matrix)
        growth = growth_of(relative)
        sines = np.tensordot(self._turns, relative / growth) / 2
        angles = sines * turn_angle(relative / growth) / (np.linalg.norm(sines) + 1e-12)
        shift = (self.pose.centre - centre.centre) @ np.linalg.inv(self.pose.matrix)
        return np.concatenate([shift, [np.log(growth)], angles, self.coefficients])

    def prior_cost(self, deviations: Array) -> tuple[Array, Array]:
        """Of (..., parameters) deviations: each one's cost and its derivative."""
        first, shape = len(self.pose_precision), self.deformation
        slopes = deviations * np.concatenate([self.pose_precision, np.ones(shape.size)])
        costs, flat = slopes * deviations / 2, slice(first, first + shape.flat)
        costs[..., flat], slopes[..., flat] = flat_top_cost(deviations[..., flat], shape.flat_top)
        return costs, slopes

    def rows(self, seen: Sightings) -> Array:
        """(sightings, parameters) how each parameter moves each site along its direction."""
        return _rows(self.motions, self.slopes, seen.sites, np.ascontiguousarray(seen.directions))

    def step(self, seen: Sightings, rho: Rho | None = None, rounds: int = 1, leeway: float = 0.0) -> float:
        """Move to the mode, by reweighting. Returns the root-mean-square move of the sites.

        In the first round the ρ-function allows for the shape being `leeway` from its place.
        """
        from scipy.linalg import cho_factor, cho_solve

        rows, now, first = self.rows(seen), self.deviations, len(self.pose_precision)
        precision = np.concatenate([self.pose_precision, np.ones(self.deformation.size)])
        change, moved, flat = np.zeros(len(now)), np.zeros(len(rows)), self.deformation.flat
        certain, most = np.isinf(seen.tolerances), (rho.weight(0.0).clip(0, 5) if rho else 1)
        for count in range(rounds + 2 * bool(flat)):
            sizes = (seen.gaps - moved) / np.hypot(seen.tolerances, leeway * 0.5**count)
            self.weights = np.where(certain, 1, np.minimum(rho.weight(sizes) / most, 1) if rho else 1)
            roots = np.sqrt(self.weights * seen.shares) / seen.spreads
            design = rows * roots[:, None].astype(np.float32)
            # Single precision would lose the prior beside a pin.
            loose, tight = design[~certain] if certain.any() else design, design[certain].astype(float)
            hessian = (loose.T @ loose) + (tight.T @ tight if len(tight) else np.zeros(1))
            on_top = abs(now + change)[first : first + flat] < self.deformation.flat_top
            precision[first : first + flat] = np.where(on_top, FLAT_TOP_TILT, 1)
            hessian[np.diag_indices_from(hessian)] += precision + 1e-6 * (loose**2).sum(0)
            self.factor = cho_factor(hessian, lower=True, check_finite=False)[0]
            pull = (roots * (seen.gaps - moved)) @ design - self.prior_cost(now + change)[1]
            change += cho_solve((self.factor, True), pull, check_finite=False)
            moved = rows @ change.astype(np.float32)
        self.misses = seen.gaps - moved
        self._apply(change)
        return float(np.sqrt((moved**2).sum() / max(len(moved), 1)))

    def _apply(self, change: Array) -> None:
        ndim, first = self.ndim, len(self.pose_precision)
        matrix = np.exp(change[ndim].clip(-0.5, 0.5)) * rotation(change[ndim + 1 : first])
        self.pose = Pose(self.pose(change[:ndim]), matrix @ self.pose.matrix)
        self.move_to(self.coefficients + change[first:])

    @property
    def root(self) -> Array:
        """After a step: the posterior covariance of the parameters is rootᵀ root."""
        from scipy.linalg import solve_triangular

        return np.asarray(solve_triangular(self.factor, np.eye(len(self.factor)), lower=True))

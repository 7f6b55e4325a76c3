"""Give each landmark a spot of its own, or none.

From a rough pose, landmarks and spots are paired one to one by the odds of each spot being where the other
landmarks say that this one should be, against its being a stray.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..shapes.template import size_of
from .deformation import Deformation, along_axes, stacked
from .figure import Figure
from .procrustes import unposed
from .solver import Sightings, Solver

_PRESENT = 0.9  # the chance that a landmark has a spot
# In sizes, with a weak log-normal belief about each.
_BENDS, _USUAL_BEND = np.geomspace(0.004, 0.25, 10), 0.04
_JITTERS, _USUAL_JITTER = np.geomspace(0.001, 0.1, 8), 0.01


class Leeway(NamedTuple):
    """Standard deviations along each axis, in sizes."""

    bend: float  # multiplies the deformation
    jitter: float  # of each landmark by itself


def thin_plate(figure: Figure, leeway: Leeway) -> Deformation:
    """Smooth bending, shear as large as the gentlest bend, and each landmark's own jitter."""
    values, waves = figure.waves
    bending = values > 0
    variances = np.where(
        bending, (values[bending].min(initial=np.inf) / values.clip(1e-300)).clip(0, 1) ** 2, 1
    )
    variances[0] = 0  # a shift is pose
    spreads = np.sqrt(leeway.bend**2 * variances / variances.sum() + leeway.jitter**2 / len(waves))
    return Deformation(figure.points, stacked(along_axes(waves * spreads, figure.ndim)))


class Pairing:
    """`bendable` says whether the deformation is a thin plate of unknown size, or a trained one."""

    def __init__(
        self, figure: Figure, solver: Solver, spots: Array, pins: Array, blur: float, bendable: bool
    ) -> None:
        self.figure, self.solver, self.blur, self.bendable = figure, solver, blur, bendable
        self.places, self.pins = np.vstack([spots, pins]), len(pins)
        self.leeway = Leeway(_USUAL_BEND, _USUAL_JITTER)
        count = len(figure.points)
        self.partners = np.full(count, -1)  # rows of `places`
        self.chances = np.zeros(count)  # that each landmark's spot is its own
        self.doubts = np.zeros((count, figure.ndim, figure.ndim))  # covariances, from its perhaps not being
        self.evidence = -np.inf  # the log odds against the spots all being strays

    @property
    def paired(self) -> Array:
        return np.flatnonzero(self.partners >= 0)

    @property
    def pinned(self) -> Array:
        return np.asarray(self.partners >= len(self.places) - self.pins)

    def settle(self) -> None:
        spread = min(0.3 * self.figure.gap, 0.15)
        for share in (1.0, 0.8, 0.6):
            squares = ((self._local()[None] - self.solver.points[:, None]) ** 2).sum(2)
            self._assign(3 - squares / (2 * (share * spread) ** 2))
            self._move(share * spread)
        for _ in range(6):
            before = self.partners
            self._weigh()
            self._move(self.noise)
            self._assign(self._odds()[0])
            if np.array_equal(before, self.partners):
                break
        self._weigh()
        self._move(self.noise)
        self._judge()

    @property
    def noise(self) -> float:
        """Of a spot about its landmark, in sizes."""
        return float(
            np.hypot(self.blur / size_of(self.solver.pose), 0 if self.bendable else self.leeway.jitter)
        )

    def _local(self) -> Array:
        return unposed(self.places, self.solver.pose)

    def _assign(self, odds: Array) -> None:
        """From (landmarks, places) log odds against the landmark having no spot. A pin is always taken."""
        from scipy.optimize import linear_sum_assignment

        gains, first = odds.clip(0), len(self.places) - self.pins
        gains[:, first:] = 1e6 - 1e3 * np.linalg.norm(
            self._local()[first:] - self.solver.points[:, None], axis=2
        )
        rows, columns = linear_sum_assignment(gains, maximize=True)
        self.partners = np.full(len(odds), -1)
        self.partners[rows] = np.where(gains[rows, columns] > 0, columns, -1)

    def _move(self, spread: float) -> None:
        for _ in range(2):
            offsets = self._local()[self.partners[self.paired]] - self.solver.points[self.paired]
            self.solver.step(Sightings.of_points(self.paired, offsets, spread))

    def _prior(self) -> tuple[Array, Array, Array]:
        """The landmarks' mean, and their covariances from the pose and from the deformation; all flat."""
        solver, first = self.solver, len(self.solver.pose_precision)
        jacobian = solver.jacobian.reshape(solver.points.size, -1).astype(float)
        posing, bending = jacobian[:, :first] / np.sqrt(solver.pose_precision), jacobian[:, first:]
        return solver.points.ravel() - jacobian @ solver.deviations, posing @ posing.T, bending @ bending.T

    def _seen(self, mean: Array) -> tuple[Array, Array]:
        """The paired coordinates' flat rows, and their offsets from the mean."""
        rows = np.arange(len(mean)).reshape(-1, self.figure.ndim)[self.paired].ravel()
        return rows, self._local()[self.partners[self.paired]].ravel() - mean[rows]

    def _stray_density(self) -> float:
        """Spots that no landmark took, for each unit of volume round the shape."""
        local, points = self._local()[: len(self.places) - self.pins], self.solver.points
        low, high = points.min(0) - 0.3, points.max(0) + 0.3
        strays = ((local > low) & (local < high)).all(1).sum() - (self.partners >= 0).sum() + self.pins
        return float((max(strays, 0) + 1) / np.prod(high - low))

    def _weigh(self) -> None:
        """Choose the leeway by marginal likelihood."""
        from scipy.linalg import cho_factor, cho_solve

        mean, posing, bending = self._prior()
        if self.bendable:
            unit = thin_plate(self.figure, Leeway(1.0, 0.0)).basis.reshape(len(mean), -1).astype(float)
            bending = unit @ unit.T
        rows, offsets = self._seen(mean)
        posing, bending = posing[np.ix_(rows, rows)], bending[np.ix_(rows, rows)]
        options = [
            Leeway(bend, jitter) for bend in (_BENDS if self.bendable else [1.0]) for jitter in _JITTERS
        ]
        beliefs = -0.5 * (np.log(np.divide(options, (_USUAL_BEND, _USUAL_JITTER))) ** 2).sum(1)
        scores = beliefs - np.logaddexp.reduce(beliefs)
        blur = self.blur / size_of(self.solver.pose)
        for number, (bend, jitter) in enumerate(options if len(rows) else ()):
            factor = cho_factor(posing + bend**2 * bending + (jitter**2 + blur**2) * np.eye(len(rows)))
            scores[number] -= offsets @ cho_solve(factor, offsets) / 2 + np.log(factor[0].diagonal()).sum()
        total = np.logaddexp.reduce(scores)
        self.leeway = Leeway(*np.sqrt(np.exp(scores - total) @ np.square(options)))
        found, absent = len(self.paired), len(self.partners) - len(self.paired)
        self.evidence = total - len(rows) / 2 * np.log(2 * np.pi) + absent * np.log(1 - _PRESENT)
        self.evidence += found * np.log(_PRESENT / self._stray_density())
        if self.bendable:
            self.solver = Solver(thin_plate(self.figure, self.leeway), self.solver.prior, self.solver.pose)

    def _odds(self) -> tuple[Array, Array, Array]:
        """(landmarks, places) log odds; and where the other landmarks put each: means and covariances."""
        (count, ndim), (mean, posing, bending) = self.solver.points.shape, self._prior()
        joint = posing + bending + self.noise**2 * np.eye(len(mean))
        rows, offsets = self._seen(mean)
        inverse = np.linalg.inv(joint[np.ix_(rows, rows)])
        gain = joint[:, rows] @ inverse
        means = (mean + gain @ offsets).reshape(count, ndim)
        covariances = _diagonal_blocks(joint - gain @ joint[rows], ndim)
        covariances[self.paired] = np.linalg.inv(_diagonal_blocks(inverse, ndim))
        pulls = covariances[self.paired] @ (inverse @ offsets).reshape(-1, ndim, 1)
        means[self.paired] = self._local()[self.partners[self.paired]] - pulls[..., 0]
        misses = self._local()[None] - means[:, None]
        squares = ((misses @ np.linalg.inv(covariances)) * misses).sum(2)
        # Student's t with 8 degrees of freedom, since the leeway is only an estimate.
        densities = (
            -(8 + ndim) / 2 * np.log1p(squares / 8)
            - np.linalg.slogdet(2 * np.pi * covariances)[1][:, None] / 2
        )
        return densities + np.log(_PRESENT / (1 - _PRESENT) / self._stray_density()), means, covariances

    def _judge(self) -> None:
        odds, means, covariances = self._odds()
        others = np.isin(np.arange(len(self.places)), self.partners) & (
            np.arange(len(self.places)) != self.partners[:, None]
        )
        weights = np.where(others, 0, np.exp(odds.clip(-50, 50)))
        absent = 1 / (1 + weights.sum(1))
        weights *= absent[:, None]
        self.chances[self.paired] = weights[self.paired, self.partners[self.paired]]
        self.chances[self.pinned] = 1
        for row in np.flatnonzero((self.chances < 0.97) & (self.partners >= 0)):
            moves, back = self._local() - self.solver.points[row], means[row] - self.solver.points[row]
            self.doubts[row] = (moves.T * weights[row]) @ moves
            self.doubts[row] += absent[row] * (covariances[row] + np.outer(back, back))


def _diagonal_blocks(matrix: Array, ndim: int) -> Array:
    count = len(matrix) // ndim
    return np.array(matrix.reshape(count, ndim, count, ndim)[np.arange(count), :, np.arange(count)])

"""Flows whose velocity has the B-spline model's prior, fitted by Gauss-Newton steps.

A small change of velocity moves a point by about its value halfway along the point's path. So a B-spline
regression at those halfway places gives the smoothness and the covariance.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..core.errors import Array
from .flow import FlowWarp
from .linear import AffineWarp
from .regression import LinearFit
from .spline_model import SplineBasis, SplineModel

_STEPS, _HALVINGS, _CONJUGATE_STEPS = 3, 5, 15


@dataclass(frozen=True, eq=False)
class FlowFit:
    """Laplace's approximation. `step` holds the velocity's coefficients and their covariance."""

    basis: SplineBasis
    points: Array
    precision: Array
    step: LinearFit
    log_evidence: float = np.nan

    @cached_property
    def warp(self) -> FlowWarp:
        spline = self.basis.warp(self.step.coefficients)
        velocity = spline.coefficients @ np.linalg.inv(self.basis.pose.matrix).T
        return FlowWarp(spline.linear, spline.origin, spline.step, velocity)

    @cached_property
    def moved(self) -> Array:
        return self.warp(self.points)

    @property
    def variances(self) -> Array:
        return self.step.variances

    def variances_at(self, points: Array) -> Array:
        return self.step.variances_at(self.halfway(points))

    def halfway(self, points: Array) -> Array:
        still = AffineWarp.identity(self.warp.ndim)
        return replace(self.warp, linear=still, coefficients=self.warp.coefficients / 2)(points)

    def draw(self, rng: np.random.Generator) -> FlowFit:
        step = self.step.draw(rng)
        rough = replace(self, step=step, log_evidence=np.nan)
        # Changes that cancel at the data in the linear model do not quite in the flow: take the excess back.
        features = step.design.features
        excess = rough.moved - self.moved - features @ (step.coefficients - self.step.coefficients)
        back = step.root.T @ (step.root @ (features.T @ (self.precision[:, None] * excess)))
        return replace(rough, step=replace(step, coefficients=step.coefficients - back))


class _MovableSplineModel(SplineModel):
    def move(self, points: Array) -> None:
        self.points, self._starts = points, self.basis.pose(points)
        self._design = self._design.first(self.basis.ndim + 1)


class FlowModel:
    def __init__(self, points: Array, pose: AffineWarp) -> None:
        self.points, self.velocity = points, _MovableSplineModel(points, pose)
        self._present: FlowFit | None = None

    def fit(self, destinations: Array, precision: Array, learn: bool = True) -> FlowFit:
        basis, present = self.velocity.basis, self._present
        destinations = np.where(precision[:, None] > 0, destinations, 0)
        aims = destinations
        if present is not None:
            if learn:
                self.velocity.move(present.halfway(self.points))
            aims = aims + basis.warp(present.step.coefficients)(self.velocity.points) - present.moved
        step = self.velocity.fit(aims, precision, learn)

        def judged(coefficients: Array) -> tuple[FlowFit, float]:
            fit = FlowFit(basis, self.points, precision, replace(step, coefficients=coefficients))
            cost = (precision @ (fit.moved - destinations) ** 2).sum() + (
                (1 / step.prior) @ coefficients**2
            ).sum()
            return fit, float(cost)

        start = np.zeros_like(step.coefficients)
        if present is not None:
            start[: len(present.step.coefficients)] = present.step.coefficients[: len(start)]
        best, cost = judged(start)
        for _ in range(_STEPS if learn or present is None else 1):
            change, gain = _newton_step(best, destinations)
            for share in 0.5 ** np.arange(_HALVINGS):
                trial, trial_cost = judged(best.step.coefficients + share * change)
                if trial_cost < cost:
                    break
            else:
                break
            best, cost = trial, trial_cost
            if gain < 0.1 * change.size:  # the step was well within the posterior's spread
                break
        shrinking = basis.ndim * np.log(step.root.diagonal() / np.sqrt(step.prior)).sum()
        # Set in place, to keep the flow that has been computed.
        object.__setattr__(best, "log_evidence", float(shrinking - cost / 2))
        self._present = best
        return best


def _newton_step(fit: FlowFit, destinations: Array) -> tuple[Array, float]:
    """The change of coefficients, and the fall in cost that it promises.

    The rest of each path turns and stretches a change, which couples the axes. So the step is found by
    conjugate gradients, with the uncoupled regression as preconditioner.
    """
    step, warp, flat = fit.step, fit.warp, fit.basis.ndim + 1
    rest = replace(warp, coefficients=warp.coefficients / 2).jacobian(fit.halfway(fit.points))
    rest = rest @ np.linalg.inv(fit.basis.pose.matrix)
    ends = fit.basis.features(warp.linear.inverse(fit.moved), flat)  # the affine part acts last
    waves, prior = step.design.features[:, flat:], step.prior[:, None]

    def pull(gaps: Array, coefficients: Array) -> Array:
        forces = fit.precision[:, None] * gaps
        pulls = np.vstack([ends.T @ forces, waves.T @ np.einsum("nij,ni->nj", rest, forces)])
        return np.asarray(step.root @ (pulls + coefficients / prior)).ravel()

    def curve(white: Array) -> Array:
        change = step.root.T @ white.reshape(step.coefficients.shape)
        return pull(ends @ change[:flat] + np.einsum("nij,nj->ni", rest, waves @ change[flat:]), change)

    downhill = -pull(fit.moved - destinations, step.coefficients)
    curvature = LinearOperator((downhill.size,) * 2, curve, dtype=float)
    white = cg(curvature, downhill, rtol=0.01, maxiter=_CONJUGATE_STEPS)[0]
    return step.root.T @ white.reshape(step.coefficients.shape), float(white @ downhill)

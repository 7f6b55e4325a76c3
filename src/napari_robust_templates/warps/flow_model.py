"""Flows whose velocity has the B-spline model's prior, fitted by Gauss-Newton steps.

A small change of velocity moves a point by about its value halfway along the point's path. So each step is a
B-spline regression at those halfway places.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.errors import Array
from .flow import FlowWarp
from .linear import AffineWarp
from .regression import LinearFit
from .spline_model import SplineBasis, SplineModel

_STEPS, _HALVINGS = 4, 4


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

    def draw(self, rng: np.random.Generator) -> "FlowFit":
        step = self.step.draw(rng)
        rough = replace(self, step=step, log_evidence=np.nan)
        # Changes that cancel at the data in the linear model do not quite in the flow: take the excess back.
        excess = rough.moved - self.moved - step.features @ (step.coefficients - self.step.coefficients)
        back = step.root.T @ (step.root @ (step.features.T @ (self.precision[:, None] * excess)))
        return replace(rough, step=replace(step, coefficients=step.coefficients - back))


class _MovableSplineModel(SplineModel):
    def move(self, points: Array) -> None:
        self.points, self._starts, self._features = points, self.basis.pose(points), self._features[:, :0]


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
        (best, cost), goal = judged(start), step.coefficients
        for _ in range(_STEPS):
            for _ in range(_HALVINGS):
                trial, trial_cost = judged(goal)
                if trial_cost < cost:
                    break
                goal = (goal + best.step.coefficients) / 2
            else:
                break
            best, cost = trial, trial_cost
            pull = (
                step.features.T @ (precision[:, None] * (destinations - best.moved))
                - goal / step.prior[:, None]
            )
            white = step.root @ pull
            if (white**2).mean() < 0.01:  # the next step is a tenth of the posterior's spread
                break
            goal = goal + step.root.T @ white
        shrinking = basis.ndim * np.log(step.root.diagonal() / np.sqrt(step.prior)).sum()
        # Set in place, to keep the flow that has been computed.
        object.__setattr__(best, "log_evidence", float(shrinking - cost / 2))
        self._present = best
        return best

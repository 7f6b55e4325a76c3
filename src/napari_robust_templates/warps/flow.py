"""Warps that cannot fold: the flow of a stationary velocity field."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError
from .bspline import ControlGridWarp

_MOST_STEPS = 10_000
# Runge-Kutta's classic rule: each stage's weight, and how far along its velocity the next one looks.
_STAGES = ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0))


@dataclass(frozen=True, eq=False)
class FlowWarp(ControlGridWarp):
    """y = linear(x carried along the field for unit time). The coefficients are in the source's units."""

    @cached_property
    def steps(self) -> int:
        """So many that each is the identity plus a contraction, which is one to one whatever the field."""
        axes = tuple(range(self.ndim))
        steepest = [abs(np.diff(self.coefficients, axis=a)).max(axes) / self.step[a] for a in axes]
        steps = max(1, math.ceil(2 * np.linalg.norm(steepest, 2)))
        if steps > _MOST_STEPS:
            raise InputError(f"coefficients are too steep: the flow would need {steps:.3g} steps.")
        return steps

    def _flow(self, points: Array, time: float, with_slopes: bool = False) -> tuple[Array, Array]:
        slopes = np.tile(np.eye(self.ndim), (len(points) * with_slopes, 1, 1))
        step = time / self.steps
        for _ in range(self.steps):
            start, start_slopes = probe, probe_slopes = points, slopes
            for weight, ahead in _STAGES:
                velocity, gradient = self._bend(probe, with_slopes)
                change = gradient @ probe_slopes
                points, slopes = points + step * weight * velocity, slopes + step * weight * change
                probe, probe_slopes = start + step * ahead * velocity, start_slopes + step * ahead * change
        return points, slopes

    def _map(self, points: Array) -> Array:
        return self.linear._map(self._flow(points, 1)[0])

    def _guess(self, points: Array) -> Array:
        # Newton's steps then remove the small error of integration.
        return self._flow(self.linear._unmap(points), -1)[0]

    def _linearise(self, points: Array) -> tuple[Array, Array]:
        moved, slopes = self._flow(points, 1, True)
        return self.linear._map(moved), self.linear.matrix @ slopes

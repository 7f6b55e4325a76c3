"""A shape as a function of independent standard normal coefficients."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..shapes.priors import draw_white

_FLOW_STEPS = 8


@dataclass(frozen=True, eq=False)
class Deformation(Stored):
    """points = mean + basis @ coefficients."""

    mean: Array  # (n, ndim)
    basis: Array  # (n, ndim, m), in single precision
    flat: int = 0  # how many of the first coefficients have a flat top
    flat_top: float = 0.0  # its half width
    unexplained: Array | None = (
        None  # (n, ndim, k) the root of what new shapes have that the basis cannot make
    )

    @property
    def size(self) -> int:
        return int(self.basis.shape[2])

    def points(self, coefficients: Array) -> Array:
        return self.linearised(coefficients)[0]

    def linearised(self, coefficients: Array) -> tuple[Array, Array]:
        """The points, and their (n, ndim, m) derivatives."""
        moves = self.basis.reshape(-1, self.size) @ coefficients.astype(np.float32)
        return self.mean + moves.reshape(self.mean.shape), self.basis

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, n, ndim) shapes from the prior."""
        white = rng.standard_normal((count, self.size))
        white[:, : self.flat] = draw_white(rng, (count, self.flat), self.flat_top)
        return np.array([self.points(row) for row in white])


@dataclass(frozen=True, eq=False, kw_only=True)
class Flow(Deformation):
    """The mean, carried for unit time by a smooth velocity field, so that space does not fold.

    The field is a sum of Gaussian bumps at `knots`; `basis` holds each bump's velocity.
    """

    knots: Array
    width: float

    def points(self, coefficients: Array) -> Array:
        return self._carried(coefficients, False)[0]

    def linearised(self, coefficients: Array) -> tuple[Array, Array]:
        return self._carried(coefficients, True)

    def _carried(self, coefficients: Array, with_slopes: bool) -> tuple[Array, Array]:
        points, steps = self.mean, self.basis / np.float32(_FLOW_STEPS)
        velocities, slopes = steps @ coefficients, np.zeros((*points.shape, self.size), np.float32)
        for _ in range(_FLOW_STEPS):
            weights, offsets = bumps(points, self.knots, self.width)
            if with_slopes:
                gradient = velocities.T @ (weights[..., None] * offsets) / -(self.width**2)
                slopes += gradient.astype(np.float32) @ slopes
                slopes += (weights.astype(np.float32) @ steps.reshape(len(steps), -1)).reshape(slopes.shape)
            points = points + weights @ velocities
        return points, slopes


def bumps(points: Array, knots: Array, width: float) -> tuple[Array, Array]:
    """(n, knots) Gaussian weights, and the offsets from the knots."""
    offsets = points[:, None] - knots
    return np.exp((offsets**2).sum(2) / (-2 * width**2)), offsets


def along_axes(waves: Array, ndim: int) -> Array:
    """(n, ndim, waves · ndim): each of the (n, waves) functions as a move along each axis."""
    return np.einsum("nw,ab->nawb", waves, np.eye(ndim)).reshape(len(waves), ndim, -1)


def stacked(*bases: Array) -> Array:
    return np.ascontiguousarray(np.concatenate(bases, axis=2), np.float32)

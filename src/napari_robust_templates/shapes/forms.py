"""Shapes with a few parameters, and the fit of those parameters to points on a boundary.

The fit minimises Σ_i weight_i · ρ(distance_i / scale), plus the form's own weak preference for smoothness,
by reweighted Gauss-Newton steps. Distances and parameters are in units of the form's `unit`.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..robust.rho import Rho
from ..robust.scale import robust_scale
from ..robust.solver import solve
from .meshing import Mesh

_MOST_STEPS = 25
_STEP_SPREAD = 0.3  # damps a parameter that the points leave open, such as a circle's rotation
_LEAST_SCALE = 0.02
_MOST_GROWTH = 3.0
_SETTLED = 0.003


def on_cells(vertices: Array) -> Array:
    """Points as far out as an even mesh's flat cells lie on average, which is where a fit puts the edge.

    Its vertices lie outside a convex edge: on a thin tube's caps, by enough to bias the length.
    """
    from scipy.spatial import KDTree

    neighbours, share = (2, 1 / 6) if vertices.shape[1] == 2 else (6, 2 / 7)  # as `Band.distances` has it
    nearest = KDTree(vertices).query(vertices, neighbours + 1)[1][:, 1:]
    return np.asarray(vertices + share * (vertices[nearest].mean(1) - vertices))


class Form(Stored, ABC):
    """The parameters of a shape, and its geometry."""

    slender: ClassVar[bool] = False  # far longer than its unit, so turning or enlarging it is no small move

    @property
    @abstractmethod
    def middle(self) -> Array: ...

    @property
    @abstractmethod
    def unit(self) -> float:
        """The length by which searches and priors are scaled."""

    @abstractmethod
    def mapped(self, matrix: Array, shift: Array) -> Self:
        """After points go to points @ matrix + shift."""

    @abstractmethod
    def mesh(self, step: float | None = None) -> Mesh:
        """With vertices evenly about `step` apart; without it, just fine enough to draw."""

    @abstractmethod
    def linearised(self, points: Array) -> tuple[Array, Array]:
        """How far outside each point lies, and (points, parameters) how far each parameter moves it out."""

    @abstractmethod
    def stepped(self, change: Array) -> Self: ...

    def roughness(self) -> tuple[Array, Array] | None:
        """Residuals of a prior, in standard deviations, and their derivatives."""
        return None

    def fault(self) -> str | None:
        """Why no object has this shape, if none has."""
        return None

    def evened(self) -> Self:
        """The same shape, with the parameters that a fit should vary."""
        return self

    def starts(self, points: Array) -> list[Self]:
        """Where to begin fitting these points."""
        return [self]

    def resembles(self, other: Self) -> bool:
        """Where two sets of parameters can give much the same shape, whether these are of the same set."""
        return True

    def nearest_to_each(self, outlines: Array) -> list[Self]:
        """To first order, for (draws, n, ndim) outlines whose mean this form was fitted to."""
        mean, nudge = outlines.mean(0), 1e-3 * self.unit
        distances, design = self.linearised(mean)
        slopes = [
            (self.linearised(mean + nudge * axis)[0] - distances) / nudge for axis in np.eye(mean.shape[1])
        ]
        moves = np.einsum("dna,an->dn", outlines - mean, slopes)
        hessian = design.T @ design + (_LEAST_SCALE / _STEP_SPREAD) ** 2 * np.eye(design.shape[1])
        return [self.stepped(change) for change in np.linalg.solve(hessian, design.T @ moves.T).T]

    def fitted(self, points: Array, weights: Array | None = None, rho: Rho | None = None) -> Self:
        """The nearest form to the points: by plain least squares, unless `rho` is given."""
        form, weights = self, np.ones(len(points)) if weights is None else weights
        for step in range(_MOST_STEPS):
            distances, design = form.linearised(points)
            scale, trust = _LEAST_SCALE, weights
            if rho is not None:
                # The scale starts wide, so that a part that is merely far from the start is not given up.
                scale = max(robust_scale(distances[weights > 0.1 * weights.max()]), 0.3 * 0.6**step, scale)
                trust = weights * rho.weight(distances / scale)
            weighted = design.T * (trust / scale**2)
            hessian, pull = weighted @ design, weighted @ distances
            if rho is not None and (prior := form.roughness()) is not None:
                hessian, pull = hessian + prior[1].T @ prior[1], pull - prior[1].T @ prior[0]
            change = solve(hessian, pull, np.full(len(pull), _STEP_SPREAD**-2)).mean
            moves = design @ change
            form, last = form.stepped(change / max(abs(moves).max() / 0.5, abs(change).max() / 0.5, 1)), form
            if form.unit > _MOST_GROWTH * self.unit:  # it is running off, to fit one flat side of the points
                return last
            if np.sqrt(np.mean(moves**2)) < _SETTLED and (rho is None or step >= 6):
                break
        return form

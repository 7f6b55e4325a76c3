"""Find the posterior's mode: reweighted Gauss-Newton over the shape and every term's nuisance parameters.

Each round also re-estimates the noise, the hidden runs and the prior's spectrum.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..robust.solver import Gaussian, local_sums, normal_equations, solve
from ..shapes.mesh import diffuse
from ..shapes.priors import FLAT_TOP_TILT, Spectra
from .band import Outline
from .hidden import choose_visible, patch_variances
from .pinning import PIN_SPREAD, pin_equations
from .scene import Placement
from .smoothing import Draft, shape_precision, spectrum_scores
from .terms import Linearised, Term

# Blur spreads clutter a little beyond its run, so the patches beside one, and the next, count for less.
BESIDE_WEIGHT, _NEAR_WEIGHT = 0.1, 0.5
_MOST_ROUNDS = 12
_SETTLED = 0.35  # a root-mean-square move, in standard errors


class Refinement:
    """The state of the fit. Parameters are each term's nuisance parameters, then the shape's coefficients."""

    def __init__(
        self,
        placement: Placement,
        draft: Draft,
        terms: list[Term],
        spectra: Spectra,
        flat_top: float,
        pins: Array,
    ) -> None:
        self.placement, self.lattice, self.terms = placement, placement.lattice, terms
        self.spectra, self.flat_top, self.pins = spectra, flat_top, pins
        self.coefficients, self.spectrum, self.visible = draft.coefficients, draft.spectrum, draft.visible
        self.variances = draft.variances
        self.weights = self._weights()
        self.size = len(self.coefficients)
        # Each term's local quantities, one after another; all share the move, which comes last.
        counts = [int(term.owner.max(initial=-1)) + 1 for term in terms]
        firsts = np.cumsum([0, *counts]).tolist()
        self.locals = [
            np.append(np.arange(a, a + n), firsts[-1]) for a, n in zip(firsts, counts, strict=False)
        ]
        owners = [term.owner + first for term, first in zip(terms, firsts, strict=False)]
        self.owner = np.concatenate([*owners, np.full(self.size, firsts[-1])])
        self.draft, self.unsettled, self.tangled = draft, False, False

    def rounds(self, fewest: int = 3) -> Iterator[None]:
        """Improve the fit until it settles, pausing after each round."""
        for count in range(_MOST_ROUNDS):
            self._linearise()
            moved, changed = self._step(damping=1.0 if count < 5 else 0.6)
            if count + 1 >= fewest and moved < _SETTLED and not changed:
                break
            yield
        self.unsettled = moved > 2
        self._untangle()

    def _untangle(self) -> None:
        """Should the outline cross itself, pull it towards the posed template, which does not."""
        while self.lattice.crosses(self.placement.outline(self.coefficients)) and self.coefficients.any():
            self.coefficients = 0.8 * self.coefficients * (abs(self.coefficients).max() > 1e-4)
            self.tangled = True

    @property
    def parameters(self) -> Array:
        return np.concatenate([*(term.nuisance for term in self.terms), self.coefficients])

    @property
    def pin_miss(self) -> float:
        """How far the outline lies from its worst pin, in pixels."""
        if not len(self.pins):
            return 0.0
        return PIN_SPREAD * float(abs(self.pin_rows @ self.coefficients - self.pin_targets).max())

    @cached_property
    def offset(self) -> Array:
        """The coefficients of one standard deviation of the terms' common error, bent to keep the pins."""
        information = np.array([term.significance**2 + 1e-9 for term in self.terms])
        spread = information @ [term.offset_spread for term in self.terms] / information.sum()
        offset, walls = np.zeros(self.size), self.lattice.walls
        offset[:walls] = spread / self.outline.gains.mean() / self.lattice.wall_heights
        if len(self.pins):
            response = self.pin_rows / self.prior_precision(self.spectrum)[-self.size :]
            offset -= (
                np.linalg.solve(response @ self.pin_rows.T + np.eye(len(self.pins)), self.pin_rows @ offset)
                @ response
            )
        return offset

    @property
    def widest_blur(self) -> float:
        return float(max(term.blur[-self.lattice.ndim :].max() for term in self.terms))

    @property
    def informed(self) -> Array:
        """Which patches have any data."""
        return np.asarray(self.linear.curvature[:, -1, -1] > 0)

    def _linearise(self) -> None:
        self.outline = Outline(self.placement, self.coefficients)
        parts = [term.linearise(self.outline, self.weights, self.variances) for term in self.terms]
        self.linear = parts[0] if len(parts) == 1 else self._summed(parts)
        self.design = np.concatenate(
            [*(term.design for term in self.terms), self.lattice.patch_basis], axis=1
        )
        self.at = self.parameters
        if len(self.pins):
            self.pin_rows, self.pin_targets = pin_equations(self.pins, self.outline, self.coefficients)
        self._assemble()

    def _assemble(self) -> None:
        self.hessian, self.pull = normal_equations(
            self.design, self.owner, self.linear.curvature, self.linear.gradient, self.weights, self.at
        )
        if len(self.pins):
            self.hessian[-self.size :, -self.size :] += self.pin_rows.T @ self.pin_rows
            self.pull[-self.size :] += self.pin_targets @ self.pin_rows

    def _reweigh(self, solution: Gaussian) -> bool:
        """Choose the visible patches by the linear model at `solution`. True if weights changed."""
        curvature, changes = self.linear.curvature[:, -1], self.local_changes(solution.mean)
        precision, gradient = (
            curvature[:, -1].copy(),
            self.linear.gradient[:, -1] + (curvature * changes).sum(1),
        )
        self.variances = patch_variances(solution.root, self.lattice.patch_basis)
        evidence = precision, gradient, self.variances, self.weights, self.linear.misfit
        before, self.visible = self.weights, choose_visible(self.lattice, *evidence, 0.0)
        self.weights = self._weights()
        texture = max(term.texture for term in self.terms)
        if texture:
            # An edge seen inside a textured object may be its own structure; none of that lies outside.
            self.weights /= 1 + 5 * texture * np.maximum(gradient, 0) ** 2 / (precision + 1e-9)
        return bool((self.weights != before).any())

    def local_changes(self, parameters: Array) -> Array:
        """(patches, local quantities) differences from where the terms were linearised."""
        return local_sums(self.design, self.owner, parameters - self.at)

    def _summed(self, parts: list[Linearised]) -> Linearised:
        patches, count = len(self.visible), self.owner[-1] + 1
        curvature, gradient = np.zeros((patches, count, count)), np.zeros((patches, count))
        for part, own in zip(parts, self.locals, strict=True):
            curvature[:, own[:, None], own] += part.curvature
            gradient[:, own] += part.gradient
        # Clutter in a channel matters as far as that channel places the edge.
        shares = np.array([part.curvature[:, -1, -1].mean() + 1e-12 for part in parts])
        return Linearised(curvature, gradient, shares / shares.max() @ [part.misfit for part in parts])

    def _weights(self) -> Array:
        if self.visible.all():
            return np.ones(len(self.visible))
        beside = diffuse(~self.visible, self.lattice.patch_graph, 1) > 0
        near = diffuse(beside, self.lattice.patch_graph, 1) > 0
        return np.asarray(self.visible * np.where(beside, BESIDE_WEIGHT, np.where(near, _NEAR_WEIGHT, 1.0)))

    def prior_precision(self, spectrum: int) -> Array:
        shape = shape_precision(self.spectra, spectrum, self.size)
        return np.concatenate([*(term.precision for term in self.terms), shape])

    def _step(self, damping: float) -> tuple[float, bool]:
        """Returns the outline's move in standard errors, and whether the model itself changed much."""
        precision = self.prior_precision(self.spectrum)
        solution = solve(self.hessian, self.pull, precision)
        self.scores = spectrum_scores(self.spectra, solution, precision, self.size)
        best = int(self.scores.argmax())
        if self.scores[best] - self.scores[self.spectrum] > 1:
            self.spectrum = best
            solution = solve(self.hessian, self.pull, precision := self.prior_precision(best))
        before = self.visible
        for _ in range(2):
            if not self._reweigh(solution):
                break
            self._assemble()
            solution = solve(self.hessian, self.pull, precision)
        self.solution = solution
        mode = self._flat_top_mode(solution, precision) if self.flat_top else solution.mean
        change = mode - self.at
        moves = self.lattice.patch_basis @ change[-self.size :]
        # The linear model holds for about a blur width.
        limit = 1.5 * self.widest_blur / self.placement.radius
        new = self.at + change * min(damping, limit / (abs(moves * self.weights).max() + 1e-12))
        self.coefficients, first = new[-self.size :], 0
        for term in self.terms:
            own = slice(first, first := first + len(term.owner))
            term.update(new[own], solution.variance[own])
        changed = int(np.count_nonzero(self.visible != before)) > 0.01 * len(moves)
        changed = changed or any(term.moving for term in self.terms)
        return float(np.sqrt((moves**2 / self.variances).sum() / len(moves))), bool(changed)

    def _flat_top_mode(self, solution: Gaussian, precision: Array) -> Array:
        """The cost is piecewise quadratic: solve, see which coefficients left the flat top, and repeat."""
        flat = np.zeros(len(precision), bool)
        flat[-self.size :][: self.spectra.variances.shape[1]] = True
        mode, root = solution.mean, np.sqrt(precision)
        for step in range(12):
            side = np.sign(mode) * (flat & (abs(mode) * root > self.flat_top))
            pull = self.pull + (1 - FLAT_TOP_TILT) * self.flat_top * side * root
            target = solve(
                self.hessian, pull, precision * np.where(flat & (side == 0), FLAT_TOP_TILT, 1)
            ).mean
            mode = mode + (target - mode) * (0.5 if step < 11 else 0.25)
        return mode

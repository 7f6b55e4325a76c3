"""The posterior round one mode, as the chain driver samples it.

The continuous state is the shape and every term's nuisance parameters (levels, blur), whitened by the
curvature at the mode. The labels are the prior's spectrum and which patches are visible. Each spectrum
has its own whitening, so a jump between spectra carries the outline along and is usually accepted.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import in_parts, kernel
from ..posterior.chains import Replicas, accept
from ..robust.solver import solve
from ..shapes.priors import flat_top_cost
from .hidden import HIDING_COST, STRAY_SPREAD, border_cost
from .refine import BESIDE_WEIGHT, Refinement
from .smoothing import spectrum_scores

_MOST_SPECTRA = 48
_SPECTRUM_DEPTH = 9.0  # nats below the best at which a spectrum is left out
_THREADED_WORK = 60_000  # pixels in a batch, above which threads pay


@kernel
def _unwhiten(
    position: Array, choice: Array, means: Array, roots: Array, at: Array, columns: Array, owner: Array
) -> tuple[Array, Array]:
    """The parameters, and the (batch, patches, local) changes that they make.

    `columns` is the design's transpose.
    """
    size, patches = columns.shape
    parameters, changes = np.zeros(position.shape), np.zeros((len(position), owner[-1] + 1, patches))
    for state in range(len(position)):
        x, root = parameters[state], roots[choice[state]]
        for r in range(size):
            x[r], white = means[choice[state], r], position[state, r]
            for k in range(r + 1):
                x[k] += white * root[r, k]
        for k in range(size):
            change, local = x[k] - at[k], changes[state, owner[k]]
            for i in range(patches):
                local[i] += change * columns[k, i]
    return parameters, changes


@kernel
def _whiten_gradients(
    local: Array, weights: Array, prior: Array, choice: Array, roots: Array, columns: Array, owner: Array
) -> tuple[Array, Array]:
    """Gradients in the position, from the prior's (in parameters) and the data's (in local quantities)."""
    size, patches = columns.shape
    white_prior, white_data, data = np.zeros(prior.shape), np.zeros(prior.shape), np.zeros(size)
    weighted = np.zeros((owner[-1] + 1, patches))
    for state in range(len(prior)):
        for i in range(patches):
            for a in range(len(weighted)):
                weighted[a, i] = weights[state, i] * local[state, i, a]
        root = roots[choice[state]]
        for r in range(size):
            total, own = 0.0, weighted[owner[r]]
            for i in range(patches):
                total += columns[r, i] * own[i]
            data[r], first, second = total, 0.0, 0.0
            for k in range(r + 1):
                first += root[r, k] * prior[state, k]
                second += root[r, k] * data[k]
            white_prior[state, r], white_data[state, r] = first, second
    return white_prior, white_data


@kernel
def _gibbs(
    visible: Array, gains: Array, chances: Array, starts: Array, neighbours: Array, border: float
) -> None:
    """One sweep of the Ising model, in place. `gains` is what hiding each patch saves."""
    for state in range(len(visible)):
        for i in range(visible.shape[1]):
            gain = gains[state, i]
            for link in range(starts[i], starts[i + 1]):
                gain += border * (1 - 2 * visible[state, neighbours[link]])
            visible[state, i] = chances[state, i] * (1 + math.exp(min(gain, 50.0))) < 1


class OutlineTarget:
    """Labels are [spectrum, visible...]. Notes are each patch's cost, then its local gradients."""

    def __init__(self, state: Refinement) -> None:
        self.state, self.size, self.patches = state, len(state.at), len(state.visible)
        self._columns = np.ascontiguousarray(state.design.T)
        self._choose_spectra()
        self._trust = np.where(state.visible, state.weights, BESIDE_WEIGHT)
        self._pixels = sum(len(term.residuals) for term in state.terms)
        self._floor = self._least_costs()
        information = self._trust * state.linear.curvature[:, -1, -1]
        self._bonus = HIDING_COST + np.log1p(information * STRAY_SPREAD**2) / 2 - state.linear.misfit

    def _choose_spectra(self) -> None:
        state, log_prior = self.state, self.state.spectra.log_prior
        scores = spectrum_scores(
            state.spectra, state.solution, state.prior_precision(state.spectrum), state.size
        )
        # Thin evenly when there are many plausible ones, so that the tails stay represented.
        plausible = np.flatnonzero(scores > scores.max() - _SPECTRUM_DEPTH)
        plausible = plausible[np.argsort(-scores[plausible], kind="stable")]
        self.spectra = plausible[:: math.ceil(len(plausible) / _MOST_SPECTRA)]
        self._precisions = np.array([state.prior_precision(spectrum) for spectrum in self.spectra])
        solutions = [solve(state.hessian, state.pull, precision) for precision in self._precisions]
        self._means, self._roots = (
            np.array([s.mean for s in solutions]),
            np.array([s.root for s in solutions]),
        )
        log_scales = np.log(np.diagonal(self._roots, axis1=1, axis2=2) * np.sqrt(self._precisions)).sum(1)
        self._constants = -log_scales - log_prior[self.spectra]
        evidence = np.array([s.log_evidence for s in solutions]) + log_prior[self.spectra]
        self._proposal = np.exp(0.8 * (evidence - evidence.max())) + 1e-4
        self._cumulative = np.cumsum(self._proposal) / self._proposal.sum()

    def _patch_costs(self, changes: Array) -> tuple[Array, Array]:
        state = self.state
        if len(state.terms) == 1:
            return state.terms[0].evaluate(changes)
        costs, gradients = np.zeros(changes.shape[:2]), np.zeros(changes.shape)
        for term, own in zip(state.terms, state.locals, strict=True):
            cost, gradient = term.evaluate(np.ascontiguousarray(changes[..., own]))
            costs += cost
            gradients[..., own] += gradient
        return costs, gradients

    def _least_costs(self) -> Array:
        """Each patch's cost with its edge wherever it fits best, which is how a hidden patch is explained."""
        state = self.state
        blur = min(state.widest_blur, state.placement.radius)
        changes = np.repeat(state.local_changes(state.solution.mean)[None], 25, axis=0)
        changes[..., -1] += np.linspace(-3, 3, 25)[:, None] * blur / state.outline.gains
        costs, gradients = self._patch_costs(changes)
        best, rows = costs.argmin(0), np.arange(self.patches)
        left = gradients[best, rows, -1] ** 2 / (2 * state.linear.curvature[:, -1, -1] + 1e-9)
        return np.asarray(
            costs[best, rows]
            - np.minimum(left, abs(gradients[best, rows, -1]) * blur / 8 / state.outline.gains)
        )

    def _propose(self, count: int, rng: np.random.Generator) -> Array:
        return np.minimum(self._cumulative.searchsorted(rng.random(count)), len(self.spectra) - 1)

    def first_labels(self, count: int, rng: np.random.Generator) -> Array:
        return np.column_stack([self._propose(count, rng), np.tile(self.state.visible, (count, 1))])

    def parameters(self, position: Array, labels: Array) -> tuple[Array, Array]:
        state = self.state
        return _unwhiten(
            position, labels[:, 0].copy(), self._means, self._roots, state.at, self._columns, state.owner
        )

    def evaluate(self, position: Array, labels: Array) -> Replicas:
        def part(rows: slice) -> Replicas:
            return self._evaluate(position[rows], labels[rows])

        parts = in_parts(part, len(position), self._pixels * len(position) > _THREADED_WORK)
        return parts[0] if len(parts) == 1 else Replicas(*map(np.concatenate, zip(*parts, strict=True)))

    def _evaluate(self, position: Array, labels: Array) -> Replicas:
        parameters, changes = self.parameters(position, labels)
        costs, gradients = self._patch_costs(np.ascontiguousarray(changes.transpose(0, 2, 1)))
        prior_cost, pull = self._prior(parameters, labels[:, 0])
        excess = self._trust * (costs - self._floor) - self._bonus
        notes = np.concatenate([excess, gradients.reshape(len(costs), -1), pull], axis=1)
        return self._replicas(position, labels, prior_cost, notes)

    def _replicas(self, position: Array, labels: Array, prior_cost: Array, notes: Array) -> Replicas:
        visible, patches = labels[:, 1:], self.patches
        gradients = notes[:, patches : -self.size].reshape(len(notes), patches, -1)
        white = _whiten_gradients(
            np.ascontiguousarray(gradients),
            visible * self._trust,
            notes[:, -self.size :].copy(),
            labels[:, 0].copy(),
            self._roots,
            self._columns,
            self.state.owner,
        )
        return Replicas(position, labels, prior_cost, (visible * notes[:, :patches]).sum(1), *white, notes)

    def _prior(self, parameters: Array, choice: Array) -> tuple[Array, Array]:
        """Its cost and gradient. The Ising prior is left out, as only the Gibbs sweep changes it."""
        state, precision = self.state, self._precisions[choice]
        pull = precision * parameters
        costs = pull * parameters / 2
        if state.flat_top:
            first = self.size - state.size
            own = slice(first, first + state.spectra.variances.shape[1])
            root = np.sqrt(precision[:, own])
            costs[:, own], slope = flat_top_cost(parameters[:, own] * root, state.flat_top)
            pull[:, own] = slope * root
        cost = costs.sum(1) + self._constants[choice]
        if len(state.pins):
            misses = (parameters[:, None, -state.size :] * state.pin_rows).sum(2) - state.pin_targets
            cost += (misses**2).sum(1) / 2
            pull[:, -state.size :] += (misses[..., None] * state.pin_rows).sum(1)
        return cost, pull

    def jump(self, replicas: Replicas, beta: Array, rng: np.random.Generator) -> Replicas:
        labels = replicas.labels.copy()
        labels[:, 0] = self._propose(len(labels), rng)
        moved = self.evaluate(replicas.position.copy(), labels)
        odds = np.log(self._proposal[replicas.labels[:, 0]] / self._proposal[labels[:, 0]])
        replicas = moved.or_else(accept(replicas.cost(beta) - moved.cost(beta) + odds, rng), replicas)
        lattice, visible = self.state.lattice, replicas.labels[:, 1:].copy()
        gains = beta[:, None] * replicas.notes[:, : self.patches]
        _gibbs(visible, gains, rng.random(visible.shape), *lattice.patch_graph[:2], border_cost(lattice))
        if (visible == replicas.labels[:, 1:]).all():
            return replicas
        replicas.labels[:, 1:] = visible
        return self._replicas(replicas.position, replicas.labels, replicas.prior_cost, replicas.notes)

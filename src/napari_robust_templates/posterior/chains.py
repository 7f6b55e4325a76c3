"""The chain driver: Hamiltonian, discrete and tempering moves over a batch of replicas.

A target is written in whitened coordinates, in which it is roughly a standard normal. The integrator
follows that normal exactly (a rotation) and kicks by the remaining force, so a nearly Gaussian target
takes one or two gradients a draw in any dimension, and any other target is still sampled exactly.

Each chain has a ladder of replicas at inverse temperatures β, with density ∝ prior · likelihood^β,
which swap with their neighbours. Warm-up tunes the step, the ladder and the thinning; then they are fixed.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..core.errors import Array

_TRAJECTORY = 2.0  # radians; a little over the quarter turn that gives an independent draw from a Gaussian
_MOST_STEPS = 12
_MOST_THINNING = 4
_ACCEPTANCE, _SWAP_ACCEPTANCE = 0.85, 0.3
_DISPERSION = 2.0


class Replicas(NamedTuple):
    """Every array has one row for each replica. Costs are negative log densities."""

    position: Array
    labels: Array  # the discrete part of the state
    prior_cost: Array
    data_cost: Array
    prior_gradient: Array
    data_gradient: Array
    notes: Array  # whatever else the target wants to keep about a state

    def cost(self, beta: Array) -> Array:
        return np.asarray(self.prior_cost + beta * self.data_cost)

    def take(self, rows: Array | slice) -> Replicas:
        return Replicas(*(part[rows] for part in self))

    def or_else(self, accepted: Array, old: Replicas) -> Replicas:
        """These replicas, overwritten with the old ones where not accepted."""
        rejected = np.flatnonzero(~accepted)
        if len(rejected):
            for part, before in zip(self, old, strict=True):
                part[rejected] = before[rejected]
        return self


class Target(Protocol):
    @property
    def size(self) -> int:
        """The number of continuous parameters."""

    def first_labels(self, count: int, rng: np.random.Generator) -> Array: ...

    def evaluate(self, position: Array, labels: Array) -> Replicas: ...

    def jump(self, replicas: Replicas, beta: Array, rng: np.random.Generator) -> Replicas:
        """Any moves of the labels that leave each replica's tempered density unchanged."""


def accept(log_ratio: Array, rng: np.random.Generator) -> Array:
    """Metropolis's rule. A NaN ratio is a rejection."""
    return np.asarray(rng.standard_exponential(len(log_ratio)) > -log_ratio)


class Chains:
    """Replica r of chain c is row r · chains + c, so the untempered ones come first."""

    def __init__(self, target: Target, chains: int, temperatures: int, rng: np.random.Generator) -> None:
        self.target, self.chains, self.rng = target, chains, rng
        count = chains * temperatures
        start = _DISPERSION * rng.standard_normal((count, target.size))
        labels = target.first_labels(count, rng)
        for attempt in range(50):  # a replica could never leave a start where the density is undefined
            self.replicas = replicas = target.evaluate(start, labels)
            total = replicas.cost(np.ones(count)) + (replicas.prior_gradient + replicas.data_gradient).sum(1)
            if np.isfinite(total).all():
                break
            start = np.where(
                np.isfinite(total)[:, None], start, 0.8**attempt * rng.standard_normal(start.shape)
            )
        self.step_sizes = np.full(temperatures, _TRAJECTORY / 3)
        self.rungs = np.full(temperatures - 1, min(2.4 / math.sqrt(target.size), 1.5))  # gaps in log β
        self.thinning, self._sweeps, self._accepted = 1, 0, 0.0

    @property
    def acceptance(self) -> float:
        """The share of the untempered Hamiltonian moves accepted since warm-up."""
        return self._accepted / max(self._sweeps, 1)

    def warm_up(self, sweeps: int) -> Iterator[None]:
        """Tune, pausing after each sweep. The first quarter cools every replica from β = 1/4."""
        positions = []
        for sweep in range(sweeps):
            accepted, swapped = self._sweep(cooling=min(0.25 + 3 * sweep / sweeps, 1.0))
            rate = 1.5 / (1 + sweep) ** 0.5
            self.step_sizes *= np.exp(rate * (accepted - _ACCEPTANCE))
            self.step_sizes = self.step_sizes.clip(1e-3, 1.2 * _TRAJECTORY)
            self.rungs = (self.rungs * np.exp(0.5 * rate * (swapped - _SWAP_ACCEPTANCE))).clip(0.01, 3)
            positions.append(self.replicas.position[: self.chains].copy())
            yield
        series = np.array(positions[sweeps // 2 :])
        series -= series.mean((0, 1))
        memory = ((series[1:] * series[:-1]).mean((0, 1)) / (series.var((0, 1)) + 1e-300)).max()
        self.thinning = min(max(round(0.7 / max(1 - memory, 0.05)), 1), _MOST_THINNING)
        self._sweeps, self._accepted = 0, 0.0

    def draw(self) -> Replicas:
        """The next state of each untempered chain."""
        for _ in range(self.thinning):
            self._sweep()
        return self.replicas.take(np.arange(self.chains))

    def _sweep(self, cooling: float = 1.0) -> tuple[Array, Array]:
        ladder = cooling * np.exp(-np.concatenate([[0], np.cumsum(self.rungs)]))
        beta = np.repeat(ladder, self.chains)
        with np.errstate(over="ignore", invalid="ignore"):  # a diverging trajectory is simply rejected
            accepted = self._hamiltonian(beta)
            self.replicas = self.target.jump(self.replicas, beta, self.rng)
            swapped = self._swap(ladder)
        self._sweeps, self._accepted = self._sweeps + 1, self._accepted + accepted[0]
        return accepted, swapped

    def _hamiltonian(self, beta: Array) -> Array:
        steps = min(math.ceil(_TRAJECTORY / self.step_sizes[0]), _MOST_STEPS)
        size = np.repeat(np.minimum(self.step_sizes, _TRAJECTORY / steps), self.chains)
        size = (size * self.rng.uniform(0.8, 1.2, len(beta)))[:, None]
        cos, sin = np.cos(size), np.sin(size)
        old = new = self.replicas
        momentum = self.rng.standard_normal(old.position.shape)
        energy = old.cost(beta) + (momentum**2).sum(1) / 2

        def kick(at: Replicas) -> Array:
            return np.asarray(size / 2 * (at.position - at.prior_gradient - beta[:, None] * at.data_gradient))

        push = kick(old)
        for _ in range(steps):
            momentum = momentum + push
            position, momentum = cos * new.position + sin * momentum, cos * momentum - sin * new.position
            new = self.target.evaluate(position, old.labels.copy())
            push = kick(new)
            momentum += push
        accepted = accept(energy - new.cost(beta) - (momentum**2).sum(1) / 2, self.rng)
        self.replicas = new.or_else(accepted, old)
        return np.asarray(accepted.reshape(-1, self.chains).sum(1) / self.chains)

    def _swap(self, ladder: Array) -> Array:
        rows = np.arange(len(ladder) * self.chains).reshape(len(ladder), -1)
        shares = np.zeros(len(self.rungs))
        for rung in reversed(range(len(self.rungs))):
            cold, hot = self.replicas.data_cost[rows[rung : rung + 2]]
            swapped = accept((ladder[rung] - ladder[rung + 1]) * (cold - hot), self.rng)
            rows[rung : rung + 2, swapped] = rows[rung : rung + 2, swapped][::-1]
            shares[rung] = swapped.sum() / self.chains
        if shares.any():
            self.replicas = self.replicas.take(rows.ravel())
        return shares

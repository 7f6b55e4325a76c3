"""Rows as a mixture of structures and chance, fitted by EM and compared by description length.

A structure's residuals are Student's t, and its rows gather on one part of the model. Both densities are
measured against those of rows that chance puts near the model, so no size of the scene need be given.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .problem import EXACT, Problem

TAILS, _CLOUD_TAILS = 4.0, 8.0  # degrees of freedom: of residuals, and of where a structure's rows lie


@dataclass(frozen=True, eq=False)
class Structure:
    parameters: Array
    scale: float
    share: float
    sizes: Array  # of every row's residual
    ratios: Array  # every row's likelihood under it, over that under chance
    cost: float  # of describing it, in nats


def _log_t(squares: Array, tails: float, dimensions: int) -> Array:
    constant = (
        math.lgamma((tails + dimensions) / 2)
        - math.lgamma(tails / 2)
        - dimensions / 2 * math.log(tails * math.pi)
    )
    return np.asarray(constant - (tails + dimensions) / 2 * np.log1p(squares / tails))


@kernel
def _log_cloud(data: Array, rows: Array, weights: Array, ridge: float) -> Array:
    """At `data`, the log density of a t distribution with the weighted `rows`' moments, less a constant."""
    size = rows.shape[1]
    mean, root, white, out = np.zeros(size), np.zeros((size, size)), np.empty(size), np.empty(len(data))
    for k in range(len(rows)):
        for i in range(size):
            mean[i] += weights[k] * rows[k, i]
            for j in range(i + 1):
                root[i, j] += weights[k] * rows[k, i] * rows[k, j]
    volume = 0.0
    for i in range(size):  # Cholesky's factor, in place
        for j in range(i + 1):
            total = root[i, j] - mean[i] * mean[j]
            for m in range(j):
                total -= root[i, m] * root[j, m]
            root[i, j] = total / root[j, j] if j < i else math.sqrt(max(total, 0.0) + ridge)
        volume += math.log(root[i, i])
    for k in range(len(data)):
        square = 0.0
        for i in range(size):
            total = data[k, i] - mean[i]
            for j in range(i):
                total -= root[i, j] * white[j]
            white[i] = total / root[i, i]
            square += white[i] ** 2
        out[k] = -(_CLOUD_TAILS + size) / 2 * math.log(1 + square / _CLOUD_TAILS) - volume
    return out


def _gathering(problem: Problem, weights: Array, by_chance: Array, ridge: float) -> Array:
    """The log density of where a structure's rows lie, over that of chance's rows near it."""
    logs = _log_cloud(problem.data, problem.data, weights, ridge)
    logs -= _log_cloud(problem.data, by_chance, np.full(len(by_chance), 1 / len(by_chance)), ridge)
    # An arc must stay free to grow into its circle.
    return logs if problem.model.pairs else np.logaddexp(logs, 0) - math.log(2)


def described(
    problem: Problem,
    parameters: Array,
    belonging: Array,
    scale: float,
    sizes: Array | None = None,
    gathered: bool = True,
) -> Structure:
    """The structure with these parameters, for rows that belong to it so far."""
    sizes, dimensions = problem.sizes(parameters) if sizes is None else sizes, problem.codimension
    count = float(belonging.sum()) + 1e-9
    free = max(count * dimensions - problem.freedom, 0.5)
    for _ in range(2):
        weights = belonging * (TAILS + dimensions) / (TAILS + (sizes / scale) ** 2)
        scale = max(math.sqrt(weights @ sizes**2 / free * count / (weights.sum() + 1e-9)), EXACT)
    by_chance = problem.chance_sizes(parameters)
    near = np.argpartition(by_chance, (few := len(by_chance) // 100, many := len(by_chance) // 10))[
        : many + 1
    ]
    reach, ball = (
        float(by_chance[near[many]]) + EXACT,
        math.pi ** (dimensions / 2) / math.gamma(dimensions / 2 + 1),
    )
    # Chance crowds round a degenerate model, such as a map of everything to one point.
    room = min(10 * reach**dimensions, 200 * (float(by_chance[near[few]]) + EXACT) ** dimensions)
    logs = (
        _log_t((sizes / scale) ** 2, TAILS, dimensions)
        + math.log(ball * room)
        - dimensions * np.log(scale * problem.errors)
    )
    # A mere clump of rows is no structure, and a few rows always seem to gather.
    say = gathered * min(belonging @ logs / count, 1) * max(1 - 1.5 * problem.data.shape[1] / count, 0)
    if say > 0:
        logs += say * _gathering(problem, belonging / count, problem.chance[near], min(reach, 1) ** 2 + 1e-6)
    cost = 0.5 * (problem.sample_size + problem.data.shape[1]) * math.log(len(problem))
    cost += problem.freedom * max(math.log(reach / scale), 0)  # the rows that fix it fit it anyway
    return Structure(
        parameters, scale, min(count / len(problem), 1), sizes, np.exp(logs.clip(-200, 200)), cost
    )


def improved(problem: Problem, structure: Structure, belonging: Array, gathered: bool = True) -> Structure:
    weights = belonging / (TAILS + (structure.sizes / structure.scale) ** 2)
    enough = belonging.sum() > problem.sample_size
    parameters = (
        problem.step(structure.parameters, weights * (belonging > 0.02)) if enough else structure.parameters
    )
    return described(problem, parameters, belonging, structure.scale, gathered=gathered)


def densities(structures: Sequence[Structure], count: int) -> Array:
    """(1 + structures, rows): chance's, and then each one's, times its share."""
    left = max(1 - sum(own.share for own in structures), 0.5 / count)
    return np.array([np.full(count, left), *(own.share * own.ratios for own in structures)])


def belongings(structures: Sequence[Structure], count: int) -> Array:
    parts = densities(structures, count)
    return np.asarray(parts / parts.sum(0))


def savings(structures: Sequence[Structure], count: int) -> float:
    """In nats, over describing every row as chance."""
    return float(np.log(densities(structures, count).sum(0)).sum()) - sum(own.cost for own in structures)


def own_savings(structures: Sequence[Structure], count: int) -> list[float]:
    """How much less the others would save without each."""
    parts, shares = densities(structures, count), sum(own.share for own in structures)
    totals = parts.sum(0)
    chances = [max(1 - shares + own.share, 0.5 / count) for own in structures]
    return [
        float(np.log(totals / ((totals - parts[0] - part).clip(0) + chance)).sum()) - own.cost
        for own, part, chance in zip(structures, parts[1:], chances, strict=True)
    ]


def fitted(
    problem: Problem, structures: Sequence[Structure], rounds: int, only: Sequence[int] | None = None
) -> list[Structure]:
    structures, before = list(structures), -math.inf
    for _ in range(rounds):
        shares = belongings(structures, len(problem))[1:]
        structures = [
            improved(problem, own, shares[k]) if only is None or k in only else own
            for k, own in enumerate(structures)
        ]
        if abs((now := savings(structures, len(problem))) - before) < 0.3 + 3e-3 * abs(now):
            break
        before = now
    return structures


def grown(
    problem: Problem, parameters: Array, threshold: float, rounds: int, allowed: Array | None = None
) -> Structure:
    """From a rough model, whose rows lie within `threshold`.

    Only so much of each row is `allowed` to belong.
    """
    sizes = problem.sizes(parameters)
    allowed = np.ones(len(sizes)) if allowed is None else allowed
    own = described(
        problem, parameters, allowed * (sizes <= threshold), threshold / 2, sizes, problem.model.pairs
    )
    for _ in range(rounds):
        own = improved(problem, own, allowed * belongings([own], len(problem))[1], problem.model.pairs)
    return own


def carried(structures: Sequence[Structure], rows: Array, problem: Problem) -> list[Structure]:
    """Structures that were fitted to these `rows` of the problem, on all of it."""
    whole = []
    for own, part in zip(structures, belongings(structures, len(rows))[1:], strict=True):
        belonging = np.zeros(len(problem))
        belonging[rows] = part
        whole.append(replace(described(problem, own.parameters, belonging, own.scale), share=own.share))
    return whole


def is_exact_in_part(structures: Sequence[Structure]) -> bool:
    """Whether one fits some rows exactly, but not all. It may be one step of a staircase of pixels."""
    return any(own.scale <= 4 * EXACT and own.sizes.max() > 1e3 * EXACT for own in structures)


def restored(structures: Sequence[Structure], problem: Problem) -> list[Structure]:
    """Structures that were fitted to a disturbed copy of the problem, on the problem itself."""
    return carried(structures, np.arange(len(problem)), problem)


def widened(structures: list[Structure], problem: Problem) -> list[Structure]:
    """Refitted against broader clutter, if one is so thick that its own rows would pass for that."""
    shake = min(10 * max((own.scale for own in structures), default=0), 1.5)
    if problem.model.pairs or shake <= problem.shake:
        return structures
    broad = replace(problem, shake=shake)
    return fitted(broad, restored(structures, broad), 30)

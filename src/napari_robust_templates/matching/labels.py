"""The probability of every candidate pair, when each point has at most one partner.

A labelling's probability is proportional to the product of its pairs' odds. Belief propagation on that
model always converges, is exact where the candidates form no loop, and is close where they do (Williams and
Lau's algorithm). Arrays are (sources, candidates); `columns` holds each candidate's target row.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel


@kernel
def propagate(odds: Array, columns: Array, targets: int, most_sweeps: int) -> tuple[Array, float]:
    """The pairs' probabilities, and Bethe's log of the summed odds of all labellings."""
    sources, count = odds.shape
    claims, totals = np.zeros(odds.shape), np.ones(targets)  # what each source asks of each target
    chances, free = np.zeros(odds.shape), np.zeros(count)
    for _ in range(most_sweeps):
        change = 0.0
        for i in range(sources):
            total = 1.0
            for k in range(count):
                free[k] = odds[i, k] / max(totals[columns[i, k]] - claims[i, k], 1.0)
                total += free[k]
            for k in range(count):
                claim, chance = odds[i, k] / max(total - free[k], 1.0), free[k] / total
                change = max(change, abs(chance - chances[i, k]))
                totals[columns[i, k]] += claim - claims[i, k]
                claims[i, k], chances[i, k] = claim, chance
        if change < 0.002:
            break
    log_sum, taken = 0.0, np.zeros(targets)
    for i in range(sources):
        alone = 1.0
        for k in range(count):
            chance = chances[i, k]
            if chance > 1e-9:
                log_sum += chance * math.log(odds[i, k] / chance) - _entropy(1 - chance)
                alone -= chance
                taken[columns[i, k]] += chance
        log_sum += _entropy(alone)
    for j in range(targets):
        log_sum += _entropy(1 - taken[j])
    return chances, log_sum


@kernel
def _entropy(chance: float) -> float:
    return -chance * math.log(chance) if 0 < chance < 1 else 0.0


class Labelling(NamedTuple):
    pairs: Array
    probability: Array
    source_unmatched: Array
    target_unmatched: Array


def summarise(chances: Array, columns: Array, targets: int) -> Labelling:
    """One-to-one pairs, the likeliest first, while each is likelier than that one of its points is alone."""
    lone_source = (1 - chances.sum(1)).clip(0, 1)
    lone_target = (1 - np.bincount(columns.ravel(), chances.ravel(), targets)).clip(0, 1)
    rows, slots = np.nonzero(chances > np.minimum(lone_source[:, None], lone_target[columns]).clip(0.05))
    pairs, chances = np.column_stack([rows, columns[rows, slots]]), chances[rows, slots]
    kept = _first_come(pairs, np.argsort(-chances, kind="stable"), len(columns), targets)
    return Labelling(pairs[kept], chances[kept], lone_source, lone_target)


@kernel
def _first_come(pairs: Array, order: Array, sources: int, targets: int) -> Array:
    kept, taken = np.zeros(len(pairs), np.bool_), np.zeros(sources + targets, np.bool_)
    for p in order:
        if not (taken[pairs[p, 0]] or taken[sources + pairs[p, 1]]):
            kept[p] = taken[pairs[p, 0]] = taken[sources + pairs[p, 1]] = True
    return kept

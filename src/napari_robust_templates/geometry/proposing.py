"""Random samples, and their scores when no threshold is known."""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .problem import Problem

_NEIGHBOURS = (3, 6, 14)  # sample sizes: the reach of local samples
_RINGS = 128  # four to an octave of the squared distance, below 16
_OCTAVES = 60  # of the squared residual, below 1
_WIDE, _WIDEST = 0.02, 0.4  # the share of rows that chance may put within a threshold
_REACH = 2.5  # thresholds: a row within it draws a rough model on
_MOST_ROUNDS, _INNER = 15, 16  # of local optimisation; and its samples in each
THIN = 0.03  # of the data's spread: broad bands across clutter would crowd out thinner structures
_ALIKE = 0.6  # of their inliers that two models share


@kernel
def _samples(data: Array, centres: Array, reaches: Array, draws: Array) -> Array:
    """Each centre, and others of its nearest rows; or of all rows, where the reach is that many."""
    count, size = len(data), draws.shape[1] + 1
    rows, order, rings = np.empty((len(centres), size), np.int64), np.arange(count), np.empty(count, np.int64)
    everyone, last, starts = np.arange(count), -1, np.empty(_RINGS + 1, np.int64)
    for number in range(len(centres)):
        centre, reach = centres[number], min(reaches[number], count)
        if reach < count and centre != last:
            starts[:], last = 0, centre
            for k in range(count):  # a counting sort, by the leading bits of the squared distance
                gap = 0.0
                for axis in range(data.shape[1]):
                    gap += (data[k, axis] - data[centre, axis]) ** 2
                rings[k] = min(
                    max(int(np.float64(gap).view(np.int64) >> 50) - 4 * 1027 + _RINGS, 0), _RINGS - 1
                )
                starts[rings[k] + 1] += 1
            for ring in range(_RINGS):
                starts[ring + 1] += starts[ring]
            for k in range(count):
                order[starts[rings[k]]] = k
                starts[rings[k]] += 1
        pool = order if reach < count else everyone
        rows[number, 0] = centre
        for column in range(1, size):
            at = int(draws[number, column - 1] * reach)
            for _ in range(reach):  # the next that is not taken
                taken = False
                for before in range(column):
                    taken |= rows[number, before] == pool[at]
                if not taken:
                    break
                at = (at + 1) % reach
            rows[number, column] = pool[at]
    return rows


def samples(problem: Problem, count: int, rng: np.random.Generator, local: float = 0.0) -> Array:
    """(count, sample_size) rows.

    The share `local` are of neighbours, which belong together more often than not.
    """
    size, group = problem.sample_size, 6
    centres, reaches = rng.integers(len(problem), size=count), np.full(count, len(problem))
    near = int(local * count) // group * group
    centres[:near], reaches[:near] = (
        np.repeat(centres[: near // group], group),
        np.resize(_NEIGHBOURS, near) * size,
    )
    return _samples(problem.data, centres, reaches, rng.random((count, size - 1)))


class Scores(NamedTuple):
    savings: Array  # nats by which each model shortens the description of the rows
    thresholds: Array  # at which it does so
    counts: Array  # of the rows within them


@kernel
def _scores(
    sizes: Array, extents: Array, spent: int, codimension: int, widest: float
) -> tuple[Array, Array, Array]:
    """A row lies within r by chance with the probability r ** codimension, since the data's spread is 1."""
    total = sizes.shape[1] - spent
    savings, thresholds, counts = (
        np.zeros(len(sizes)),
        np.full(len(sizes), min(0.3, widest)),
        np.zeros(len(sizes), np.int64),
    )
    radii = 2.0 ** ((np.arange(_OCTAVES) + 1 - _OCTAVES) / 2)
    chances = np.minimum(0.8 * radii**codimension, 0.99)
    log_in, log_out = np.log(chances * max(total, 1)), np.log((1 - chances) * max(total, 1))
    entropies, histogram = (
        np.arange(total + 1) * np.log(np.arange(total + 1) + 1e-300),
        np.zeros(_OCTAVES + 1, np.int64),
    )
    for number in range(len(sizes)):
        histogram[:], extent = 0, extents[number]
        limit = widest if extent >= 1 else min(widest, extent / 5)  # a small ring must not become a disc
        for k in range(sizes.shape[1]):
            octave = (np.float64((sizes[number, k] * extent) ** 2).view(np.int64) >> 52) - 1023 + _OCTAVES
            histogram[np.uint64(min(max(int(octave), 0), _OCTAVES))] += 1
        within = -spent
        for k in range(_OCTAVES):
            if not histogram[k]:
                continue
            within += histogram[k]
            if chances[k] > _WIDEST or radii[k] > limit * extent:
                break
            if within <= chances[k] * total:
                continue
            chance, inner, outer = chances[k], log_in[k], log_out[k]
            if chance > _WIDE:  # here chance's own density matters, and the rows just beyond show it
                beyond = histogram[k + 1 : min(k + 3, _OCTAVES)].sum() / (2**codimension - 1)
                chance = min(max(chance, beyond / max(total - within + beyond, 1)), 0.99)
                inner, outer = np.log(chance * total), np.log((1 - chance) * total)
            saved = entropies[within] - within * inner + entropies[total - within] - (total - within) * outer
            if within > chance * total and saved > savings[number]:
                savings[number], thresholds[number], counts[number] = saved, radii[k] / extent, within + spent
    return savings, thresholds, counts


def scores(problem: Problem, parameters: Array, widest: float = np.inf) -> Scores:
    sizes, extents = problem.all_sizes(parameters), problem.model.extents(parameters, problem.data.shape[1])
    return Scores(*_scores(sizes, extents, problem.sample_size, problem.codimension, widest))


def distinct(
    problem: Problem, proposed: Array, count: int, widest: float = np.inf
) -> list[tuple[Array, float]]:
    """The best few models that differ in their inliers, each with its threshold."""
    if not len(proposed):
        return []
    saved, thresholds, _ = scores(problem, proposed, widest)
    top = np.argsort(-saved, kind="stable")[: 20 * count]
    inside = problem.all_sizes(proposed[top]) <= thresholds[top, None]
    found, left = list[tuple[Array, float]](), np.ones(len(top), bool)
    while left.any() and len(found) < count:
        own = int(left.argmax())
        found.append((proposed[top[own]], float(thresholds[top[own]])))
        left &= (inside & inside[own]).sum(1) < _ALIKE * (inside | inside[own]).sum(1)
        left[own] = False
    return found


class Candidate(NamedTuple):
    savings: float
    parameters: Array
    threshold: float
    share: float  # of the rows, beyond those that chance puts within the threshold


def optimised(problem: Problem, parameters: Array, rng: np.random.Generator) -> Candidate:
    """Local optimisation: least squares on the rows nearby, and samples of them, for as long as
    that gains.
    """
    best, trials = Candidate(-1.0, parameters, 0.0, 0.0), parameters[None]
    for _ in range(_MOST_ROUNDS):
        saved, thresholds, counts = scores(problem, trials)
        k, before = int(saved.argmax()), best.savings
        if saved[k] > before:
            best = Candidate(saved[k], trials[k], thresholds[k], counts[k] / len(problem))
        if saved[k] <= max(1.02 * before, 0):
            break
        near = problem.all_sizes(trials[k : k + 1])[0] / (_REACH * best.threshold)
        trials = problem.step(best.parameters, np.maximum(1 - near**2, 0) ** 2)[None]
        if len(rows := np.flatnonzero(near < 2)) > problem.sample_size:
            drawn = rows[
                rng.random((_INNER, len(rows))).argpartition(problem.sample_size)[:, : problem.sample_size]
            ]
            trials = np.vstack([trials, problem.proposals(drawn)])
    chance = float(np.mean(problem.chance_sizes(best.parameters) <= best.threshold))
    if chance > _WIDE:  # so measured, a wide band across clutter saves nothing
        share, chance = min(max(best.share, chance), 0.999), min(chance, 0.999)
        gain = share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
        best = best._replace(savings=min(best.savings, gain * len(problem)))
    return best._replace(share=max(best.share - chance, 0))

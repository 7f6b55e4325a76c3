"""Several structures, and their number: propose many, and keep those that shorten the description."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from ..core.errors import Array
from .mixture import Structure, belongings, densities, described, fitted, grown
from .problem import Problem
from .proposing import THIN, distinct, samples

MOST_STRUCTURES = 50
_MOST_TURNS, _CANDIDATES, _PART_SAMPLES = 20, 8, 120
_FEW = 6  # structures: with more, a new one does not wait for the rest to be refitted
_FAR = 30.0  # scales: a structure whose rows lie farther from another is no part of it

Proposer = Callable[[Problem, np.random.Generator], Array]


def worth(structures: Sequence[Structure], count: int) -> float:
    """The savings, less a charge for naming each row's structure among those that pass near it.

    Real structures are not quite their model, so cutting one in two always saves a little on every row.
    """
    if not structures:
        return 0.0
    parts, shares = densities(structures, count), np.array([own.share for own in structures]) + 1e-12
    totals, near = parts.sum(0), np.array([own.sizes < _FAR * own.scale for own in structures])
    belonging = parts[1:] / totals
    rivals = belonging @ (shares @ near) / (belonging.sum(1) + 1e-300)
    charge = count * shares @ np.log(np.maximum(rivals / shares, 1))
    return float(np.log(totals).sum() - sum(own.cost for own in structures) - charge)


def _reshared(structures: list[Structure], count: int) -> list[Structure]:
    ratios = np.array([np.ones(count), *(own.ratios for own in structures)])
    shares = np.array([0.0, *(own.share for own in structures)])
    shares[0] = max(1 - shares.sum(), 0.05)
    for _ in range(4):
        shares *= ratios @ (1 / (shares @ ratios)) / count
    return [replace(own, share=share) for own, share in zip(structures, shares[1:].tolist(), strict=True)]


def _merged(problem: Problem, first: Structure, both: Array) -> Structure:
    own = first
    for _ in range(2):
        parameters = problem.step(
            own.parameters, both * (both > 0.5) / (1 + (own.sizes / (5 * own.scale)) ** 2)
        )
        own = described(problem, parameters, both, own.scale)
    return own


def _simplified(problem: Problem, chosen: list[Structure], newest: bool) -> list[Structure]:
    """Drop or merge structures for as long as that gains.

    With `newest`, only the last is tried for merging.
    """
    count = len(problem)
    while chosen:
        shares = belongings(chosen, count)[1:]
        near = np.array([own.sizes < _FAR * own.scale for own in chosen]) @ shares.T
        trials = [_reshared(chosen[:k] + chosen[k + 1 :], count) for k in range(len(chosen))]
        for i, j in permutations(range(len(chosen)), 2):
            tried = chosen[i].share > chosen[j].share and (not newest or len(chosen) - 1 in (i, j))
            if tried and near[i, j] > 0.5 * shares[j].sum():
                rest = [own for k, own in enumerate(chosen) if k not in (i, j)]
                trials.append(_reshared([*rest, _merged(problem, chosen[i], shares[i] + shares[j])], count))
        best, now = max(trials, key=lambda trial: worth(trial, count)), worth(chosen, count)
        if worth(best, count) < now - 2 * chosen[-1].cost:
            break
        if worth(best := fitted(problem, best, 2), count) < now:
            break
        chosen = best
    return chosen


def _pool(
    problem: Problem, chosen: list[Structure], propose: Proposer, rng: np.random.Generator
) -> list[Structure]:
    """New structures among the rows that are left."""
    left = belongings(chosen, len(problem)).argmax(0) == 0
    if np.count_nonzero(left) <= 2 * problem.sample_size:
        return []
    proposed = propose(part := problem.some(left), rng)
    starts = distinct(part, proposed, _CANDIDATES, THIN) + distinct(part, proposed, 2)
    return [grown(problem, *start, 4, left * 1.0) for start in starts]


def _split(
    problem: Problem, chosen: list[Structure], number: int, rng: np.random.Generator
) -> list[Structure]:
    """With the tightest parts of one structure beside it, in case it is several."""
    parent, rows = chosen[number], belongings(chosen, len(problem)).argmax(0) == number + 1
    parts = list[Structure]()
    while len(parts) < 3 and np.count_nonzero(rows) > 3 * problem.sample_size:
        some = problem.some(rows)
        starts = distinct(some, some.proposals(samples(some, _PART_SAMPLES, rng, 0.8)), 1, parent.scale)
        if not starts:
            break
        ((parameters, threshold),) = starts
        parts.append(
            described(
                problem, parameters, 1.0 * (rows & (problem.sizes(parameters) <= threshold)), threshold / 2
            )
        )
        rows = rows & (parts[-1].sizes > 2 * threshold)
    rest = [own for own in chosen if own is not parent]
    trial = _reshared([*rest, replace(parent, share=parent.share / 4), *parts], len(problem))
    return fitted(problem, trial, 5, range(len(rest), len(trial)))


def find(
    problem: Problem, propose: Proposer, rng: np.random.Generator
) -> Generator[None, None, list[Structure]]:
    count, chosen, best, stale = len(problem), list[Structure](), 0.0, 0
    for _ in range(_MOST_TURNS):
        pool, before = _pool(problem, chosen, propose, rng), best
        while pool and len(chosen) < MOST_STRUCTURES:
            trials = [_reshared([*chosen, own], count) for own in pool]
            gains = [worth(trial, count) - best for trial in trials]
            pool.pop(number := int(np.argmax(gains)))
            if gains[number] < -trials[number][-1].cost:
                break
            trial = _simplified(
                problem,
                fitted(problem, trials[number], 3, [len(chosen)] if len(chosen) > _FEW else None),
                newest=True,
            )
            if worth(trial, count) > best + 0.5:
                chosen, best = trial, worth(trial, count)
            yield
        for number in reversed(range(len(chosen))):
            if number < len(chosen) < MOST_STRUCTURES:
                trial = _split(problem, chosen, number, rng)
                hopeful = worth(trial, count) > best - (len(trial) - len(chosen)) * trial[-1].cost
                if hopeful and worth(trial := _simplified(problem, trial, newest=False), count) > best + 0.5:
                    chosen, best = trial, worth(trial, count)
                yield
        chosen = _simplified(problem, fitted(problem, chosen, 5), newest=False)
        best = worth(chosen, count)
        stale = stale + 1 if best < before + 5 else 0
        if stale >= 2:
            break
    counts = np.bincount(belongings(chosen, count).argmax(0), minlength=len(chosen) + 1)[1:]
    chosen = [own for own, rows in zip(chosen, counts, strict=True) if rows > problem.sample_size]
    return sorted(chosen, key=lambda own: -own.share)

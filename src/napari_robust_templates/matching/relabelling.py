"""Markov chains over one-to-one labellings. Arrays are as in `labels`."""

import numpy as np

from ..core.errors import Array
from ..core.running import kernel

_WARM_UP, _BATCH = 20, 2**18
_FEW_SWEEPS, _MANY_SWEEPS, _BUDGET = 100, 1000, 10**7  # the budget is of sweeps times sources


@kernel
def relabel(odds: Array, columns: Array, slots: Array, owners: Array, chances: Array) -> None:
    """A sweep, in place. slots[i] is source i's candidate and owners[j] target j's source; -1 is none.

    Each source first draws among the free targets. Then sources at random propose to take one that is held,
    and to hand the holder their own, or none.
    """
    count = odds.shape[1]
    for i in range(len(odds)):
        if slots[i] >= 0:
            owners[columns[i, slots[i]]] = -1
        total = 1.0
        for k in range(count):
            total += odds[i, k] * (owners[columns[i, k]] < 0)
        left, slots[i] = chances[i, 0] * total, -1
        for k in range(count):
            if owners[columns[i, k]] < 0 and odds[i, k] > 0:
                left -= odds[i, k]
                if left < 0:
                    slots[i], owners[columns[i, k]] = k, i
                    break
    for turn in range(len(odds)):
        i = min(int(chances[turn, 3] * len(odds)), len(odds) - 1)
        wanted, own = min(int(chances[turn, 1] * count), count - 1), slots[i]
        other, handed = owners[columns[i, wanted]], -1
        if other < 0 or other == i:
            continue
        for k in range(count if own >= 0 else 0):
            handed = k if columns[other, k] == columns[i, own] and odds[other, k] > 0 else handed
        if own >= 0 and handed < 0:
            continue
        before = (odds[i, own] if own >= 0 else 1.0) * odds[other, slots[other]]
        if chances[turn, 2] * before < odds[i, wanted] * (odds[other, handed] if own >= 0 else 1.0):
            slots[i], slots[other], owners[columns[i, wanted]] = wanted, handed, i
            if own >= 0:
                owners[columns[i, own]] = other


@kernel
def _vote(odds: Array, columns: Array, slots: Array, owners: Array, chances: Array, votes: Array) -> None:
    for sweep in range(len(chances)):
        relabel(odds, columns, slots, owners, chances[sweep])
        for i in range(len(slots)):
            votes[i, max(slots[i], 0)] += slots[i] >= 0


def settle_loops(odds: Array, chances: Array, columns: Array, rng: np.random.Generator) -> Array:
    """Belief propagation's `chances`, sampled afresh wherever the candidates form loops.

    Round a loop, a pair's own evidence comes back to it: two close points that could swap partners are
    each made sure of the likelier one.
    """
    rows = _near_loops(odds > 1e-3 * np.maximum(odds.max(1, keepdims=True), 1), columns)
    if not len(rows):
        return chances
    targets, local = np.unique(columns[rows], return_inverse=True)
    outside = np.bincount(columns.ravel(), chances.ravel(), targets[-1] + 1)[targets]
    outside -= np.bincount(local.ravel(), chances[rows].ravel())
    # A target that the other sources hold is not to be had.
    odds, local = odds[rows] * (outside < 0.5)[local], local.reshape(len(rows), -1)
    slots, owners = np.full(len(rows), -1), np.full(len(targets), -1)
    sweeps, votes = int(np.clip(_BUDGET // len(rows), _FEW_SWEEPS, _MANY_SWEEPS)), np.zeros(odds.shape)
    for total in (_WARM_UP, sweeps):
        votes[:], batch = 0, _BATCH // len(rows) + 1
        for done in range(0, total, batch):
            _vote(odds, local, slots, owners, rng.random((min(batch, total - done), len(rows), 4)), votes)
    settled = chances.copy()
    settled[rows] = (votes + chances[rows]) / (sweeps + 1)  # so that no pair is made certain
    return settled


def _near_loops(edges: Array, columns: Array) -> Array:
    """The sources whose connected part of the graph holds a loop."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, size = np.nonzero(edges)[0], len(edges) + columns.max() + 1
    graph = coo_array((np.ones(len(rows)), (rows, len(edges) + columns[edges])), (size, size))
    count, parts = connected_components(graph, directed=False)
    looped = np.bincount(parts[rows], minlength=count) >= np.bincount(parts)
    return np.flatnonzero(looped[parts[: len(edges)]])

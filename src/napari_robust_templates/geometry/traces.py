"""Rows that follow a smooth curve or surface, as an image's edges do.

Their residuals are the model's misfit, and not noise, so any stretch of them fits a model of its own far
better than the whole does. That is no evidence for another structure.
"""

from itertools import combinations
from typing import Any

import numpy as np

from ..core.errors import Array
from .mixture import Structure, belongings, described, fitted, improved
from .problem import EXACT, Problem

NEAR = 2.0  # in gaps between rows: how near the rows of one edge lie to one another, and to their model
_EVEN = 0.65  # the lowest decile of the gaps, over their median; at random it is 0.39, or 0.53 in 3-D
_MOST_GAPS = 2**14
_LONG = 2.5  # samples' worth of rows in a stretch
_SMOOTH = 0.5  # the correlation of neighbours' residuals
_SLIGHT = 0.1  # one model's RMS error, as a share of the rows' spread
_ROUNDS = 6


def edge_gap(problem: Problem) -> float:
    """Between neighbouring rows, if they are evenly spaced, as along edges; otherwise 0."""
    from scipy.spatial import KDTree  # slow to import

    if (
        problem.model.pairs
        or problem.model.title == "regression"
        or len(problem) < _LONG * problem.sample_size
    ):
        return 0.0
    gaps = KDTree(problem.data).query(problem.data[:: len(problem) // _MOST_GAPS + 1], [2])[0]
    low, middle = np.quantile(gaps, [0.1, 0.5])
    return float(middle * (low > _EVEN * middle))


def stretches(problem: Problem, gap: float) -> list[Array]:
    """The rows of each connected edge that is long enough to fit."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    tree = KDTree(problem.data)
    labels = connected_components(tree.sparse_distance_matrix(tree, NEAR * gap, output_type="coo_matrix"))[1]
    parts = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    return [rows for rows in parts if len(rows) >= _LONG * problem.sample_size]


def _gap(problem: Problem, structure: Structure, rows: Array, tree: Any) -> float:
    """Between neighbouring rows, if they run smoothly; otherwise 0."""
    sizes = structure.sizes[rows]
    if len(sizes) <= 2 * problem.sample_size or structure.scale <= 4 * EXACT:
        return 0.0
    gaps, nearest = tree.query(tree.data, [2])
    gap = float(np.median(gaps))
    return gap * bool(structure.scale < gap and np.corrcoef(sizes, sizes[nearest[:, 0]])[0, 1] > _SMOOTH)


def _joined_once(problem: Problem, structures: list[Structure]) -> list[Structure] | None:
    from scipy.spatial import KDTree

    owners = belongings(structures, len(problem)).argmax(0) - 1
    trees = [KDTree(problem.data[owners == number]) for number in range(len(structures))]
    gaps = [_gap(problem, own, owners == k, trees[k]) for k, own in enumerate(structures)]
    for i, j in combinations(range(len(structures)), 2):
        if not (gap := max(gaps[i], gaps[j])) or not trees[i].count_neighbors(trees[j], NEAR * gap):
            continue
        both = (owners == i) | (owners == j)
        allowed = min(NEAR * gap, _SLIGHT * float(problem.data[both].var(0).sum()) ** 0.5)
        own = described(problem, structures[i].parameters, 1.0 * both, allowed)
        for _ in range(_ROUNDS):
            own = improved(problem, own, 1.0 * both)
        if np.mean(own.sizes[both] ** 2) < allowed**2:
            return fitted(problem, [*structures[:i], own, *structures[i + 1 : j], *structures[j + 1 :]], 3)
    return None


def joined(problem: Problem, structures: list[Structure]) -> list[Structure]:
    """With smooth stretches made one, where they meet and one model passes close to all their rows."""
    if problem.model.pairs or problem.model.title == "regression":
        return structures
    while len(structures) > 1 and (fewer := _joined_once(problem, structures)):
        structures = sorted(fewer, key=lambda own: -own.share)
    return structures

"""Which runs of the boundary to discount.

A patch is visible, and then its edge is the outline's, or hidden, and then its edge is anywhere or
its pixels are something else's. Neighbours tend to agree (an Ising prior), because clutter comes in
runs. Each patch is judged against what all the others predict for it.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..robust.labelling import label_graph
from ..shapes.lattice import Lattice

STRAY_SPREAD = 0.25  # radii: how far from the outline a hidden patch's edge may lie
HIDING_COST = 0.5  # nats for each hidden patch


def border_cost(lattice: Lattice) -> float:
    """Nats for each link between a visible and a hidden patch. A mesh has three times the links."""
    return 2.5 / (2 * lattice.ndim - 3)


@kernel
def patch_variances(root: Array, design: Array) -> Array:
    """The variance of design @ (the last parameters), from a solution's root."""
    patches, size = design.shape
    first, columns = len(root) - size, np.zeros((size, patches))
    for i in range(patches):
        for k in range(size):
            columns[k, i] = design[i, k]
    variances, spread = np.zeros(patches), np.zeros(patches)
    for r in range(size):
        for k in range(r + 1):
            factor = root[first + r, first + k]
            for i in range(patches):
                spread[i] += factor * columns[k, i]
        for i in range(patches):
            variances[i] += spread[i] * spread[i]
            spread[i] = 0.0
    return variances


@kernel
def _hiding_gains(
    precision: Array, gradient: Array, variances: Array, weights: Array, slack: float, stray: float
) -> Array:
    gains = np.zeros(len(precision))
    for i in range(len(precision)):
        own = precision[i] + 1e-9
        others = variances[i] / max(1 - weights[i] * own * variances[i], 0.05)  # with patch i left out
        gap = gradient[i] / own + weights[i] * gradient[i] * others
        visible = max(others + 1 / own, slack * slack)
        hidden = visible + stray * stray
        gains[i] = 0.5 * (gap * gap * (1 / visible - 1 / hidden) - math.log(hidden / visible))
    return gains


def choose_visible(
    lattice: Lattice,
    precision: Array,
    gradient: Array,
    variances: Array,
    weights: Array,
    misfit: Array,
    slack: float,
) -> Array:
    """`precision` and `gradient` describe each patch's cost as it moves; `misfit` is log odds of clutter."""
    costs = np.zeros((len(precision), 2))
    costs[:, 1] = (
        _hiding_gains(precision, gradient, variances, weights, slack, STRAY_SPREAD) + misfit - HIDING_COST
    )
    if costs[:, 1].max() <= 0:
        return np.ones(len(precision), bool)
    costs[:, 1] = np.minimum(costs[:, 1], 20)
    return label_graph(costs, lattice.patch_graph, np.array([0, border_cost(lattice)]), 3)[0] == 1


def hiding_cost(lattice: Lattice, visible: Array) -> float:
    """The Ising prior's cost of this choice."""
    graph = lattice.patch_graph
    borders = np.count_nonzero(visible[graph.sources] & ~visible[graph.neighbours])
    return float(HIDING_COST * np.count_nonzero(~visible) + border_cost(lattice) * borders)

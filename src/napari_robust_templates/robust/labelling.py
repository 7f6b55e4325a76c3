"""The cheapest smooth labelling of a graph, by min-sum message passing.

    cost = Σ_i costs[i, label_i] + Σ_(i~j) coupling · penalty(|label_i - label_j|)

On a chain this is dynamic programming, and exact. On a closed curve or a mesh, sequential
tree-reweighted sweeps (Kolmogorov's TRW-S) do the same job without counting any cost twice.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel


class Graph(NamedTuple):
    """Node i's neighbours are neighbours[starts[i]:starts[i + 1]]; `back` indexes each link's reverse."""

    starts: Array
    neighbours: Array
    back: Array

    @property
    def sources(self) -> Array:
        """The node that each of `neighbours` is a neighbour of."""
        return np.asarray(self.neighbours[self.back])

    @classmethod
    def from_links(cls, links: Array, nodes: int) -> Graph:
        """From (k, 2) pairs, in any order and with repeats."""
        a, b = links[links[:, 0] != links[:, 1]].astype(np.int64).T
        keys = np.unique(np.concatenate([a * nodes + b, b * nodes + a]))
        source, target = np.divmod(keys, nodes)
        return cls(
            np.searchsorted(source, np.arange(nodes + 1)),
            target,
            np.searchsorted(keys, target * nodes + source),
        )


@kernel
def _label(
    costs: Array, starts: Array, neighbours: Array, back: Array, penalty: Array, sweeps: int
) -> tuple[Array, float]:
    nodes, count = costs.shape
    reach = len(penalty) - 1
    messages = np.zeros((len(neighbours), count), np.float32)  # what each link brings to its own node
    belief, padded = np.zeros(count, np.float32), np.zeros(count + 2 * reach, np.float32)
    for k in range(len(padded)):
        padded[k] = 1e30
    for sweep in range(2 * sweeps):
        forward = sweep % 2 == 0
        for step in range(nodes):
            i = step if forward else nodes - 1 - step
            ahead = 0
            for k in range(count):
                belief[k] = costs[i, k]
            for link in range(starts[i], starts[i + 1]):
                ahead += neighbours[link] > i
                for k in range(count):
                    belief[k] += messages[link, k]
            share = np.float32(1 / max(ahead, starts[i + 1] - starts[i] - ahead, 1))
            for link in range(starts[i], starts[i + 1]):
                if (neighbours[link] > i) != forward:
                    continue
                least, sent, middle = np.float32(1e30), messages[back[link]], padded[reach:]
                for k in range(count):
                    middle[k] = share * belief[k] - messages[link, k]
                    least = middle[k] if middle[k] < least else least
                for k in range(count):
                    sent[k] = penalty[reach]
                for shift in range(1, 2 * reach):
                    extra, moved = penalty[abs(shift - reach)] - least, padded[shift:]
                    for k in range(count):
                        sent[k] = moved[k] + extra if moved[k] + extra < sent[k] else sent[k]
    labels, total = np.zeros(nodes, np.int64), 0.0
    for i in range(nodes):
        best, best_known = np.inf, 0.0
        for k in range(count):
            known, foreseen = np.float64(costs[i, k]), 0.0
            for link in range(starts[i], starts[i + 1]):
                if neighbours[link] < i:
                    known += penalty[min(abs(k - labels[neighbours[link]]), reach)]
                else:
                    foreseen += messages[link, k]
            if known + foreseen < best:
                best, best_known, labels[i] = known + foreseen, known, k
        total += best_known
    return labels, total


def label_graph(costs: Array, graph: Graph, penalty: Array, sweeps: int = 2) -> tuple[Array, float]:
    """Labels and their total cost. `penalty[k]` prices a jump of k labels; its last entry, any longer one."""
    return _label(costs.astype(np.float32, order="C"), *graph, penalty.astype(np.float32), sweeps)

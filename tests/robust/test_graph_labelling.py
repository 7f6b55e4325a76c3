"""Labelling against trying every labelling."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_robust_templates.robust.labelling import Graph, label_graph

seeds = st.integers(0, 2**32 - 1)
penalties = st.sampled_from([[0, 1.5], [0, 0.5, 1, 1.5], [0, 0.3, 1.2, 2.7], [0, 0.2, 0.4, 0.6, 0.8, 1, 9]])


def cycle(nodes):
    return np.column_stack([np.arange(nodes), np.roll(np.arange(nodes), -1)])


def cost_of(labels, costs, links, penalty):
    jumps = abs(labels[..., links[:, 0]] - labels[..., links[:, 1]]).clip(0, len(penalty) - 1)
    return costs[np.arange(len(costs)), labels].sum(-1) + penalty[jumps].sum(-1)


def found_and_least(costs, links, penalty, sweeps=2):
    penalty = np.array(penalty)
    labels, total = label_graph(costs, Graph.from_links(links, len(costs)), penalty, sweeps)
    assert total == pytest.approx(cost_of(labels, costs, links, penalty), abs=1e-4)
    every = np.array(list(product(range(costs.shape[1]), repeat=len(costs))))
    return total, cost_of(every, costs, links, penalty).min()


def test_links_may_repeat_and_come_in_any_order():
    graph = Graph.from_links(np.array([[3, 0], [0, 3], [1, 1], [0, 1], [3, 0]]), 5)
    assert [part.tolist() for part in np.split(graph.neighbours, graph.starts[1:-1])] == [
        [1, 3],
        [0],
        [],
        [0],
        [],
    ]
    assert graph.neighbours[graph.back].tolist() == [0, 0, 1, 3]


@given(seeds, st.integers(1, 6), st.integers(1, 5), penalties)
def test_a_chain_is_exact_in_one_sweep(seed, nodes, count, penalty):
    costs = np.random.default_rng(seed).normal(size=(nodes, count))
    found, least = found_and_least(costs, cycle(nodes)[:-1], penalty, sweeps=1)
    assert found == pytest.approx(least, abs=1e-4)


@given(seeds, penalties)
def test_infinity_forbids_a_label(seed, penalty):
    rng = np.random.default_rng(seed)
    costs = rng.normal(size=(6, 4))
    costs[np.arange(6)[:, None], rng.integers(4, size=(6, 3))] = np.inf
    found, least = found_and_least(costs, cycle(6)[:-1], penalty)
    assert found == pytest.approx(least, abs=1e-4)


def test_small_cycles_are_nearly_always_exact():
    rng = np.random.default_rng(0)
    pairs = [found_and_least(rng.normal(size=(6, 4)), cycle(6), [0, 0.5, 1.5]) for _ in range(100)]
    excess = -np.diff(pairs)
    assert (excess < 1e-4).mean() >= 0.9 and excess.mean() < 0.05


def test_two_labels_on_a_mesh_converge_to_the_optimum():
    rng, index = np.random.default_rng(1), np.arange(12).reshape(3, 4)
    links = np.vstack([np.column_stack([index.ravel(), np.roll(index, 1, axis).ravel()]) for axis in (0, 1)])
    for _ in range(10):
        found, least = found_and_least(rng.normal(size=(12, 2)), links, [0, 0.4], sweeps=30)
        assert found == pytest.approx(least, abs=1e-4)


def test_a_closed_curve_follows_a_weak_edge_past_a_strong_speck():
    truth = np.round(10 + 4 * np.sin(np.arange(60) * np.pi / 30)).astype(int)
    costs = -1.0 * (np.arange(30) == truth[:, None])
    costs[[59, 0, 1], 28] = -3
    labels, _ = label_graph(costs, Graph.from_links(cycle(60), 60), np.array([0, 0.1, 1, 5]))
    assert labels.tolist() == truth.tolist()

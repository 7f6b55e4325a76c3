"""Belief propagation, the Gibbs sweep and the components, against enumeration and quadrature."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from napari_robust_templates.matching.components import REACH, component
from napari_robust_templates.matching.labels import propagate
from napari_robust_templates.matching.relabelling import relabel, settle_loops
from napari_robust_templates.robust.rho import Quadratic, Rho

# Each source's candidate targets.
TREES = {
    "one source": [[0, 1, 2]],
    "one target": [[0], [0], [0], [0]],
    "chain": [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5]],
    "branches": [[0, 1, 2], [0, 3, 4], [0, 5, 6], [2, 7, 8]],
}
LOOPS = {
    "ring": [[0, 1], [1, 2], [2, 3], [3, 0]],
    "complete": [[0, 1, 2], [1, 2, 0], [2, 0, 1]],
    "more sources": [[0, 1], [1, 0], [0, 2], [2, 1]],
}


def enumerated(odds, columns):
    """Every one-to-one labelling's probability, each pair's, and the log of the summed odds."""
    weights, chances = {}, np.zeros(odds.shape)
    for slots in product(range(-1, odds.shape[1]), repeat=len(odds)):
        chosen = np.array(slots)[:, None] == np.arange(odds.shape[1])
        if len(set(columns[chosen])) == chosen.sum() and odds[chosen].all():
            weights[slots] = odds[chosen].prod()
            chances += weights[slots] * chosen
    total = sum(weights.values())
    return {slots: weight / total for slots, weight in weights.items()}, chances / total, np.log(total)


@pytest.mark.parametrize("spread", [1, 4])
@pytest.mark.parametrize("name", TREES)
def test_propagation_is_exact_on_trees(name, spread):
    columns, rng = np.array(TREES[name], np.intp), np.random.default_rng(spread)
    for _ in range(5):
        odds = rng.lognormal(1, spread, columns.shape) * (rng.random(columns.shape) > 0.1)
        _, exact, exact_log = enumerated(odds, columns)
        chances, log_sum = propagate(odds, columns, columns.max() + 1, 100)
        np.testing.assert_allclose(chances, exact, atol=0.004)  # it stops at changes of 0.002
        assert log_sum == pytest.approx(exact_log, abs=0.02)
        assert not chances[odds == 0].any()


@pytest.mark.parametrize("name", LOOPS)
def test_propagation_is_close_on_loops(name):
    columns, rng = np.array(LOOPS[name], np.intp), np.random.default_rng(0)
    for _ in range(5):
        odds = rng.lognormal(0, 1, columns.shape)
        _, exact, exact_log = enumerated(odds, columns)
        chances, log_sum = propagate(odds, columns, columns.max() + 1, 100)
        np.testing.assert_allclose(chances, exact, atol=0.06)
        assert exact_log - 0.25 < log_sum < exact_log + 0.01  # Bethe's sum is a lower bound for matchings
        assert np.bincount(columns.ravel(), chances.ravel()).max() <= 1


@pytest.mark.parametrize("name", ["complete", "swap"])
def test_sampling_mends_the_overconfidence_of_propagation_on_tight_loops(name):
    columns, rng = np.array(LOOPS.get(name, [[0, 1], [1, 0]]), np.intp), np.random.default_rng(1)
    errors = []
    for _ in range(8):
        odds = rng.lognormal(3.5, 0.7, columns.shape)
        rough = propagate(odds, columns, columns.max() + 1, 100)[0]
        exact = enumerated(odds, columns)[1]
        errors.append([abs(x - exact).max() for x in (rough, settle_loops(odds, rough, columns, rng))])
    before, after = np.mean(errors, 0)
    assert after < min(before / 2, 0.06)


def test_trees_keep_the_probabilities_of_propagation():
    columns, rng = np.array(TREES["branches"], np.intp), np.random.default_rng(0)
    odds = rng.lognormal(2, 1, columns.shape)
    chances = propagate(odds, columns, 9, 100)[0]
    np.testing.assert_array_equal(settle_loops(odds, chances, columns, rng), chances)


@pytest.mark.parametrize("level", [0, 4], ids=["often alone", "only swaps mix"])
@pytest.mark.parametrize("graph", [*LOOPS.values(), TREES["one target"]], ids=[*LOOPS, "one target"])
def test_relabelling_visits_each_labelling_as_often_as_it_should(graph, level):
    columns, rng = np.array(graph, np.intp), np.random.default_rng(level)
    odds = rng.lognormal(level, 0.8, columns.shape)
    odds[0, 0] *= graph != LOOPS["complete"]  # a forbidden pair
    exact = enumerated(odds, columns)[0]
    slots, owners, visits = np.full(len(odds), -1), np.full(columns.max() + 1, -1), Counter()
    for chances in rng.random((60_000, len(odds), 4)):
        relabel(odds, columns, slots, owners, chances)
        visits[tuple(slots.tolist())] += 1
    assert set(visits) <= set(exact)
    assert sum(abs(visits[key] / visits.total() - share) for key, share in exact.items()) / 2 < 0.025
    paired = np.flatnonzero(slots >= 0)
    np.testing.assert_array_equal(owners[columns[paired, slots[paired]]], paired)
    assert (owners >= 0).sum() == len(paired)


@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("name", Rho.members)
def test_each_component_integrates_to_one(name, ndim):
    table, step = component(Rho.resolve(name, "rho"), ndim), 0.1
    axis = np.arange(step / 2, REACH + 1, step) ** 2  # one quadrant or octant of a square grid
    squares = sum(np.ix_(*[axis] * ndim))
    assert table.densities[table.rows(squares)].sum() * (2 * step) ** ndim == pytest.approx(1, abs=0.005)
    assert table.densities.min() >= 0


@pytest.mark.parametrize("ndim", [2, 3])
def test_the_quadratic_component_is_the_gaussian(ndim):
    table, squares = component(Quadratic(), ndim), np.linspace(0, 9, 50)
    gaussian = np.exp(-squares / 2) / (2 * np.pi) ** (ndim / 2)
    np.testing.assert_allclose(table.densities[table.rows(squares)], gaussian, rtol=0.03)

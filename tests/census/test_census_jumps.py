"""The jumps, on posteriors that are known."""

import math

import numpy as np
import pytest
from scipy import stats

from napari_robust_templates import Template
from napari_robust_templates.census import jumps
from napari_robust_templates.census.footprints import MATRIX, SIZE, STRETCH, pose
from napari_robust_templates.census.forms import make_form
from napari_robust_templates.census.sampling import empty_state, focused, make_model, size_mass

BIRTHS_ALONE, MOSTLY_SPLITS = (0.4, 0.0), (0.004, 0.47)
TRIANGLE = Template.from_polygon([(0, 0), (0, 3), (2, 1)]).shape


def field(inside, shares, shape=None, repulsion=0.0, wall=0.0):
    to_index = np.diag([0.6, 1.0, 1.2][-inside.ndim :])
    form = make_form(shape, (1.5, 3.5), to_index)
    model = make_model(form, inside, np.full(inside.shape, wall), np.ones(inside.shape, bool))
    return model._replace(jump_shares=shares, repulsion=repulsion)


def run(model, mean, draws=3000, moves=100):
    """Counts, the living rows and the accepted moves, at a rate that gives `mean` objects a priori."""
    state, rng, counts, rows = empty_state(model), np.random.default_rng(1), [], []
    for _ in range(draws):
        jumps.advance(model, state, rng, moves, mean / model.inside.size / size_mass(model.form), 1.0)
        counts.append(state.living[0])
        rows.append(state.rows[state.order[: counts[-1]]])
    return np.array(counts[50:]), np.concatenate(rows[50:]), state.tally[:, 1]


def sizes(model):
    return stats.truncnorm(-model.form.size_limit, model.form.size_limit)


def distance(counts, probability):
    """Total variation."""
    found = np.bincount(counts, minlength=len(probability)) / len(counts)
    return (abs(found[: len(probability)] - probability).sum() + found[len(probability) :].sum()) / 2


@pytest.mark.parametrize("shares", [BIRTHS_ALONE, MOSTLY_SPLITS])
@pytest.mark.parametrize(("size", "shape"), [((9, 11), None), ((3, 5, 5), None), ((7, 7), TRIANGLE)])
def test_with_no_likelihood_the_count_is_poisson(size, shape, shares):
    model = field(np.zeros(size), shares, shape)
    counts, rows, accepted = run(model, 3.0, moves=100 if shares[1] else 20)
    assert distance(counts, stats.poisson(3).pmf(range(20))) < 0.06
    assert counts.mean() == pytest.approx(3, abs=0.25)
    assert rows[:, SIZE].std() == pytest.approx(sizes(model).std(), abs=0.04)
    assert rows[:, STRETCH].std() == pytest.approx(1, abs=0.06)
    if shares[1] and shape is None:
        assert accepted[jumps.SPLIT] > 3 * accepted[jumps.BIRTH]


@pytest.mark.parametrize("error", [-math.log(2), math.log(2)])
def test_a_jacobian_wrong_by_a_factor_of_two_is_caught(error):
    model = field(np.zeros((9, 11)), MOSTLY_SPLITS)
    counts, _, _ = run(model._replace(log_jacobian=model.log_jacobian + error), 3.0)
    assert distance(counts, stats.poisson(3).pmf(range(20))) > 0.09


def integrated(model, mean, most=6, trials=6000):
    """P(count), by averaging the density over independent draws from the prior, written afresh in NumPy."""
    rng, (_, height, width) = np.random.default_rng(2), model.inside.shape
    rows = np.zeros((trials, empty_state(model).rows.shape[1]))
    rows[:, 1:3] = rng.random((trials, 2)) * (height, width) - 0.5
    rows[:, model.free] = rng.standard_normal((trials, len(model.free)))
    rows[:, SIZE] = sizes(model).rvs(trials, random_state=rng)
    for i in range(trials):
        pose(model.form, rows, i)
    matrices = rows[:, MATRIX : MATRIX + 9].reshape(-1, 3, 3)[:, 1:, 1:]
    inverse, areas = np.linalg.inv(matrices), np.pi * np.linalg.det(matrices)
    unit = (np.argwhere(np.ones((height, width))) - rows[:, None, 1:3]) @ inverse
    length = np.linalg.norm(unit, axis=-1)
    depth = (1 - length) * length / np.linalg.norm(unit @ inverse.mT, axis=-1)
    cover, inside = np.clip(depth + 0.5, 0, 1), model.inside.ravel()
    gain = cover @ inside - np.clip(1 - abs(depth), 0, 1) @ model.wall.ravel()
    picks = rng.choice(trials, (most, 20_000), p=np.exp(gain) / np.exp(gain).sum())
    cost, weights = np.zeros(picks.shape[1]), [1.0]
    for n, new in enumerate(picks, 1):
        for old in picks[: n - 1]:
            shared = np.minimum(cover[new], cover[old])
            cost += shared @ np.maximum(inside, 0)
            cost += shared.sum(1) * model.repulsion / np.minimum(areas[new], areas[old])
        weights.append((mean * np.exp(gain).mean()) ** n / math.factorial(n) * np.exp(-cost).mean())
    return np.array(weights) / sum(weights)


def test_the_count_matches_direct_integration_with_evidence_and_repulsion():
    y, x = np.indices((7, 10))
    inside = 0.3 * np.exp(-((y - 3) ** 2) / 8 - (x - 4) ** 2 / 24) - 0.08
    expected = integrated(field(inside, BIRTHS_ALONE, repulsion=3.0, wall=0.03), 2.0)
    assert distance(np.random.default_rng(0).poisson(2, 9999), expected) > 0.12  # unlike the prior
    for shares in (BIRTHS_ALONE, MOSTLY_SPLITS):
        model = field(inside, shares, repulsion=3.0, wall=0.03)
        assert distance(run(model, 2.0)[0], expected) < 0.04
    uneven = focused(model, (x < 3)[None])._replace(jump_shares=MOSTLY_SPLITS)
    assert distance(run(uneven, 2.0)[0], expected) < 0.04
    wrong = model._replace(log_jacobian=model.log_jacobian - math.log(2))
    assert distance(run(wrong, 2.0)[0], expected) > 0.1

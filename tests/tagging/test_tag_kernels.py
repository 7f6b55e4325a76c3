"""The pieces of tag tracking, against closed forms, enumeration and dense algebra."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from napari_robust_templates.robust.rho import Cauchy
from napari_robust_templates.shapes.priors import Matern
from napari_robust_templates.tagging import life
from napari_robust_templates.tagging.candidates import find_candidates
from napari_robust_templates.tagging.field import FieldBasis
from napari_robust_templates.tagging.gauge import Gauge
from napari_robust_templates.tagging.harmonics import harmonics_of
from napari_robust_templates.tagging.lattice import TagLattice, find_lattice
from napari_robust_templates.tagging.modes import Sites
from napari_robust_templates.tagging.reading import Reader
from napari_robust_templates.tagging.slips import _best_paths
from napari_robust_templates.tagging.smoothing import Smoother

PIXELS = np.moveaxis(np.indices((80, 96)), 0, -1)
RING = abs(np.linalg.norm(PIXELS - [40, 48], axis=2) - 22) < 8


def lattice_of(period, angle, phases=(0.1, -0.3)):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return TagLattice(turn / period, np.array(phases))


def picture(lattice, shift=0.0):
    return (0.6 + 0.4 * np.cos(2 * np.pi * (lattice.to_cells(PIXELS) - shift))).prod(2).astype(np.float32)


@pytest.fixture(scope="module")
def gauge():
    laid = Gauge(lattice_of(7.3, 0.4), RING)
    laid.lay()
    return laid


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(4, 12), st.floats(0, np.pi), st.floats(0, 1), st.floats(0, 1))
def test_any_lattice_is_found(period, angle, u, v):
    true = lattice_of(period, angle, (u, v))
    found = find_lattice([picture(true)])
    centres = true.to_index(np.rint(true.to_cells(PIXELS[20:60:9, 25:70:9])))
    cells = found.to_cells(centres)
    assert found.period == pytest.approx(period, rel=0.01)
    assert abs(cells - np.rint(cells)).max() < 0.05


def test_candidates_are_the_crests():
    lattice = lattice_of(7.3, 0.4)
    table = find_candidates(harmonics_of([picture(lattice, [0.2, -0.35])[None]], lattice)).table.reshape(
        -1, 3
    )
    cells = table[table[:, 2] > 0, :2]
    cells = cells[np.linalg.norm(lattice.to_index(cells) - [40, 48], axis=1) < 25] - [0.2, -0.35]
    assert len(cells) == pytest.approx(np.pi * 25**2 / 7.3**2, abs=4)
    assert abs(cells - np.rint(cells)).max() < 0.03


def test_the_basis_has_the_slopes_of_its_features():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 40)
    cells = rng.uniform(3, 5, (40, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    basis = FieldBasis.over(cells)
    assert basis.hollow
    for slopes, step in zip(basis.slopes(cells), 1e-6 * np.eye(2), strict=True):
        assert_allclose(
            slopes, (basis.features(cells + step) - basis.features(cells - step)) / 2e-6, atol=1e-6
        )


def test_the_gauge_samples_where_the_motion_says(gauge):
    coefficients = 0.02 * np.random.default_rng(0).normal(size=(2, gauge.design.shape[1], 3))
    ramp = np.repeat((PIXELS @ [0.3, -0.7]).astype(np.float32)[None], 3, 0)
    moves = (gauge.basis.features(gauge.samples) @ coefficients).T
    assert_allclose(
        gauge.sample(ramp, coefficients),
        gauge.lattice.to_index(gauge.samples + moves) @ [0.3, -0.7],
        atol=1e-3,
    )
    assert_allclose(
        gauge.design @ coefficients,
        (np.add.reduceat(moves, gauge.ends[:-1], 1) / np.diff(gauge.ends)[:, None]).T,
        atol=1e-9,
    )


def test_a_reading_gives_the_shift_and_ignores_a_bright_blot(gauge):
    images = np.array([picture(gauge.lattice, [0.03, -0.02])] * 2)
    images += np.random.default_rng(0).normal(0, 0.01, images.shape).astype(np.float32)
    images[1, 16:19, 46:49] = 3
    reader = Reader(gauge, images, Cauchy(), np.ones(len(gauge.cells)))
    reading = reader.read(np.zeros((2, gauge.design.shape[1], 2)), 0.3)
    shifts = (np.arctan2(reading.flanks, reading.crests) / (2 * np.pi))[:, gauge.cover > 0.8]
    assert_allclose(shifts.mean((1, 2)), [0.03, -0.02], atol=0.002)
    assert abs(shifts - [[[0.03]], [[-0.02]]]).max() < 0.02


def test_the_smoother_is_the_dense_gaussian_process(gauge):
    rng, count = np.random.default_rng(0), len(gauge.cells)
    precision = rng.uniform(200, 900, (2, count, 4)) * (rng.random((count, 4)) < 0.8)
    curvature = np.concatenate([precision, 0.4 * np.sqrt(precision.prod(0))[None]])
    data = rng.normal(0, 0.3, (2, count, 4))
    sites = Sites(Sites(data, curvature).times(data), curvature)
    smoother = Smoother(gauge, np.arange(4.0), Matern(), np.zeros(count, bool))
    smoother.prepare(sites, data)
    smoother.solve(sites)
    modes = smoother.modes
    prior = np.kron(np.eye(2), np.kron(modes.space @ modes.space.T, modes.time @ modes.time.T))
    first, second, between = (np.diag(part.ravel()) for part in curvature)
    hessian = np.block([[first, between], [between, second]])
    misses = smoother.shown.ravel() - np.linalg.solve(
        np.eye(len(prior)) + prior @ hessian, prior @ sites.pulls.ravel()
    )
    assert misses @ hessian @ misses < 2  # of hundreds, for the posterior's own spread
    # Completed by the prior, standard normal modes give the coefficients their own prior variances.
    draws = replace(modes, edges=0 * modes.edges).completed(
        rng.standard_normal((1500, *smoother.white.shape)), rng
    )
    assert_allclose(draws[..., -1].std((0, 1)), modes.spreads * np.linalg.norm(modes.time[-1]), rtol=0.07)


def test_life_is_the_enumerated_markov_chain():
    log_odds, weights = np.array([[2.0, -3, -1, 0.5, 4]]), {}
    for states in product((0, 1), repeat=5):
        chances = [life._BORN] + [1 - life._DIES if alive else life._RETURNS for alive in states[:-1]]
        weights[states] = np.where(states, chances, np.subtract(1, chances)).prod() * np.exp(
            log_odds[0] @ states
        )
    total = sum(weights.values())
    exact = sum(np.array(states) * weight for states, weight in weights.items()) / total
    chances, log_total = life.filtered(log_odds)
    assert log_total == pytest.approx(np.log(total))
    assert_allclose(life.alive_probability(log_odds)[0], exact)
    drawn = life.looking_back(np.repeat(chances, 20_000, 0), np.random.default_rng(0).random((20_000, 5)))
    assert (drawn == [1, 0, 0, 1, 1]).all(1).mean() == pytest.approx(weights[1, 0, 0, 1, 1] / total, abs=0.01)


def test_a_blocks_path_is_the_cheapest_of_all():
    rng = np.random.default_rng(0)
    own, changes = rng.normal(size=(1, 5, 3)), rng.random((1, 5, 3, 3))

    def cost(path):
        return sum(own[0, t, path[t]] + changes[0, t, path[t - 1], path[t]] for t in range(1, 5))

    best = min(((0, *rest) for rest in product(range(3), repeat=4)), key=cost)
    paths, gains = _best_paths(own, changes)
    assert tuple(paths[0]) == best
    assert gains[0] == pytest.approx(cost([0] * 5) - cost(best))

"""Conjugate gradients, against a direct solve."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose

from napari_robust_templates.robust.conjugate import conjugate_gradients


def test_each_system_of_a_batch_is_solved_and_one_with_no_pull_stays_at_zero():
    rng = np.random.default_rng(0)
    roots, pulls = rng.normal(size=(4, 6, 9)), rng.normal(size=(4, 6)) * [[0], [1], [1e3], [1]]
    matrices = roots @ roots.mT
    found = conjugate_gradients(partial(np.matvec, matrices), pulls, 10)
    assert_allclose(found, np.linalg.solve(matrices, pulls[..., None])[..., 0], 1e-6)


def test_an_exact_preconditioner_needs_one_product():
    diagonal, calls = np.geomspace(1, 1e6, 30), []

    def times(vector):
        calls.append(vector)
        return diagonal * vector

    assert_allclose(conjugate_gradients(times, np.ones(30), 50, 1 / diagonal, 1e-12), 1 / diagonal)
    assert len(calls) == 1

"""Rows that fit a model exactly by accident: because they are repeated, or rounded to pixels."""

from dataclasses import replace

import numpy as np

from ..core.errors import Array
from .problem import Problem

_FINE = 0.02  # of the data's extent: a coarser lattice is their design, and not their rounding


def distinct_rows(problem: Problem) -> tuple[Array, Array]:
    """The first row of each kind, and each row's place among those."""
    # Sorting one number for each row is many times faster than sorting rows.
    keys = (problem.data * np.random.default_rng(0).uniform(1, 2, problem.data.shape[1])).sum(1)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _step(values: Array, extent: float) -> float:
    """What the values were rounded to, or 0."""
    if abs(values - values.round()).max() < 1e-6:
        return 1.0
    gaps = np.diff(np.unique(values))
    gaps = gaps[gaps > 1e-6 * extent]
    if len(gaps) < 2 or gaps.min() > _FINE * extent:
        return 0.0
    steps = gaps / gaps.min()
    return float(gaps.min()) if abs(steps - steps.round()).max() < 0.01 else 0.0


def unrounded(problem: Problem, rng: np.random.Generator) -> Problem | None:
    """With each row anywhere in its pixel; None if no coordinate was rounded."""
    if problem.model.title == "regression":
        return None
    rows = problem.units.centre + problem.units.scales * problem.data
    steps = np.array([_step(column, float(np.ptp(rows, axis=0).max())) for column in rows.T])
    if not steps.any():
        return None
    shifts = rng.uniform(-0.5, 0.5, rows.shape) * steps / problem.units.scales
    return replace(problem, data=problem.data + shifts)

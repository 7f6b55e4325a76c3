"""Many small round shapes among an image's edges, which random samples of all the rows would seldom hit.

Each connected edge proposes its own shape. A shape counts only if edges run round most of it.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array
from .mixture import Structure, described, fitted, own_savings
from .primitives import Circle, Ellipse, directions
from .problem import Problem
from .proposing import samples
from .traces import NEAR, edge_gap, stretches

_MOST_VALUES = 2**25  # structures × rows
_SAMPLES, _ROUNDS, _PASSES = 80, 4, 4
_MISSHAPEN = 0.08  # of its radius: how far an object's edge may stray from its shape
_COVERED, _IN_VIEW = 0.7, 0.4  # shares of a shape: of what is in view; and of the whole
_SLANT = 0.35  # the sine of the angle at which an edge no longer runs along a shape
_DIRECTIONS = 200
_STRAY = 0.1  # of all the rows


class _Ring(NamedTuple):
    parameters: Array
    rows: Array
    reach: float
    covered: float


def _ring(problem: Problem, stretch: Array, free: Any, gap: float, rng: np.random.Generator) -> _Ring | None:
    """`free` is a tree of the problem's rows."""
    from scipy.spatial import KDTree

    model, part, ndim = problem.model, problem.some(stretch), problem.data.shape[1]
    assert isinstance(model, Circle | Ellipse)
    if not len(proposed := part.proposals(samples(part, _SAMPLES, rng))):
        return None
    parameters = proposed[np.minimum(part.all_sizes(proposed), NEAR * gap).sum(1).argmin()]
    for _ in range(_ROUNDS):
        (centre,), (matrix,) = model.form(parameters[None], ndim)
        radii = 1 / np.linalg.svd(matrix, compute_uv=False)
        reach = max(NEAR * gap, _MISSHAPEN * radii.min())
        rows = np.array(free.query_ball_point(centre, radii.max() + 2 * reach), int)
        if len(rows) <= 2 * problem.sample_size or radii.min() < reach:
            return None
        part = problem.some(rows)
        weights = np.maximum(1 - (part.sizes(parameters) / (1.5 * reach)) ** 2, 0) ** 2
        parameters = part.step(parameters, weights + 1e-12)
    offsets = model.residuals(parameters[None], part.data)[0, 0]
    # Texture lies near any shape, but crosses it.
    steps, neighbours = KDTree(part.data).query(part.data, [2, 3])
    along = (abs(offsets[neighbours] - offsets[:, None]) < _SLANT * steps).all(1)
    running, rows = rows[along & (abs(offsets) < reach)], rows[abs(offsets) < reach]
    (centre,), (matrix,) = model.form(parameters[None], ndim)
    half = np.linalg.solve(matrix, directions(ndim, _DIRECTIONS // 2).T).T
    surface = centre + np.vstack([half, -half])
    seen = surface[((surface >= free.mins) & (surface <= free.maxes)).all(1)]
    if len(seen) < _IN_VIEW * _DIRECTIONS or len(running) <= 2 * problem.sample_size:
        return None
    covered = float(np.mean(KDTree(problem.data[running]).query(seen)[0] < reach))
    return _Ring(parameters, rows, reach, covered) if covered > _COVERED else None


def rings(problem: Problem, rng: np.random.Generator) -> Generator[None, None, list[Structure]]:
    """None, unless the model is closed and the rows are edges."""
    from scipy.spatial import KDTree

    if not isinstance(problem.model, Circle | Ellipse) or not (gap := edge_gap(problem)):
        return []
    taken, found = np.zeros(len(problem), bool), list[Structure]()
    for _ in range(_PASSES):  # touching objects share one edge, which gives one shape at each pass
        if len(left := np.flatnonzero(~taken)) <= 2 * problem.sample_size:
            break
        part, candidates = problem.some(left), []
        free = KDTree(part.data)
        for stretch in stretches(part, gap):
            yield
            candidates.append(_ring(part, stretch, free, gap, rng))
        for own in sorted(filter(None, candidates), key=lambda own: -own.covered * len(own.rows)):
            rows = left[own.rows]
            if own.covered * np.mean(~taken[rows]) > _COVERED and len(found) * len(problem) < _MOST_VALUES:
                belonging = np.zeros(len(problem))
                belonging[rows], taken[rows] = 1, True
                found.append(described(problem, own.parameters, belonging, own.reach / 2))
                yield
    found = fitted(problem, found, 3)
    gains = zip(found, own_savings(found, len(problem)), strict=True)
    return sorted((own for own, gain in gains if gain > own.cost), key=lambda own: -own.share)


def edge_doubts(problem: Problem, fits: Sequence[tuple[Array, float]], labels: Array) -> list[str]:
    """What the rows say against these parameters and scales, if they are edges."""
    model, ndim = problem.model, problem.data.shape[1]
    if not fits or not (gap := edge_gap(problem)):
        return []
    reasons = [
        f"Structure {number}: It is a broad band across several edges."
        for number, (_, scale) in enumerate(fits, 1)
        if scale > 2 * NEAR * gap
    ]
    if isinstance(model, Circle | Ellipse):
        strays = problem.data[labels == 0]
        for centre, matrix in zip(*model.form(np.array([own for own, _ in fits]), ndim), strict=True):
            strays = strays[np.linalg.norm((strays - centre) @ matrix, axis=1) > 1]  # within it is texture
        edges = sum(map(len, stretches(replace(problem, data=strays), gap))) if len(strays) else 0
        if (share := edges / len(problem)) > _STRAY:
            reasons.append(f"{share:.0%} of the points are on edges that no {model.title} explains.")
    return reasons

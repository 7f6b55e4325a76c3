"""Figures of labelled landmarks, which may be joined into curves, and of open curves."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, whole_index
from ..core.vectors import unit_vectors
from ..shapes import meshing
from ..shapes.crossing import crosses_itself
from ..shapes.mesh import lift
from ..shapes.meshing import evenly
from .figure import Figure

_CURVE_POINTS = (16, 100)
_CURVE_STEP = 4.0  # pixels


def joined_figure(mean: Array, joins: Any) -> Figure:
    """`joins` lists each curve's landmarks in order. One that ends where it began is closed."""
    chains = _chains(joins, len(mean))
    closed = bool(chains) and mean.shape[1] == 2 and all(chain[0] == chain[-1] for chain in chains)
    if closed:
        rings = [meshing.ring(mean[chain[:-1]]) for chain in chains]
        points, links = meshing.join(rings)
        if crosses_itself(lift(points), links):
            raise InputError(
                "joins: the closed outline crosses itself in the mean shape. List each curve's landmarks in "
                "order, and separate curves separately, as in [[0, 1, 2, 0], [3, 4, 5, 3]]."
            )
        facing = zip(chains, meshing.face_outwards(rings), strict=True)
        chains = [chain if outwards else chain[::-1] for chain, outwards in facing]
    cells = [pair for chain in chains for pair in pairwise(chain)]
    return Figure(mean, np.array(cells, np.int64).reshape(-1, 2), np.zeros(len(mean), int), closed, True)


def _chains(joins: Any, count: int) -> list[list[int]]:
    if joins is None:
        return []
    if isinstance(joins, str):
        if joins not in ("closed", "open"):
            raise InputError(f"joins must be 'closed', 'open' or lists of landmark numbers; got {joins!r}.")
        return [[*range(count), *[0] * (joins == "closed")]]
    try:
        chains = [[whole_index(number, count, "joins") for number in chain] for chain in joins]
    except TypeError as error:
        raise InputError(
            "joins must be a list of lists of landmark numbers, such as [[0, 1, 2, 0]]."
        ) from error
    used = [number for chain in chains for number in chain[len(chain) > 3 and chain[0] == chain[-1] :]]
    if len(set(used)) < len(used) or any(len(chain) < 2 for chain in chains):
        raise InputError("joins: each curve needs two or more landmarks, and no landmark may be used twice.")
    return chains


def resampled_curves(curves: list[Array], pixel: float) -> Array:
    """The same number of evenly spaced points on each open curve, all running the same way."""
    length = np.median([meshing.path_length(curve) for curve in curves])
    count = int(np.clip(length / (_CURVE_STEP * pixel + 1e-9 * length), *_CURVE_POINTS))
    points = np.array([evenly(curve, count, closed=False) for curve in curves])
    # Curves that all lie one way were meant to; at any angle, only the tracer knows which end is which.
    chords = unit_vectors(points[:, -1] - points[:, 0])
    along = chords @ np.linalg.svd(chords)[2][0]
    if abs(along).min() > 0.5:
        backwards = along * np.sign(np.sign(along).sum() or along[0]) < 0
        points[backwards] = points[backwards, ::-1]
    return points

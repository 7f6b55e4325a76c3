"""Poses of a set of landmarks, proposed by pairs of spots."""

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of, plane_turn, turn_angle
from ..shapes.template import Pose
from .figure import Figure
from .frames import frames_along
from .procrustes import unposed
from .solver import PosePrior
from .starts import best_distinct

_PAIRS, _NEAREST, _PROBES, _STARTS = 10, 40, 30, 6
_MOST_PROPOSALS = 1500  # for each pair of landmarks
_ROLLS = np.radians(np.arange(-180, 180, 20))


def proposed_poses(figure: Figure, points: Array, prior: PosePrior, spots: Array, reach: float) -> list[Pose]:
    """The best distinct poses of `points`, whose centre may move by `reach` sizes."""
    from scipy.spatial import KDTree

    local, ndim = unposed(spots, prior.centre), figure.ndim
    tree, probes = KDTree(local), points[figure.spread_out(_PROBES)]
    spread = min(0.3 * figure.gap, 0.15)
    matrices, shifts, costs = [np.eye(ndim)[None]], [np.zeros((1, ndim))], [np.zeros(1)]
    for first in np.random.default_rng(0).permutation(len(probes))[:_PAIRS] if len(spots) > 1 else ():
        far = np.argsort(-((probes - probes[first]) ** 2).sum(1))
        pair = probes[[first, far[first % max(len(far) // 3, 1)]]]
        near = tree.query(pair, np.arange(1, min(_NEAREST, len(local)) + 1))[1]
        a, b = (part.ravel() for part in np.meshgrid(*near))
        matrix, shift = _through(pair, local[a[a != b]], local[b[a != b]])
        growth = growth_of(matrix)
        cost = (np.log(growth) / prior.size) ** 2 + (
            turn_angle(matrix / growth[:, None, None]) / prior.turn
        ) ** 2
        moved = np.linalg.norm(shift, axis=1)
        cost = np.where(moved < reach + 2 * spread, (cost + (moved / prior.shift) ** 2) / 2, np.inf)
        kept = np.argsort(cost)[
            : min(np.count_nonzero(cost < 8), _MOST_PROPOSALS * (1 + 5 * (prior.turn > 1)))
        ]
        matrices.append(matrix[kept])
        shifts.append(shift[kept])
        costs.append(cost[kept])
    matrix, shift = np.concatenate(matrices), np.concatenate(shifts)
    places = probes @ matrix + shift[:, None]
    apart = tree.query(places, distance_upper_bound=4 * spread)[0]
    scores = np.log(0.05 + np.exp(-0.5 * (apart / spread) ** 2)).sum(1) - np.concatenate(costs)
    best = best_distinct(scores, places, 1.5 * spread, _STARTS)
    return [Pose(prior.centre(shift[k]), matrix[k] @ prior.centre.matrix) for k in best]


def _through(pair: Array, starts: Array, stops: Array) -> tuple[Array, Array]:
    """The similarities that take the pair to each start and stop: in 3-D, with every roll about it."""
    chords = np.vstack([pair[1] - pair[0], stops - starts])
    lengths = np.linalg.norm(chords, axis=1)
    frames = frames_along(chords / lengths[:, None])
    rolls = np.tile(np.eye(len(pair[0])), (1 if len(pair[0]) == 2 else len(_ROLLS), 1, 1))
    if len(rolls) > 1:
        rolls[:, :2, :2] = plane_turn(_ROLLS)
    matrices = frames[0].T @ rolls[:, None] @ (frames[1:] * (lengths[1:] / lengths[0])[:, None, None])
    return np.concatenate(matrices), np.concatenate(starts - pair[0] @ matrices)

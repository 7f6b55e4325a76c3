"""Where a fit begins, and the choice of a few different beginnings among many."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of
from ..shapes.template import Pose
from .solver import PosePrior


class Start(NamedTuple):
    prior: PosePrior
    pose: Pose
    coefficients: Array


def best_distinct(
    scores: Array, places: Array, apart: Array | float, most: int, slack: float = np.inf
) -> list[int]:
    """The best trials whose (trials, n, ndim) `places` lie, on average, `apart` from all those kept before.

    With `slack`, none that falls short of the best score by more than that share of it.
    """
    left, gaps, kept = scores > -np.inf, np.broadcast_to(apart, scores.shape), list[int]()
    if slack < np.inf:
        left &= scores >= scores.max() - slack * abs(scores.max())
    while len(kept) < most and left.any():
        kept.append(int(np.where(left, scores, -np.inf).argmax()))
        left[left] = np.linalg.norm(places[left] - places[kept[-1]], axis=2).mean(1) > gaps[left]
    return kept


def distinct_starts(
    found: list[tuple[float, Start, Array]], apart: float, most: int, slack: float = np.inf
) -> list[Start]:
    """The same, of starts with their scores and their posed points. `apart` is in each one's sizes."""
    scores, starts, places = zip(*found, strict=True)
    gaps = apart * growth_of(np.array([start.pose.matrix for start in starts]))
    return [starts[k] for k in best_distinct(np.array(scores), np.array(places), gaps, most, slack)]

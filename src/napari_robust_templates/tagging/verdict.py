"""Whether a slice's tracks can be trusted. The limits are in docs/tagging.md."""

import numpy as np

from ..core.results import Verdict
from .solving import Solved

_MOST_LOST_AT_PEAK, _MOST_LOST = 0.35, 0.5
_AREAS, _MOST_STRAINED = (0.35, 2.5), 0.04


def judge(solved: Solved) -> Verdict:
    refinement, reasons = solved.refinement, []
    alive, cover = refinement.alive > 0.5, refinement.gauge.cover
    moves = refinement.moves - refinement.moves[..., :1]
    lost = 1 - cover @ alive / cover.sum()
    peak = int((cover @ (moves**2).sum(0)).argmax())
    if lost[peak] > _MOST_LOST_AT_PEAK:
        reasons.append(
            f"Tags are lost in {lost[peak]:.0%} of the wall at its peak motion; check the outline."
        )
    elif (faded := lost > _MOST_LOST).any():
        reasons.append(
            f"Tags are lost in most of the wall in {faded.sum()} frames, first in frame {faded.argmax()}."
        )
    (a, c), (b, d) = refinement.jacobians
    areas = a * d - b * c
    strained = cover @ ((areas < _AREAS[0]) | (areas > _AREAS[1])) / cover.sum()
    if strained.max() > _MOST_STRAINED:
        reasons.append(
            f"In frame {strained.argmax()}, {strained.max():.0%} of the wall folds or tears, so tags may have "
            "slipped; drag a wrong quad into place."
        )
    return Verdict(tuple(reasons))

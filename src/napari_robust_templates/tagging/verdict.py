"""Whether a slice's tracks can be trusted. The limits are in docs/tagging.md."""

import numpy as np

from ..core.results import Verdict
from .solving import Solved

_MOST_LOST_AT_PEAK, _MOST_LOST = 0.35, 0.5
_AREAS, _MOST_STRAINED = (0.35, 2.5), 0.06
_FAST, _MOST_FAST = 0.72, 0.2  # cells in one frame, and the share of the wall
_MOST_FOREIGN = 0.25


def judge(solved: Solved) -> Verdict:
    refinement, reasons = solved.refinement, list(solved.doubts)
    shares, moves = refinement.gauge.cover / refinement.gauge.cover.sum(), refinement.moves
    lost = shares @ (refinement.alive <= 0.5)
    peak = int((shares @ ((moves - moves[..., :1]) ** 2).sum(0)).argmax())
    if lost[peak] > _MOST_LOST_AT_PEAK:
        reasons.append(
            f"Tags are lost in {lost[peak]:.0%} of the wall at its peak motion; check the outline."
        )
    elif (faded := lost > _MOST_LOST).any():
        reasons.append(
            f"Tags are lost in most of the wall in {faded.sum()} frames, from frame {faded.argmax()}."
        )
    if (foreign := 1 - refinement.readers[0].belonging.mean()) > _MOST_FOREIGN:
        reasons.append(f"About {foreign:.0%} of the outline is not tagged wall; draw it more closely.")
    (a, c), (b, d) = refinement.jacobians
    strained = shares @ ((a * d - b * c < _AREAS[0]) | (a * d - b * c > _AREAS[1]))
    # With so few frames that the wall could move two tags in one, a whole tag may be missing from a step.
    limit = _FAST if solved.cycle.speed < 2 else _FAST / 2
    fast = shares @ (np.linalg.norm(np.diff(moves, axis=2), axis=0) > limit) > _MOST_FAST
    if strained.max() > _MOST_STRAINED:
        reasons.append(
            f"In frame {strained.argmax()}, {strained.max():.0%} of the wall folds or tears, so tags may "
            "have slipped; drag a wrong quad into place."
        )
    elif fast.any() and not refinement.pins.curvature.any():
        reasons.append(
            f"The wall moves by most of a tag into frame {fast.argmax() + 1}, so tags may have slipped; "
            "check them, and pin a quad there."
        )
    return Verdict(tuple(reasons))

"""Whether a slice's tracks can be trusted. The limits are in docs/tagging.md."""

from collections.abc import Iterator

import numpy as np

from ..core.results import Verdict
from .anatomy import Anatomy, widest_gap
from .solving import Solved

_MOST_LOST_AT_PEAK, _MOST_LOST = 0.35, 0.5
_AREAS, _MOST_STRAINED = (0.35, 2.5), 0.06
_FAST, _MOST_FAST = 0.72, 0.2  # cells in one frame, and the share of the wall
_MOST_FOREIGN, _LEAST_LINKED = 0.25, 0.7
_WIDEST_GAP, _ROUND = 40, 1.2  # degrees; and length over width
_LEAST_BEND = 0.04  # cells


def judge(solved: Solved, anatomy: Anatomy) -> Verdict:
    return Verdict((*solved.doubts, *_of_the_setting(solved, anatomy), *_of_the_tracks(solved)))


def _of_the_setting(solved: Solved, anatomy: Anatomy) -> Iterator[str]:
    """Whether the outline, the view and the first frame are what they are said to be."""
    gauge, refinement = solved.refinement.gauge, solved.refinement
    shares, arms = gauge.cover / gauge.cover.sum(), anatomy.points - anatomy.points.mean(0)
    foreign = 1 - refinement.readers[0].belonging.mean()
    if foreign > _MOST_FOREIGN or shares @ refinement.early_links < _LEAST_LINKED:
        yield "Much of the outline is not tagged wall; check it against this cine's first frame."
    closed, spreads = np.degrees(widest_gap(arms)[1]) < _WIDEST_GAP, np.linalg.eigvalsh(arms.T @ arms)
    if anatomy.short_axis and not closed:
        yield "The wall is not a closed ring; check the outline, or choose a long-axis view."
    elif not anatomy.short_axis and closed and spreads[1] < _ROUND**2 * spreads[0]:
        yield "The wall is a round ring; choose the short-axis view."
    linear, first = gauge.basis.flat(gauge.middles)[:, :3], refinement.moves[..., 0].T
    bend = np.sqrt(shares @ ((first - linear @ np.linalg.lstsq(linear, first)[0]) ** 2).sum(1))
    if bend > max(_LEAST_BEND, 2.5 * refinement.smoother.bias):
        yield "The tags are already bent in the first frame, so strain is not measured from end diastole."


def _of_the_tracks(solved: Solved) -> tuple[str, ...]:
    refinement, reasons = solved.refinement, []
    shares, moves = refinement.gauge.cover / refinement.gauge.cover.sum(), refinement.moves
    lost = shares @ (refinement.alive <= 0.5)
    peak = int((shares @ ((moves - moves[..., :1]) ** 2).sum(0)).argmax())
    if lost[peak] > _MOST_LOST_AT_PEAK:
        reasons.append(
            f"Tags are lost in {lost[peak]:.0%} of the wall at its peak motion; check the outline."
        )
    elif (faded := lost > _MOST_LOST).any():
        reasons.append(
            f"Tags are lost in most of the wall in {faded.mean():.0%} of frames, from frame {faded.argmax()}."
        )
    (a, c), (b, d) = refinement.jacobians
    strained = shares @ ((a * d - b * c < _AREAS[0]) | (a * d - b * c > _AREAS[1]))
    # With so few frames that the wall could move two tags in one, a whole tag may be missing from a step.
    limit = _FAST if solved.cycle.speed < 2 else _FAST / 2
    fast = shares @ (np.linalg.norm(np.diff(moves, axis=2), axis=0) > limit) > _MOST_FAST
    if strained.max() > _MOST_STRAINED:
        reasons.append(
            f"In frame {strained.argmax()}, {strained.max():.0%} of the wall folds or tears, so tags may "
            "have slipped; outline both sides of the wall, or drag a wrong quad into place."
        )
    elif fast.any() and not refinement.pins.curvature.any():
        reasons.append(
            f"The wall moves by most of a tag into frame {fast.argmax() + 1}, so tags may have slipped; "
            "check them, and pin a quad there."
        )
    return tuple(reasons)

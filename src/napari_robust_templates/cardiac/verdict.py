"""Whether the measurements can be trusted."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from .ends import apex_caps, opens_into_blood
from .sections import BLANK, FOUND, LOST, REJECTED, VentricleSections
from .stack import ShortAxisStack

NO_CAVITY = "No bright cavity was found at the start. Put the circle on the left ventricle's blood."


@dataclass(frozen=True)
class Signs:
    """What the fit saw in each (frame, slice)."""

    muscular: Array  # how much of the slice's thickness has a ventricle's wall
    opened: Array  # the share of the wall that is blood instead
    seen: Array  # the share of the outer wall that lies on an edge
    jumps: Array  # how far the cavity's radius departed from its course through time, as a share
    misses: Array  # how far a wall lies from its worst pin, in pixels


def judge(
    sections: VentricleSections, signs: Signs, stack: ShortAxisStack, slices: tuple[int, int] | None
) -> Verdict:
    if not sections.shares.any():
        return Verdict(("No slice with a cavity is left to measure.",))
    reasons = [*_planes(sections, signs), *_anatomy(sections, signs, stack)]
    if stack.shape[1] > 1:
        reasons += _ends(sections, signs, stack, slices)
    return Verdict(tuple(reasons))


def _where(planes: Array) -> str:
    def listed(name: str, axis: int) -> str:
        numbers = [str(number) for number in np.unique(np.nonzero(planes)[axis])]
        return f"{name}{'s' * (len(numbers) > 1)} {', '.join(numbers[:8])}{', ...' * (len(numbers) > 8)}"

    parts = [listed("frame", 0)] * (planes.shape[0] > 1)
    return " of ".join(parts + [listed("slice", 1)] * (planes.shape[1] > 1)) or "the image"


def _planes(sections: VentricleSections, signs: Signs) -> list[str]:
    sizes = sections.areas[..., 0] * sections.shares
    matters = (sizes > 0.2 * sections.areas[..., 0].max()) & (sections.shares > 0.5)
    counted = np.cumsum(sections.shares > 0, 1)
    between = (counted > 0) & (counted < counted[:, -1:])
    troubles = {
        "The image is blank in {}; the walls there are bridged.": sections.states == BLANK,
        "The cavity was lost in {}; the walls there are bridged.": (sections.states == LOST) & matters,
        "A wall misses its pin in {}.": signs.misses > 1,
        "A slice is skipped in {}, though a pinned one beyond it counts.": between & (sections.shares == 0),
        "The cavity jumps in {}. Pin it there.": (signs.jumps > 0.1) & matters,
    }
    return [text.format(_where(planes)) for text, planes in troubles.items() if planes.any()]


def _anatomy(sections: VentricleSections, signs: Signs, stack: ShortAxisStack) -> list[str]:
    reasons, areas = [], sections.areas
    weights = areas[..., 0] * sections.shares * (sections.states == FOUND) + 1e-300
    inner = sections.radii[:, :, 0]
    size = inner.mean(-1) + 1e-300

    def typical(values: Array) -> float:
        return float(np.average(values, weights=weights))

    oblong = typical(inner.std(-1) / size) > 0.13
    if oblong or typical(signs.muscular) < 0.7 or typical(signs.opened) > 0.15:
        reasons.append("This does not look like a left ventricle: a round pool in a ring of dark muscle.")
    if typical(signs.seen) < 0.5:
        reasons.append(f"Only {typical(signs.seen):.0%} of the outer wall lies on an edge. Pin it.")
    if typical(sections.errors[..., 0] / size) > 0.04 or size.max() < 6 * stack.pixel:
        reasons.append("The inner wall is too ragged, faint or coarsely sampled to be placed.")
    volumes, walls = ((part * sections.shares).sum(1) for part in (areas[..., 0], np.diff(areas)[..., 0]))
    change = walls[volumes.argmin()] / (walls[volumes.argmax()] + 1e-300)
    # In one slice the wall's area grows, as the ventricle shortens.
    if not 0.75 < change < (1.3 if stack.shape[1] > 1 else 1.6):
        reasons.append(f"The wall changes by {change - 1:+.0%} in systole, though muscle keeps its volume.")
    return reasons


def _uneven(widths: Array) -> bool:
    """From its widest slice outwards a ventricle only narrows, and gradually at first."""
    if len(widths) < 4:
        return False
    hull = np.minimum(np.maximum.accumulate(widths), np.maximum.accumulate(widths[::-1])[::-1])
    return bool(max((hull - widths).max(), widths.max() - np.sort(widths)[-2]) > 0.2 * widths.max())


def _ends(
    sections: VentricleSections, signs: Signs, stack: ShortAxisStack, slices: tuple[int, int] | None
) -> list[str]:
    reasons, areas, shares = [], sections.areas[..., 0], sections.shares
    volumes = stack.gap * (areas * shares).sum(1)
    full, radius = int(volumes.argmax()), np.sqrt(areas.max() / np.pi)
    if np.ptp(shares.sum(1)) * stack.gap > 1.2 * radius + stack.gap:
        reasons.append("The ventricle's length changes too much through the cycle; an end was lost.")
    if any(_uneven(np.sqrt(areas[t, shares[t] > 0.5])) for t in (full, volumes.argmin())):
        reasons.append("The cavity's width is uneven from slice to slice. Pin or reject the odd one.")
    left_out = (signs.muscular > 0.9) & (shares + sections.states == 0)
    if left_out.sum() > len(shares) // 3:
        reasons.append(f"A muscular ring lies beyond the base, in {_where(left_out)}. Pin it, or reject it.")
    if slices is not None:
        asked = np.isin(np.arange(shares.shape[1]), range(slices[0], slices[1] + 1))
        missing = (asked & ((shares + sections.states).sum(0) == 0))[None]
        if missing.any():
            reasons.append(f"No ventricle was found in {_where(missing)}, which `slices` asks for.")
        return reasons
    last, caps = apex_caps(sections, stack.gap)
    if caps[full, 0] > 0.08 * volumes[full]:
        reasons.append(
            f"The cavity is still wide in slice {last[full]}, the last that shows it, so the apex is "
            "missing. Pin the next slice, or give `slices`."
        )
    base = np.flatnonzero(shares[full])[:: sections.towards_apex][0]
    beyond = base - sections.towards_apex
    whole = shares[full, base] > 0.9 and signs.opened[full, base] < 0.05
    shown = beyond in range(shares.shape[1]) and sections.states[full, beyond] != REJECTED
    if whole and beyond not in range(shares.shape[1]):
        reasons.append(
            f"The stack ends at slice {base} with the wall still whole, so the base may be missing. "
            "To measure these slices as they are, give `slices`."
        )
    elif shown and not opens_into_blood(stack, sections, full, base):
        reasons.append(
            f"Slice {beyond} shows no blood, so the base may lie beyond it. Reject it, or give `slices`."
        )
    elif shares[full].sum() * stack.gap < 2 * radius:
        reasons.append("The ventricle is shorter than it is wide, so it was lost early. Pin the next slice.")
    return reasons

"""Whether a fit can be trusted. The limits are in docs/outlines.md."""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..robust.scale import median
from ..shapes.measures import moments
from ..shapes.mesh import ball_radius
from .refine import Refinement
from .scene import Placement
from .terms import NoEvidence

# The search picks the best of very many paths through noise, so both limits lie far above the usual 2.
_LEAST_SIGNIFICANCE, _LEAST_CONSISTENCY = 4.5, 9.0
_LEAST_SUPPORT = 0.55
_MOST_ROUGHNESS = 0.25
_MOST_UNCERTAINTY = 0.17  # radii
_MOST_DRIFT = 0.2  # radii


class Support(NamedTuple):
    """What the clearest channel shows along the outline."""

    found: bool
    share: float  # of the outline that lies on an edge; with several walls, of the worst
    contrast: Array  # of each patch
    typical: float  # that contrast, over the visible patches
    roughness: float


def support(state: Refinement) -> Support:
    significance, term = max(((term.significance, term) for term in state.terms), key=lambda pair: pair[0])
    contrast = term.contrast
    visible = contrast[state.visible & ~np.isnan(contrast)]
    if len(visible) < 4:
        return Support(False, 0.0, contrast, 0.0, 0.0)
    mean, typical = visible.sum() / len(visible), median(visible)
    consistency = mean * len(visible) / math.sqrt(((visible - mean) ** 2).sum() + 1e-300)
    clearness = max(significance / _LEAST_SIGNIFICANCE, consistency / _LEAST_CONSISTENCY)
    # A thin line can thread its way from one noisy pixel to the next, which a step cannot.
    found = typical > 0 and clearness > (1.6 if term.ridge else 1)
    return Support(
        bool(found),
        found * _least_share(state, np.where(state.visible, contrast, np.nan), typical),
        contrast,
        typical,
        term.roughness,
    )


def _least_share(state: Refinement, contrast: Array, typical: float) -> float:
    """A wall may be fainter than another, but not by so much that it could be the object's texture."""
    if state.lattice.walls == 1:
        return np.count_nonzero(contrast > 0.4 * typical) / len(contrast)
    walls = [contrast[own] for own in state.lattice.patch_walls.T > 0]
    levels = np.nan_to_num([median(wall) for wall in walls])
    levels = np.maximum(levels, 0.6 * levels.max())
    return min(float(np.mean(wall > 0.4 * level)) for wall, level in zip(walls, levels, strict=True))


def _walls_traded_places(state: Refinement, start: Placement) -> bool:
    """Whether, shift apart, most of a wall lies nearer to where another was put than to its own place."""
    hubs, walls = state.lattice.hubs, state.lattice.patch_walls.argmax(1)
    now, put = state.outline.points[hubs], start.base[hubs]
    now = now + (put - now).mean(0)
    nearest = walls[((put**2).sum(1) - 2 * now @ put.T).argmin(1)]
    return bool((np.bincount(walls, nearest != walls) > 0.5 * np.bincount(walls)).any())


def judge(state: Refinement, seen: Support, start: Placement, judged: Array | None = None) -> Verdict:
    """`start` is the user's template. Only the `judged` patches need be certain; all, by default."""
    if isinstance(state.terms[0], NoEvidence) or not seen.found:
        return Verdict(("No object was found near the template, so the outline stays where it was put.",))
    reasons = []
    if seen.share < _LEAST_SUPPORT:
        part = "the outline" if state.lattice.walls == 1 else "one wall"
        reasons.append(f"Only {seen.share:.0%} of {part} lies on an edge; the rest is a guess.")
        if (unseen := 1 - state.informed.mean()) > 0.3:
            hint = "; in a thin stack, fit a curve in one slice" * (state.lattice.ndim == 3)
            reasons.append(f"{unseen:.0%} of it lies beyond the image or on missing pixels{hint}.")
    if seen.roughness > _MOST_ROUGHNESS:
        reasons.append(
            f"The fit is poor: structure that it does not explain is {seen.roughness:.0%} "
            "of the edge's contrast."
        )
    uncertainty = math.sqrt((state.variances if judged is None else state.variances * judged).max())
    # A vague image is doubted sooner when it also disagrees with the user about the object's size.
    size = abs(float(moments(state.outline.points[:, -state.lattice.ndim :], state.lattice.cells).size))
    expected = start.radius
    if state.lattice.slender:
        own = moments(state.lattice.points[:, -state.lattice.ndim :], state.lattice.cells).size
        expected *= ball_radius(float(own), state.lattice.ndim)
    surprise = abs(math.log(ball_radius(size, state.lattice.ndim) / expected + 1e-9))
    if uncertainty * (1 + 6 * min(surprise, 0.5)) > _MOST_UNCERTAINTY:
        reasons.append(f"Part of the outline is uncertain by {uncertainty:.0%} of the radius; pin it there.")
    if (
        state.unsettled
        or abs(state.lattice.patch_basis @ (state.coefficients - state.draft.coefficients)).mean()
        > _MOST_DRIFT
    ):
        reasons.append("The fit did not settle on the edge that the search found; start closer, or pin it.")
    # In a clean image no other edges could have been taken for the walls.
    if state.lattice.walls > 1 and seen.roughness > 0.05 and _walls_traded_places(state, start):
        reasons.append("One wall took the edge that another was placed on; pin it, or fit each on its own.")
    if state.tangled:
        reasons.append(
            "The outline would have crossed itself; start from a template closer to the object's shape."
        )
    if state.pin_miss > 0.5:
        reasons.append(
            f"The outline misses a pin by {state.pin_miss:.1f} pixels; the pins may contradict each other."
        )
    return Verdict(tuple(reasons))

"""Whether a fit can be trusted. The limits are in docs/outlines.md."""

import math
from typing import NamedTuple

import numpy as np

from ..core.results import Verdict
from ..robust.scale import median
from ..shapes.measures import moments
from ..shapes.mesh import ball_radius
from .refine import Refinement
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
    share: float  # of the whole outline that lies on an edge
    contrast: np.ndarray  # of each patch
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
    found = typical > 0 and (significance > _LEAST_SIGNIFICANCE or consistency > _LEAST_CONSISTENCY)
    share = np.count_nonzero(visible > 0.4 * typical) / len(contrast)
    return Support(bool(found), float(share * found), contrast, typical, term.roughness)


def judge(state: Refinement, seen: Support, radius: float) -> Verdict:
    """`radius` is that of the user's template, in pixels."""
    if isinstance(state.terms[0], NoEvidence) or not seen.found:
        return Verdict(("No object was found near the template, so the outline stays where it was put.",))
    reasons = []
    if seen.share < _LEAST_SUPPORT:
        reasons.append(f"Only {seen.share:.0%} of the outline lies on an edge; the rest is a guess.")
    if seen.roughness > _MOST_ROUGHNESS:
        reasons.append(
            f"The fit is poor: structure that it does not explain is {seen.roughness:.0%} "
            "of the edge's contrast."
        )
    uncertainty = math.sqrt(state.variances.max())
    # A vague image is doubted sooner when it also disagrees with the user about the object's size.
    size = abs(float(moments(state.outline.points[:, -state.lattice.ndim :], state.lattice.cells).size))
    surprise = abs(math.log(ball_radius(size, state.lattice.ndim) / radius + 1e-9))
    if uncertainty * (1 + 6 * min(surprise, 0.5)) > _MOST_UNCERTAINTY:
        reasons.append(f"Part of the outline is uncertain by {uncertainty:.0%} of the radius; pin it there.")
    if (
        state.unsettled
        or abs(state.lattice.patch_basis @ (state.coefficients - state.draft.coefficients)).mean()
        > _MOST_DRIFT
    ):
        reasons.append("The fit did not settle on the edge that the search found; start closer, or pin it.")
    if state.tangled:
        reasons.append(
            "The outline would have crossed itself; start from a template closer to the object's shape."
        )
    if state.pin_miss > 0.5:
        reasons.append(
            f"The outline misses a pin by {state.pin_miss:.1f} pixels; the pins may contradict each other."
        )
    return Verdict(tuple(reasons))

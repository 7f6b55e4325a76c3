"""Whether a segmentation can be trusted."""

from itertools import pairwise

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from .alternation import Alternation
from .blur import busiest
from .geometry import TOLERANCE
from .psf import GaussianPsf, smoothed
from .scales import some, steepness
from .territories import nearest

_MOST_COVER = 0.6
_LEAST_SIGNIFICANCE = 2.0
_THIN = 2.0  # blur widths from an object's middle to its edge
_STEEP_BACKGROUND = 0.5  # of an object's edge
_MOST_LEFT, _LEFT_HEIGHT = 0.1, 0.4  # of the regions' size; of a typical height


def _unexplained(state: Alternation) -> int:
    """The pixels where the smoothed residual is both beyond the noise and like an object."""
    picture, first, widths = state.picture, state.phases[0], state.picture.widths(state.scale)
    left = abs(smoothed(state.evidence(first).data - state.psf.seen(first.light), widths, picture.seen))
    large = picture.seen & (left > _LEFT_HEIGHT * first.amplitude)
    variance = float((GaussianPsf.of(widths).image ** 2).sum())
    return int(np.count_nonzero(left[large] ** 2 * state.weights[large] > 25 * variance))


def _depth(light: Array, steps: Array) -> float:
    """From the objects' middles to their edges."""
    from scipy.ndimage import distance_transform_edt

    mask = light[busiest(light)] > 0
    return float(np.quantile(distance_transform_edt(mask, steps)[mask], 0.9)) if mask.any() else 0.0


def judge(state: Alternation) -> Verdict:
    picture, first, reasons = state.picture, state.phases[0], []
    mask, widths = first.found.labels > 0, picture.widths(state.scale)
    if np.count_nonzero(mask & picture.seen) > _MOST_COVER * np.count_nonzero(picture.seen):
        reasons.append(
            "The regions cover most of the image; check polarity, as the objects may be their holes."
        )
    if max(phase.gap for phase in state.phases) > 3 * TOLERANCE:
        reasons.append("The solver did not converge; check psf_sigma and the prior's weight.")
    if len(state.phases) > 1 and not all(phase.found.count for phase in state.phases):
        reasons.append("A phase is empty; the image shows fewer phases than were asked for.")
    for lower, upper in pairwise(state.phases):
        own = (lower.found.labels > 0) & (upper.found.labels == 0)
        if own.any() and np.quantile(nearest(~own)[1][own], 0.9) < 1 + state.psf.widths.max():
            reasons.append("A phase is only the rim of a brighter one; ask for fewer phases.")
    if _unexplained(state) > max(_MOST_LEFT * np.count_nonzero(mask), 20):
        reasons.append(
            "The regions leave much of the image unexplained; see the residual, and check "
            "polarity and phases."
        )
    if not first.found.count:
        return Verdict(tuple(reasons))
    if np.median(state.significance(first.found)) < _LEAST_SIGNIFICANCE:
        reasons.append("Most objects barely stand out from the noise; some may be false, and others missed.")
    edges = steepness(smoothed(first.light, np.hypot(widths, state.psf.widths)), picture.steps)[mask]
    if steepness(smoothed(state.background, widths), picture.steps).max() > _STEEP_BACKGROUND * np.quantile(
        some(edges), 0.95
    ):
        reasons.append(
            "The background has edges as sharp as the objects'; if those are objects too, raise background."
        )
    if state.blind and _depth(first.light, picture.steps) < _THIN * state.psf.widths[1:].min():
        reasons.append("The objects are too thin to show the blur apart from their size; give psf_sigma.")
    return Verdict(tuple(reasons))

"""Whether a fit can be trusted."""

import numpy as np

from ..core.results import Verdict
from .refine import Refinement
from .terms import NoEvidence


def significance(state: Refinement) -> float:
    best = 0.0
    for term in state.terms:
        contrast = term.contrast[state.visible]
        contrast = contrast[~np.isnan(contrast)]
        if len(contrast) > 3:
            best = max(best, contrast.sum() / np.sqrt((contrast**2).sum() + 1e-300))
    return best


def shows_object(state: Refinement) -> bool:
    return True


def supported_share(state: Refinement) -> float:
    return float(state.visible.mean())


def judge(state: Refinement) -> Verdict:
    if isinstance(state.terms[0], NoEvidence):
        return Verdict(("No object was found near the template, so it stays where it was put.",))
    return Verdict(() if supported_share(state) > 0.5 else ("Too little of the outline lies on an edge.",))

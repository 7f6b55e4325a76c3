"""Other outlines that the image supports about as well as the fit.

Two clear edges are thousands of nats apart in any pixel likelihood, a barrier that no ladder of
temperatures crosses; and each explains its own pixels, so that likelihood cannot rank them. The search
is therefore repeated from dispersed starts with its scores heated by a random lean. Each distinct
outline that it finds gets chains of its own, and a weight by how often it was found.
"""

from collections.abc import Generator
from statistics import NormalDist

import numpy as np

from ..core.errors import Array
from ..core.running import finish
from ..robust.scale import median
from .problem import Problem
from .refine import Refinement
from .scene import Placement
from .smoothing import draft_outline
from .terms import NoEvidence
from .verdict import judge, support

_STARTS = 16
_MOST_REFINED = 4
_LEAN = 0.4  # edge scores for each radius moved, at one standard deviation


def find_rivals(
    problem: Problem, fit: Refinement, rng: np.random.Generator, starts: int = _STARTS
) -> Generator[None, None, tuple[list[Refinement], Array]]:
    """The fit, its rivals, and their probabilities. Pauses after each start."""
    if isinstance(fit.terms[0], NoEvidence):
        return [fit], np.ones(1)
    lattice, ndim = problem.lattice, problem.lattice.ndim
    modes, votes = [fit], [1]
    refined: list[tuple[Array, int]] = []  # each draft that was refined, and the mode it led to
    for start in range(starts):
        yield
        quantile = NormalDist().inv_cdf((start + 0.5) / starts)
        motion = np.zeros(lattice.motions.shape[1])
        motion[: ndim + 1] = *rng.normal(0, 0.06, ndim), 0.08 * quantile
        lean = _LEAN * (quantile + lattice.patch_motions[:, :ndim] @ rng.normal(0, 0.5, ndim))
        sighting = problem.search(motion, lean)
        if np.count_nonzero(sighting.seen) < 4:
            continue
        draft = draft_outline(sighting, problem.spectra)
        points = sighting.placement.outline(draft.coefficients)
        known = [(mode.outline.points, k) for k, mode in enumerate(modes)] + refined
        match = next((k for outline, k in known if not _differs(points, outline, fit)), None)
        if match is None and len(refined) < _MOST_REFINED:
            state: Refinement = finish(problem.refine(sighting, draft))
            match = next(
                (k for k, m in enumerate(modes) if not _differs(state.outline.points, m.outline.points, fit)),
                None,
            )
            if match is None and _plausible(state, fit, problem.start):
                match = len(modes)
                modes.append(state)
                votes.append(0)
            match = match or 0
            refined.append((points, match))
        votes[match or 0] += 1
    return modes, np.array(votes) / sum(votes)


def _plausible(rival: Refinement, fit: Refinement, start: Placement) -> bool:
    """As well supported as the fit, nearly as smooth, and on a comparable edge where it departs from it."""
    theirs, ours = support(rival), support(fit)
    if not theirs.found or len(judge(rival, theirs, start).reasons) > len(judge(fit, ours, start).reasons):
        return False
    rougher = fit.draft.log_evidence - rival.draft.log_evidence > 0.4 * len(fit.visible)
    contrast = median(theirs.contrast[_apart(rival.outline.points, fit.outline.points, fit)])
    return theirs.share >= ours.share - 0.05 and not rougher and contrast > 0.7 * ours.typical


def _apart(points: Array, outline: Array, fit: Refinement) -> Array:
    """The patches of `points` that lie farther from `outline` than the fit's own chains would roam."""
    hubs = points[fit.lattice.hubs]
    gaps = (hubs**2).sum(1)[:, None] - 2 * hubs @ outline.T + (outline**2).sum(1)
    roam = 1.5 * max(term.blur[-fit.lattice.ndim :].min() for term in fit.terms) + fit.outline.vertex_size / 2
    return np.asarray(gaps.min(1) > (roam + 2 * np.sqrt(fit.variances) * fit.outline.gains) ** 2)


def _differs(points: Array, outline: Array, fit: Refinement) -> bool:
    return bool(_apart(points, outline, fit).mean() > 1 / 12)

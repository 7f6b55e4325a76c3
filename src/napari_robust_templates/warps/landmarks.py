"""Fit a warp to pairs of landmarks."""

from typing import Any

import numpy as np

from ..core.blas import one_blas_thread
from ..core.errors import InputError, check_size
from .base import Warp
from .linear import KINDS, checked_pairs, fit_linear
from .priors import WarpPrior

MOST_PAIRS = 1_000_000  # for a warp that bends: each has a row of up to 700 weights
_ROUNDS = 40
_LEAST_NOISE = 1e-5  # in the target's radii


def fit_warp(source: Any, target: Any, prior: str | WarpPrior = "bspline") -> Warp:
    """The most probable warp that takes each row of `source` to that row of `target`.

    The landmarks' noise and the warp's smoothness are estimated. Every pair is believed.
    """
    family = WarpPrior.resolve(prior, "prior")
    source, target, ones = checked_pairs(source, target)
    if family.name in KINDS:
        return fit_linear(source, target, kind=family.name)
    check_size([len(source)], MOST_PAIRS, "source", "landmarks", "Fit to a random part of them.")
    pose = fit_linear(source, target)
    if not np.ptp(source, axis=0).any() or not np.ptp(target, axis=0).any():
        raise InputError("source and target must each hold at least two distinct points.")
    if np.linalg.cond(pose.matrix) > 1e6:
        raise InputError("target is flat where source is not, so no invertible warp joins them.")
    model, least = family.model(source, pose), _LEAST_NOISE**2 * target.var(0).sum()
    # From a low noise, so that fine bends are seen before they can be taken for it.
    noise, evidence = max(((pose(source) - target) ** 2).mean() / 25, least), -np.inf
    for _ in range(_ROUNDS):
        with one_blas_thread():
            fit = model.fit(target, ones / noise)
        previous, evidence = evidence, fit.log_evidence - target.size * np.log(noise) / 2
        if abs(evidence - previous) < 0.01:
            break
        # MacKay's rule: the squared error over the degrees of freedom that the warp leaves.
        freedom = max(len(source) - fit.variances.sum() / noise, 1e-3) * pose.ndim
        noise = max(((fit.moved - target) ** 2).sum() / freedom, least)
    return fit.warp

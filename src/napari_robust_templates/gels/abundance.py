"""From (spots, gels) volumes and their errors: each gel's loading, and which proteins it holds."""

import numpy as np
from scipy import special

from ..core.errors import Array
from ..robust.rho import Tukey
from ..robust.scale import median, robust_scale

_CLEAR = 5.0  # standard errors
_NULL_DEGREES = 4  # what is measured where there is no protein has heavy tails: dust, a neighbour's flank


def loadings(volumes: Array, errors: Array, used: Array) -> Array:
    """(gels,) factors by which the unchanged majority of spots differ; their geometric mean is 1."""
    clear = volumes > _CLEAR * errors
    logs = np.log(np.where(clear, volumes, np.nan))
    factors = np.zeros(volumes.shape[1])
    shared = logs[clear[:, used].sum(1) >= min(2, used.sum())]
    for _ in range(3):
        ratios = shared - np.nanmean((shared - factors)[:, used], 1, keepdims=True)
        factors = np.array([_centre(gel[~np.isnan(gel)]) for gel in ratios.T])
    return np.asarray(np.exp(factors - factors[used].mean()))


def _centre(ratios: Array) -> float:
    """With Tukey's weights: a median alone is pulled aside when most of the changes go one way."""
    if not len(ratios):
        return 0.0
    gaps = ratios - median(ratios)
    return float(np.average(ratios, weights=Tukey().weight(gaps / (robust_scale(gaps) + 1e-9))))


def presence(volumes: Array, errors: Array, used: Array) -> Array:
    """The probability that each protein is on each gel, from normalised volumes.

    An absent protein's volume is error alone. A present one's is gamma-distributed (shape 2) about the spot's
    level, plus error. An estimated share of proteins is on every gel; the others are on each by even chance.
    """
    from scipy import stats

    seen = np.isfinite(errors)
    errors, positive = np.where(seen, errors, 1), volumes[:, used].clip(0)
    # Weighted by volume, so that the gels that lack a protein do not lower its level.
    level = (positive**2).sum(1, keepdims=True) / np.maximum(positive.sum(1, keepdims=True), 1e-300)
    rate = 2 * errors / np.maximum(level, _CLEAR * errors)
    # The null's heavy tails must not explain a volume that is merely far above the level.
    z = (volumes / errors).clip(-_CLEAR, np.maximum(2 / rate, 2 * _CLEAR))
    gap = z - rate
    present = (
        2 * np.log(rate) + rate**2 / 2 - z * rate + np.log(gap * special.ndtr(gap) + stats.norm.pdf(gap))
    )
    evidence = np.where(seen, present - stats.t.logpdf(z, _NULL_DEGREES), 0)
    on_all = (np.log(2) + special.log_expit(evidence[:, used])).sum(1, keepdims=True)
    share = 0.5
    for _ in range(20):
        everywhere = special.expit(on_all + special.logit(share))
        share = (everywhere.sum() + 1) / (len(everywhere) + 2)
    everywhere = everywhere * used
    return np.asarray(everywhere + (1 - everywhere) * special.expit(evidence))

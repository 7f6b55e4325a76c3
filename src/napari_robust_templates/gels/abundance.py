"""From (spots, gels) volumes and their errors: each gel's loading, and which proteins it holds."""

import numpy as np
from scipy import special

from ..core.errors import Array

_CLEAR = 5.0  # standard errors
_NULL_DEGREES = 4  # what is measured where there is no protein has heavy tails: dust, a neighbour's flank


def loadings(volumes: Array, errors: Array, used: Array) -> Array:
    """(gels,) factors by which the unchanged majority of spots differ; their geometric mean is 1."""
    clear = volumes > _CLEAR * errors
    logs = np.ma.masked_array(np.log(np.where(clear, volumes, 1)), ~clear)
    factors = np.zeros(volumes.shape[1])
    shared = logs[clear[:, used].sum(1) >= min(2, used.sum())]
    for _ in range(3 if len(shared) else 0):
        ratios = shared - (shared - factors)[:, used].mean(1)[:, None]
        factors = np.ma.filled(np.ma.median(ratios, 0), 0)
        # Tukey's weights: a median alone is pulled aside when most of the changes go one way.
        gaps = ratios - factors
        weights = (1 - (gaps / (6 * np.ma.median(abs(gaps), 0) + 1e-9)) ** 2).clip(0) ** 2
        factors = factors + np.ma.filled((weights * gaps).sum(0) / weights.sum(0), 0)
    return np.asarray(np.exp(factors - factors[used].mean()))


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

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

    An absent protein's volume is error alone. A present one's is exponential, with the spot's mean volume,
    plus error. The share that is present is estimated.
    """
    from scipy import stats

    seen = np.isfinite(errors)
    errors = np.where(seen, errors, 1)
    z = volumes / errors
    ratio = errors / np.maximum(volumes[:, used].clip(0).mean(1, keepdims=True), 3 * errors)
    present = np.log(ratio) + ratio**2 / 2 - z * ratio + special.log_ndtr(z - ratio)
    # Heavy tails must not make a very negative or a very large volume ambiguous.
    present = np.where(z > 1 / ratio, np.log(ratio) - 1, present)
    evidence = np.where(seen, present - stats.t.logpdf(z, _NULL_DEGREES), 0)
    share = 0.5
    for _ in range(20):
        probability = special.expit(evidence + special.logit(share))
        share = (probability[:, used].sum() + 1) / (probability[:, used].size + 2)
    return np.asarray(probability)

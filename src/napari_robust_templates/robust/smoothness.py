"""Choose a prior's variances by marginal likelihood.

Dividing the posterior by the prior leaves, for each coefficient, what the data alone say about it: a
precision h and a pull b. Treating those as independent, a candidate prior with variances p scores

    Σ b² p / (2 (1 + h p)) - log(1 + h p) / 2.

At the current prior this has the gradient of the exact marginal likelihood, so repeating it climbs to
the same optimum, at the price of one factorisation for all candidates.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel


@kernel
def score_spectra(mean: Array, variance: Array, precision: Array, spectra: Array, log_prior: Array) -> Array:
    """The approximate log posterior of each row of `spectra`, which are candidate prior variances."""
    size = spectra.shape[1]
    information, pull = np.zeros(size), np.zeros(size)
    for k in range(size):
        information[k] = max(1 / variance[k] - precision[k], 0.0)
        pull[k] = (mean[k] / variance[k]) ** 2
    scores = np.zeros(len(spectra))
    for row in range(len(spectra)):
        total = 0.0
        for first in range(0, size, 32):  # one logarithm for each product of 32
            part, product = spectra[row, first : first + 32], 1.0
            own, pulls = information[first:], pull[first:]
            for k in range(len(part)):
                factor = 1 + own[k] * part[k]
                total += pulls[k] * part[k] / factor
                product *= factor
            if product < math.inf:
                total -= math.log(product)
            else:
                for k in range(len(part)):
                    total -= math.log(1 + own[k] * part[k])
        scores[row] = 0.5 * total + log_prior[row]
    return scores

"""The prior of an open curve, and the choice of its smoothness.

The curve is unrolled: its *bow* w is the function of arc length whose second derivative is its curvature
(in 3-D, two of them, in a frame that does not twist). A small move along the normal adds itself to the bow,
however the curve winds. The bow is a straight line plus a stationary Gaussian process with one of the
prior's spectra, which are weighed, with the noise's scale, by their exact marginal likelihood.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..core.errors import Array
from ..shapes.priors import Prior

_PERIOD = 3.0  # lengths, so that the two ends know nothing of each other
_AMPLITUDES = np.geomspace(1e-4, 3, 36)  # root-mean-square bows, in half lengths
_NOISE_SCALES, _NOISE_DOUBT = np.geomspace(0.6, 8, 18), 0.5


class Bending(NamedTuple):
    variances: Array  # of each wave, in half lengths squared
    noise: float  # the factor on the sightings' spreads


def bow_of(points: Array, frames: Array) -> Array:
    """(n, ndim - 1), zero at both ends."""
    bends = np.einsum("nad,nd->na", frames[1:-1, :-1], np.diff(points, 2, axis=0))
    bow = np.pad(bends.cumsum(0).cumsum(0), ((2, 0), (0, 0)))
    return np.asarray(bow - np.linspace(0, 1, len(bow))[:, None] * bow[-1])


def _frequencies(count: int) -> Array:
    return 2 * np.pi / _PERIOD * np.arange(1, count + 1)


def _waves(places: Array, variances: Array) -> Array:
    """(places, 2 · waves), whose product with its transpose is the covariance. Places run from 0 to 1."""
    phases = np.outer(places, _frequencies(len(variances)))
    return np.hstack([np.cos(phases), np.sin(phases)]) * np.tile(np.sqrt(variances), 2)


def _lines(places: Array) -> Array:
    return np.column_stack([1 - places, places])


def _unbent(columns: Array, lines: Array) -> Array:
    return np.asarray(columns - lines @ np.linalg.lstsq(lines, columns, rcond=None)[0])


def choose_bending(prior: Prior, count: int, places: Array, bows: Array, spreads: Array) -> Bending:
    """From (sites, ndim - 1) sightings of the bow, in half lengths, for a spectrum of `count` waves."""
    even = np.linspace(0, 1, 2 * count)
    unit_sizes = (_unbent(_waves(even, np.ones(count)), _lines(even)) ** 2).mean(0).reshape(2, -1).sum(0)
    spectra = prior.profiles(_frequencies(count) ** 2, 2)
    spectra = spectra / (spectra @ unit_sizes)[:, None]
    amplitudes = _AMPLITUDES if prior.amplitude is None else np.array([prior.amplitude])
    scores = np.zeros((len(spectra), len(amplitudes), len(_NOISE_SCALES)))
    scores -= 0.5 * (np.log(_NOISE_SCALES) / _NOISE_DOUBT) ** 2
    for bow, spread in zip(bows.T, spreads.T, strict=True):
        contrasts = np.linalg.qr(_lines(places) / spread[:, None], mode="complete")[0][:, 2:].T / spread
        waves = contrasts @ _waves(places, np.ones(count))
        for score, spectrum in zip(scores, spectra, strict=True):
            values, vectors = np.linalg.eigh((waves * np.tile(spectrum, 2)) @ waves.T)
            totals = amplitudes[:, None, None] ** 2 * values.clip(0) + _NOISE_SCALES[:, None] ** 2
            score -= 0.5 * ((contrasts @ bow @ vectors) ** 2 / totals + np.log(totals)).sum(2)
    # The mean over the candidates, since the best alone would be too sure that finer detail is absent.
    chances = softmax(scores)
    variances = (chances.sum(2) @ amplitudes**2) @ spectra
    return Bending(variances, float(np.sqrt(chances.sum((0, 1)) @ _NOISE_SCALES**2)))


def bow_basis(bending: Bending, count: int, modes: int) -> Array:
    """(count, 2 + modes) bows at even places, for standard normal coefficients. Two are straight."""
    places = np.linspace(0, 1, count)
    waves = _unbent(_waves(places, bending.variances), _lines(places))
    turn = np.linalg.svd(waves[:: max(count // (3 * modes), 1)], full_matrices=False)[2][:modes]
    return np.hstack([_lines(places), waves @ turn.T])

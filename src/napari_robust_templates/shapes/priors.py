"""Priors on an outline's deviation from its template, along the normal, in units of its radius.

A stationary prior is diagonal in the Laplacian's eigenbasis, so it is a spectrum: a variance for each
eigenvalue λ. Each prior offers a family of spectra. The fit picks one by marginal likelihood, and
the sampler draws among them. All have mean zero: nothing pulls on length or curvature as such.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.options import Choice, option
from .lattice import Lattice

FLAT_TOP_TILT = 0.05  # the share of the Gaussian's curvature left on a flat top, to keep its mode unique

# Root-mean-square deviations, and a weak log-normal belief about them.
_AMPLITUDES = np.geomspace(0.001, 0.4, 19)
_TYPICAL_AMPLITUDE, _AMPLITUDE_SPREAD = 0.07, 1.2
_RANGES = np.geomspace(0.06, 1.0, 8)


class Spectra(NamedTuple):
    variances: Array  # (candidates, modes)
    log_prior: Array  # (candidates,)
    amplitudes: Array
    stiff: int  # a candidate that allows only large, smooth deviations: where robust fits begin


@dataclass(frozen=True)
class Prior(Choice, ABC):
    """Base of the priors."""

    flat_top: float = option(
        0.0,
        "Deviations within this many standard deviations cost almost nothing, so that the prior does not "
        "pull the outline off a clear edge. Zero gives a Gaussian prior.",
        between=(0, 5),
        expert=True,
    )
    amplitude: float | None = option(
        None,
        "Typical deviation from the template, as a share of its radius. Estimated unless given.",
        between=(1e-4, 1),
        expert=True,
    )

    @abstractmethod
    def profiles(self, eigenvalues: Array, ndim: int) -> Array:
        """(candidates, modes) variances, each row up to a factor."""

    def spectra(self, lattice: Lattice) -> Spectra:
        return _spectra(self, lattice)


@lru_cache(maxsize=48)
def _spectra(prior: Prior, lattice: Lattice) -> Spectra:
    # The first modes of each wall only move and enlarge it. That is pose, which has its own prior.
    profiles = prior.profiles(lattice.eigenvalues, lattice.ndim)
    shape = slice(lattice.walls * (lattice.ndim + 1), None)
    profiles = profiles / profiles[:, shape].sum(1)[:, None]
    profiles = np.minimum(profiles, profiles[:, shape].max(1)[:, None]) + 1e-12
    choices = _AMPLITUDES if prior.amplitude is None else np.array([prior.amplitude])
    amplitudes = np.repeat(choices, len(profiles))
    log_prior = -0.5 * (np.log(amplitudes / _TYPICAL_AMPLITUDE) / _AMPLITUDE_SPREAD) ** 2
    smoothest = (profiles[:, shape] @ lattice.eigenvalues[shape]).argmin()
    stiff = int(abs(np.log(choices / 0.15)).argmin() * len(profiles) + smoothest)
    variances = (choices[:, None, None] ** 2 * profiles).reshape(len(amplitudes), -1)
    return Spectra(variances, log_prior, amplitudes, stiff)


def _falling(eigenvalues: Array, power: float, lengths: Array) -> Array:
    return np.asarray((1 + np.outer(lengths**2, eigenvalues)) ** -power)


@dataclass(frozen=True)
class Matern(Prior):
    """Smooth deviations, whose size, range and smoothness are all estimated."""

    name = "matern"
    order: float | None = option(
        None,
        "The Matérn ν: 0.5 is jagged, larger is smoother. Estimated unless given.",
        between=(0.5, 20),
        expert=True,
    )

    def profiles(self, eigenvalues: Array, ndim: int) -> Array:
        orders = (1.5, 3.0, 8.0) if self.order is None else (self.order,)
        return np.vstack(
            [_falling(eigenvalues, nu + (ndim - 1) / 2, _RANGES / np.sqrt(2 * nu)) for nu in orders]
        )


@dataclass(frozen=True)
class CyclicMRF(Prior):
    """A Markov random field: each point deviates as its neighbours do. Allows rougher outlines."""

    name = "cyclic_mrf"
    order: int = option(
        2,
        "1 ties each point to its neighbours; 2 also to theirs, which is smoother.",
        choices=(1, 2),
        expert=True,
    )

    def profiles(self, eigenvalues: Array, ndim: int) -> Array:
        return _falling(eigenvalues, self.order, _RANGES)


@dataclass(frozen=True)
class BlockCirculant(Prior):
    """Grenander and Miller's model: each edge is stretched and turned, in step with its neighbours."""

    name = "block_circulant"

    def profiles(self, eigenvalues: Array, ndim: int) -> Array:
        # Stretch s and turn r displace a circle along its normal by (s + ikr) / (1 - k²) at harmonic k.
        # Sliding along the outline cannot be seen, so it is integrated out.
        closing = np.maximum(eigenvalues - (ndim - 1), 1) ** 2
        edges = _falling(eigenvalues, 2, _RANGES)
        return np.vstack([edges * (stretch + eigenvalues) / closing for stretch in (0.1, 10.0, 1000.0)])


def flat_top_cost(white: Array, width: float) -> tuple[Array, Array]:
    """The prior's cost, and its derivative, for coefficients in standard deviations."""
    beyond = white - white.clip(-width, width)
    cost = FLAT_TOP_TILT * white**2 + (1 - FLAT_TOP_TILT) * beyond**2
    return cost / 2, FLAT_TOP_TILT * white + (1 - FLAT_TOP_TILT) * beyond


def draw_white(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> Array:
    """Draws from the density whose cost is `flat_top_cost`, by its inverse distribution function."""
    grid = np.linspace(-width - 7, width + 7, 4001)
    mass = np.exp(-flat_top_cost(grid, width)[0])
    return np.interp(rng.random(shape), (np.cumsum(mass) - mass / 2) / mass.sum(), grid)

"""ρ-functions of a standardised residual r = residual / scale.

    ψ = dρ/dr,   weight = ψ / r,   efficiency = E[ψ']² / E[ψ²] for Gaussian r.

Each behaves as r²/2 near zero (L1 apart), so ρ is a negative log probability there. A member
defines its shape at tuning constant c; c follows from the efficiency asked for.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import Choice, option

TABLE_STEPS = 64  # rows for each unit of |r|
TABLE_REACH = 24
_NODES = (np.arange(8000) + 0.5) / 1000
_NODE_MASS = 2e-3 * np.exp(-0.5 * _NODES**2) / np.sqrt(2 * np.pi)


class RhoTable(NamedTuple):
    """A ρ-function as compiled code reads it, so that a new one needs no compiling."""

    rows: Array  # ρ, ψ and the weight at |r| = row / TABLE_STEPS
    information: float  # times ρ, a pseudo-likelihood whose curvature gives the estimate's true variance
    newton: float  # E[ψ'] / E[weight]: turns the reweighted curvature into the expected one


class Rho(Choice, ABC):
    """Base of the ρ-functions."""

    @abstractmethod
    def _rho(self, size: Array, c: float) -> Array:
        """ρ at |r| = size."""

    @abstractmethod
    def _weight(self, size: Array, c: float) -> Array: ...

    @property
    def constant(self) -> float:
        """The tuning constant c, in units of the scale."""
        return 1.0

    def rho(self, r: Any) -> Array:
        return self._rho(np.abs(np.asarray(r, float)), self.constant)

    def weight(self, r: Any) -> Array:
        return self._weight(np.abs(np.asarray(r, float)), self.constant)

    def psi(self, r: Any) -> Array:
        return np.asarray(r * self.weight(r))

    def _moments(self, c: float) -> tuple[float, float]:
        """E[ψ'] and E[ψ²]. Stein's lemma, E[ψ'] = E[rψ], also holds where ψ jumps."""
        psi = _NODES * self._weight(_NODES, c)
        return float(_NODE_MASS @ (_NODES * psi)), float(_NODE_MASS @ psi**2)

    def table(self) -> RhoTable:
        return _table(self)


@lru_cache(maxsize=64)
def _table(rho: Rho) -> RhoTable:
    size = np.arange(TABLE_REACH * TABLE_STEPS + 1) / TABLE_STEPS
    # L1's weight is unbounded at zero; the cap changes how fast reweighting converges, not its limit.
    weight = np.minimum(rho.weight(size), 5.0)
    slope, spread = rho._moments(rho.constant)
    newton = slope / float(_NODE_MASS @ np.minimum(rho.weight(_NODES), 5.0))
    return RhoTable(np.stack([rho.rho(size), rho.psi(size), weight], 1), slope / spread, newton)


def _efficiency_option(least: float) -> Any:
    return option(
        0.95,
        "Share of least squares' precision kept on clean data. Lower values reject more.",
        between=(least, 0.999),
    )


@dataclass(frozen=True)
class _Tuned(Rho):
    efficiency: float = _efficiency_option(0.7)

    @property
    def constant(self) -> float:
        return _constant(self)


@lru_cache(maxsize=64)
def _constant(rho: _Tuned) -> float:
    # Efficiency rises with c. Interpolating a scan twice spares every start the import of scipy.optimize.
    low, high = 0.02, 200.0
    for _ in range(4):
        trial = np.geomspace(low, high, 12)
        reached = np.array([slope**2 / spread for slope, spread in map(rho._moments, trial)])
        above = int(np.searchsorted(reached, rho.efficiency))
        if not 0 < above < len(trial):
            raise InputError(f"efficiency {rho.efficiency} is out of reach for the {rho.name} ρ-function.")
        low, high = trial[above - 1], trial[above]
    return float(np.interp(rho.efficiency, reached, trial))


@dataclass(frozen=True)
class Quadratic(Rho):
    """Least squares: every pixel counts in full."""

    name = "quadratic"

    def _rho(self, size: Array, c: float) -> Array:
        return size**2 / 2

    def _weight(self, size: Array, c: float) -> Array:
        return np.ones_like(size)


@dataclass(frozen=True)
class L1(Rho):
    """Absolute residuals, as in a median. Its efficiency is fixed at 2/π."""

    name = "l1"

    def _rho(self, size: Array, c: float) -> Array:
        return size

    def _weight(self, size: Array, c: float) -> Array:
        return 1 / np.maximum(size, 1e-12)


@dataclass(frozen=True)
class Huber(_Tuned):
    """Quadratic near zero and linear beyond: outliers pull, but no harder than c."""

    name = "huber"

    def _rho(self, size: Array, c: float) -> Array:
        return np.where(size < c, size**2 / 2, c * size - c**2 / 2)

    def _weight(self, size: Array, c: float) -> Array:
        return c / np.maximum(size, c)


@dataclass(frozen=True)
class Cauchy(_Tuned):
    """Logarithmic tails: an outlier's pull fades slowly."""

    name = "cauchy"

    def _rho(self, size: Array, c: float) -> Array:
        return c**2 / 2 * np.log1p((size / c) ** 2)

    def _weight(self, size: Array, c: float) -> Array:
        return 1 / (1 + (size / c) ** 2)


@dataclass(frozen=True)
class StudentT(_Tuned):
    """The negative log density of Student's t; the constant is its degrees of freedom."""

    name = "student_t"

    def _rho(self, size: Array, c: float) -> Array:
        return (c + 1) / 2 * np.log1p(size**2 / c)

    def _weight(self, size: Array, c: float) -> Array:
        return (c + 1) / (c + size**2)


@dataclass(frozen=True)
class Tukey(_Tuned):
    """The biweight: residuals beyond c are ignored altogether."""

    name = "tukey"

    def _rho(self, size: Array, c: float) -> Array:
        return c**2 / 6 * (1 - np.maximum(1 - (size / c) ** 2, 0) ** 3)

    def _weight(self, size: Array, c: float) -> Array:
        return np.maximum(1 - (size / c) ** 2, 0) ** 2


@dataclass(frozen=True)
class Hampel(_Tuned):
    """Three parts: the pull rises to c, holds to 2c, and falls to nothing at 4c."""

    name = "hampel"

    def _rho(self, size: Array, c: float) -> Array:
        falling = np.clip(size - 2 * c, 0, 2 * c)
        return np.minimum(size, c) ** 2 / 2 + c * np.clip(size - c, 0, c) + c * falling - falling**2 / 4

    def _weight(self, size: Array, c: float) -> Array:
        return np.clip(2 * c - size / 2, 0, c) / np.maximum(size, c)


@dataclass(frozen=True)
class Welsch(_Tuned):
    """Gaussian weights: an outlier's pull fades fast but smoothly."""

    name = "welsch"

    def _rho(self, size: Array, c: float) -> Array:
        return -(c**2) / 2 * np.expm1(-((size / c) ** 2))

    def _weight(self, size: Array, c: float) -> Array:
        return np.exp(-((size / c) ** 2))


@dataclass(frozen=True)
class GemanMcClure(_Tuned):
    """Bounded, with weights that fall as 1/r⁴."""

    name = "geman_mcclure"

    def _rho(self, size: Array, c: float) -> Array:
        return size**2 / 2 / (1 + (size / c) ** 2)

    def _weight(self, size: Array, c: float) -> Array:
        return 1 / (1 + (size / c) ** 2) ** 2


@dataclass(frozen=True)
class TruncatedQuadratic(_Tuned):
    """Least squares within c, nothing beyond."""

    name = "truncated_quadratic"

    def _rho(self, size: Array, c: float) -> Array:
        return np.minimum(size, c) ** 2 / 2

    def _weight(self, size: Array, c: float) -> Array:
        return np.where(size < c, 1.0, 0.0)


@dataclass(frozen=True)
class GaussianMixture(_Tuned):
    """A Gaussian plus uniform outliers, which are equally likely at c. The weight is P(inlier)."""

    name = "gaussian_mixture"
    efficiency: float = _efficiency_option(0.75)  # even c = 0 keeps more than 0.7

    def _rho(self, size: Array, c: float) -> Array:
        return np.asarray(np.logaddexp(0, -(c**2) / 2) - np.logaddexp(-(size**2) / 2, -(c**2) / 2))

    def _weight(self, size: Array, c: float) -> Array:
        return (1 - np.tanh((size**2 - c**2) / 4)) / 2

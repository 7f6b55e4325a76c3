"""The prior on the motion, and the posterior given what the quads say of it.

The covariance is one in space times one in time. In space it is a spectrum over the waves. In time it is a
blend: the wall's own main courses, free smooth wandering, and a distortion that never changes. Both are
chosen by marginal likelihood. Their eigenvectors nearly diagonalise the posterior, which makes the choice
cheap and preconditions the solve. Arrays are (2, quads, frames).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..robust.smoothness import score_spectra
from ..shapes.priors import Prior
from .field import FLAT, FieldBasis

_FLAT_SPREADS = np.array([1, 0.2, 0.2, 0.2, 0.2])  # in radii
_AMPLITUDES = np.geomspace(0.002, 0.3, 9)  # in radii
_WANDERING, _STILL = np.geomspace(1e-4, 1, 6), np.geomspace(1e-4, 0.1, 4)  # over the main courses' variance
_PACES = (0.05, 0.25)  # the wandering's range, over the length of the cine


@dataclass(frozen=True, eq=False)
class Sites(Stored):
    """The data's cost is uᵀ curvature u / 2 - pulls · u."""

    pulls: Array
    curvature: Array  # (3, quads, frames): the two diagonal terms, and the one between

    def times(self, values: Array) -> Array:
        return np.asarray(self.curvature[:2] * values + self.curvature[2] * values[::-1])


@dataclass(frozen=True, eq=False)
class Modes(Stored):
    """Displacements at the quads are space @ white @ time.T, where `white` is standard normal a priori."""

    space: Array  # (quads, modes)
    time: Array  # (frames, frames)
    features: Array  # (features, modes) as `space`, for the coefficients
    spreads: Array  # (features,) their prior standard deviations
    information: Array  # (modes, frames) that the data hold on `white`, roughly


class Smoother:
    def __init__(self, basis: FieldBasis, design: Array, times: Array, prior: Prior) -> None:
        self.design, self.flat = design, (_FLAT_SPREADS * basis.radius) ** 2
        profiles = prior.profiles(basis.eigenvalues, 3)
        self.profiles = profiles / profiles.sum(1)[:, None] * basis.radius**2
        self.amplitudes = _AMPLITUDES if prior.amplitude is None else np.array([prior.amplitude])
        # Begin with waves about one radius long.
        middling = abs(np.log(self.profiles @ basis.eigenvalues / basis.radius**2 / 8)).argmin()
        self.spectrum = (prior.amplitude or 0.06) ** 2 * self.profiles[middling]
        lags = abs(times - times[:, None]) / (times[-1] - times[0])
        kernels = [(1 + lags / pace) * np.exp(-lags / pace) for pace in _PACES]
        self._fixed_parts = [k - np.outer(k[0], k[0]) for k in kernels] + [np.ones(lags.shape)]
        self._blends = np.array(
            [(1, w * (1 - slow), w * slow, s) for w, slow, s in product(_WANDERING, (0, 1), _STILL)]
        )
        self.blend = np.array([1, 0.02, 0, 0.003])

    def solve(self, sites: Sites, present: Array, learn: bool) -> Array:
        """The posterior mean's coefficients, (2, features, frames). `present` is the motion so far."""
        weights = (sites.curvature[0] + sites.curvature[1]) / 2
        weights = weights + 1e-3 * weights.mean() + 1e-9
        rows, columns = np.sqrt(weights.mean(1))[:, None], np.sqrt(weights.mean(0) / weights.mean())[:, None]
        moves = ((present - present[..., :1]) * rows).reshape(-1, present.shape[2])
        courses = moves.T @ moves
        parts = (
            np.array([courses / (courses.diagonal().max() + 1e-30), *self._fixed_parts]) * columns * columns.T
        )
        spreads, scaled = np.sqrt(np.append(self.flat, self.spectrum)), rows * self.design
        across, space = np.linalg.eigh((scaled * spreads) @ (scaled * spreads).T)
        along, time = np.linalg.eigh(np.tensordot(self.blend, parts, 1))
        kept, along = across > 1e-11 * across[-1], np.maximum(along, 1e-14 * along[-1])
        across, space = across[kept], space[:, kept]
        loads, roots = scaled.T @ space, np.sqrt(across)
        self.modes = modes = Modes(
            space * roots / rows,
            time * np.sqrt(along) / columns,
            spreads[:, None] ** 2 * loads / roots,
            spreads,
            np.outer(across, along),
        )
        self.white = white = conjugate_gradients(modes, sites, modes.space.T @ sites.pulls @ modes.time)
        if learn:
            fitted = modes.space @ white @ modes.time.T
            # What data with just the separable precision would have had to be, to give this fit.
            data = fitted * rows * columns.T + (sites.pulls - sites.times(fitted)) / np.sqrt(weights)
            sizes = np.sqrt(((space.T @ data @ time) ** 2).mean(0))
            self._learn(sizes, loads**2, np.vecdot(time, parts @ time, axis=-2).clip(0))
        return np.asarray(modes.features @ white @ modes.time.T)

    @property
    def freedom(self) -> float:
        """How many numbers the fit has taken from the data."""
        return float(2 * (self.modes.information / (1 + self.modes.information)).sum())

    def _learn(self, sizes: Array, space_loads: Array, time_loads: Array) -> None:
        """Choose the spectrum and then the blend, as if each were diagonal in the present modes."""

        def best(across: Array, along: Array, log_prior: Array) -> int:
            spectra, ones = (
                (across[..., None] * along[..., None, :]).reshape(len(log_prior), -1),
                np.ones(sizes.size),
            )
            return int(score_spectra(sizes.ravel(), ones, 0 * ones, spectra, log_prior / 2).argmax())

        flat, waves = self.flat @ space_loads[:FLAT], space_loads[FLAT:]
        spectra = (self.amplitudes[:, None, None] ** 2 * self.profiles).reshape(-1, len(waves))
        across = flat + (self.amplitudes[:, None, None] ** 2 * (self.profiles @ waves)).reshape(-1, len(flat))
        belief = np.repeat(-0.5 * (np.log(self.amplitudes / 0.05) / 1.2) ** 2, len(self.profiles))
        chosen = best(across, self.blend @ time_loads, belief)
        self.spectrum = spectra[chosen]
        self.blend = self._blends[
            best(across[chosen], self._blends @ time_loads, np.zeros(len(self._blends)))
        ]


def conjugate_gradients(modes: Modes, sites: Sites, pulls: Array) -> Array:
    """Solve the posterior's normal equations for `white`."""
    space, time = modes.space, modes.time
    scale, left = 1 / (1 + modes.information), pulls.copy()
    white, direction = np.zeros(left.shape), scale * left
    size = np.vdot(left, direction)
    for _ in range(200):
        if size < 0.5:  # what is left is small beside the posterior's spread
            break
        curved = direction + space.T @ sites.times(space @ direction @ time.T) @ time
        step = size / np.vdot(direction, curved)
        white += step * direction
        left -= step * curved
        steered = scale * left
        size, before = np.vdot(left, steered), size
        direction = steered + size / before * direction
    return white

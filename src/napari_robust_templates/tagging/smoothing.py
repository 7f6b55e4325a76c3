"""The prior on the motion, and the posterior given what the quads say of it.

The covariance is one in space times one in time. In space it is a spectrum over the waves, plus a bias of
each quad's own: anatomy misleads a quad in much the same way from frame to frame, and that is not motion.
In time it is a blend: the wall's own main courses, free smooth wandering, and a distortion that never
changes. Both are chosen by marginal likelihood. Their eigenvectors nearly diagonalise the posterior, which
makes the choice cheap and preconditions the solve. Arrays are (2, quads, frames).
"""

from itertools import product

import numpy as np

from ..core.errors import Array
from ..robust.smoothness import score_spectra
from ..shapes.priors import Prior
from .field import FLAT
from .gauge import Gauge
from .modes import Modes, Sites

# In radii: a shift, a linear map, a ring's thickening, its curvature, and its variation round the ring.
_FLAT_SPREADS = np.array([0.3, 0.15, 0.15, 0.6, 0.6, 0.03, 0.03, *[0.06] * 5])
_AMPLITUDES = np.geomspace(0.005, 0.2, 6)  # in radii
_ROUGHEST = 3.5  # radians for each radius; finer detail is more often a quad's bias than motion
_WIDENING = 2.0  # of the amplitude: a heart is rougher in places than the stationary prior that fits it best
_BIASES, _EDGE_BIAS = np.geomspace(0.005, 0.16, 6), 0.11  # in cells
# Over the main courses' variance.
_WANDERING, _STILL = np.geomspace(0.008, 0.2, 3), np.geomspace(1e-4, 0.1, 4)
_PACES = (0.05, 0.25)  # the wandering's range, over the length of the cine


class Smoother:
    def __init__(self, gauge: Gauge, times: Array, prior: Prior, pinned: Array) -> None:
        """The `pinned` quads are held by their centres, and have no bias."""
        basis, self.design, self._exposure = gauge.basis, gauge.design.copy(), ~pinned / gauge.cover
        self.design[pinned] = basis.features(gauge.cells[pinned])
        self.flat, self._edges = (_FLAT_SPREADS * basis.radius) ** 2, _edge_biases(gauge) * ~pinned[:, None]
        profiles = prior.profiles(basis.eigenvalues, 3)
        profiles = profiles / profiles.sum(1)[:, None]
        roughness = np.sqrt(profiles @ basis.eigenvalues)
        self.profiles = profiles[roughness <= max(_ROUGHEST, roughness.min())] * basis.radius**2
        self.amplitudes = _AMPLITUDES if prior.amplitude is None else np.array([prior.amplitude])
        self._widening = _WIDENING if prior.amplitude is None else 1
        # Begin with waves about two radii long.
        self.spectrum = (
            (prior.amplitude or 0.06) ** 2 * basis.radius**2 * profiles[abs(np.log(roughness / 2.8)).argmin()]
        )
        lags = abs(times - times[:, None]) / (times[-1] - times[0])
        kernels = [(1 + lags / pace) * np.exp(-lags / pace) for pace in _PACES]
        self._fixed_parts = [k - np.outer(k[0], k[0]) for k in kernels] + [np.ones(lags.shape)]
        self._blends = np.array(
            [(1, w * (1 - slow), w * slow, s) for w, slow, s in product(_WANDERING, (0, 1), _STILL)]
        )
        self.blend, self.bias = np.array([1, 0.02, 0, 0.003]), 0.03

    def prepare(self, sites: Sites, present: Array) -> None:
        """Find the modes for data about as precise as `sites`. `present` is the motion so far."""
        weights = _mean_precision(sites)
        self._rows = rows = np.sqrt(weights.mean(1))[:, None]
        self._columns = columns = np.sqrt(weights.mean(0) / weights.mean())[:, None]
        moves = ((present - present[..., :1]) * rows).reshape(-1, present.shape[2])
        courses = moves.T @ moves
        self._parts = (
            np.array([courses / (courses.diagonal().max() + 1e-30), *self._fixed_parts]) * columns * columns.T
        )
        spreads, own = np.sqrt(np.append(self.flat, self.spectrum)), rows[:, 0] * self._exposure
        root = rows * self.design * spreads
        across, space = np.linalg.eigh(root @ root.T + np.diag((self.bias * own) ** 2))
        along, time = np.linalg.eigh(np.tensordot(self.blend, self._parts, 1))
        across, along = (np.maximum(x, 1e-14 * x[-1]) for x in (across, along))
        self._space, self._time, self._own_loads = space, time, own[:, None] * space
        self._loads, roots = (rows * self.design).T @ space, np.sqrt(across)
        features, information = spreads[:, None] ** 2 * self._loads / roots, np.outer(across, along)
        taken = information[:, -1] / (1 + information[:, -1]) / roots
        edges = features @ (taken[:, None] * (space.T @ (rows * self._edges)))
        self.modes = Modes(
            space * roots / rows, time * np.sqrt(along) / columns, features, spreads, information, edges
        )

    def solve(self, sites: Sites) -> Array:
        """The posterior mean's coefficients, (2, features, frames). `shown` adds the quads' biases."""
        modes = self.modes
        self.white = modes.solve(sites, modes.space.T @ sites.pulls @ modes.time)
        courses = self.white @ modes.time.T
        self.shown = modes.space @ courses
        return np.asarray(modes.features @ courses)

    @property
    def freedom(self) -> float:
        """How many numbers the fit has taken from the data."""
        return float(2 * (self.modes.information / (1 + self.modes.information)).sum())

    def learn(self, sites: Sites) -> None:
        """Choose each part of the prior in turn, as if it were diagonal in the present modes."""
        # What data with just the separable precision would have had to be, to give this fit.
        data = self.shown * self._rows * self._columns.T + (sites.pulls - sites.times(self.shown)) / np.sqrt(
            _mean_precision(sites)
        )
        sizes, ones = (
            np.sqrt(((self._space.T @ data @ self._time) ** 2).mean(0)).ravel(),
            np.ones(data[0].size),
        )

        def best(across: Array, along: Array) -> int:
            spectra = (across[..., None] * along[..., None, :]).reshape(-1, len(ones))
            return int(score_spectra(sizes, ones, 0 * ones, spectra, np.zeros(len(spectra))).argmax())

        flat, waves = self.flat @ self._loads[:FLAT] ** 2, self._loads[FLAT:] ** 2
        own, time_loads = (
            (self._own_loads**2).sum(0),
            ((self._parts @ self._time) * self._time).sum(1).clip(0),
        )
        along, squares = self.blend @ time_loads, self.amplitudes[:, None, None] ** 2
        self.bias = _BIASES[best(flat + self.spectrum @ waves + _BIASES[:, None] ** 2 * own, along)]
        across = flat + self.bias**2 * own + (squares * (self.profiles @ waves)).reshape(-1, len(flat))
        chosen = best(across, along)
        self.spectrum = self._widening**2 * (squares * self.profiles).reshape(-1, len(waves))[chosen]
        self.blend = self._blends[best(across[chosen], self._blends @ time_loads)]


def _edge_biases(gauge: Gauge) -> Array:
    """(quads, k) independent ways in which an edge of the wall misleads the quads along it alike.

    The data cannot tell those from thickening, so they are not estimated; they only widen the draws.
    """
    nearness = gauge.cover * np.exp(-gauge.separations)
    inwards = nearness @ gauge.middles / nearness.sum(1)[:, None] - gauge.middles
    y, x = ((gauge.middles - gauge.basis.centre) / gauge.basis.radius).T
    waves = np.column_stack([np.ones(len(y)), y, x, y * x, (y * y - x * x) / 2])
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return np.asarray(_EDGE_BIAS * (inwards[:, :, None] * waves[:, None]).reshape(len(y), -1))


def _mean_precision(sites: Sites) -> Array:
    weights = (sites.curvature[0] + sites.curvature[1]) / 2
    return np.asarray(weights + 1e-3 * weights.mean() + 1e-9)

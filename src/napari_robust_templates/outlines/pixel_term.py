"""The likelihood of the raw pixels in a band round the outline.

A pixel at signed distance d from a patch with blur σ and curvature κ has the expected value

    Σ_k level_k · f_k(t),    t = (d + σ²κ/2) / σ.

For a step the shapes f are the contrast Φ(-t), the outside level, and a slope on each side. For a
ridge they are its height exp(-t²/2), the outside level, a step between the sides, and its tails. Each
level varies smoothly along the boundary, by as much as the data support.

The noise variance is linear in the expected value, plus a part at the edge itself for roughness that
the outline cannot follow. Residuals pass through the ρ-function. Texture makes them correlated, and
the whole term is divided by the number of pixels that then count as one.
"""

import math
from functools import cache, lru_cache

import numpy as np

from ..core.errors import Array
from ..robust.rho import TABLE_STEPS
from ..robust.scale import median, robust_scale
from ..shapes.lattice import Lattice
from . import pixel_kernels as kernels
from .appearance import edge_width, typical_profile
from .band import Band, Outline, gather_band
from .terms import Linearised, Setting
from .._tune import T

_LEAST_BLUR = 0.3  # pixels; a pixel's own width blurs this much
_BLUR_SPREAD = 0.6  # of log blur, before the data
_LEAST_NOISE = 0.004  # of the contrast: no real edge follows the model more closely


@cache
def _profile_table(ridge: bool) -> Array:
    t = np.linspace(-1, 1, 2 * kernels.PROFILE_REACH * kernels.PROFILE_STEPS + 1) * kernels.PROFILE_REACH
    inside = np.array([math.erfc(x / math.sqrt(2)) / 2 for x in t])
    bump, one = np.exp(-(t**2) / 2), np.ones(len(t))
    density = bump / math.sqrt(2 * math.pi)
    if ridge:
        tails = np.exp(-(t**2) / 8) - bump
        return np.column_stack(
            [bump, one, inside, tails, -t * bump, 0 * one, -density, t * bump - t / 4 * (tails + bump)]
        )
    depth = density - t * inside  # a ramp into the object, blurred
    return np.column_stack(
        [inside, one, depth / 3, (depth + t) / 3, -density, 0 * one, -inside / 3, (1 - inside) / 3]
    )


@lru_cache(maxsize=48)
def _level_fields(lattice: Lattice, local: bool) -> tuple[Array, Array, Array]:
    """The design of the blur and the four levels, its owners, and each level mode's relative variance."""
    count = min(
        lattice.walls * (T.kl if lattice.ndim == 2 else 16), len(lattice.eigenvalues), 3 * lattice.walls + 24
    )
    count = count if local else lattice.walls
    modes = lattice.patch_basis[:, :count].copy()
    modes[:, : lattice.walls] = lattice.patch_walls
    design = np.hstack([np.zeros((len(modes), lattice.ndim)), np.tile(modes, 4)])
    owner = np.repeat(np.arange(5), [lattice.ndim, count, count, count, count])
    return design, owner, (1 + lattice.eigenvalues[:count] / (2 * lattice.ndim)) ** -T.lp


class PixelTerm:
    def __init__(self, setting: Setting, local_levels: bool = True, signal_noise: bool = True) -> None:
        sighting, look = setting.sighting, setting.sighting.appearances[setting.channel]
        self._lattice = lattice = sighting.placement.lattice
        self._pixels, self._step = setting.scene.pixels[setting.channel], setting.scene.step
        self._rho, self._profile = setting.rho.table(), _profile_table(look.ridge)
        self._signal_noise, self._polarity, self._ridge = signal_noise, look.polarity, look.ridge
        self._radius = sighting.placement.radius
        side = "bright" if look.polarity.sum() >= 0 else "dark"
        self.description = f"ridge ({side})" if look.ridge else f"levels ({side} inside)"

        width = self._first_levels(
            sighting.profiles[setting.channel], look.polarity[sighting.seen], sighting.seen
        )
        guess = np.maximum(width * sighting.stride, 0.5 * self._step)
        self._blur_centre = guess if setting.blur is None else setting.blur
        self.blur = self._blur_centre.copy()
        self._blur_precision = _BLUR_SPREAD**-2 if setting.blur is None else 0.02**-2
        design, self.owner, self._mode_variances = _level_fields(lattice, local_levels)
        self.design, self.nuisance = design.copy(), np.zeros(len(self.owner))
        self._amplitudes = np.array([0.1, 0.1, T.s0, T.s0]) ** 2
        self._set_precision()
        self._band: Band | None = None
        self._ceiling = np.inf
        self._redundancy = 1.0

    def _first_levels(self, profiles: Array, polarity: Array, seen: Array) -> float:
        """Start the levels and the noise from the search's profiles. Returns the blur, in their samples."""
        half, walls = profiles.shape[1] // 2, self._lattice.patch_walls
        inside, outside, middle = profiles[:, half // 4], profiles[:, -1 - half // 4], profiles[:, half]
        typical = typical_profile(profiles * polarity[:, None])
        main = middle - (inside + outside) / 2 if self._ridge else inside - outside
        starts = np.zeros((walls.shape[1], 4))
        for wall, own in enumerate(walls[seen].T > 0):
            starts[wall, :2] = (
                (median(main[own]), median(outside[own])) if own.any() else (0, median(outside))
            )
        self._levels = walls @ starts
        contrast = float(starts[abs(starts[:, 0]).argmax(), 0])
        scatter = [robust_scale(outside - self._levels[seen, 1]), robust_scale(main - self._levels[seen, 0])]
        self._span = max(abs(contrast), 0.3 * scatter[0], 1e-6)
        dark = float(starts[:, 1].min()) + min(contrast, 0)
        least = (_LEAST_NOISE * self._span) ** 2
        # Averaging along each patch has about halved the noise in these profiles.
        variance = 2 * (self._lattice.ndim - 1) * (scatter[0] ** 2 + scatter[1] ** 2) + 25 * least
        self._noise = np.array([variance, variance, (0.4 * self._span) ** 2, dark, self._span, least])
        if self._ridge:
            above = typical - (typical[0] + typical[-1]) / 2
            return float(np.clip(above.sum() / (2.507 * max(above.max(), 1e-9)), 0.5, half / 2))
        return edge_width(typical)

    def _set_precision(self) -> None:
        variances = self._amplitudes[:, None] * self._mode_variances
        variances[:2, : self._lattice.walls] = 1.0
        blur = np.full(self._lattice.ndim, self._blur_precision)
        self.precision = np.concatenate([blur, 1 / (self._span**2 * variances.ravel())])

    def update(self, nuisance: Array, variance: Array) -> None:
        ndim, walls = self._lattice.ndim, self._lattice.walls
        self.nuisance = nuisance.copy()
        blur = self._blur_centre[-ndim:] * np.exp(np.minimum(np.maximum(nuisance[:ndim], -3), 3))
        blur = np.minimum(
            np.maximum(blur, self.blur[-ndim:] / 1.6), np.minimum(self.blur[-ndim:] * 1.6, self._radius)
        )
        self.blur[-ndim:] = np.maximum(blur, _LEAST_BLUR * self._step[-ndim:])
        self.nuisance[:ndim] = np.log(self.blur[-ndim:] / self._blur_centre[-ndim:])
        # MacKay's update of each level's amplitude, steadied by a little prior weight.
        power = nuisance[ndim:].reshape(4, -1) ** 2 / (self._span**2 * self._mode_variances)
        learnt = (1 - variance * self.precision)[ndim:].reshape(4, -1)
        power[:2, :walls] = learnt[:2, :walls] = 0
        self._amplitudes = np.minimum(
            (power.sum(1) + 0.3 * 0.01**2) / (learnt.sum(1) + 0.3),
            np.array([T.amax, T.amax, T.smax, T.smax2]) ** 2,
        )
        self._set_precision()

    def _refresh_band(self, outline: Outline, widths: Array) -> Band:
        """Keep the same pixels once the outline and the blur have settled."""
        halves = np.minimum(T.half * widths + T.half0, max(T.halfr * self._radius, 3.0))
        if self._band is not None:
            drift = abs(outline.points - self._band_points).max() + abs(halves - self._halves).max() / 2
            if drift < 0.25 * halves.min():
                return self._band
        first = self._band is None
        self._band = band = gather_band(self._pixels, self._step, outline, halves)
        self._band_points, self._halves = outline.points, halves
        if first:
            self._ceiling = _ceiling(band.values)
        return band

    def linearise(self, outline: Outline, weights: Array, variances: Array) -> Linearised:
        ndim = self._lattice.ndim
        parts = outline.tilts * self.blur**2
        squared = parts.sum(1)
        widths = np.sqrt(squared)
        self.design[:, :ndim] = parts[:, -ndim:] / squared[:, None]
        band = self._refresh_band(outline, widths)
        fields = self.nuisance[ndim:].reshape(4, -1)
        self._local = np.zeros((len(widths), 6))
        self._local[:, 0] = np.log(widths)
        self._local[:, 1:5] = self._levels + self.design[:, -fields.shape[1] :] @ fields.T
        self._shifts, self._gains = outline.blur_shift(self.blur, widths), outline.gains
        self._distances = band.distances(outline)
        curvature, gradient, statistics, self.residuals, self._sharpness = kernels.linearise(
            band.starts,
            self._distances,
            band.values,
            self._local,
            self._shifts,
            self._gains,
            self._profile,
            self._noise,
            self._ceiling,
            self._rho.rows,
            TABLE_STEPS,
        )
        self._statistics = statistics
        totals = weights @ statistics
        spread = self._learn_noise(totals)
        if self.nuisance.any():  # before the first step, residuals show only how rough the start was
            self._redundancy = self._pixels_per_observation(band, weights)
        misfit = _misfit(statistics, curvature, gradient, weights, self._redundancy)
        self._scale = self._rho.information / (self._redundancy * spread)
        return Linearised(curvature * (self._scale * self._rho.newton), gradient * self._scale, misfit)

    def _learn_noise(self, totals: Array) -> float:
        """One scoring step for the variances. Returns how much they grew overall."""
        if totals[kernels.COUNT] < 8:
            return 1.0
        matrix = totals[kernels.NOISE_MATRIX : kernels.NOISE_PULL].reshape(3, 3)
        pull, old, least = totals[kernels.NOISE_PULL :], self._noise[:3], (_LEAST_NOISE * self._span) ** 2
        # A few pixels' worth of belief in the present values keeps an unseen part from running off.
        steadying = 2 / np.maximum(old, old[:2].min()) ** 2
        lumped = np.eye(3) if self._signal_noise else np.array([[1.0, 1, 0], [0, 0, 1]])
        found = (
            np.linalg.solve(
                lumped @ (matrix + np.diag(steadying)) @ lumped.T, lumped @ (pull + steadying * old)
            )
            @ lumped
        )
        found = np.maximum(found, [max(least, old[0] / 30), max(least, old[1] / 30), 0])
        spread = min(max(float(old @ matrix @ found / (old @ matrix @ old)), 1 / 30), 30)
        self._noise[:3], self._noise[5] = found, max(least, 0.4 * min(found[0], found[1]))
        return spread

    def _pixels_per_observation(self, band: Band, weights: Array) -> float:
        """The residuals' correlation summed over lags, taking it to fall off as a Gaussian."""
        _, height, width = self._pixels.shape
        strides = np.array([height * width, width, 1])[-self._lattice.ndim :]
        scratch = np.zeros(self._pixels.size + strides[0], np.float32)
        lagged = kernels.correlations(band.starts, band.index, self.residuals, weights, strides, scratch)
        self.lagged = lagged
        each = [min(max(value, 0.0), 0.9) for value in lagged.tolist()]
        return math.prod(1 + 2 * (r + r**4 + r**9 + r**16) for r in each) ** T.red

    @property
    def contrast(self) -> Array:
        assert self._band is not None
        count = np.diff(self._band.starts)
        shape, squares, values, products = self._statistics[:, kernels.TRACE : kernels.TRACE + 4].T
        spread = squares * count - shape**2
        slope = (products * count - shape * values) / np.where(spread > 0.02 * count**2, spread, np.nan)
        return np.asarray(self._polarity * slope)

    @property
    def roughness(self) -> float:
        return float(np.sqrt(self._noise[:2].mean() * max(self.lagged.mean(), 0)) / self._span)

    def evaluate(self, changes: Array) -> tuple[Array, Array]:
        assert self._band is not None
        costs, gradients = kernels.evaluate(
            self._band.starts,
            self._distances,
            self._band.values,
            self._sharpness,
            self._local + changes,
            self._local[:, 0].copy(),
            self._shifts,
            self._gains,
            self._profile,
            self._ceiling,
            self._rho.rows,
            TABLE_STEPS,
        )
        return costs * self._scale, gradients * self._scale


def _ceiling(values: Array) -> float:
    """The top of the range, if many pixels sit there in an image that is otherwise noisy."""
    if np.count_nonzero(values >= 1) < max(0.01 * len(values), 4):
        return np.inf
    rest = values[values < 1]
    return 1.0 if len(rest) and np.count_nonzero(rest <= rest.min()) < 0.2 * len(rest) else np.inf


def _misfit(statistics: Array, curvature: Array, gradient: Array, weights: Array, redundancy: float) -> Array:
    """Log odds that each patch's residuals are too large for the model, wherever its edge lies."""
    count = statistics[:, kernels.COUNT]
    left = statistics[:, kernels.SQUARES] - gradient[:, 5] ** 2 / (curvature[:, 5, 5] + 1e-9)
    size = np.log((np.maximum(left, 0) + 2) / (count + 1))
    usual = np.sort(size[(weights > 0) & (count > 2)])
    if len(usual) < 6:
        return np.zeros(len(count))
    middle, lower = usual[len(usual) // 2], usual[len(usual) // 6]
    spread = np.maximum(middle - lower, np.sqrt(2 / (count + 1)))
    return np.asarray(0.5 * np.maximum((size - middle) / spread, 0) ** 2 - T.mis) * (count > 2)

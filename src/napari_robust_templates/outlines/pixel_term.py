"""The likelihood of the raw pixels in a band round the outline.

A pixel at signed distance d from a patch with blur σ and curvature κ has the expected value

    Σ_k level_k · f_k(t),    t = (d + σ²κ/2) / σ,

with the shapes f of `profiles`. Each level varies smoothly along the boundary, by as much as the data
support. Residuals, scaled as in `pixel_noise`, pass through the ρ-function. Texture makes them
correlated, and the whole term is divided by the number of pixels that then count as one.

A textured object is not flat inside either, so part of its edge's width is its own taper and not blur.
As texture rises, the taper is set free and the blur's prior moves below the width first seen.

Three errors are common to the whole outline, and so do not average out: σ²κ/2 is only the first term of
a series; where a tapering edge ends is partly a matter of definition; and a clipped level is known only
through the assumed shape of the blur. `offset_spread` states them.
"""

import math
from functools import lru_cache

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..robust.rho import TABLE_STEPS
from ..robust.scale import median, robust_scale
from ..robust.solver import local_sums
from ..shapes.lattice import Lattice
from . import pixel_kernels as kernels
from .appearance import edge_width, ridge_width, typical_profile
from .band import Band, Outline, RoundBlur, gather_band
from .clipping import find_clipping
from .pixel_noise import PixelNoise
from .profiles import ridge_profile, step_profile
from .terms import LEAST_BLUR, Linearised, Setting

# Prior spreads of log blur: z, y and x on their own, then all together. Optics blur y and x alike.
_BLUR_SPREADS = np.array([0.7, 0.15, 0.15, 0.45])
# Only blur pulls a curved ridge inwards, and some unknown part of its width is its own thickness.
_RIDGE_BLUR_SHARE = 0.75
_KNOWN_BLUR_SPREAD = 0.02
_BLUR_SETTLED, _LEVEL_SETTLED = 0.2, 0.004  # relative changes in one round
_TEXTURED_BLUR = 0.6  # the share of a fully textured edge's width that the prior puts down to blur
# How much the four levels vary along the boundary, over the contrast: at first, and at most.
_FIRST_VARIATION = np.array([0.1, 0.1, 0.03, 0.03]) ** 2
_MOST_VARIATION = np.array([0.5, 0.5, 0.5, 0.03]) ** 2

_Model = tuple[Array, Array, Array, float, float, Array]


@lru_cache(maxsize=48)
def _level_fields(lattice: Lattice, local: bool) -> tuple[Array, Array, Array]:
    """The design of the blur and the four levels, its owners, and each level mode's relative variance."""
    count = min(lattice.walls * (lattice.ndim + 1) ** 2, 3 * lattice.walls + 24, len(lattice.eigenvalues))
    count = count if local else lattice.walls
    modes = lattice.patch_basis[:, :count].copy()
    modes[:, : lattice.walls] = lattice.patch_walls
    design = np.hstack([np.ones((len(modes), lattice.ndim + 1)), np.tile(modes, 4)])
    owner = np.repeat(np.arange(5), [lattice.ndim + 1, count, count, count, count])
    return design, owner, 1 / (1 + lattice.eigenvalues[:count] / (2 * lattice.ndim))


@kernel
def _learnt_variation(
    nuisance: Array, variance: Array, precision: Array, scales: Array, walls: int, across: float
) -> Array:
    """MacKay's update of how much each level varies, steadied by a little prior weight."""
    variation, first = np.zeros(4), len(nuisance) - 4 * len(scales)
    for level in range(4):
        power, learnt = 0.3 * 0.01**2, 0.3
        for mode in range(walls if level < 2 else 0, len(scales)):
            k = first + level * len(scales) + mode
            power += nuisance[k] ** 2 / scales[mode]
            learnt += 1 - variance[k] * precision[k]
        implied = 0.0 if level < 2 else across * (variation[1] + variation[0] * (level == 2))
        variation[level] = min(max(power / learnt, implied), _MOST_VARIATION[level])
    return variation


class PixelTerm:
    """Its nuisance parameters are the log blur (each axis, then all together), then the levels' modes."""

    def __init__(self, setting: Setting, local_levels: bool = True, signal_noise: bool = True) -> None:
        sighting, look = setting.sighting, setting.sighting.appearances[setting.channel]
        self._lattice, self._radius = sighting.placement.lattice, sighting.placement.radius
        self._ndim = ndim = self._lattice.ndim
        self._pixels, self._step = setting.scene.pixels[setting.channel], setting.scene.step
        self._rho, self._profile = setting.rho.table(), ridge_profile() if look.ridge else step_profile()
        self._polarity, self.ridge, self._rho_function = look.polarity, look.ridge, setting.rho
        self._independence = float(setting.scene.independence[setting.channel])
        self.description = f"ridge ({self.polarity})" if look.ridge else f"levels ({self.polarity} inside)"

        profiles = sighting.profiles[setting.channel]
        self._start_levels(profiles, sighting.seen, signal_noise)
        usual = setting.usual
        self._blur_is_known = setting.blur is not None or usual is not None
        if usual is not None:
            self._noise.expect(usual.noise**2)
        if setting.blur is not None:
            self.blur, spreads = setting.blur.copy(), np.full(ndim + 1, _KNOWN_BLUR_SPREAD)
        elif usual is not None:
            self.blur = usual.blur.copy()
            spreads = _BLUR_SPREADS[-ndim - 1 :] * min(usual.blur_spread / _BLUR_SPREADS[-1], 1)
        else:
            typical = typical_profile(profiles * look.polarity[sighting.seen, None])
            width = (ridge_width if look.ridge else edge_width)(typical) * sighting.stride
            # Lining noisy profiles up on their own steepest points makes the edge look sharper than it is.
            width = math.hypot(width, 1.5 * sighting.jitter)
            self.blur, spreads = np.maximum(width, 0.5 * self._step), _BLUR_SPREADS[-ndim - 1 :]
        self._blur_centre, self._blur_precision = np.log(self.blur[-ndim:]), spreads**-2.0
        design, self.owner, self._mode_variances = _level_fields(self._lattice, local_levels)
        self.design, self.nuisance = design.copy(), np.zeros(len(self.owner))
        self._variation, self._band_points = _FIRST_VARIATION, np.zeros(0)
        self.moving = False
        self._set_precision()

    def _start_levels(self, profiles: Array, seen: Array, signal_noise: bool) -> None:
        """Take each wall's contrast and outside level, and the noise, from the search's profiles."""
        half, walls = profiles.shape[1] // 2, self._lattice.patch_walls
        inside, outside, middle = profiles[:, half // 4], profiles[:, -1 - half // 4], profiles[:, half]
        main = middle - (inside + outside) / 2 if self.ridge else inside - outside
        starts = np.zeros((walls.shape[1], 4))
        for wall, own in enumerate(walls[seen].T > 0):
            starts[wall, :2] = (
                (median(main[own]), median(outside[own])) if own.any() else (0, median(outside))
            )
        self._levels = walls @ starts
        contrast = float(starts[abs(starts[:, 0]).argmax(), 0])
        around, across = (
            robust_scale(outside - self._levels[seen, 1]),
            robust_scale(main - self._levels[seen, 0]),
        )
        self._span = max(abs(contrast), 0.3 * around, 1e-6)
        # Averaging along each patch has shrunk the noise in these profiles.
        variance = 2 * (self._ndim - 1) * (around**2 + across**2)
        self._noise = PixelNoise(
            variance, float(starts[:, 1].min()) + min(contrast, 0), self._span, signal_noise
        )

    def _set_precision(self) -> None:
        variances, walls = self._variation[:, None] * self._mode_variances, self._lattice.walls
        variances[:2, :walls] = 1.0
        variances[2, :walls] += self.texture**2
        self.precision = np.concatenate([self._blur_precision, 1 / (self._span**2 * variances.ravel())])

    def update(self, nuisance: Array, variance: Array) -> None:
        ndim, walls = self._ndim, self._lattice.walls
        wanted = self._blur_centre + nuisance[:ndim] + nuisance[ndim]
        # The linear model holds for small changes only; and no edge is sharper than its pixels.
        olds, logs = self.blur[-ndim:].tolist(), []
        for new, old, step in zip(wanted.tolist(), olds, self._step[-ndim:].tolist(), strict=True):
            near = min(max(new, math.log(old / 1.6)), math.log(min(1.6 * old, self._radius)))
            logs.append(max(near, math.log(LEAST_BLUR * step)))
        narrowing = (math.log(math.prod(olds)) - sum(logs)) / ndim
        # A clipped level is learnt slowly, together with the noise.
        creep = abs(nuisance[ndim + 1] - self.nuisance[ndim + 1]) / self._span * (self._clipped_share > 0)
        self.moving = abs(narrowing) > _BLUR_SETTLED or creep > _LEVEL_SETTLED
        self.blur[-ndim:], self.nuisance = np.exp(logs), nuisance.copy()
        self.nuisance[ndim] += (logs - wanted).sum() / ndim
        self.nuisance[:ndim] = logs - self._blur_centre - self.nuisance[ndim]
        # Shading along the boundary implies shading across it.
        across = 0.0 if self.ridge else (8 * math.exp(sum(logs) / ndim) / self._radius) ** 2
        self._variation = _learnt_variation(
            nuisance, variance, self.precision, self._mode_variances * self._span**2, walls, across
        )
        self._set_precision()

    def _refresh_band(self, outline: Outline, squeezed: RoundBlur, widths: Array) -> Band:
        """Keep the same pixels once the outline and the blur have settled."""
        halves = np.minimum(3.3 * widths + 1, max(1.2 * self._radius, 3.0))
        first = not len(self._band_points)
        if not first:
            drift = abs(outline.points - self._band_points).max() + abs(halves - self._halves).max() / 2
            if drift < 0.25 * halves.min():
                return self._band
        self._band: Band = gather_band(self._pixels, self._step, squeezed, halves * squeezed.sigma / widths)
        self._band_points = outline.points
        self._halves: Array = halves
        if first:
            self._clipping = find_clipping(self._band.values, self._rho_function)
            self._noise.allow_for_rounding(self._band.values)
        return self._band

    def linearise(self, outline: Outline, weights: Array, variances: Array) -> Linearised:
        ndim, noise = self._ndim, self._noise
        parts = outline.tilts * self.blur**2
        squared = parts.sum(1)
        widths = np.sqrt(squared)
        self.design[:, :ndim] = parts[:, -ndim:] / squared[:, None]
        squeezed = RoundBlur(outline, self.blur)
        band = self._refresh_band(outline, squeezed, widths)
        self._local = np.zeros((len(widths), 6))
        self._local[:, :5] = local_sums(self.design, self.owner, self.nuisance)
        self._local[:, 0] = np.log(widths)
        self._local[:, 1:5] += self._levels
        self._pixel_data: tuple[Array, Array, Array] = (
            band.starts,
            band.distances(squeezed, widths),
            band.values,
        )
        shifts = squeezed.shift(widths) * (_RIDGE_BLUR_SHARE if self.ridge else 1)
        self._model: _Model = shifts, outline.gains, self._profile, *self._clipping
        arguments = (
            *self._pixel_data,
            self._local,
            *self._model,
            noise.parameters,
            self._rho.rows,
            TABLE_STEPS,
        )
        curvature, gradient, self._statistics, self.residuals, self._sharpness = kernels.linearise(*arguments)
        growth = noise.learn_variances(weights @ self._statistics)
        if self.nuisance.any():  # before the first step, residuals show only how rough the start was
            self._learn_texture(weights)
        self._scale = self._independence * self._rho.information / (noise.redundancy * growth)
        misfit = noise.misfit(self._statistics, curvature, gradient, weights)
        self._curvature = curvature * (self._scale * self._rho.newton)
        return Linearised(self._curvature, gradient * self._scale, misfit)

    def _learn_texture(self, weights: Array) -> None:
        before = self.texture
        self._noise.learn_correlation(self._band, self.residuals, weights, self._pixels.shape[-self._ndim :])
        if self.texture == before:
            return
        if not self._blur_is_known:
            shift = math.log(_TEXTURED_BLUR) * (self.texture - before)
            self._blur_centre = self._blur_centre + shift
            self.nuisance[self._ndim] -= shift
        self._set_precision()

    @property
    def texture(self) -> float:
        return 0.0 if self.ridge else self._noise.texture

    @property
    def noise(self) -> float:
        """The standard deviation on the darker side."""
        return math.sqrt(self._noise.parameters[0])

    @property
    def redundancy(self) -> float:
        """How many pixels count as one observation."""
        return self._noise.redundancy

    @property
    def polarity(self) -> str:
        return "bright" if self._polarity[0] >= 0 else "dark"

    @property
    def offset_spread(self) -> float:
        shift, width = float(abs(self._model[0].mean())), math.exp(self._local[:, 0].mean())
        vague = 0.4 * (self.texture + self._clipped_share / (1.05 - self._clipped_share)) * width
        return math.hypot((0.35 if self.ridge else 0.1) * shift, vague)

    @property
    def _clipped_share(self) -> float:
        """The share of a step's contrast that lies beyond the detector's range."""
        if self.ridge or len(self._clipping.table) == 1:
            return 0.0
        contrast, outside = self._local[:, 1], self._local[:, 2]
        levels = np.array([outside, outside + contrast])
        beyond = abs(levels - levels.clip(self._clipping.low, self._clipping.high)).sum()
        return float(beyond / (abs(contrast).sum() + 1e-12))

    @property
    def roughness(self) -> float:
        return self._noise.roughness / (2 if self.ridge else 1)  # a ridge both rises and falls

    @property
    def significance(self) -> float:
        # A quarter of the pixels' information goes to the contrast, once the outside level is free.
        return math.sqrt(self._curvature[:, 1, 1] @ self._local[:, 1] ** 2 / (4 * self._independence))

    @property
    def contrast(self) -> Array:
        count = np.diff(self._band.starts)
        shape, squares, values, products = self._statistics[:, kernels.TRACE : kernels.TRACE + 4].T
        spread = squares * count - shape**2
        slope = (products * count - shape * values) / np.where(spread > 0.02 * count**2, spread, np.nan)
        return np.asarray(self._polarity * slope)

    def evaluate(self, changes: Array) -> tuple[Array, Array]:
        local, log_blur = self._local + changes, self._local[:, 0].copy()
        arguments = *self._pixel_data, local, *self._model, self._sharpness, log_blur
        costs, gradients = kernels.evaluate(*arguments, self._rho.rows, TABLE_STEPS)
        return costs * self._scale, gradients * self._scale

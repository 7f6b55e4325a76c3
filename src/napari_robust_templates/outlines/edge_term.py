"""Partial likelihoods, which see one edge position on each normal and not the pixels.

Following de Souza, a normal's samples j have weights w_j, and the outline's distance from the one it
picks is Gaussian: p(move) = Σ_j w_j N(move - t_j). EM on that mixture leads to the nearest strong edge.

The data of such a likelihood move with the outline, so its own width means nothing. It is calibrated
instead: the edges' scatter about the outline gives their scale, and a sampled offset, shared by all of
them, allows for an edge detector's bias.
"""

import math
from collections.abc import Callable

import numpy as np

from ..core.errors import Array
from ..robust.scale import median, robust_scale
from .appearance import edge_filter, edge_width, typical_profile
from .band import Outline, RoundBlur
from .terms import Linearised, Setting

_BIAS = 0.1  # of the blur: the prior spread of the shared offset
_LEAST_SCATTER = 0.03  # pixels


class Normals:
    """One channel's profiles across an outline."""

    def __init__(self, setting: Setting, outline: Outline, blur: float) -> None:
        self._setting, self._outline = setting, outline
        self.stride = blur / 3
        self.offsets = np.arange(-15, 16) * self.stride
        self.width = max(0.7 * blur, 0.7) / self.stride  # of the gradient filter, in samples
        self.gain = 0.7 / math.hypot(1, 0.7)  # its response to a blurred step of 1
        profiles = self._sample(np.zeros(3))
        self.seen = ~np.isnan(profiles[:, 0])
        self.profiles = np.nan_to_num(profiles)
        self.slopes = self.profiles @ edge_filter(len(self.offsets), round(self.width, 1), False)

    def _sample(self, shift: Array) -> Array:
        outline, lattice = self._outline, self._outline.lattice
        starts = outline.points + self.offsets[0] * outline.normals + shift
        rays = starts, self.stride * outline.normals, len(self.offsets), lattice.patch, len(lattice.hubs)
        return np.asarray(self._setting.scene.channel(self._setting.channel).profiles(*rays)[0])

    def sideways(self) -> Array:
        """The size of the gradient across the normals, on the scale of `slopes`."""
        normals, total = self._outline.normals, np.zeros(self.profiles.shape)
        for axis in np.eye(3)[-self._outline.lattice.ndim :]:  # projected on the tangent plane
            shift = 1.25 * self.width * self.stride * (axis - normals * (normals @ axis)[:, None])
            total += np.nan_to_num(self._sample(shift) - self._sample(-shift)) ** 2
        return np.sqrt(total)


class EdgeTerm:
    significance = offset_spread = texture = 0.0
    moving = ridge = False

    def __init__(
        self, setting: Setting, description: str, weigh: Callable[[Normals], Array], blurred: bool = True
    ) -> None:
        self._setting, self._weigh, self._blurred, self.description = setting, weigh, blurred, description
        sighting = setting.sighting
        self._polarity = sighting.appearances[setting.channel].polarity
        profiles = sighting.profiles[setting.channel]
        falling = profiles * np.sign(profiles[:, :1] - profiles[:, -1:])
        width = edge_width(typical_profile(falling)) * sighting.stride
        self.blur = np.maximum(width, 0.5 * setting.scene.step) if setting.blur is None else setting.blur
        self._width = max(width, 0.7)
        self.design, self.owner = np.ones((len(sighting.seen), 1)), np.zeros(1, np.int64)
        self.nuisance, self.precision = np.zeros(1), np.array([(_BIAS * self._width) ** -2])
        self.contrast, self.roughness = np.zeros(len(sighting.seen)), 0.0

    def update(self, nuisance: Array, variance: Array) -> None:
        self.nuisance = nuisance

    def linearise(self, outline: Outline, weights: Array, variances: Array) -> Linearised:
        normals, rho = Normals(self._setting, outline, self._width), self._setting.rho
        candidates, edges = self._weigh(normals) + 1e-12, np.zeros(len(weights))
        for _ in range(12):
            shares = candidates * np.exp(-0.5 * ((normals.offsets - edges[:, None]) / self._width) ** 2)
            edges = shares @ normals.offsets / shares.sum(1)
        used = normals.seen & (weights > 0)
        used = used if used.any() else np.ones(len(used), bool)
        strengths = shares.sum(1) * normals.seen
        trust = np.minimum(strengths / (median(strengths[used]) + 1e-300), 1)
        if self._blurred:
            edges = edges + RoundBlur(outline, self.blur).shift(np.sqrt(outline.tilts @ self.blur**2))
        self._gaps, self._gains = edges - self.nuisance[0], outline.gains
        unsure = median((variances * outline.gains**2)[used])
        scatter = math.sqrt(robust_scale((self._gaps * trust)[used]) ** 2 + unsure + _LEAST_SCATTER**2)
        self._sharpness = trust / scatter
        self.residuals = (self._gaps * self._sharpness)[normals.seen]
        # Patches under two pixels wide read the same pixels as their neighbours.
        size = outline.lattice.patch_size * outline.placement.radius
        self._scale = rho.table().information * min(size / 2, 1) ** (outline.lattice.ndim - 1)
        self._scale *= self._setting.scene.independence[self._setting.channel]
        self._describe(normals, scatter)
        rows = np.column_stack([np.ones(len(edges)), outline.gains]) * self._sharpness[:, None]
        standard = self._gaps * self._sharpness
        weight = self._scale * np.minimum(rho.weight(standard), 5)
        curvature = rho.table().newton * weight[:, None, None] * rows[:, :, None] * rows[:, None]
        return Linearised(
            curvature,
            -(weight * standard)[:, None] * rows,
            0.5 * np.minimum(standard**2, 36) * (weight < 0.05),
        )

    def _describe(self, normals: Normals, scatter: float) -> None:
        middle = len(normals.offsets) // 2
        step = normals.profiles[:, : middle - 3].mean(1) - normals.profiles[:, middle + 4 :].mean(1)
        if self._polarity.any():
            contrast = self._polarity * step
        else:  # the neighbours say which way each stretch faces
            graph = self._setting.sighting.placement.lattice.patch_graph
            contrast = step * np.sign(np.add.reduceat(step[graph.neighbours], graph.starts[:-1]))
        self.contrast, self.roughness = np.where(normals.seen, contrast, np.nan), 0.1 * scatter / self._width

    def evaluate(self, changes: Array) -> tuple[Array, Array]:
        standard = (self._gaps - changes[..., 0] - changes[..., 1] * self._gains) * self._sharpness
        pull = -self._scale * self._setting.rho.psi(standard) * self._sharpness
        return self._scale * self._setting.rho.rho(standard), np.stack([pull, pull * self._gains], -1)

"""The Gaussian that stands for a slice's posterior, in the prior's modes. Arrays are (2, quads, frames)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from ..robust.conjugate import conjugate_gradients

_FADING_BIAS = 0.5  # the edges' bias in the last frame, over that at the peak of the motion


@dataclass(frozen=True, eq=False)
class Sites(Stored):
    """The data's cost is uᵀ curvature u / 2 - pulls · u."""

    pulls: Array
    curvature: Array  # (3, quads, frames): the two diagonal terms, and the one between

    def times(self, values: Array) -> Array:
        return np.asarray(self.curvature[:2] * values + self.curvature[2] * values[::-1])


@dataclass(frozen=True, eq=False)
class Modes(Stored):
    """What the quads show is space @ white @ time.T, where `white` is standard normal a priori."""

    space: Array  # (quads, modes)
    time: Array  # (frames, frames)
    features: Array  # (features, modes) as `space`, for the motion's coefficients
    spreads: Array  # (features,) their prior standard deviations
    information: Array  # (modes, frames) that the data hold on `white`, roughly
    edges: Array  # (features, k) the errors that the wall's edges could cause unnoticed

    @cached_property
    def _drawing_parts(self) -> list[Array]:
        """In single precision: the motion's and the biases' part of each mode, the edges, and time."""
        seen = self.features / self.spreads[:, None]
        shares, axes = np.linalg.eigh(np.eye(seen.shape[1]) - seen.T @ seen)
        return [
            part.astype(np.float32) for part in (seen, axes * np.sqrt(shares.clip(0)), self.edges, self.time)
        ]

    def completed(self, white: Array, rng: np.random.Generator) -> Array:
        """Coefficients for (draws, 2, modes, frames). What the quads cannot see is drawn from the prior."""

        def normal(rows: int) -> Array:
            return rng.standard_normal((*white.shape[:2], rows, white.shape[-1]), np.float32)

        seen, biases, edges, time = self._drawing_parts
        whole = normal(len(seen))
        whole += seen @ (white.astype(np.float32) - seen.T @ whole - biases @ normal(len(biases)))
        whole *= self.spreads[:, None].astype(np.float32)
        # An edge misleads as the wall moves, and also as the tags fade beside it.
        fading = _FADING_BIAS * np.sqrt(np.linspace(0, 1, len(time), dtype=np.float32))
        slips = normal(edges.shape[1]) @ time.T + normal(edges.shape[1])[..., :1] * fading
        return np.asarray(whole @ time.T + edges @ slips)

    def solve(self, sites: Sites, pulls: Array, enough: float = 0.5) -> Array:
        """The posterior's normal equations for `white`, to a squared error of about `enough` variances."""
        space, time, shape = self.space, self.time, pulls.shape

        def curved(flat: Array) -> Array:
            return np.asarray(
                flat + (space.T @ sites.times(space @ flat.reshape(shape) @ time.T) @ time).ravel()
            )

        scale = np.tile(1 / (1 + self.information.ravel()), 2)
        return conjugate_gradients(curved, pulls.ravel(), 200, scale, enough).reshape(shape)

"""The posterior of one slice, as the fit left it: enough to draw from it without the images."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.running import checkpoint
from ..core.storage import Stored
from .evidence import Evidence
from .modes import Modes, Sites


@dataclass(frozen=True, eq=False)
class TagModel(Stored):
    modes: Modes
    white: Array  # (2, modes, frames) at the fit
    sites: Sites  # the Gaussian that stands for the evidence there, with the pins
    pins: Sites
    evidence: Evidence

    def gaussian_draws(self, count: int, rng: np.random.Generator) -> Array:
        """Coefficients from Laplace's approximation: each solves the fit again, with fresh noise."""
        first, second, between = self.sites.curvature
        root = np.sqrt(first + 1e-300)
        lower = between / root
        last = np.sqrt((second - lower**2).clip(0))
        white = np.zeros((count, *self.white.shape))
        for draw in white:
            checkpoint()
            a, b = rng.standard_normal((2, *root.shape))
            pulls = self.modes.space.T @ np.array([root * a, lower * a + last * b]) @ self.modes.time
            draw += self.white + self.modes.solve(self.sites, pulls + rng.standard_normal(draw.shape), 0.01)
        return self.modes.completed(white, rng)

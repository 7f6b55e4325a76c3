"""Simulated points on shapes, and a drifting stack, with the truth that made them."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..core.errors import Array

CIRCLES = ((150.0, 140.0, 95.0), (250.0, 280.0, 70.0), (95.0, 310.0, 45.0))  # row, column, radius
_SIDE, _NOISE, _STRAYS = 400.0, 1.5, 100
_MARGIN = 32


@dataclass(frozen=True, eq=False)
class DriftingStack:
    stack: Array  # (frames, rows, columns)
    shifts: Array  # of each frame's contents from the first's, in pixels


def points_on_circles(seed: int = 0) -> Array:
    """Noisy points on `CIRCLES`, most of them on the first, among strays."""
    rng = np.random.default_rng(seed)
    parts = [rng.uniform(0, _SIDE, (_STRAYS, 2))]
    for *centre, radius in CIRCLES:
        turns = rng.uniform(0, 2 * np.pi, round(radius**2 / 100) + 60)
        ring = radius * np.column_stack([np.sin(turns), np.cos(turns)])
        parts.append(centre + ring + rng.normal(0, _NOISE, ring.shape))
    return rng.permutation(np.vstack(parts))


def drifting_stack(frames: int = 12, size: int = 128, seed: int = 0) -> DriftingStack:
    """Spots that drift together and bleach, while a bright one crosses them on its own."""
    rng, side = np.random.default_rng(seed), size + 2 * _MARGIN
    scene = ndimage.gaussian_filter(600.0 * (rng.random((side, side)) < 0.008), 2.5)
    steps = rng.normal((0.7, -1.0), 0.5, (frames - 1, 2))
    shifts = np.vstack([np.zeros(2), steps.cumsum(0)])
    rows, columns = np.indices((size, size))
    stack = []
    for time, shift in zip(np.linspace(0, 1, frames), shifts, strict=True):
        seen = ndimage.shift(scene, shift, mode="wrap")[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        stray = np.exp(-((rows - 0.25 * size) ** 2 + (columns - (0.15 + 0.7 * time) * size) ** 2) / 40)
        stack.append(rng.poisson(10 * ((1 - 0.4 * time) * seen.clip(0) + 35 * stray + 3)))
    return DriftingStack(np.array(stack, np.uint16), shifts)

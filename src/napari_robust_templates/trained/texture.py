"""A map of how much each pixel's neighbourhood is textured like the object's inside."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .picture import Picture

_SCALES = (0.5, 1.0, 2.0)  # pixels
_POOLING = 1.5


@dataclass(frozen=True, eq=False)
class TextureMap(Stored):
    weights: Array  # of `energies`

    def __call__(self, picture: Picture) -> Array:
        return np.tensordot(self.weights, energies(picture), 1)


def energies(picture: Picture) -> Array:
    """Log local energies, which no turn of the image changes: of three bands, and of the fine grain."""
    from scipy.ndimage import gaussian_filter

    def smooth(values: Array, sigma: float) -> Array:
        return np.asarray(
            gaussian_filter(values, sigma * picture.spacing.min() / picture.spacing, truncate=3)
        )

    maps = []
    for channel in picture.channels[: picture.given]:
        finer = channel
        for scale in _SCALES:
            coarser = smooth(channel, 1.4 * scale)
            maps.append(smooth((finer - coarser) ** 2, _POOLING * max(scale, 1)))
            finer = coarser
        slopes = np.gradient(smooth(channel, 0.7), *(picture.spacing / picture.spacing.min()).tolist())
        pairs = list(combinations_with_replacement(range(channel.ndim), 2))
        tensor = [smooth(slopes[a] * slopes[b], 1.5 * _POOLING) for a, b in pairs]
        trace = np.sum([part for part, (a, b) in zip(tensor, pairs, strict=True) if a == b], 0)
        maps += [
            trace,
            np.sqrt(sum(part**2 * (1 + (a != b)) for part, (a, b) in zip(tensor, pairs, strict=True))),
        ]
    return np.array([np.log(part + 0.01 * part.mean() + 1e-20) for part in maps], np.float32)


def learn_texture(
    pictures: list[Picture], pairs: list[tuple[Array, Array]]
) -> tuple[TextureMap, float, float]:
    """Fisher's discriminant between points inside and outside each example.

    Also how many standard deviations part the two sides in texture, and in the best channel's level.
    """
    sides, levels = [], []
    for picture, points in zip(pictures, pairs, strict=True):
        at: list[Any] = [
            (slice(None), *np.rint(picture.index(p[picture.shows(p)])).astype(int).T) for p in points
        ]
        if all(len(index[1]) > 1 for index in at):
            maps, plain = energies(picture), np.array(picture.channels[: picture.given])
            sides.append([maps[index] for index in at])
            levels.append(
                [
                    abs(plain[at[0]].mean(1) - plain[at[1]].mean(1)),
                    sum(plain[index].var(1) for index in at) / 2,
                ]
            )
    gap = np.mean([inside.mean(1) - outside.mean(1) for inside, outside in sides], 0)
    scatter = np.mean([np.cov(side) for pair in sides for side in pair], 0)
    weights = np.linalg.solve(scatter + (0.01 * scatter.diagonal().mean() + 1e-9) * np.eye(len(gap)), gap)
    steps, variances = np.mean(levels, 0)
    return TextureMap(weights), float(gap @ weights) ** 0.5, float((steps / np.sqrt(variances + 1e-12)).max())

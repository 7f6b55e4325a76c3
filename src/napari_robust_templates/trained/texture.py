"""A map of how much each pixel's neighbourhood is textured like the object's inside."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .picture import Picture

Pair = tuple[Array, Array]  # points inside an example, and outside it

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


def _sides(pictures: list[Picture], pairs: list[Pair], maps: Callable[[Picture], Array]) -> list[list[Array]]:
    """For each example that has both, the (maps, points) values inside and outside."""
    found = []
    for picture, pair in zip(pictures, pairs, strict=True):
        at = [np.rint(picture.index(points[picture.shows(points)])).astype(int) for points in pair]
        if min(map(len, at)) > 10:
            values = maps(picture)
            found.append([values[(slice(None), *index.T)] for index in at])
    return found


def level_separation(pictures: list[Picture], pairs: list[Pair]) -> float | None:
    """How many standard deviations part inside from outside in the best channel, if both can be seen."""
    if not (sides := _sides(pictures, pairs, lambda picture: np.array(picture.channels[: picture.given]))):
        return None
    steps = np.mean([abs(inside.mean(1) - outside.mean(1)) for inside, outside in sides], 0)
    return float(
        (steps / np.sqrt(np.mean([side.var(1) for pair in sides for side in pair], 0) + 1e-12)).max()
    )


def learn_texture(pictures: list[Picture], pairs: list[Pair]) -> tuple[TextureMap, float]:
    """Fisher's discriminant of inside and outside, and how many standard deviations it puts between them."""
    sides = _sides(pictures, pairs, energies)
    gap = np.mean([inside.mean(1) - outside.mean(1) for inside, outside in sides], 0)
    scatter = np.mean([np.cov(side) for pair in sides for side in pair], 0)
    weights = np.linalg.solve(scatter + (0.01 * scatter.diagonal().mean() + 1e-9) * np.eye(len(gap)), gap)
    return TextureMap(weights), float(gap @ weights) ** 0.5

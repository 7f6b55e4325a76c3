"""Two simulated point sets to match, with the truth that made them."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.rotations import plane_turn

_SIDE, _NOISE, _LOST = 400.0, 1.0, 0.1


@dataclass(frozen=True, eq=False)
class PointSets:
    source: Array
    target: Array
    sizes: tuple[Array, Array]  # a feature that partners have alike
    pairs: Array  # (k, 2) source row, target row


def point_sets(ndim: int = 2, count: int = 220, seed: int = 0) -> PointSets:
    """Scattered points, and the same turned, bent and shuffled. Each set lacks a tenth of them."""
    rng = np.random.default_rng(seed)
    unit = rng.uniform(-0.5, 0.5, (count, ndim))
    waves = np.sin(unit @ rng.normal(0, 4, (ndim, 6)) + rng.uniform(0, 2 * np.pi, 6))
    moved = unit + waves @ rng.normal(0, 0.012, (6, ndim))
    moved[:, -2:] = moved[:, -2:] @ plane_turn(0.1)
    sizes = rng.lognormal(2, 0.4, count)
    ours, theirs = (rng.permutation(count)[round(_LOST * count) :] for _ in range(2))
    return PointSets(
        source=_SIDE * (unit[ours] + 0.6),
        target=_SIDE * (moved[theirs] + 0.6) + rng.normal(0, _NOISE, (len(theirs), ndim)),
        sizes=(sizes[ours], sizes[theirs] * rng.lognormal(0, 0.1, len(theirs))),
        pairs=np.column_stack(np.intersect1d(ours, theirs, return_indices=True)[1:]),
    )

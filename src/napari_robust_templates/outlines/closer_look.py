"""A second look at an edge that is sharper than the search's stride, as on a very large object."""

from dataclasses import replace

import numpy as np

from .appearance import edge_width, ridge_width, typical_profile
from .scene import Scene
from .search import Sighting
from .smoothing import Draft

_FINE_ENOUGH = 2.0  # pixels between samples
_UNRESOLVED = 1.5  # an edge's width, in samples


def look_closer(scene: Scene, sighting: Sighting, draft: Draft) -> Sighting:
    """With profiles across the draft, at ever shorter strides until they resolve the edge."""
    placement, lattice = sighting.placement, sighting.placement.lattice
    while sighting.stride > _FINE_ENOUGH and _narrowest(sighting) < _UNRESOLVED:
        stride, length = sighting.stride / 2, max(sighting.profiles.shape[2], 21)
        steps = placement.fibres * (stride / placement.radius)
        starts = placement.outline(draft.coefficients) - length // 2 * steps
        profiles = scene.binned(stride).profiles(starts, steps, length, lattice.patch, len(lattice.hubs))
        seen = sighting.seen & ~np.isnan(profiles[:, :, 0]).any(0)
        if np.count_nonzero(seen) < 4:
            break
        # These are lined up on the draft, so its own error is already part of their width.
        sighting = replace(sighting, profiles=profiles[:, seen], seen=seen, stride=stride, jitter=0.0)
    return sighting


def _narrowest(sighting: Sighting) -> float:
    return min(
        (ridge_width if look.ridge else edge_width)(
            typical_profile(profiles * (look.polarity[sighting.seen, None] if look.polarity.any() else 1))
        )
        for look, profiles in zip(sighting.appearances, sighting.profiles, strict=True)
    )

"""Pins of tracked tags, as rows of slice, quad, frame and world position."""

from typing import Any

import numpy as np

from ..core.errors import Array
from ..tagging.stack import Tracked
from .display import RESULT
from .tags import slices_of

_DRAGGED = 0.05  # pixels


def pins_of(result: Tracked) -> Array:
    parts = slices_of(result)[1]
    return np.vstack([np.insert(part.tracks.pinned, 0, number, 1) for number, part in parts.items()])


def dragged(layer: Any) -> Array:
    """The points of a `quads` layer that are not where its result has them."""
    # A point that the user adds copies another's features, so only the first of each counts.
    names, rows = np.unique(layer.features[["slice", "quad", "frame"]].to_numpy(int), True, axis=0)
    found = []
    for number, part in slices_of(layer.metadata[RESULT])[1].items():
        own = names[:, 0] == number
        index, (_, quads, frames) = layer.data[rows[own], -2:], names[own].T
        moved = abs(index - part.grid.to_index(part.positions[frames, quads])).max(1) > _DRAGGED
        digits = int(np.ceil(3 - np.log10(np.linalg.norm(part.grid.basis, axis=1).min())))
        places = part.grid.to_world(index.clip(0, np.subtract(part.grid.shape, 1))).round(digits)
        found.append(np.column_stack([names[own], places])[moved])
    return np.vstack(found)


def wanted_pins(layer: Any) -> Array:
    """The result's pins and the dragged quads. A drag replaces that quad's pin in that frame."""
    pins = np.vstack([dragged(layer), pins_of(layer.metadata[RESULT])])
    return np.asarray(pins[np.unique(pins[:, :3], True, axis=0)[1]])


def still_valid(pins: Array, earlier: Tracked, later: Tracked) -> Array:
    """Those pins of `earlier` whose slices have the same wall and the same quads in `later`."""
    now, same = slices_of(later)[1], []
    for number, part in slices_of(earlier)[1].items():
        if number in now:
            a, b = (
                (x.myocardium, x.cells, x.motion.lattice.waves, x.grid.basis, x.grid.origin, x.times)
                for x in (part.tracks, now[number].tracks)
            )
            if all(x.shape == y.shape and np.allclose(x, y) for x, y in zip(a, b, strict=True)):
                same.append(number)
    return np.asarray(pins[np.isin(pins[:, 0], same)])

"""Which object each pixel is nearest to, and sums over objects."""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel


@kernel
def _chamfer(owners: Array, distances: Array) -> None:
    """One pass from the first pixel to the last. A tenth of an exact transform's memory, and within 13%."""
    depth, height, width = owners.shape
    for z in range(depth):
        for y in range(height):
            own, near = owners[z, y], distances[z, y]
            for dz in range(-min(z, 1), 1):
                for dy in range(-min(y, 1), min(height - 1 - y, 1) + 1 if dz else 0):
                    theirs, far = owners[z + dz, y + dy], distances[z + dz, y + dy]
                    for dx in range(-1, 2):
                        step = np.float32(math.sqrt(dz * dz + dy * dy + dx * dx))
                        for x in range(max(-dx, 0), width - max(dx, 0)):
                            if far[x + dx] + step < near[x]:
                                near[x], own[x] = far[x + dx] + step, theirs[x + dx]
            for x in range(1, width):
                if near[x - 1] + 1 < near[x]:
                    near[x], own[x] = near[x - 1] + 1, own[x - 1]


def nearest(labels: Array) -> tuple[Array, Array]:
    """The nearest label, and the distance to it in pixels."""
    owners, distances = labels.astype(np.int32), np.where(labels, np.float32(0), np.float32(1e6))
    for _ in range(2):
        _chamfer(owners, distances)
        owners = np.flip(owners).copy()
        distances = np.flip(distances).copy()
    return owners, distances


def signed_distance(mask: Array) -> Array:
    """In pixels from the boundary, and negative inside."""
    return np.where(mask, np.float32(0.5) - nearest(~mask)[1], nearest(mask)[1] - np.float32(0.5))


def eroded(mask: Array) -> Array:
    """Without the pixels that have a face on the boundary."""
    core = mask.copy()
    for axis in range(3):
        own, given = np.moveaxis(core, axis, 0), np.moveaxis(mask, axis, 0)
        own[1:] &= given[:-1]
        own[:-1] &= given[1:]
    return core


def labelled(mask: Array) -> tuple[Array, int]:
    """Pixels that touch at a corner belong together, so that a thin diagonal fibre is one object."""
    from scipy import ndimage

    plane = mask[0] if len(mask) == 1 else mask
    labels, count = ndimage.label(plane, np.ones((3,) * plane.ndim))
    return labels.reshape(mask.shape), count


@kernel
def _add_up(owners: Array, first: Array, second: Array, sums: Array) -> None:
    total, current = 0.0, owners[0]
    for k in range(len(owners)):
        if owners[k] != current:
            sums[current] += total
            total, current = 0.0, owners[k]
        total += float(np.float32(first[k]) * np.float32(second[k]))
    sums[current] += total


def sums_over(owners: Array, count: int, first: Array, second: Array) -> Array:
    """Σ first × second for the owners 1 to `count`, without a copy of the image."""
    sums = np.zeros(count + 1)
    _add_up(owners.ravel(), first.ravel(), second.ravel(), sums)
    return sums[1:]


def spread(values: Array, owners: Array, elsewhere: float = 0.0) -> Array:
    """An image of each owner's value."""
    return np.asarray(np.append(elsewhere, values).astype(np.float32)[owners])

"""Small groups whose correspondence is known."""

from functools import cache

import numpy as np
from scipy import ndimage

import napari_robust_templates as rt

SHAPE, SWEEPS = (48, 56), 24
CELLS = rt.samples.deformed_cells(14, shape=SHAPE)
IMAGES = CELLS.images[:8]
GRID = np.moveaxis(np.indices(SHAPE, float), 0, -1)


def register(images=IMAGES, *arguments, **options):
    return rt.register_group(images, *arguments, **{"sweeps": SWEEPS} | options)


@cache
def plain():
    return register()


def misses(warps, sources=CELLS.sources, labels=CELLS.labels, grid=GRID):
    """(images, ndim, points) distances of the original's points from their mean, and which points
    those are.
    """
    places = [np.moveaxis(warp(grid), -1, 0) for warp in warps]
    inside = np.all(
        [ndimage.map_coordinates(own, at, order=0) > 0 for own, at in zip(labels, places, strict=False)], 0
    )
    found = np.array(
        [
            [ndimage.map_coordinates(part, at[:, inside], order=1) for part in np.moveaxis(source, -1, 0)]
            for source, at in zip(sources, places, strict=False)
        ]
    )
    return found - found.mean(0), inside


def error(warps, *arguments, **options):
    return np.sqrt((misses(warps, *arguments, **options)[0] ** 2).mean())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


UNREGISTERED = error([lambda points: points] * len(IMAGES))

"""Small images whose regions are known."""

from functools import cache

import numpy as np
from scipy import ndimage

import napari_robust_templates as rt

SHAPE, SIGMA = (96, 128), 1.5
CENTRES = np.array([(25.3, 22.6), (24.1, 63.2), (26.7, 104.4), (70.2, 23.9), (69.6, 64.5), (71.4, 103.1)])
RADII = np.array([9.0, 12.0, 7.0, 11.0, 8.0, 10.0])
HEIGHTS = np.array([30.0, 45.0, 60.0, 35.0, 50.0, 40.0])


def ball(shape, centre, radius, spacing=1.0):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * spacing - centre, axis=-1) < radius


def photons(light, sigma=SIGMA, ground=20.0, seed=0):
    return np.random.default_rng(seed).poisson(ground + ndimage.gaussian_filter(light, sigma)).astype(float)


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def nearest_rows(table, centres=CENTRES):
    found = table[["centroid_y", "centroid_x"]].to_numpy()
    return table.iloc[np.linalg.norm(found - centres[:, None], axis=-1).argmin(1)]


DISCS = np.array([ball(SHAPE, centre, radius) for centre, radius in zip(CENTRES, RADII, strict=True)])
MASK, LIGHT = DISCS.any(0), np.tensordot(HEIGHTS, DISCS, 1)
IMAGE = photons(LIGHT)
IMAGE.flags.writeable = False


@cache
def plain():
    return rt.segment_regions(IMAGE, SIGMA)

"""Fields of ellipses and ellipsoids whose truth is known."""

import numpy as np
from scipy import ndimage

from napari_robust_templates.census.counting import census_steps
from napari_robust_templates.census.options import CensusOptions
from napari_robust_templates.core.images import open_image
from napari_robust_templates.core.running import finish


def census(image, radii=(4, 9), template=None, spacing=None, channel_axis=None, **options):
    source = open_image(image, np.ndim(image) - (channel_axis is not None), spacing, channel_axis)
    return finish(census_steps(source, template, radii, CensusOptions(**{"draws": 120} | options)))


def balls(shape, centres, radius=6.0, contrasts=1.0, noise=0.05, spacing=1.0, seed=0):
    places, image = np.stack(np.indices(shape), -1) * spacing, np.zeros(shape)
    for centre, contrast in zip(centres, np.broadcast_to(contrasts, len(centres)), strict=True):
        image[np.linalg.norm(places - centre, axis=-1) < radius] = contrast
    return ndimage.gaussian_filter(image, 0.7) + np.random.default_rng(seed).normal(0, noise, shape)


def finds(result, centres, within=1.5):
    """Whether the summary is these objects and no others."""
    found = result.centres[result.chosen]
    distances = np.linalg.norm(found[:, None] - np.array(centres), axis=-1)
    return len(found) == len(centres) and (distances.min(0) < within).all()

"""Whether two objects now lie where one did."""

import numpy as np

from ..core.errors import Array
from ..robust.scale import median
from ..shapes.mesh import ball_radius
from .blobs import Blob, Box, corner_of

_WAIST = 0.7  # of the narrower lobe's width: a waist this narrow counts as cut
_LEAST_SHARE, _MOST_SHARE, _MOST_TOGETHER = 0.2, 0.8, 1.5  # of the mother's size
_OFF_CENTRE = 0.75  # radii between the mother's centre and the daughters' common one


def levels_of(image: Array, mask: Array) -> tuple[float, float]:
    """An object's level, and that halfway to its surroundings'."""
    from scipy.ndimage import maximum_filter, minimum_filter

    core, ring = minimum_filter(mask, 3), maximum_filter(mask, 7) & ~maximum_filter(mask, 3)
    inside = median(image[core if core.any() else mask])
    return inside, (inside + median(image[ring])) / 2


def daughters_of(
    mother: Blob, levels: tuple[float, float], image: Array, box: Box, others: Array, spacing: Array
) -> list[Blob]:
    """Two rough masks, or none. `image` and the `others`' mask cover `box`; `mother` is as expected."""
    from scipy import ndimage
    from skimage.segmentation import watershed

    inside, edge = levels
    size, ndim = np.count_nonzero(mother.mask), image.ndim
    radius = ball_radius(size * spacing.prod(), ndim)
    smooth = ndimage.gaussian_filter(np.nan_to_num(image, nan=edge), np.maximum(0.08 * radius / spacing, 0.6))
    body = ndimage.binary_fill_holes((smooth - edge) * (inside - edge) > 0) & ~others
    depth = ndimage.distance_transform_edt(body, spacing)
    for waist in np.arange(0.15, 0.55, 0.07) * radius:
        cores, count = ndimage.label(depth > waist)
        lobes = np.unique(cores[(depth > waist / _WAIST) & mother.within(box)])
        if len(lobes) > 1:
            break
    else:
        return []
    parts = watershed(-depth, cores, mask=body)
    held = np.bincount(parts[mother.within(box)], minlength=count + 1)[lobes]
    masks = [parts == lobe for lobe in lobes[np.argsort(-held, kind="stable")[:2]]]
    shares = np.array([np.count_nonzero(mask) for mask in masks]) / size
    if shares.min() < _LEAST_SHARE or shares.max() > _MOST_SHARE or shares.sum() > _MOST_TOGETHER:
        return []
    middle = Blob(masks[0] | masks[1], corner_of(box)).centre
    if np.linalg.norm((middle - mother.centre) * spacing) > _OFF_CENTRE * radius:
        return []
    return [Blob(mask, corner_of(box)).trimmed() for mask in masks]

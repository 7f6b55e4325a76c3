"""Whether two objects now lie where one did."""

import numpy as np

from ..core.errors import Array
from ..robust.scale import median
from ..shapes.mesh import ball_radius
from .blobs import Blob, Box, corner_of

_NECK = 0.3  # of the mother's radius: the half-width at which a waist counts as cut
_LEAST_SHARE, _MOST_SHARE, _MOST_TOGETHER = 0.2, 0.8, 1.5  # of the mother's size
_OFF_CENTRE = 0.75  # radii between the mother's centre and the daughters' common one


def levels_of(image: Array, mask: Array) -> tuple[float, float]:
    """An object's level, and that on its outline."""
    from scipy.ndimage import maximum_filter, minimum_filter

    core = minimum_filter(mask, 3)
    return median(image[core if core.any() else mask]), median(image[maximum_filter(mask, 3) & ~core])


def daughters_of(
    mother: Blob, levels: tuple[float, float], image: Array, box: Box, others: Array, spacing: Array
) -> list[Blob]:
    """Two rough masks, or none. `image` and the `others`' mask cover `box`; `mother` is where it is expected."""
    from scipy import ndimage

    inside, edge = levels
    size, ndim = np.count_nonzero(mother.mask), image.ndim
    radius = ball_radius(size * spacing.prod(), ndim)
    smooth = ndimage.gaussian_filter(np.nan_to_num(image, nan=edge), np.maximum(0.08 * radius / spacing, 0.6))
    body = ndimage.binary_fill_holes((smooth - edge) * (inside - edge) > 0) & ~others
    depth = ndimage.distance_transform_edt(body, spacing)
    cores, count = ndimage.label(depth > _NECK * radius)
    if count < 2:
        return []
    gaps, nearest = ndimage.distance_transform_edt(cores == 0, spacing, return_indices=True)
    parts = cores[tuple(nearest)] * (body & (gaps <= 1.5 * _NECK * radius))
    held = np.bincount(parts[mother.within(box)], minlength=count + 1)[1:]
    masks = [parts == 1 + part for part in np.argsort(-held, kind="stable")[:2]]
    shares = np.array([np.count_nonzero(mask) for mask in masks]) / size
    if shares.min() < _LEAST_SHARE or shares.max() > _MOST_SHARE or shares.sum() > _MOST_TOGETHER:
        return []
    middle = Blob(masks[0] | masks[1], corner_of(box)).centre
    if np.linalg.norm((middle - mother.centre) * spacing) > _OFF_CENTRE * radius:
        return []
    return [Blob(mask, corner_of(box)).trimmed() for mask in masks]

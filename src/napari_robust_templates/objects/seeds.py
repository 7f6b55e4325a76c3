"""A label of a pixel or two says where an object is, but not how large. The image round it does."""

import numpy as np

from ..core.errors import Array
from ..core.rays import sample_rays
from ..shapes.mesh import lift
from ..shapes.meshing import unit_circle, unit_sphere
from .blobs import Blob, corner_of
from .records import Setup
from .tiles import Pixels

_MOST_SEED_PIXELS = 2  # along each axis, give or take one
_FARTHEST = {2: 64, 3: 32}  # pixels
_NEARLY = 0.6  # of the best edge's height, which a nearer one needs


def is_seed(blob: Blob) -> bool:
    return max(blob.mask.shape) <= _MOST_SEED_PIXELS + 1


def _radius(profiles: Array) -> int:
    """The nearest distance, in samples, at which most rays step away from the level inside."""
    from scipy.ndimage import maximum_filter1d

    sums = np.cumsum(profiles - profiles[:, :1], 1)
    radii = np.arange(2, int(profiles.shape[1] / 1.4) - 2)
    if not len(radii):
        return 1
    inner, outer = (radii * 0.6).astype(int) - 1, (radii * 1.4).astype(int) + 1
    steps = (sums[:, radii] - sums[:, inner]) / (radii - inner) - (sums[:, outer] - sums[:, radii]) / (
        outer - radii
    )
    heights = abs(np.median(steps, 0))
    peaks = (heights >= maximum_filter1d(heights, 5)) & (heights >= _NEARLY * heights.max())
    return int(radii[peaks.argmax()])


def grown(blob: Blob, frame: int, pixels: Pixels, setup: Setup) -> Blob:
    """A ball as large as the object that lies round the seed."""
    grid, centre = setup.grid, blob.centre
    step, farthest = grid.spacing.min() / grid.spacing, _FARTHEST[grid.ndim]
    box = grid.window(centre - farthest * step, centre + farthest * step)
    crop = pixels.read(frame, box)[list(setup.fitted_channels)].astype(np.float32)
    strides = lift((unit_circle(32) if grid.ndim == 2 else unit_sphere(1))[0] * step)
    starts, rays = np.tile(lift(centre - corner_of(box)), (len(strides), 1)), np.arange(len(strides))
    radii = []
    for channel in crop.reshape(len(crop), *(1, *crop.shape[1:])[-3:]):
        profiles = np.nan_to_num(sample_rays(channel, starts, strides, farthest, rays, len(rays)))
        radii.append(_radius(profiles))
    reach = np.median(radii) * step
    corner = np.floor(centre - reach).astype(np.int64)
    index = np.moveaxis(np.indices(tuple(np.ceil(2 * reach).astype(int) + 2)), 0, -1) + corner
    return Blob((((index - centre) / np.maximum(reach, 0.9)) ** 2).sum(-1) <= 1, corner)

"""The search for cells that share their walls.

A wall belongs to both of its cells, and they meet in corners that a search along rays rounds off. So they are
sketched together, by flooding from their labels. Basins with no label, and the window's rim, flood too.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..robust.scale import median, robust_scale

_SMOOTHING, _MOST_SMOOTHING = 8.0, 2.0  # pixels, for noise as high as the walls; and at most
_GIVE = 2  # pixels
# A Gaussian ridge has 1.3 times as many pixels above half its height as on its flanks; a plateau has more.
_MOST_PLATEAU = 2.5
_LEAST_RETURN = 0.35  # the share of the ground beyond a wall that is low again


class Basin(NamedTuple):
    mask: Array
    heights: Array  # 0 inside the cells, and about 1 on their walls

    def is_walled(self, spacing: Array) -> bool:
        """Whether a thin wall, and not a bright background, lies round it."""
        from scipy.ndimage import distance_transform_edt, minimum_filter

        own = self.heights[self.mask]
        floor, crest = self.mask & (self.heights < 0.5), self.mask & ~minimum_filter(self.mask, 3)
        plateau = np.count_nonzero(own > 0.5) > _MOST_PLATEAU * np.count_nonzero(abs(own - 0.5) < 0.25)
        if plateau or not (floor.any() and crest.any()):
            return False
        distances = distance_transform_edt(~floor, spacing)
        half = median(distances[crest]) + spacing.min() / 2
        beyond = self.heights[(distances > 2.5 * half) & (distances < 4 * half)]
        return bool(np.count_nonzero(beyond < 0.5) > _LEAST_RETURN * len(beyond))


def flooded(walls: Array, own: Array, others: Array, rim: Array, spacing: Array) -> Basin | None:
    """`walls` is (channels, ...) with bright walls. The other arrays are masks of the same window."""
    from scipy import ndimage
    from skimage.segmentation import watershed

    labelled, heights = own | others, np.zeros(own.shape)
    near = ndimage.maximum_filter(own, np.array(own.shape) // 3 | 1) & ~own
    for channel in walls if own.any() and near.any() else ():
        lifted = np.nan_to_num(channel - median(channel[own]), posinf=0, neginf=0)
        noise = robust_scale(np.diff(lifted, 2)) / (
            math.sqrt(6) * max(np.quantile(lifted[near], 0.95), 1e-300)
        )
        lifted = ndimage.gaussian_filter(
            lifted, min(_SMOOTHING * noise, _MOST_SMOOTHING) * spacing.min() / spacing
        )
        if (top := np.quantile(lifted[near], 0.95)) > 0:
            heights += lifted / top
    if not heights.any():
        return None
    heights /= np.quantile(heights[near], 0.95)
    basins, count = ndimage.label(heights < 0.4)
    strange = np.bincount(basins[labelled], minlength=count + 1) == 0
    strange &= np.bincount(basins.ravel()) > 0.1 * np.count_nonzero(own)
    strange[0] = False
    # A label that already reaches its wall, or crosses it, must not decide where the wall is.
    held = np.bincount(basins[own], minlength=count + 1)
    held[0] = 0
    others = others & ~(
        ndimage.maximum_filter(own, 2 * _GIVE + 1) & ((basins == 0) | (basins == held.argmax()))
    )
    if held.max() > 0.3 * np.count_nonzero(own):
        own = own & (held[basins] > 0.2 * held.max())
    markers = np.where(own, 1, 2 * (others | rim | strange[basins])).astype(np.int32)
    return Basin(watershed(heights, markers) == 1, heights)

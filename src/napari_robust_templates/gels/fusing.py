"""The gels' mean frame, and their average image in it."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..core.grid import Grid
from ..core.pixels import all_indices
from ..core.running import checkpoint
from ..warps.base import Warp
from ..warps.linear import fit_linear
from .gel import GOOD, MISSING, Gel
from .rough import smooth_through
from .spots import GelSpots

_NODES = 14
_STEP = 4  # pixels between the places where a warp is evaluated


def mean_frame(grid: Grid, warps: Sequence[Warp]) -> Warp:
    """From the mean frame to the reference gel, given the `warps` from that gel, whose `grid` this is.

    Each gel's shift, turn and size are taken out first, so the frame lies as the reference does.
    """
    lattice = all_indices((_NODES, _NODES)) / (_NODES - 1)
    nodes = grid.to_world(lattice * np.subtract(grid.shape, 1))
    places = [warp(nodes) * [1, warp.orientation] for warp in warps]
    return smooth_through(np.mean([fit_linear(x, nodes, kind="similarity")(x) for x in places], 0), nodes)


def pulled(image: Array, own: Grid, warp: Warp, grid: Grid) -> Array:
    """`image` on `grid`, NaN outside. The warp is smooth, so it is interpolated between sparse pixels."""
    sparse = np.moveaxis(np.indices(np.array(grid.shape) // _STEP + 2), 0, -1) * _STEP
    index = np.moveaxis(own.to_index(warp(grid.to_world(sparse))), -1, 0).astype(np.float32)
    for axis, size in enumerate(grid.shape, 1):
        low, part = np.divmod(np.arange(size), _STEP)
        share = (part / _STEP).astype(np.float32).reshape(-1, *[1] * (2 - axis))
        index = index.take(low, axis) * (1 - share) + index.take(low + 1, axis) * share
    return np.asarray(ndimage.map_coordinates(image, index, order=1, cval=np.nan))


def aligned_image(spots: GelSpots, warp: Warp, grid: Grid) -> Array:
    """A gel without its background, in the mean frame, scaled so that gels are about equally strong."""
    image = spots.cleaned()
    strength = max(float(np.nanquantile(image[::2, ::2], 0.995)), 10 * spots.noise)
    return pulled(image / np.float32(strength), spots.gel.grid, warp, grid)


def fuse(gels: Sequence[GelSpots], warps: Sequence[Warp], reference: Gel) -> Gel:
    grid = reference.grid
    total, count = np.zeros((2, *grid.shape), np.float32)
    for spots, warp in zip(gels, warps, strict=True):
        checkpoint()
        image = aligned_image(spots, warp, grid)
        total += np.nan_to_num(image)
        count += np.isfinite(image)
    state = np.where(count > 0, GOOD, MISSING).astype(np.uint8)
    return Gel(total / np.maximum(count, 1), state, grid, 1.0, reference.width, "light")

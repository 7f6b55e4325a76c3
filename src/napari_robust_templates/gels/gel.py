"""One gel image, made ready to measure: grey, with light spots, and scaled to run from 0 to 1."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import is_layer, open_image
from ..core.pixels import block_means
from ..core.storage import Stored
from .blobs import survey

LEAST_SIDE, MOST_PIXELS = 32, 2**26
GOOD, SATURATED, MISSING = 0, 1, 2
_WIDEST = 2.5  # pixels: spots twice as wide as this lose nothing by binning


@dataclass(frozen=True, eq=False)
class Gel(Stored):
    """`stain` and `state` lie on `grid`, which is the image's own unless its spots are wide enough to bin."""

    stain: Array
    state: Array  # GOOD, SATURATED or MISSING
    grid: Grid
    gain: float  # the image's grey levels in one unit of `stain`
    width: float  # a prominent spot's standard deviation, in the grid's pixels
    polarity: str

    @property
    def pixel_area(self) -> float:
        return float(abs(np.linalg.det(self.grid.basis @ self.grid.metric)))


def open_gel(image: Any, polarity: str, spacing: Any, name: str) -> Gel:
    grey, grid = _grey(image, spacing, name)
    missing = ~np.isfinite(grey)
    if missing.all():
        raise InputError(f"{name} holds only NaN or infinity.")
    if missing.any():
        grey = grey[
            tuple(ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True))
        ]
    low, gain = grey.min(), float(np.ptp(grey))
    if gain == 0:
        raise InputError(f"{name} is blank: every pixel is {low:g}.")
    stain = ((grey - low) / gain).astype(np.float32)
    blobs = survey(stain)
    if polarity == "auto":
        polarity = "light" if blobs[1][0] > blobs[-1][0] else "dark"
    if polarity == "dark":
        stain = 1 - stain
    width = blobs[1 if polarity == "light" else -1][1]
    # Some pixel is always the highest; only a value that several share is a ceiling.
    top = stain == 1
    saturated = top & (np.count_nonzero(top) > 3)
    factor = max(1, min(int(width / _WIDEST), min(stain.shape) // LEAST_SIDE))
    if factor > 1:
        blocks = factor, factor
        stain = block_means(stain, blocks)
        saturated, missing = (block_means(x.astype(np.float32), blocks) > 0 for x in (saturated, missing))
        origin = grid.to_world(np.full(2, (factor - 1) / 2))
        grid = replace(grid, shape=stain.shape, basis=grid.basis * factor, origin=origin, placement=None)
    state = np.where(missing, MISSING, np.where(saturated, SATURATED, GOOD)).astype(np.uint8)
    return Gel(np.ascontiguousarray(stain), np.ascontiguousarray(state), grid, gain, width / factor, polarity)


def _grey(image: Any, spacing: Any, name: str) -> tuple[Array, Grid]:
    shape = getattr(image.data if is_layer(image) else image, "shape", None)
    if shape is None:
        raise InputError(f"{name} must be an array or a layer; got {type(image).__name__}.")
    coloured = len(shape) == 3 and shape[2] in (3, 4) and getattr(image, "rgb", True)
    if len(shape) != 2 and not coloured:
        raise InputError(f"{name} must be one 2-D image, grey or RGB; its shape is {tuple(shape)}.")
    if min(shape[:2]) < LEAST_SIDE or shape[0] * shape[1] > MOST_PIXELS:
        raise InputError(
            f"{name} must be at least {LEAST_SIDE} pixels on each side, and at most {MOST_PIXELS:,} pixels "
            f"in all; it is {shape[0]} × {shape[1]}."
        )
    try:
        source = open_image(image, 2, spacing, *((-1, (0, 1, 2)) if coloured else (None, None)))
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    return source.read((slice(0, shape[0]), slice(0, shape[1]))).mean(0, dtype=float), source.grid

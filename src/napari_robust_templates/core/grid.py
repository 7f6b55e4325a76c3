"""Where an image's pixels lie in the world."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .errors import Array, check_size
from .storage import Stored

MOST_WHOLE_PIXELS = 2**36  # of an image that is made, or looked through, from end to end


@dataclass(frozen=True, eq=False)
class Grid(Stored):
    """The spatial axes of an image: world = index @ basis + origin.

    `metric` turns world offsets into true lengths in `unit`. It is the identity unless a layer's axes
    have different units, or a slice is tilted out of the displayed plane.
    `axes` says which axes of the source these are, and `position` gives the index taken along each of
    the source's other axes (None at the spatial ones). `placement` holds a source layer's transform, as
    keyword arguments for a napari layer with all the source's axes; it is None for a plain array.
    """

    shape: tuple[int, ...]
    basis: Array
    origin: Array
    metric: Array
    unit: str
    axes: tuple[int, ...]
    position: tuple[int | None, ...]
    placement: dict[str, Any] | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def spacing(self) -> Array:
        """The true length of one pixel along each axis."""
        return np.sqrt(((self.basis @ self.metric) ** 2).sum(1))

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.basis)

    @cached_property
    def inverse_metric(self) -> Array:
        return np.linalg.inv(self.metric)

    @cached_property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.basis) < 0)

    def to_world(self, index: Array) -> Array:
        return np.asarray(index @ self.basis + self.origin)

    def to_index(self, world: Array) -> Array:
        return np.asarray((world - self.origin) @ self.inverse)

    def index_cells(self, cells: Array) -> Array:
        """Cells that face outwards in the world, made to do so in index coordinates."""
        return np.ascontiguousarray(cells[:, ::-1]) if self.mirrored else cells

    def window(self, low: Array, high: Array) -> tuple[slice, ...]:
        """The pixels from index `low` to index `high`, widened to whole pixels and cut to the image."""
        starts = np.minimum(np.maximum(np.floor(low), 0), self.shape)
        stops = np.minimum(np.maximum(np.ceil(high) + 1, starts), self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(starts, stops, strict=True))

    def embed(self, crop: Array, window: tuple[slice, ...]) -> Array:
        """`crop` within zeros of the image's shape. The system maps untouched pages lazily."""
        check_size(self.shape, MOST_WHOLE_PIXELS, "image", "pixels", "Ask for crop=True.")
        whole = np.zeros(self.shape, crop.dtype)
        whole[window] = crop
        return whole

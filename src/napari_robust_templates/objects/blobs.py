"""Small masks at their places in an image, and which of them lie near a box."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..shapes.raster import rasterise

Box = tuple[slice, ...]


def box_at(corner: Array, shape: Sequence[int]) -> Box:
    return tuple(slice(first, first + size) for first, size in zip(corner.tolist(), shape, strict=True))


def corner_of(box: Box) -> Array:
    return np.array([part.start for part in box])


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in box)


def shared(first: Box, second: Box) -> tuple[Box, Box]:
    """The part that two boxes share, as an index into each. It may be empty."""
    own, other = [], []
    for a, b in zip(first, second, strict=True):
        low = max(a.start, b.start)
        high = max(min(a.stop, b.stop), low)
        own.append(slice(low - a.start, high - a.start))
        other.append(slice(low - b.start, high - b.start))
    return tuple(own), tuple(other)


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, size) for size in shape)


def widened(box: Box, margin: Sequence[int]) -> Box:
    return tuple(slice(part.start - by, part.stop + by) for part, by in zip(box, margin, strict=True))


class Blob(NamedTuple):
    """It may reach beyond the image."""

    mask: Array
    corner: Array

    @classmethod
    def inside(cls, vertices: Array, cells: Array, grid: Grid) -> Blob:
        """The pixels within an outline; or the nearest one, if it holds no pixel's centre."""
        index = grid.to_index(vertices)
        corner = np.floor(index.min(0)).astype(np.int64)
        shape = np.ceil(index.max(0)).astype(np.int64) - corner + 1
        mask = rasterise(index - corner, grid.index_cells(cells), tuple(shape.tolist()))
        if not mask.any():
            mask[tuple(np.rint(index.mean(0) - corner).astype(int))] = True
        return cls(mask, corner)

    @property
    def box(self) -> Box:
        return box_at(self.corner, self.mask.shape)

    @property
    def centre(self) -> Array:
        return np.asarray(np.argwhere(self.mask).mean(0) + self.corner)

    def within(self, box: Box) -> Array:
        return painted([self], box)

    def lies_within(self, shape: Sequence[int], rim: int = 0) -> bool:
        """Whether its box keeps `rim` pixels from the border of an image of this shape."""
        return all(
            rim <= part.start and part.stop <= size - rim for part, size in zip(self.box, shape, strict=True)
        )

    def cut_to(self, shape: Sequence[int]) -> Blob:
        own = shared(self.box, whole(shape))[0]
        return Blob(self.mask[own], self.corner + corner_of(own))

    def trimmed(self) -> Blob:
        index = np.argwhere(self.mask)
        return Blob(
            self.mask[tuple(map(slice, index.min(0), index.max(0) + 1, strict=True))].copy(),
            self.corner + index.min(0),
        )

    def holds(self, other: Blob) -> bool:
        """Whether most of the other lies within this one."""
        spans = zip(
            self.corner.tolist(), self.mask.shape, other.corner.tolist(), other.mask.shape, strict=True
        )
        if any(a + m <= b or b + n <= a for a, m, b, n in spans):
            return False
        return self.overlap(other) > 0.7 * int(np.count_nonzero(other.mask))

    def overlap(self, other: Blob) -> int:
        own, theirs = shared(self.box, other.box)
        return int(np.count_nonzero(self.mask[own] & other.mask[theirs]))


def painted(blobs: Sequence[Blob], box: Box) -> Array:
    """The mask of all of them over `box`."""
    mask = np.zeros(shape_of(box), bool)
    for blob in blobs:
        target, source = shared(box, blob.box)
        mask[target] |= blob.mask[source]
    return mask


class Crowd:
    """Blobs, filed in buckets about twice their size."""

    def __init__(self, blobs: Sequence[Blob]) -> None:
        self.blobs, self._boxes = blobs, [blob.box for blob in blobs]
        sizes = np.array([blob.mask.shape for blob in blobs] or [(1,)])
        self._sides = (
            np.maximum(2 * np.median(sizes, 0), np.maximum(sizes.max(0) / 16, 8)).astype(int).tolist()
        )
        self._buckets = defaultdict(list)
        for number, box in enumerate(self._boxes):
            for key in self._keys(box):
                self._buckets[key].append(number)

    def _keys(self, box: Box) -> Iterator[tuple[int, ...]]:
        spans = zip(box, self._sides, strict=False)
        return product(*(range(part.start // side, (part.stop - 1) // side + 1) for part, side in spans))

    def near(self, box: Box, but: int = -1) -> list[int]:
        """Those whose boxes meet this one."""
        filed = {number for key in self._keys(box) for number in self._buckets.get(key, ())} - {but}
        return [
            number
            for number in sorted(filed)
            if all(
                a.start < b.stop and b.start < a.stop for a, b in zip(box, self._boxes[number], strict=True)
            )
        ]

    def others(self, box: Box, but: int = -1) -> Array:
        return painted([self.blobs[number] for number in self.near(box, but)], box)

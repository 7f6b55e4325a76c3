"""The parts of an image that a result has read. It keeps them, so that it can be edited and sampled later."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .blobs import Box, shape_of, shared
from .scratch import Shelf

_SIDES = {2: 64, 3: 32}
Reader = Callable[[int, Box], Array]  # (channels, ...) pixels of a frame


@dataclass(frozen=True, eq=False)
class Tiles(Stored):
    keys: Array  # (k, 1 + ndim) the frame, and the tile's place in tiles
    pixels: Array  # (k, channels, ...)


class Pixels:
    """Reads each tile once. Without a `source`, the tiles that it lacks are NaN."""

    def __init__(
        self, shape: tuple[int, ...], source: Reader | None = None, kept: Tiles | None = None
    ) -> None:
        self._shape, self._source = shape, source
        self._sides = [min(_SIDES[len(shape)], size) for size in shape]
        self._numbers: dict[tuple[int, ...], int] = {}
        self._tiles: Any = None  # a `Shelf` of those read, or the array of those kept
        if kept is not None:
            self._sides = list(kept.pixels.shape[2:])
            self._numbers = {tuple(key): number for number, key in enumerate(kept.keys.tolist())}
            self._tiles = kept.pixels

    def _box(self, first: tuple[int, ...], last: tuple[int, ...]) -> Box:
        spans = zip(first, last, self._sides, self._shape, strict=True)
        return tuple(slice(a * side, min((b + 1) * side, size)) for a, b, side, size in spans)

    def read(self, frame: int, box: Box) -> Array:
        spans = zip(box, self._sides, strict=True)
        places = list(
            product(*(range(part.start // side, (part.stop - 1) // side + 1) for part, side in spans))
        )
        lacking = [place for place in places if (frame, *place) not in self._numbers]
        if lacking and self._source is not None:
            self._fetch(self._source, frame, lacking)
            lacking = []
        shape = (self._tiles.shape[-1 - len(box)], *shape_of(box))
        crop = np.full(shape, np.nan) if lacking else np.empty(shape, self._tiles.dtype)
        for place in places:
            if (number := self._numbers.get((frame, *place))) is not None:
                target, source = shared(box, self._box(place, place))
                crop[:, *target] = self._tiles[number][:, *source]
        return crop

    def _fetch(self, source: Reader, frame: int, places: list[tuple[int, ...]]) -> None:
        block = self._box(
            tuple(map(min, zip(*places, strict=True))), tuple(map(max, zip(*places, strict=True)))
        )
        values = source(frame, block)
        if self._tiles is None:
            self._tiles = Shelf((len(values), *self._sides), values.dtype)
        for place in places:
            tile = np.zeros((len(values), *self._sides), values.dtype)
            target, part = shared(self._box(place, place), block)
            tile[:, *target] = values[:, *part]
            self._tiles.append(tile)
            self._numbers[frame, *place] = len(self._numbers)

    def kept(self) -> Tiles:
        """Of those read from the source. Many are mapped from a temporary file."""
        keys = list(self._numbers)
        pixels = self._tiles.stacked() if keys else np.zeros((0, 1, *self._sides))
        return Tiles(np.array(keys, np.int64).reshape(len(keys), 1 + len(self._shape)), pixels)

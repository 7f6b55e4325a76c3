"""A Zarr array as an image's pixels, which stay on disk until they are indexed."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.guards import check_fits_memory, reading

_MOST_CHUNK_BYTES = 2**31  # a chunk is unpacked whole, to read any pixel of it
_MOST_PIXELS = 2**48


class ZarrPixels:
    """The `axes` of `array`, in that order; its others have length one. Indexing gives a NumPy array.

    Not a dask array: that would send each small crop to whichever cluster is running, and would not name
    the file when a chunk is damaged.
    """

    def __init__(self, array: Any, axes: Sequence[int], path: Path) -> None:
        _check(array)
        self._array, self._axes, self._path = array, tuple(axes), path
        self.shape = tuple(int(array.shape[axis]) for axis in axes)
        self.chunks = tuple(int(array.chunks[axis]) for axis in axes)
        self.dtype = np.dtype(array.dtype).newbyteorder("=")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"<ZarrPixels {self.shape} {self.dtype} in {self._path}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        """napari offers its brush on any Labels layer of one level."""
        raise InputError(f"{self._path} is open read-only. To edit it, copy it with numpy.array(data).")

    def __getitem__(self, key: Any) -> Array:
        """`key` holds whole numbers, slices and an ellipsis."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if not all(part is ... or isinstance(part, slice | int | np.integer) for part in parts):
            raise IndexError("Zarr pixels take whole numbers and slices. Read a part, then index that.")
        # With NumPy's errors, so that a bad index is not a bad file.
        count = np.broadcast_to(False, self.shape)[key].size
        gap = parts.index(...) if ... in parts else len(parts)
        parts[gap : gap + 1] = [slice(None)] * (self.ndim - len(parts) + (... in parts))
        stored: list[Any] = [0] * self._array.ndim
        kept, steps = [], []
        for axis, size, part in zip(self._axes, self.shape, parts, strict=True):
            stored[axis] = part
            if isinstance(part, slice):  # zarr reads only forwards
                step = -1 if (part.step or 1) < 0 else 1
                span = range(size)[part][::step] or range(0)
                stored[axis] = slice(span.start, span.stop, span.step)
                kept.append(axis)
                steps.append(slice(None, None, step))
        with reading(self._path):
            check_fits_memory(count * self.dtype.itemsize)
            values = np.asarray(self._array[tuple(stored)], self.dtype)
        return values.transpose([sorted(kept).index(axis) for axis in kept])[tuple(steps)]


def _check(array: Any) -> None:
    if any(getattr(codec, "codec_id", "") == "pickle" for codec in (*array.filters, *array.compressors)):
        raise InputError("its chunks are pickles, which could run any code.")
    if not 0 < math.prod(array.shape) <= _MOST_PIXELS:
        raise InputError(f"its shape is {array.shape}: it has no pixels, or more than can be believed.")
    if not 0 < math.prod(array.chunks) * array.dtype.itemsize <= _MOST_CHUNK_BYTES:
        raise InputError(f"its chunks have shape {array.chunks}; the limit is 2 GiB each. Rechunk it.")

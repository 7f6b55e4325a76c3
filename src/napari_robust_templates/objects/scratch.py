"""Arrays that may not fit in memory. Large ones live in temporary files that have no name."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..core.errors import Array, InputError

SHELF_BYTES = 2**26
ZEROS_BYTES = 2**29


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the objects' pixels in a temporary file: {error.strerror}. "
            "Set TMPDIR to a folder with more room."
        ) from error


def zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    if math.prod(shape) * np.dtype(dtype).itemsize < ZEROS_BYTES:
        return np.zeros(shape, dtype)
    with _on_disk(), tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


class Shelf:
    """A growing list of arrays of one shape and dtype."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype, self._count = shape, np.dtype(dtype), 0
        self._bytes = math.prod(shape) * self.dtype.itemsize
        self._file = tempfile.SpooledTemporaryFile(SHELF_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, array: Array) -> None:
        with _on_disk():
            self._file.seek(self._count * self._bytes)
            self._file.write(np.asarray(array, self.dtype).tobytes())
            self._file.flush()
        self._count += 1

    def __getitem__(self, number: int) -> Array:
        self._file.seek(number * self._bytes)
        return np.frombuffer(self._file.read(self._bytes), self.dtype).reshape(self.shape)

    def stacked(self) -> Array:
        """All of them, read-only. The array outlives the shelf."""
        shape = (self._count, *self.shape)
        if self._count * self._bytes > SHELF_BYTES:
            return np.asarray(np.memmap(self._file, self.dtype, "r", shape=shape))
        self._file.seek(0)
        return np.frombuffer(self._file.read(), self.dtype).reshape(shape)

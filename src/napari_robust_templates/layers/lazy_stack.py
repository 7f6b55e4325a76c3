"""A stack whose images are made only as the viewer asks for them."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps

_KEPT = 8  # images


class LazyStack:
    """Takes integers and slices as indices. `np.asarray` makes all of it."""

    dtype = np.dtype(np.float32)

    def __init__(self, make: Callable[[int], Array], count: int, shape: tuple[int, ...]) -> None:
        self.image = lru_cache(_KEPT)(lambda number: np.asarray(make(number), self.dtype))
        self.shape = (count, *shape)
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        first, *rest = (slice(None), *key) if not key or key[0] is Ellipsis else key
        numbers = np.arange(len(self))[first]
        if numbers.ndim == 0:
            return np.asarray(self.image(int(numbers))[*rest])
        return np.array([self.image(number)[*rest] for number in numbers.tolist()], self.dtype)

    def whole_steps(self) -> Steps[Array]:
        """`np.asarray`, an image at a time."""
        whole = np.empty(self.shape, self.dtype)
        for number in range(len(self)):
            yield Progress("Measuring", number / len(self))
            whole[number] = self.image(number)
        return whole

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

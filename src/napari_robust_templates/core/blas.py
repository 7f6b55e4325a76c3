"""Keep BLAS to one thread during a job's steps.

NumPy and SciPy each bring a pool of spinning threads. On the small matrices of one round, the two pools
slow each other several times over, and round differently from one machine to the next.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

from .running import Steps

T = TypeVar("T")

# The limit is the whole process's, so the last job to leave lifts it.
_lock, _limit, _holders = threading.Lock(), ExitStack(), set[int]()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (only libraries that are loaded are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_thread(holder: int) -> Iterator[None]:
    with _lock:
        if not _holders:
            _limit.enter_context(_controller().limit(limits=1))
        _holders.add(holder)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(holder)
            if not _holders:
                _limit.close()


def on_one_blas_thread(steps: Steps[T]) -> Steps[T]:
    while True:
        try:
            with _one_thread(id(steps)):
                progress = next(steps)
        except StopIteration as stop:
            return cast(T, stop.value)
        yield progress

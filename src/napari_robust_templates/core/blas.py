"""Keep BLAS to one thread during a job's steps.

NumPy and SciPy each bring a pool of spinning threads. On the small matrices of one round, the two pools
slow each other several times over, and round differently from one machine to the next.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

from .running import Steps

# The limit is the whole process's, and only the thread that set it can lift it; so jobs take turns.
# A limit that the user's own thread holds is left as it is.
_turn = threading.RLock()


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (only libraries that are loaded are found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _turn, _controller().limit(limits=1):
        yield


def on_one_blas_thread[T](steps: Steps[T]) -> Steps[T]:
    while True:
        try:
            with one_blas_thread():
                progress = next(steps)
        except StopIteration as stop:
            return cast(T, stop.value)
        yield progress

"""Long jobs as generators of small steps, and the shared thread pool.

A job yields `Progress` and returns its result. A script runs it with `finish`; a widget iterates
over it off the UI thread, and cancels by not asking for the next step. A step that may be long has
checkpoints, at which it gives up once its job is cancelled.
"""

import os
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, cast

import numba

# Leaves out "nnan" and "ninf": NaN marks missing pixels, and infinity a forbidden label.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a hot loop: cached on disk, and releasing the GIL so that threads can share the work."""
    compiled = numba.njit(  # type: ignore[call-overload]
        nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True
    )(function)
    with suppress(RuntimeError):  # no folder can be written, as in some containers, so each process compiles
        compiled.enable_caching()
    return cast(F, compiled)


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float  # of the whole job, 0 to 1
    preview: Any = None  # what the job has to show so far


type Steps[T] = Generator[Progress, None, T]


class Cancelled(BaseException):
    """Not an Exception, so that no fallback takes it for a failure."""


_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


def checkpoint() -> None:
    if _is_cancelled.get()():
        raise Cancelled


def next_unless[T](steps: Generator[T, None, Any], is_cancelled: Callable[[], bool]) -> T:
    """The next step. It raises `Cancelled` at the first checkpoint after `is_cancelled()` turns true."""
    with _is_cancelled.set(is_cancelled):
        return next(steps)


def finish[T](steps: Generator[Any, None, T]) -> T:
    """Run a job to its end."""
    try:
        while True:
            checkpoint()
            next(steps)
    except StopIteration as stop:
        return cast(T, stop.value)


def reported[S, T](steps: Generator[S, None, T], report: Callable[[S], Progress]) -> Steps[T]:
    """The same job, yielding `report` of each of its steps."""
    while True:
        try:
            step = next(steps)
        except StopIteration as stop:
            return cast(T, stop.value)
        yield report(step)


def thread_count() -> int:
    """Follows NUMBA_NUM_THREADS, whose default is the number of usable cores."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="robust-templates")


def in_parts[T](work: Callable[[slice], T], count: int, worthwhile: bool = True) -> list[T]:
    """Call `work` on slices that cover range(count), one for each thread."""
    parts = min(thread_count(), count) if worthwhile else 1
    if parts <= 1:
        return [work(slice(0, count))]
    first, *rest = (slice(a, b) for a, b in pairwise(count * k // parts for k in range(parts + 1)))
    futures = [_pool(os.getpid()).submit(copy_context().run, work, part) for part in rest]
    try:
        return [work(first), *(future.result() for future in futures)]
    finally:
        wait(futures)  # so that nothing still writes after an error


def each_in_parts[S, T](work: Callable[[S], T], items: Sequence[S]) -> list[T]:
    """`work` of each item, in order, shared among the threads."""

    def checked(item: S) -> T:
        checkpoint()
        return work(item)

    parts = in_parts(lambda part: [checked(item) for item in items[part]], len(items))
    return [result for part in parts for result in part]

"""Share many small jobs among processes.

A small fit is mostly short NumPy calls, which hold the GIL, so threads do not speed up a thousand of them.
A worker takes a second or two to start. So this process starts on the jobs itself, calls for workers only if
enough is left, and hands them nothing until they are warm. Results do not depend on who made them.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from functools import cache, cached_property
from itertools import islice
from typing import Any

from .running import thread_count

_WORTHWHILE, _BATCH, _IDLE = 1.5, 0.06, 120  # seconds: of work left; of one batch; before a worker exits
_MOST_WORKERS = 15


def thread_limits(threads: int) -> dict[str, str]:
    """The environment that holds a new process to this many threads."""
    return {f"{library}_NUM_THREADS": str(threads) for library in ("NUMBA", "OMP", "OPENBLAS", "MKL")}


def _each[S, T](work: Callable[[S], T], items: list[S]) -> list[T]:
    return [work(item) for item in items]


class _Workers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._trials: dict[Any, list[Future[Any]]] = {}

    @cached_property
    def pool(self) -> Any:
        from loky import ProcessPoolExecutor

        return ProcessPoolExecutor(self.count, timeout=_IDLE, env=thread_limits(1))

    def submit[S, T](self, work: Callable[[S], T], items: list[S]) -> Future[list[T]]:
        try:
            future: Future[list[T]] = self.pool.submit(_each, work, items)
        except (OSError, RuntimeError) as error:  # no process can start, or one was killed
            future = Future()
            future.set_exception(error)
        return future

    def warm[S](self, work: Callable[[S], Any], item: S) -> int:
        """How many workers have shown that they can do this work. The first call sets them a trial."""
        if work not in self._trials:
            self._trials[work] = [self.submit(work, [item]) for _ in range(self.count)]
        return sum(trial.done() and trial.exception() is None for trial in self._trials[work])


@cache
def _workers(process: int, count: int) -> _Workers:
    """Keyed by process, because a forked child cannot use its parent's."""
    return _Workers(count)


def each_in_workers[S, T](
    work: Callable[[S], T], items: Iterable[S], total: int, upcoming: int = 0
) -> Generator[int, None, list[T]]:
    """`work`, a module's function, of each item, in order. Yields how many are done.

    The `total` items are read as they are needed. `upcoming` is the caller's whole work, in such items.
    """
    count = 0 if multiprocessing.current_process().daemon else min(thread_count() - 1, _MOST_WORKERS)
    waiting, results, times = enumerate(items), dict[int, T](), list[float]()
    sent: dict[Future[list[T]], list[tuple[int, S]]] = {}
    workers: _Workers | None = None

    def collect() -> None:
        for future in [future for future in sent if future.done()]:
            numbers, batch = zip(*sent.pop(future), strict=True)
            if future.exception() is not None:  # the next job gets new workers, and this one loses nothing
                _workers.cache_clear()
            made = future.result() if future.exception() is None else _each(work, list(batch))
            results.update(zip(numbers, made, strict=True))

    try:
        for number, item in waiting:
            began = time.perf_counter()
            results[number] = work(item)
            times = [*times[-4:], time.perf_counter() - began]
            usual = sorted(times)[(len(times) - 1) // 2]
            if (
                count
                and len(times) > 1
                and (workers or usual * (max(total, upcoming) - number) > _WORTHWHILE)
            ):
                workers = workers or _workers(os.getpid(), count)
                collect()
                size = max(min(int(_BATCH / usual), (total - number) // (4 * count)), 1)
                while len(sent) < 2 * workers.warm(work, item) and (batch := list(islice(waiting, size))):
                    sent[workers.submit(work, [item for _, item in batch])] = batch
            yield len(results)
        while sent:
            wait(sent, _BATCH)
            collect()
            yield len(results)
    finally:
        for future in sent:
            future.cancel()
    return [results[number] for number in range(len(results))]

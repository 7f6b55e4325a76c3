"""Run files on dask's workers, a few at a time."""

import asyncio
import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
import loky  # noqa: F401  (it registers its way of starting processes)
from distributed import Client, KilledWorker, LocalCluster, Nanny
from distributed.client import ClosedClientError, FutureCancelledError

from ..core.errors import InputError
from ..core.running import thread_count
from ..core.workers import thread_limits
from .folder import Record, StudyFolder
from .one_file import failure, run_file
from .recipe import Recipe

_POLL, _CONNECT, _GRACE = 0.25, 10, 1  # seconds
_DIED = "Its worker died while reading or fitting it; it may need more memory than there is."
# Ctrl-C reaches every process, and dask would start new workers while the run is stopping.
_IGNORE_INTERRUPTS = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"


class _ImpatientNanny(Nanny):
    """Ends a worker that is in mid-fit. dask would wait, and then call a `kill` that loky lacks."""

    async def kill(self, *arguments: Any, **keywords: Any) -> None:
        timer = asyncio.get_running_loop().call_later(_GRACE, self._terminate)
        try:
            await super().kill(*arguments, **keywords)
        finally:
            timer.cancel()

    def _terminate(self) -> None:
        if self.pid:
            with suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)


@contextmanager
def connected(scheduler: Any, workers: int) -> Iterator[Client]:
    """To a scheduler by its address, through a given client, or to new processes on this machine."""
    if isinstance(scheduler, Client):
        yield scheduler
        return
    with ExitStack() as stack:
        if scheduler is None:
            limits = thread_limits(max(thread_count() // workers, 1))
            # Unlike Python's own way, loky's does not run the user's script again in each worker.
            settings: dict[str, Any] = {
                "worker.multiprocessing-method": "loky",
                "worker.profile.enabled": False,
            }
            settings |= {f"nanny.pre-spawn-environ.{name}": value for name, value in limits.items()}
            # dask's own setting hands each freed array back to the system; a fit makes thousands.
            settings["nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"] = None
            stack.enter_context(dask.config.set({f"distributed.{key}": own for key, own in settings.items()}))
            scheduler = stack.enter_context(
                LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    worker_class=_ImpatientNanny,
                    host="127.0.0.1",
                    dashboard_address="127.0.0.1:0",
                    scheduler_kwargs={"dashboard": False},
                    security=True,  # or any user of this machine could run code on the workers
                    memory_limit=0,
                    preload=[_IGNORE_INTERRUPTS],
                    silence_logs=logging.CRITICAL,
                )
            )
        log = logging.getLogger("distributed.client")
        log.addFilter(_is_news)
        stack.callback(log.removeFilter, _is_news)
        try:
            client = Client(scheduler, timeout=_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler: cannot reach {scheduler}: {error}") from error
        yield stack.enter_context(client)


def _is_news(record: logging.LogRecord) -> bool:
    """Closing a client that has lost its scheduler cancels its search for it, which dask logs as an error."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def on_workers(
    client: Client, recipe: Recipe, folder: StudyFolder, files: list[Path]
) -> Generator[Record | None]:
    """Each file's record as it ends, and None now and then while it waits."""
    waiting, suspects, running = deque(files), deque[Path](), dict[Any, Path]()
    alone, ended = False, threading.Event()
    try:
        while waiting or suspects or running:
            # A worker's death is blamed on all that it held, so those files are tried once more, one by one.
            if not waiting and not running:
                waiting, alone = deque([suspects.popleft()]), True
            room = 2 * max(sum(client.nthreads().values()), 1) - len(running) if waiting else 0
            for file in (waiting.popleft() for _ in range(min(room, len(waiting)))):
                running[future := client.submit(run_file, recipe, folder, file, pure=False)] = file
                future.add_done_callback(lambda _: ended.set())
            ended.wait(_POLL)
            ended.clear()
            yield None
            for future in [future for future in running if future.done()]:
                file = running.pop(future)
                if not isinstance(future.exception(), KilledWorker):
                    yield future.result()
                elif alone:
                    folder.forget(file, recipe)
                    folder.write(record := failure(file, InputError(_DIED)))
                    yield record
                else:
                    suspects.append(file)
    except (FutureCancelledError, ClosedClientError) as error:
        raise InputError(
            "The scheduler was lost, or cancelled the run. What is finished is kept; run it again to resume."
        ) from error
    except Exception as error:
        raise InputError(
            f"The workers cannot go on ({type(error).__name__}: {error}). They need this package, and the "
            "same paths to the files and to out. What is finished is kept."
        ) from error
    finally:
        with suppress(Exception):
            client.cancel(list(running))

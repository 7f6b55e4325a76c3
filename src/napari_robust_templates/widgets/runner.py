"""Run a job's `Steps` off the UI thread."""

import atexit
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from napari.qt.threading import create_worker
from qtpy.compat import isalive
from qtpy.QtCore import QObject, QThreadPool, QTimer, Signal

from ..core.running import Cancelled, Progress, Steps, next_unless

_REDRAW_MILLISECONDS = 120
_SLOWEST_REDRAW_MILLISECONDS = 2000
_REST = 8  # times as long as the last redraw took, since a redraw holds the GIL and so stalls the job
_BREATH_MILLISECONDS = 5  # between two steps on the UI thread
_EXIT_MILLISECONDS = 10_000
_exiting = threading.Event()


def one_shot(parent: QObject, milliseconds: int, slot: Callable[[], None]) -> QTimer:
    """A timer that calls `slot` once, that long after it was last started."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(slot)
    return timer


@dataclass(frozen=True)
class Job:
    steps: Steps[Any]
    done: Callable[
        [Any], Steps[None] | None
    ]  # on the UI thread; if it has steps, input is heard between them
    preview: Callable[[Any], None] | None = None
    needs: tuple[Any, ...] = ()  # the ids of the layers whose deletion cancels it


@dataclass(frozen=True)
class _Failure:
    error: Exception


class Runner(QObject):
    """One job at a time. A job that is cancelled or replaced is never heard from again.

    Its successor waits for its current step to end or give up, since the two may share a solver's state.
    """

    progressed = Signal(object)
    failed = Signal(object)
    ended = Signal()  # however it ended

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.job: Job | None = None
        self._running: Job | None = None
        self._worker: Any = None
        self._latest: Progress | None = None
        self._showing: Steps[None] | None = None  # the rest of a finished job's `done`
        self._breath = one_shot(self, _BREATH_MILLISECONDS, self._show_more)
        # Steps can come far faster than napari draws, so only the latest is shown.
        self._redraw = one_shot(self, _REDRAW_MILLISECONDS, self._report)

    @property
    def busy(self) -> bool:
        """Whether a job is running, or its result is still being shown."""
        return self.job is not None or self._showing is not None

    @property
    def idle(self) -> bool:
        """Whether not even a cancelled job's last step is running."""
        return not self.busy and self._running is None

    @property
    def abandoned(self) -> bool:
        """Whether the step that is running belongs to a job that was cancelled or replaced."""
        return self._running is not self.job

    def start(self, job: Job) -> None:
        self.finish_showing()
        self.cancel()
        self.job = job
        self._launch()

    def finish_showing(self) -> None:
        """A result that has begun to appear is never left half shown, not even by `cancel`."""
        while self._showing is not None:
            self._show_more()

    def cancel(self) -> None:
        if self._worker is not None:
            self._worker.quit()
        if self.job is not None:
            self._end()

    def _end(self) -> None:
        self.job = self._latest = None
        self._redraw.stop()
        self._redraw.setInterval(_REDRAW_MILLISECONDS)
        self.ended.emit()

    def _launch(self) -> None:
        if self.job is None or self._running is not None:
            return
        self._running = self.job
        self._worker = worker = create_worker(_guarded, self.job.steps, self)
        worker.yielded.connect(self._stepped)
        worker.returned.connect(self._returned)
        worker.finished.connect(self._finished)
        worker.start()

    def _stepped(self, progress: Progress) -> None:
        if self._running is self.job:
            self._latest = progress
            if not self._redraw.isActive():
                self._redraw.start()

    def _report(self) -> None:
        if self.job is not None and (progress := self._latest) is not None:
            began = perf_counter()
            if progress.preview is not None and self.job.preview is not None:
                self.job.preview(progress.preview)
            self.progressed.emit(progress)
            rest = round(1000 * _REST * (perf_counter() - began))
            self._redraw.setInterval(min(max(rest, _REDRAW_MILLISECONDS), _SLOWEST_REDRAW_MILLISECONDS))

    def _returned(self, result: Any) -> None:
        job = self.job
        if job is not None and job is self._running:
            self._end()
            if isinstance(result, _Failure):
                self.failed.emit(result.error)
            elif (steps := job.done(result)) is not None:
                self._showing = steps
                self._breath.start()

    def _show_more(self) -> None:
        steps, self._showing = self._showing, None  # so that it may start the next job
        if steps is not None and next(steps, None) is not None:
            self._showing = steps
            self._breath.start()

    def _finished(self) -> None:
        self._running = self._worker = None
        self._launch()


def _guarded(steps: Steps[Any], runner: Runner) -> Generator[Progress, None, Any]:
    """Stops once the runner's window is gone.

    Errors come back as values, because napari's worker takes any RuntimeError for a deleted widget.
    """
    try:
        while isalive(runner) and not _exiting.is_set():
            yield next_unless(steps, lambda: runner.abandoned)
    except StopIteration as stop:
        return stop.value
    except Cancelled:
        return None
    except Exception as error:
        return _Failure(error)


@atexit.register
def _stop_workers() -> None:
    """A worker that outlived Qt would report to signals that no longer exist."""
    _exiting.set()
    if pool := QThreadPool.globalInstance():
        pool.waitForDone(_EXIT_MILLISECONDS)

"""Jobs as generators, the thread pool, and what compiled kernels may assume."""

import threading

import numpy as np
import pytest

from napari_robust_templates.core import running
from napari_robust_templates.core.running import (
    Cancelled,
    Progress,
    each_in_parts,
    finish,
    in_parts,
    kernel,
    next_unless,
)


@kernel
def _count_special(values):
    missing = infinite = 0
    for value in values:
        missing += np.isnan(value)
        infinite += np.isinf(1 / value)
    return missing, infinite


def test_kernels_keep_nan_and_infinity():
    assert _count_special(np.array([np.nan, 0.0, 1.0, np.nan])) == (2, 1)


def test_a_kernel_is_cached_where_it_can_be_and_still_runs_where_it_cannot(monkeypatch):
    def refuse(*arguments, **settings):
        raise OSError("Read-only file system")

    def doubled(value):
        return 2 * value

    assert kernel(doubled).stats.cache_path
    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    uncached = kernel(doubled)
    assert uncached.stats.cache_path is None and uncached(4) == 8


def test_finish_returns_the_result_and_passes_errors_on():
    def job(divisor):
        yield Progress("Dividing", 0.5)
        return 6 / divisor

    assert finish(job(2)) == 3
    with pytest.raises(ZeroDivisionError):
        finish(job(0))


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 3, 17])
def test_parts_cover_the_range_evenly_and_in_order(monkeypatch, threads, count):
    monkeypatch.setattr(running, "thread_count", lambda: threads)
    parts = in_parts(lambda part: range(count)[part], count)
    assert [i for part in parts for i in part] == list(range(count))
    assert len(parts) == max(min(threads, count), 1) and np.ptp([len(part) for part in parts]) <= 1


def test_only_worthwhile_work_leaves_the_calling_thread(monkeypatch):
    monkeypatch.setattr(running, "thread_count", lambda: 2)
    assert in_parts(lambda part: threading.get_ident(), 8, worthwhile=False) == [threading.get_ident()]
    assert len(set(in_parts(lambda part: threading.get_ident(), 8))) == 2


def test_an_error_in_another_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(running, "thread_count", lambda: 2)
    with pytest.raises(ZeroDivisionError):
        in_parts(lambda part: 1 / (8 - part.stop), 8)


def test_a_long_step_gives_up_on_every_thread_once_it_is_cancelled():
    done = []

    def job():
        yield each_in_parts(done.append, range(1000))

    with pytest.raises(Cancelled):
        next_unless(job(), lambda: len(done) >= 3)
    assert 3 <= len(done) < 3 + running.thread_count()
    assert len(next(job())) == 1000

"""Jobs shared among processes: their order, their errors, and workers that die."""

import os
import time
from concurrent.futures import wait
from functools import cache
from itertools import count

import pytest

from napari_robust_templates.core import workers
from napari_robust_templates.core.running import finish
from napari_robust_templates.core.workers import each_in_workers

HERE = os.getpid()


def squared(item):
    """Items are (number, the test's process, what to do). Gives the square, and who made it."""
    number, home, action = item
    time.sleep(0.002)
    if action == "fail":
        raise ValueError(f"item {number}")
    if action == "die" and os.getpid() != home:
        os._exit(1)
    return number**2, os.getpid()


def items(length, action="", first=0):
    return [(number, HERE, action if number >= first else "") for number in range(length)]


def run(todo):
    squares, makers = zip(*finish(each_in_workers(squared, todo, len(todo))), strict=True)
    assert list(squares) == [number**2 for number, *_ in todo]
    return set(makers)


def warm_worker():
    pool = workers._workers(HERE, 1)
    pool.warm(squared, items(1)[0])
    wait(pool._trials[squared], 120)
    return pool


@pytest.fixture
def pool(monkeypatch):
    """One warm worker of the test's own, called on for any amount of work."""
    made = []
    monkeypatch.setattr(workers, "thread_count", lambda: 2)
    monkeypatch.setattr(workers, "_WORTHWHILE", 0.0)
    monkeypatch.setattr(workers, "_workers", cache(lambda _, n: made.append(workers._Workers(n)) or made[-1]))
    yield warm_worker()
    for own in made:
        own.pool.shutdown(kill_workers=True)


@pytest.mark.parametrize(("threads", "worthwhile"), [(1, 0.0), (2, 1e9)], ids=["one core", "little work"])
def test_no_process_is_started_without_need(monkeypatch, threads, worthwhile):
    monkeypatch.setattr(workers, "thread_count", lambda: threads)
    monkeypatch.setattr(workers, "_WORTHWHILE", worthwhile)
    monkeypatch.setattr(workers, "_workers", None)
    assert run(items(10)) == {HERE}
    assert finish(each_in_workers(squared, [], 0)) == []


def test_results_come_in_order_and_progress_rises(pool):
    assert len(run(items(60))) == 2
    done = list(each_in_workers(squared, iter(items(60)), 60))
    assert done == sorted(done) and done[-1] == 60
    for wrong_guess in (0, 10**6):
        assert len(finish(each_in_workers(squared, items(30), wrong_guess))) == 30


def test_an_error_is_raised_here_as_itself(pool):
    todo = items(40)
    todo[2] = (2, HERE, "fail")  # the first that is sent away
    with pytest.raises(ValueError, match="item 2"):
        run(todo)


def test_a_worker_that_dies_loses_nothing_and_is_replaced(pool):
    assert run(items(40, "die", 2)) == {HERE}
    assert warm_worker() is not pool and len(run(items(40))) == 2


def test_a_worker_killed_between_jobs_loses_nothing(pool):
    (process,) = pool.pool._processes.values()
    process.terminate()
    run(items(40))


def test_cancelling_reads_no_more_and_leaves_the_workers_usable(pool):
    numbers = count()
    steps = each_in_workers(squared, ((number, HERE, "") for number in numbers), 1000)
    for _ in range(5):
        next(steps)
    steps.close()
    assert next(numbers) < 500
    assert len(run(items(40))) == 2 and workers._workers(HERE, 1) is pool


def test_the_work_is_done_here_if_no_process_can_start(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no semaphores")

    monkeypatch.setattr(workers, "thread_count", lambda: 2)
    monkeypatch.setattr(workers, "_WORTHWHILE", 0.0)
    monkeypatch.setattr(workers, "_workers", cache(lambda _, n: workers._Workers(n)))
    for name in ("loky.ProcessPoolExecutor.submit", "loky.ProcessPoolExecutor"):
        workers._workers.cache_clear()
        monkeypatch.setattr(name, refuse)
        assert run(items(10)) == {HERE}

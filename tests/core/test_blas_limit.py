"""BLAS has one thread during a job's steps, and its own number at every other time."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  (loads its own BLAS)
from threadpoolctl import ThreadpoolController

from napari_robust_templates.core.blas import on_one_blas_thread
from napari_robust_templates.core.running import finish


@pytest.fixture
def threads():
    """Gives BLAS two threads, and reads the numbers that its libraries have."""
    blas = ThreadpoolController().select(user_api="blas")
    if not blas.info():
        pytest.skip("this BLAS has no thread pool that can be controlled")
    with blas.limit(limits=2):
        yield lambda: {library["num_threads"] for library in blas.info()}


def test_the_limit_holds_within_each_step_and_not_between_them(threads):
    def job():
        yield threads()
        yield threads()
        return threads()

    assert [(inside, threads()) for inside in on_one_blas_thread(job())] == [({1}, {2})] * 2
    assert (finish(on_one_blas_thread(job())), threads()) == ({1}, {2})


def test_an_error_lifts_the_limit(threads):
    def job():
        yield
        raise ValueError(threads())

    with pytest.raises(ValueError, match=r"\{1\}"):
        finish(on_one_blas_thread(job()))
    assert threads() == {2}


def test_an_inner_job_leaves_the_outer_one_limited(threads):
    def inner():
        yield

    def outer():
        yield from on_one_blas_thread(inner())
        finish(on_one_blas_thread(inner()))
        return threads()

    assert (finish(on_one_blas_thread(outer())), threads()) == ({1}, {2})


def test_jobs_on_several_threads_leave_the_limit_lifted():
    blas = ThreadpoolController().select(user_api="blas")
    before = blas.info()

    def job(_):
        def steps():
            for _ in range(50):
                yield time.sleep(0.0002)

        finish(on_one_blas_thread(steps()))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(job, range(3)))
    assert blas.info() == before

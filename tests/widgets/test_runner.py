import threading

import pytest

from napari_robust_templates.core.running import Progress


@pytest.fixture
def running(qtbot):
    """The module, imported only where Qt can start."""
    from napari_robust_templates.widgets import runner

    return runner


def test_a_job_stops_when_its_window_is_destroyed(running, qtbot):
    from qtpy.QtCore import QObject, QThreadPool

    started, resume, steps_taken = threading.Event(), threading.Event(), []

    def steps():
        for step in range(3):
            steps_taken.append(step)
            started.set()
            resume.wait()
            yield Progress("Working", 0.0)

    window = QObject()
    running.Runner(window).start(running.Job(steps(), steps_taken.append))
    qtbot.waitUntil(started.is_set)
    with qtbot.waitSignal(window.destroyed):
        window.deleteLater()
    resume.set()
    QThreadPool.globalInstance().waitForDone()
    assert steps_taken == [0]


def test_an_unexpected_error_is_reported_and_the_next_job_runs(running, qtbot, qapp):
    def steps(fail):
        yield Progress("Working", 0.0)
        if fail:
            raise RuntimeError("singular")
        return 7

    runner, results = running.Runner(qapp), []
    with qtbot.waitSignal(runner.failed) as failure:
        runner.start(running.Job(steps(True), results.append))
    runner.start(running.Job(steps(False), results.append))
    qtbot.waitUntil(lambda: runner.idle)
    assert (str(failure.args[0]), results) == ("singular", [7])

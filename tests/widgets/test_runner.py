import threading

import pytest

from napari_robust_templates.core.running import Progress, checkpoint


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


def test_a_result_is_shown_in_steps_between_which_the_window_works_and_never_by_half(running, qtbot, qapp):
    def steps():
        yield Progress("Working", 0.0)

    def show(_):
        for layer in range(3):
            shown.append(layer)
            if not layer:
                click.start()
            yield Progress("Drawing", 1.0)

    def heard():
        runner.cancel()
        interrupted.append((len(shown), runner.busy))
        runner.start(running.Job(steps(), shown.append))
        interrupted.append(list(shown))

    runner, shown, interrupted = running.Runner(qapp), [], []
    click = running.one_shot(runner, 0, heard)
    runner.start(running.Job(steps(), show))
    qtbot.waitUntil(lambda: runner.idle and bool(interrupted))
    assert interrupted == [(1, True), [0, 1, 2]] and shown == [0, 1, 2, None]


def test_cancelling_reaches_into_a_long_step(running, qtbot, qapp):
    started, cancelled, passed = threading.Event(), threading.Event(), []

    def steps():
        checkpoint()
        started.set()
        cancelled.wait()
        checkpoint()
        passed.append(True)
        yield Progress("Working", 1.0)

    runner = running.Runner(qapp)
    runner.failed.connect(passed.append)
    runner.start(running.Job(steps(), passed.append))
    qtbot.waitUntil(started.is_set)
    runner.cancel()
    cancelled.set()
    qtbot.waitUntil(lambda: runner.idle)
    assert not passed

"""Run the calls of the case in this folder through one interface, and write down the times.

It is a script, and loads nothing early, since the time to start is part of what is measured.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import napari_robust_templates as rt

_TICK_MILLISECONDS = 5


def _seconds(work: Callable[[], Any]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


def once(calls: dict[str, Any], names: dict[str, Any]) -> dict[str, float]:
    np.save("answer.npy", eval(calls["api"], names))
    return {"answered": time.time()}


def api(calls: dict[str, Any], names: dict[str, Any]) -> dict[str, float]:
    readings, seconds = once(calls, names), []
    while not seconds or (seconds[0] < calls["quick"] and len(seconds) < calls["repeats"]):
        seconds.append(_seconds(lambda: np.asarray(eval(calls["api"], names))))
    return readings | {"warm": float(np.median(seconds))}


def command(calls: dict[str, Any], names: dict[str, Any]) -> dict[str, float]:
    from napari_robust_templates.cli.main import main

    def run(out: str) -> None:
        assert main([*calls["command"].split(), "--out", out, "--quiet"]) == 0

    run("first")
    return {"answered": time.time(), "warm": _seconds(lambda: run("second"))}


def widget(calls: dict[str, Any], names: dict[str, Any]) -> dict[str, float]:
    """A pause is a gap between ticks of the event loop. Cancel can act only at a job's checkpoints."""
    import napari
    from qtpy.QtCore import QEventLoop, QTimer

    from napari_robust_templates.widgets import runner

    viewer, steps, next_unless = napari.Viewer(), [0.0], runner.next_unless
    viewer.window.resize(1280, 740)

    def timed_step(job: Any, is_cancelled: Callable[[], bool]) -> Any:
        chances, worker = [perf_counter()], threading.get_ident()

        def asked() -> bool:
            if threading.get_ident() == worker:
                chances.append(perf_counter())
            return is_cancelled()

        try:
            return next_unless(job, asked)
        finally:
            steps.append(np.diff([*chances, perf_counter()]).max())

    def settle(press: Callable[[], Any]) -> tuple[float, float, float]:
        """Seconds until nothing runs; the longest pause while a main job ran; and the longest other."""
        loop, timer, ticks, jobs = QEventLoop(), QTimer(), [perf_counter()], [None]
        runners: list[Any] = []

        def is_quiet() -> bool:
            if not all(own.idle for own in runners):
                return False
            docked = list(viewer.window.dock_widgets.values())  # a job may open another widget
            runners[:] = [own for each in docked for own in each.findChildren(runner.Runner)]
            timers = [own for each in docked for own in each.findChildren(QTimer) if own.isSingleShot()]
            return all(own.idle for own in runners) and not any(own.isActive() for own in timers)

        def tick() -> None:
            ticks.append(perf_counter())
            if is_quiet():
                loop.quit()
            mains = [own for own in runners if own is getattr(own.parent(), "runner", None)]
            jobs.append([id(own.job) for own in mains if own.job is not None] or None)

        press()
        timer.timeout.connect(tick)
        timer.start(_TICK_MILLISECONDS)
        loop.exec()
        timer.stop()
        gaps = np.diff(ticks)
        running = np.array([job is not None and job == jobs[k] for k, job in enumerate(jobs[1:])])
        return ticks[-1] - ticks[0], gaps[running].max(initial=0), gaps[~running].max(initial=0)

    def open_widget() -> None:
        names["widget"] = viewer.window.add_plugin_dock_widget("napari-robust-templates", calls["widget"])[1]

    runner.next_unless, names["viewer"] = timed_step, viewer
    settle(lambda: None)
    readings = {"Open": _seconds(open_widget)}
    settle(lambda: exec(calls["preparation"], names))  # meanwhile, the widget loads its kernels
    first = settle(lambda: exec(calls["press"], names))
    steps[:] = [0.0]
    second = settle(lambda: exec(calls["press"], names))
    assert len(steps) > 1, names["widget"].message.text
    viewer.close()
    return readings | {
        "answered": time.time(),
        "First press": first[0],
        "Second press": second[0],
        "Pause in the run": max(first[1], second[1]),
        "Pause to show": max(first[2], second[2]),
        "Wait to cancel": max(steps),
    }


if __name__ == "__main__":
    interface = {own.__name__: own for own in (once, api, command, widget)}[sys.argv[1]]
    readings = interface(
        json.loads(Path("calls.json").read_text()), {**np.load("inputs.npz"), "np": np, "rt": rt}
    )
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    Path("readings.json").write_text(json.dumps(readings | {"peak": peak}))

"""Settings for the whole suite: what to do without a screen, and repeatable property tests."""

import functools
import gc
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")
gc.set_threshold(50_000)  # numba and napari make objects by the million

# Workers take whole folders, these first and in this order, so that they end together on the short ones.
# The first two begin with different kernels, so that each finds the other's already in the cache.
LONGEST_FOLDERS = ["widgets", "matching", "trained", "tagging", "outlines", "objects", "batch", "warps"]

# Qt aborts the process when it finds no display, so a child process tries first.
OPENGL_PROBE = """
from qtpy.QtGui import QOffscreenSurface, QOpenGLContext
from qtpy.QtWidgets import QApplication

application = QApplication([])
if application.platformName() in ("offscreen", "minimal"):
    raise SystemExit(f"Qt's {application.platformName()} platform cannot show a viewer")
surface, context = QOffscreenSurface(), QOpenGLContext()
surface.create()
if not (context.create() and context.makeCurrent(surface)):
    raise SystemExit("Qt could not create an OpenGL context")
"""


@functools.cache
def why_no_opengl():
    """None where a viewer can open. By now pytest-xvfb has started Xvfb, if that is installed."""
    probe = subprocess.run(
        [sys.executable, "-c", OPENGL_PROBE], capture_output=True, text=True, errors="replace"
    )
    if probe.returncode == 0:
        return None
    lines = probe.stderr.strip().splitlines() or [f"exit code {probe.returncode}"]
    return lines[0] if probe.returncode == -signal.SIGABRT else lines[-1]


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="fail the run if any test is skipped")
    parser.addoption("--thorough", action="store_true", help="also run the further cases of slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "usually(*ids): without --thorough, only these cases of the test run")
    if config.getoption("numprocesses", None):
        # The workers inherit this. They fill the cores already, and idle BLAS threads spin.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        config.option.loadscopereorder = False


def folder_of(nodeid):
    return nodeid.partition("::")[0].rpartition("/")[0].removeprefix("tests/")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """A folder's tests share trained models, phantoms and kernels, which each worker would make again."""
    from xdist.scheduler import LoadScopeScheduling

    class ByFolder(LoadScopeScheduling):
        def _split_scope(self, nodeid):
            return folder_of(nodeid)

    return ByFolder(config, log) if config.getoption("dist") == "loadscope" else None


def is_usual(item):
    marker = item.get_closest_marker("usually")
    return marker is None or item.callspec.id in marker.args


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--thorough"):
        config.hook.pytest_deselected(items=[item for item in items if not is_usual(item)])
        items[:] = filter(is_usual, items)
    if hasattr(config, "workerinput"):
        ranks = {folder: rank for rank, folder in enumerate(LONGEST_FOLDERS)}
        items.sort(key=lambda item: ranks.get(folder_of(item.nodeid), len(ranks)))
    for item in items:
        if {"make_napari_viewer", "qtbot", "qapp"} & set(item.fixturenames) and (reason := why_no_opengl()):
            item.add_marker(pytest.mark.skip(reason=f"needs a display with OpenGL, such as Xvfb: {reason}"))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    # napari collects garbage whenever a layer is removed. Spare it what earlier tests left alive.
    if "make_napari_viewer" in item.fixturenames:
        gc.collect()
        gc.freeze()


def pytest_sessionfinish(session):
    if hasattr(session.config, "workerinput"):  # under xdist, the controller hears of every skip
        return
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and (skipped := reporter.stats.get("skipped")):
        reporter.write_line(f"\n--fail-on-skip: {len(skipped)} skipped, so the run fails", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

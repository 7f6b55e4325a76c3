"""Whether napari can open here. Qt aborts a process that has no display, so a child process tries."""

import signal
import subprocess
import sys

_PATIENCE = 60  # seconds
_PROBE = """
from importlib.util import find_spec

if not all(map(find_spec, ("napari", "pyqtgraph"))):
    raise SystemExit("napari is not installed; pip install 'napari-robust-templates[all]' adds it")
from qtpy.QtGui import QOffscreenSurface, QOpenGLContext
from qtpy.QtWidgets import QApplication

application = QApplication([])
if application.platformName() in ("offscreen", "minimal"):
    raise SystemExit(f"Qt's {application.platformName()} platform has no screen")
surface, context = QOffscreenSurface(), QOpenGLContext()
surface.create()
if not (context.create() and context.makeCurrent(surface)):
    raise SystemExit("there is no OpenGL")
"""


def why_no_viewer() -> str | None:
    """None where a viewer can open."""
    try:
        probe = subprocess.run(
            [sys.executable, "-c", _PROBE],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        return "the display does not answer"
    if probe.returncode == 0:
        return None
    if probe.returncode == -signal.SIGABRT:
        return "Qt found no display that it can use"
    return (probe.stderr.strip().splitlines() or ["Qt could not start"])[-1]

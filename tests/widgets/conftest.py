"""A real viewer, and a user's hands."""

import threading

import numpy as np
import pytest
from npe2 import PluginManager

PLUGIN = "napari-robust-templates"
PATIENCE = 300_000  # milliseconds; the first fit may have to compile


class User:
    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot, self.widgets = viewer, qtbot, []

    def open(self, name="Fit Template"):
        widget = self.viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]
        self.widgets.append(widget)
        return widget

    def wait(self):
        """Until no widget has anything left to do."""
        from qtpy.compat import isalive
        from qtpy.QtCore import QTimer

        from napari_robust_templates.widgets.runner import Runner

        def busy(part):
            return not part.idle if isinstance(part, Runner) else part.isActive() and part.isSingleShot()

        def quiet():
            # Searching the widgets holds the GIL for long enough to halve a job's speed.
            if any(isalive(runner) and not runner.idle for runner in running):
                return False
            widgets = {*self.widgets, *self.viewer.window.dock_widgets.values()}
            found = (w.findChildren(kind) for w in widgets for kind in (Runner, QTimer))
            parts = [part for own in found for part in own if busy(part)]
            running[:] = [part for part in parts if isinstance(part, Runner)]
            return not parts

        running = []
        if quiet():
            return
        # With software OpenGL, painting every stage of a job costs more than the job. Its end is painted.
        window = next(iter(self.widgets or self.viewer.window.dock_widgets.values())).window()
        window.setUpdatesEnabled(False)
        self.until(quiet)
        window.setUpdatesEnabled(True)
        self.qtbot.wait(1)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)

    def drag(self, *path):
        """Press at the first world (y, x), move through the rest, and let go."""
        from qtpy.QtCore import QPoint, Qt
        from qtpy.QtWidgets import QOpenGLWidget

        self.qtbot.wait(50)  # for the canvas to take its final size
        canvas = max(self.widgets[0].window().findChildren(QOpenGLWidget), key=lambda child: child.width())
        camera, middle = self.viewer.scene.camera, np.array([canvas.height(), canvas.width()]) / 2
        pixels = np.rint((np.array(path) - camera.center[-2:]) * camera.zoom + middle).astype(int)
        points = [QPoint(x, y) for y, x in pixels.tolist()]
        self.qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points[1:]:
            self.qtbot.mouseMove(canvas, point)
            self.qtbot.wait(30)  # napari passes on only so many moves a second
        self.qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])

    def repeat(self, widget):
        """Run the widget's Python as the console would, and return its variables."""
        variables = {"viewer": self.viewer}
        exec(widget.script.text, variables)
        return variables


@pytest.fixture
def user(make_napari_viewer, qtbot):
    viewer = make_napari_viewer(show=True)
    if PLUGIN not in PluginManager.instance():
        PluginManager.instance().register(PLUGIN)
    viewer.window.resize(1200, 740)
    user = User(viewer, qtbot)
    yield user
    for widget in viewer.window.dock_widgets.values():
        widget.shut_down()
    user.wait()


class HeldImage:
    """An array that a worker cannot read until the test lets it, so that a job is surely mid-run."""

    def __init__(self, data):
        self.data, self.shape, self.dtype = data, data.shape, data.dtype
        self.ndim, self.size = data.ndim, data.size
        self.reached, self.released = threading.Event(), threading.Event()

    def __getitem__(self, key):
        if threading.current_thread() is not threading.main_thread():
            self.reached.set()
            self.released.wait()
        return self.data[key]


@pytest.fixture
def held(user):
    from skimage import data

    image = HeldImage(data.coins())
    yield image
    image.released.set()

"""From a press to its layers in a real viewer, and the longest that the window stops answering meanwhile."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

from napari_robust_templates.widgets.runner import Runner

from .scenes import make_scene
from .timing import duration

PLUGIN = "napari-robust-templates"


def _wait(press: Callable[[], Any], widgets: list[Any]) -> tuple[float, float]:
    """Seconds until every widget is idle, and the longest gap between ticks of the event loop."""
    loop, timer, ticks = QEventLoop(), QTimer(), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if all(runner.idle for widget in widgets for runner in widget.findChildren(Runner)):
            loop.quit()

    timer.timeout.connect(tick)
    press()
    timer.start(5)
    loop.exec()
    timer.stop()
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def rows() -> Iterator[dict[str, str]]:
    for ndim, radius in ((2, 30), (2, 300), (3, 12)):
        scene, viewer = make_scene("plain", ndim, 0, radius), napari.Viewer()
        viewer.add_image(scene.image)
        widgets = [viewer.window.add_plugin_dock_widget(PLUGIN, n)[1] for n in ("Fit Template", "Posterior")]
        fitter = widgets[0]
        _wait(partial(time.sleep, 0.1), widgets)  # the kernels load in the background
        first = _wait(partial(fitter.place, scene.centre, scene.radius), widgets)
        again, sample = _wait(fitter.fit, widgets), _wait(fitter.sample, widgets)
        drawn = [layer.metadata["result"] for layer in viewer.layers if "result" in layer.metadata]
        assert any(result.vertices.shape[1:] == (len(result.fit.vertices), ndim) for result in drawn)
        viewer.close()
        yield {
            "Object": f"radius {radius}, {ndim}-D",
            "Place and fit": duration(first[0]),
            "Fit again": duration(again[0]),
            "Sample": duration(sample[0]),
            "Longest pause": duration(max(first[1], again[1], sample[1])),
        }

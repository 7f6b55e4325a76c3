"""Regenerate images/matching.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

from pathlib import Path

import napari
from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer

PLUGIN = "napari-robust-templates"


def pause(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


viewer = napari.Viewer()
viewer.window.resize(1560, 840)
viewer.open_sample(PLUGIN, "points_2d")
match_dock, matcher = viewer.window.add_plugin_dock_widget(PLUGIN, "Match Points")
posterior_dock, sampler = viewer.window.add_plugin_dock_widget(PLUGIN, "Posterior", tabify=False)
match_dock.parent().splitDockWidget(match_dock, posterior_dock, Qt.Orientation.Horizontal)
for step in (matcher.match, matcher.sample):
    step()
    while matcher.busy or sampler.busy:
        pause(200)
viewer.reset_view()
pause(500)
pixels = viewer.screenshot(canvas_only=False, flash=False)
Image.fromarray(pixels).convert("RGB").save(Path(__file__).parent / "images" / "matching.png", optimize=True)
viewer.close()

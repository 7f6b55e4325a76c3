"""Regenerate images/screenshot.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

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
(image,) = viewer.open_sample(PLUGIN, "crawling_cell")
viewer.dims.current_step = (5, 0, 0, 0)
image.contrast_limits = (0, 90)
viewer.canvas.overlays.scale_bar.visible = True
fit_dock, fitter = viewer.window.add_plugin_dock_widget(PLUGIN, "Fit Template")
posterior_dock, sampler = viewer.window.add_plugin_dock_widget(PLUGIN, "Posterior", tabify=False)
fit_dock.parent().splitDockWidget(fit_dock, posterior_dock, Qt.Orientation.Horizontal)
fitter.image.channels[1].setChecked(False)
fitter.place((20.5, 22.5), 7.5)
fitter.sample()
while fitter.busy or sampler.busy:
    pause(200)
viewer.scene.camera.center, viewer.scene.camera.zoom = (18.5, 23.2), 19
pause(500)
pixels = viewer.screenshot(canvas_only=False, flash=False)
Image.fromarray(pixels).convert("RGB").save(
    Path(__file__).parent / "images" / "screenshot.png", optimize=True
)
viewer.close()

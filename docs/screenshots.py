"""What the screenshot scripts share."""

from pathlib import Path
from typing import Any

from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer

PLUGIN = "napari-robust-templates"


def beside_posterior(viewer: Any, name: str) -> tuple[Any, Any]:
    """Open this widget and the Posterior widget, side by side."""
    viewer.window.resize(1560, 840)
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    posterior_dock, sampler = viewer.window.add_plugin_dock_widget(PLUGIN, "Posterior", tabify=False)
    dock.parent().splitDockWidget(dock, posterior_dock, Qt.Orientation.Horizontal)
    return widget, sampler


def pause(milliseconds: int) -> None:
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_for(*widgets: Any) -> None:
    while any(widget.busy for widget in widgets):
        pause(200)


def save(viewer: Any, name: str) -> None:
    pause(500)
    pixels = viewer.screenshot(canvas_only=False, flash=False)
    Image.fromarray(pixels).convert("RGB").save(Path(__file__).parent / "images" / name, optimize=True)

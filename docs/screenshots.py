"""What the screenshot scripts share."""

from pathlib import Path
from typing import Any

from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer

PLUGIN = "napari-robust-templates"


def side_by_side(viewer: Any, name: str, other: str = "Posterior") -> tuple[Any, Any]:
    viewer.window.resize(1560, 840)
    dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)
    other_dock, other_widget = viewer.window.add_plugin_dock_widget(PLUGIN, other, tabify=False)
    dock.parent().splitDockWidget(dock, other_dock, Qt.Orientation.Horizontal)
    return widget, other_widget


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

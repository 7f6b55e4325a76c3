"""Regenerate the screenshots in images/: all of them, or those that are named.

With no display: xvfb-run -s "-screen 0 1600x1000x24" python docs/screenshots.py [name ...]
"""

import argparse
from pathlib import Path
from typing import Any

import napari
from PIL import Image
from qtpy.QtCore import QEventLoop, Qt, QTimer

import napari_robust_templates as rt
from napari_robust_templates.widgets.region_tables import IMAGE

PLUGIN = "napari-robust-templates"


def docked(viewer: Any, name: str, window: tuple[int, int]) -> Any:
    viewer.window.resize(*window)
    return viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]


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


def outline(viewer: Any) -> None:
    (image,) = viewer.open_sample(PLUGIN, "crawling_cell")
    viewer.dims.current_step = (5, 0, 0, 0)
    image.contrast_limits = (0, 90)
    viewer.canvas.overlays.scale_bar.visible = True
    fitter, sampler = side_by_side(viewer, "Fit Template")
    fitter.image.channels[1].setChecked(False)
    fitter.place((20.5, 22.5), 7.5)
    fitter.sample()
    wait_for(fitter, sampler)
    viewer.scene.camera.center, viewer.scene.camera.zoom = (18.5, 23.2), 19


def objects(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "growing_colony")
    viewer.dims.set_current_step(0, 0)
    modes = docked(viewer, "Fit Template", (1280, 840)).mode
    modes.value = "follow"
    modes.page.start()
    wait_for(modes.page)
    modes.page.objects.list.go_to(0)
    pause(200)
    viewer.reset_view()


def training(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "traced_hands")
    viewer.layers["tracings"].contour = 1
    trainer = docked(viewer, "Train Model", (1400, 840))
    trainer.train()
    wait_for(trainer)
    trainer.draws_button.click()
    trainer.show_example(4)
    trainer.say_state()
    viewer.reset_view()


def regions(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "blurred_fibres")
    widget = docked(viewer, "Segment Regions", (1400, 800))
    for step in (widget.segment, widget.sample):
        step()
        wait_for(widget)
    widget.tables.setCurrentIndex(IMAGE)
    pause(1000)  # for the tables, which are measured apart
    viewer.reset_view()


def matching(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "points_2d")
    matcher, sampler = side_by_side(viewer, "Match Points")
    for step in (matcher.match, matcher.sample):
        step()
        wait_for(matcher, sampler)
    viewer.reset_view()


def tagging(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "tagged_cine")
    heart = rt.samples.tagged_heart()
    tracker, plots = side_by_side(viewer, "Track Tags", "Strain Plots")
    tracker.inputs.insertion.layer = viewer.add_points(
        [heart.rv_insertion], name="RV insertion", units=("mm", "mm"), size=4, face_color="#ffb347"
    )
    tracker.track()
    for _ in range(2):  # the plots start once the tracks are shown
        wait_for(tracker, plots)
        pause(1000)
    viewer.dims.set_current_step(0, 7)
    viewer.scene.camera.center, viewer.scene.camera.zoom = tuple(heart.centre), 5.5


def groups(viewer: Any) -> None:
    viewer.open_sample(PLUGIN, "deformed_cells")
    widget = docked(viewer, "Register Group", (1400, 900))
    widget.register()
    wait_for(widget)
    while widget.summary is None:  # the table is measured apart
        pause(200)
    widget.show_view("grids")
    widget.table.go_to(2)
    viewer.reset_view()


SCENES = {"screenshot": outline} | {
    scene.__name__: scene for scene in (objects, training, regions, matching, tagging, groups)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(SCENES))
    for name in parser.parse_args().names or SCENES:
        viewer = napari.Viewer()
        SCENES[name](viewer)
        pause(500)
        pixels = viewer.screenshot(canvas_only=False, flash=False)
        path = Path(__file__).parent / "images" / f"{name}.png"
        Image.fromarray(pixels).convert("RGB").save(path, optimize=True)
        viewer.close()


if __name__ == "__main__":
    main()

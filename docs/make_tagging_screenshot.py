"""Regenerate images/tagging.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, pause, save, side_by_side, wait_for

import napari_robust_templates as rt

viewer = napari.Viewer()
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
save(viewer, "tagging.png")
viewer.close()

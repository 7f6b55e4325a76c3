"""Regenerate images/screenshot.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, save, side_by_side, wait_for

viewer = napari.Viewer()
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
save(viewer, "screenshot.png")
viewer.close()

"""Regenerate images/objects.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, pause, save, wait_for

viewer = napari.Viewer()
viewer.window.resize(1280, 840)
viewer.open_sample(PLUGIN, "growing_colony")
viewer.dims.set_current_step(0, 0)
modes = viewer.window.add_plugin_dock_widget(PLUGIN, "Fit Template")[1].mode
modes.value = "follow"
modes.page.start()
wait_for(modes.page)
modes.page.objects.list.go_to(0)
pause(200)
viewer.reset_view()
save(viewer, "objects.png")
viewer.close()

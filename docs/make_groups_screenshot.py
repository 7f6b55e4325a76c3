"""Regenerate images/groups.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, pause, save, wait_for

viewer = napari.Viewer()
viewer.window.resize(1400, 900)
viewer.open_sample(PLUGIN, "deformed_cells")
widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Register Group")[1]
widget.register()
wait_for(widget)
while widget.summary is None:  # the table is measured apart
    pause(200)
widget.show_view("grids")
widget.table.go_to(2)
viewer.reset_view()
save(viewer, "groups.png")
viewer.close()

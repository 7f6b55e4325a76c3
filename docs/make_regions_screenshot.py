"""Regenerate images/regions.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, pause, save, wait_for

from napari_robust_templates.widgets.region_tables import IMAGE

viewer = napari.Viewer()
viewer.window.resize(1400, 800)
viewer.open_sample(PLUGIN, "blurred_fibres")
widget = viewer.window.add_plugin_dock_widget(PLUGIN, "Segment Regions")[1]
for step in (widget.segment, widget.sample):
    step()
    wait_for(widget)
widget.tables.setCurrentIndex(IMAGE)
pause(1000)  # for the tables, which are measured apart
viewer.reset_view()
save(viewer, "regions.png")
viewer.close()

"""Regenerate images/training.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, save, wait_for

viewer = napari.Viewer()
viewer.window.resize(1400, 840)
viewer.open_sample(PLUGIN, "traced_hands")
viewer.layers["tracings"].contour = 1
_, trainer = viewer.window.add_plugin_dock_widget(PLUGIN, "Train Model")
trainer.train()
wait_for(trainer)
trainer.draws_button.click()
trainer.show_example(4)
trainer.say_state()
viewer.reset_view()
save(viewer, "training.png")
viewer.close()

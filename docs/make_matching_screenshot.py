"""Regenerate images/matching.png. With no display, run it under xvfb-run -s "-screen 0 1600x1000x24"."""

import napari
from screenshots import PLUGIN, save, side_by_side, wait_for

viewer = napari.Viewer()
viewer.open_sample(PLUGIN, "points_2d")
matcher, sampler = side_by_side(viewer, "Match Points")
for step in (matcher.match, matcher.sample):
    step()
    wait_for(matcher, sampler)
viewer.reset_view()
save(viewer, "matching.png")
viewer.close()

"""Lines in space that go with a fit: a tube's centre line, and the band round a curve in 3-D."""

import numpy as np

from ..core.errors import Array
from ..posterior.summaries import ellipse_axes
from ..shapes.meshing import distances_along
from ..shapes.tube import spline_weights
from .display import LayerData, Tag
from .ellipses import rings
from .meshes import line_width, paths
from .overlay import Overlay

_STEPS = 8  # between two of a path's points
_MOST_RINGS = 60


def centre_line_layer(overlay: Overlay, path: Array) -> LayerData:
    along = distances_along(path)
    line = spline_weights(along)(np.linspace(0, along[-1], _STEPS * len(path))) @ path
    style = {"edge_color": "#35a0ff", "opacity": 1.0, "blending": "translucent_no_depth"}  # through the wall
    return paths(overlay, line, Tag("centre line"), line_width(overlay, path), **style)


def hoop_layer(
    overlay: Overlay, curve: Array, cells: Array, covariances: Array, level: float, colour: str
) -> LayerData:
    """Rings across a curve in 3-D. It passes through each with probability `level`."""
    metric, tangents = overlay.grid.metric, np.zeros(curve.shape)
    np.add.at(tangents, cells, np.diff((curve @ metric)[cells], axis=1))
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-300
    across = metric @ (np.eye(3) - tangents[:, :, None] * tangents[:, None])
    axes = ellipse_axes(across.mT @ covariances @ across, level, 2) @ np.linalg.inv(metric)
    shown = slice(None, None, len(curve) // _MOST_RINGS + 1)
    width, tag = 0.4 * line_width(overlay, curve), Tag("region bounds")
    return paths(overlay, rings(curve[shown], axes[shown]), tag, width, edge_color=colour, opacity=0.9)

"""Fitted landmarks as points, with their credible ellipses."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array
from ..posterior.summaries import ellipse_axes
from .colouring import Colouring
from .display import LayerData, Tag
from .ellipses import ELLIPSE_COLOUR, rings
from .meshes import DOT, dots, line_width, paths
from .overlay import Overlay

_MOST_LABELLED = 100


def landmark_layer(
    overlay: Overlay, points: Array, names: Sequence[str], colouring: Colouring, tag: Tag
) -> LayerData:
    width, ndim = line_width(overlay, points), overlay.grid.ndim
    # In a slice a marker must not hide its ellipse; in a volume it must be found.
    size, style = DOT * width * (0.6 if ndim == 2 else 2), colouring.style("face")
    shift = overlay.points(np.full(ndim, -1.0)) - overlay.points(np.zeros(ndim))
    shift[: len(shift) - 2] = 0
    text = {
        "string": "{label}",
        "size": 8,
        "color": ELLIPSE_COLOUR,
        "translation": shift * (size + 3 * width),
    }
    numbers = np.arange(len(points))
    settings: dict[str, Any] = {
        "features": {"landmark": numbers, "label": names or numbers.astype(str), **colouring.features},
        "text": text | {"visible": len(points) <= _MOST_LABELLED},
    }
    tag = replace(tag, unit=colouring.unit, follows=(*style, "text"))
    return dots(overlay, points[None], tag, size, **settings, **style)


def ellipse_layer(overlay: Overlay, points: Array, covariances: Array, level: float) -> LayerData:
    """Each holds its own landmark with probability `level`. An ellipsoid is drawn as three rings."""
    tag = Tag("ellipses", ndisplay=3 if overlay.grid.ndim == 3 else None)
    drawn, width = rings(points, ellipse_axes(covariances, level)), 0.4 * line_width(overlay, points)
    return paths(overlay, drawn, tag, width, edge_color=ELLIPSE_COLOUR, opacity=0.9)

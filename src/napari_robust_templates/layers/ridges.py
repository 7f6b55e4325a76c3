"""Where an outline bends most: points on a curve, curves on a surface, and bars for their spread."""

from typing import Any

import numpy as np

from ..core.errors import Array
from ..shapes.mesh import lift, vertex_geometry
from .display import LayerData, Tag
from .meshes import DOT, dots, line_width, paths
from .overlay import Overlay

_COLOURS = {"ridge": (1, 0.1, 0.1, 1), "valley": (0.1, 0.4, 1, 1)}
_FEATURES = ["curve", "kind", "curvature", "strength", "share", "sd"]


def ridge_layers(overlay: Overlay, result: Any, outline: Array, level: float) -> list[LayerData]:
    """No layers, if it has no ridges."""
    from scipy.spatial import KDTree

    grid, table, width = overlay.grid, result.ridges(), line_width(overlay, outline)
    if not len(table):
        return []
    points, features = table[list("zyx"[-grid.ndim :])].to_numpy(), table.filter(_FEATURES)
    colours = np.array([_COLOURS[kind] for kind in table["kind"]], float)
    if result.cells.shape[1] < grid.ndim:  # a curve in 3-D has no side to put a bar on
        return [_markers(overlay, points, width, features, colours)]
    true, to_world = outline @ grid.metric, np.linalg.inv(grid.metric)
    normals = vertex_geometry(lift(true), result.cells).normals[KDTree(true).query(points @ grid.metric)[1]]
    if grid.ndim == 2:
        rows, along, tag = np.arange(len(points)), np.array([1.0, 0, 0]), Tag("ridge spread")
        layers = [_markers(overlay, points, width, features, colours)]
    else:
        points = points + width * grid.spacing.min() * normals @ to_world  # clear of the surface
        rows, tag = np.flatnonzero(np.diff(table["curve"]) == 0), Tag("ridge spread", ndisplay=3)
        ends = np.stack([points[rows], points[rows + 1]], 1)
        along = (ends[:, 1] - ends[:, 0]) @ grid.metric
        style = {"features": features.iloc[rows].reset_index(drop=True), "edge_color": colours[rows]}
        layers = [paths(overlay, ends, Tag("ridges"), 1.5 * width, opacity=1.0, **style)]
    if "sd" in table:
        across = np.cross(normals[rows], along)[:, -grid.ndim :]
        across *= (_reach(level) * np.nan_to_num(table["sd"].to_numpy()[rows]) / _lengths(across))[:, None]
        bars = points[rows, None] + np.array([[-1], [1]]) * (across @ to_world)[:, None]
        thickness = width * (1.5 if grid.ndim == 2 else 0.4)
        layers.insert(0, paths(overlay, bars, tag, thickness, edge_color=colours[rows], opacity=0.7))
    return layers


def _markers(overlay: Overlay, points: Array, width: float, features: Any, colours: Array) -> LayerData:
    tag = Tag("ridges", follows=("face_color",))
    return dots(overlay, points[None], tag, DOT * width, features=features, face_color=colours)


def _lengths(vectors: Array) -> Array:
    return np.asarray(np.linalg.norm(vectors, axis=1) + 1e-300)


def _reach(level: float) -> float:
    """The standard deviations that an interval at `level` spans on each side."""
    from scipy.special import ndtri

    return float(ndtri((1 + level) / 2))

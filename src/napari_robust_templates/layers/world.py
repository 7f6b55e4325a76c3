"""Points and lines in world coordinates, thinned to what napari draws briskly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array
from .display import LayerData, Tag, tagged

MOST_SHOWN = 20_000
ON_ANY_CANVAS = "#8a6bff"  # points may have no image under them, and the light theme's canvas is white

_GRID = {2: (13, 37), 3: (4, 16)}  # lines along a side, and vertices along a line


def thinned(rows: Array, most: int = MOST_SHOWN) -> Array:
    """At most `most` of the rows, and the same ones each time. A stride would make stripes on a lattice."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def grid_over(points: Array) -> Array:
    """(lines, vertices, ndim): a square grid that just covers the points."""
    ndim = points.shape[1]
    across, along = (np.linspace(0, 1, count) for count in _GRID[ndim])
    lines = np.stack(np.meshgrid(*[across] * (ndim - 1), along, indexing="ij"), -1).reshape(
        -1, len(along), ndim
    )
    unit = np.concatenate([np.roll(lines, axis, -1) for axis in range(ndim)])
    return np.asarray(points.min(0) + unit * np.ptp(points, axis=0))


def frame_placement(basis: Array, origin: Array, units: tuple[str, ...]) -> dict[str, Any]:
    """Keyword arguments for a layer whose world = data @ basis + origin."""
    ndim = len(origin)
    scale, translate, affine = np.diag(basis).copy(), origin.copy(), np.eye(ndim + 1)
    if np.count_nonzero(basis - np.diag(scale)):
        scale, translate, affine[:-1, :-1], affine[:-1, -1] = np.ones(ndim), np.zeros(ndim), basis.T, origin
    return {
        "scale": scale,
        "translate": translate,
        "rotate": np.eye(ndim),
        "shear": np.zeros(ndim * (ndim - 1) // 2),
        "affine": affine,
        "units": tuple("pixel" if unit == "unit" else unit for unit in units),
        "axis_labels": tuple(map(str, range(-ndim, 0))),
    }


@dataclass(frozen=True)
class World:
    """Makes layers whose data are world coordinates. With `slider`, an axis of draws comes first."""

    ndim: int
    unit: str
    size: float  # of a marker
    slider: bool = False

    @classmethod
    def around(cls, points: Array, unit: str) -> World:
        """With markers that suit the spacing of these points."""
        ndim, extent = points.shape[1], float(np.ptp(points, axis=0).max())
        spacing = extent / len(points) ** (1 / ndim)
        return cls(ndim, unit, min(spacing / 4, extent / 60))

    def on_slider(self) -> World:
        return replace(self, slider=True)

    def placement(self) -> dict[str, Any]:
        ndim = self.ndim + self.slider
        units = ("pixel",) * self.slider + (self.unit,) * self.ndim
        placement = frame_placement(np.eye(ndim), np.zeros(ndim), units)
        if self.slider:
            placement["axis_labels"] = ("draw", *placement["axis_labels"][1:])
        return placement

    def points(self, points: Array, tag: Tag, colour: str, size: Any = 1.0, **settings: Any) -> LayerData:
        """`size` is a multiple of the usual."""
        style = {"size": size * self.size, "face_color": colour, "border_color": "transparent"}
        return tagged(np.array(points), "points", tag, **style | settings, **self.placement())

    def rings(self, points: Array, tag: Tag, colour: str, size: Any, **settings: Any) -> LayerData:
        return self.points(points, tag, "transparent", size, border_color=colour, **settings)

    def paths(self, paths: Array, tag: Tag, colour: str, width: float, **settings: Any) -> LayerData:
        """(count, ..., vertices, ndim) lines. On a slider, each of the `count` has its own position."""
        if self.slider:
            draw = np.indices(paths.shape[:-1])[0]
            paths = np.concatenate([draw[..., None], paths], -1)
        data = np.stack([paths[..., :-1, :], np.diff(paths, axis=-2)], -2).reshape(-1, 2, paths.shape[-1])
        style = {"edge_color": colour, "edge_width": width * self.size, "vector_style": "line", "opacity": 1}
        return tagged(data, "vectors", tag, **style | settings, **self.placement())

"""Lay a new layer over the image that a result came from: same axes, same transform, same slice."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.images import shear_matrix

CHANNEL_LABELS = ("c", "ch", "channel", "channels")
TIME_LABELS = ("t", "time", "frame")
_PLACE_NAMES = dict.fromkeys(TIME_LABELS, "frame") | {"z": "slice"}
_CHANNEL_DEPTH = 128  # one step this deep covers every channel, and leaves the slider's range as it is


@dataclass(frozen=True)
class Overlay:
    """Data coordinates are the image's pixel indices. With `slider`, an axis of draws comes first.

    With `time_axis`, the result lies in every frame, and `grid` is that of the first.
    """

    grid: Grid
    channel_axis: int | None = None
    slider: bool = False
    time_axis: int | None = None

    def on_slider(self) -> Overlay:
        return replace(self, slider=True)

    @cached_property
    def _position(self) -> tuple[int | None, ...]:
        # napari takes an array's trailing axis for colours, which are not an axis of the layer.
        position = self.grid.position
        last = max(self.grid.axes[-1], self.time_axis or 0)
        return position if self.grid.placement else position[: last + 1]

    @cached_property
    def channel_axes(self) -> list[int]:
        labels = (self.grid.placement or {}).get("axis_labels", ())
        named = [axis for axis, label in enumerate(labels) if label.lower() in CHANNEL_LABELS]
        if self.channel_axis is not None:
            named = [self.channel_axis % len(self.grid.position)]
        return [axis for axis in named if axis < len(self._position) and axis not in self.grid.axes]

    @property
    def spatial_axes(self) -> tuple[int, ...]:
        """Counted from the end, where the axes of all of a viewer's layers line up."""
        return tuple(axis - len(self._position) for axis in self.grid.axes)

    @property
    def place(self) -> dict[str, int]:
        """The index of the fitted plane along each other axis: "frame", "slice", or else as in "axis_0"."""
        labels = dict(enumerate((self.grid.placement or {}).get("axis_labels", ())))
        return {
            _PLACE_NAMES.get(labels.get(axis, "").lower(), f"axis_{axis}"): index
            for axis, index in enumerate(self._position)
            if index is not None and axis not in (*self.channel_axes, self.time_axis)
        }

    @property
    def fixed_axes(self) -> list[int]:
        """Those along which the result lies in one plane."""
        spanned = (*self.grid.axes, *self.channel_axes, self.time_axis)
        return [axis for axis in range(len(self._position)) if axis not in spanned]

    def points(self, index: Array, draw: Any = 0, frame: Any = 0) -> Array:
        """(..., spatial axes) pixel indices as the layer's coordinates."""
        full = np.empty((*index.shape[:-1], self.slider + len(self._position)))
        full[..., 0] = draw
        own = full[..., int(self.slider) :]
        own[...] = [place or 0 for place in self._position]
        own[..., self.channel_axes] = 0
        own[..., self.grid.axes] = index
        if self.time_axis is not None:
            own[..., self.time_axis] = frame
        return full

    def in_plane(self, points: Array) -> Array:
        """The world coordinates of those of a layer's `points` that lie in the fitted frame or slice."""
        away = np.delete(points - self.points(np.zeros(self.grid.ndim)), self.grid.axes, 1)
        return self.grid.to_world(points[(abs(away) <= 0.5).all(1)][:, self.grid.axes])

    def raster(self, crop: Array, corner: Array) -> tuple[Array, dict[str, Any]]:
        """The data and the placement of an image whose first pixel has the index `corner`."""
        placement = self.placement()
        shear = shear_matrix(placement["shear"], len(self._position))
        shift = placement["rotate"] @ shear @ (placement["scale"] * self.points(corner))
        others = tuple(axis for axis in range(len(shear)) if axis not in (*self.grid.axes, self.time_axis))
        return np.expand_dims(crop, others), placement | {"translate": placement["translate"] + shift}

    def placement(self) -> dict[str, Any]:
        """Keyword arguments for a layer. Each call gives new arrays, which no two layers share."""
        ndim = len(self._position)
        placement: dict[str, Any] = {
            "scale": np.ones(ndim),
            "translate": np.zeros(ndim),
            "rotate": np.eye(ndim),
            "shear": np.zeros(ndim * (ndim - 1) // 2),
            "affine": np.eye(ndim + 1),
            "units": ("pixel",) * ndim,
            "axis_labels": tuple(map(str, range(-ndim, 0))),
        }
        if self.grid.placement is None:
            placement["scale"][list(self.grid.axes)] = np.diag(self.grid.basis)
            placement["translate"][list(self.grid.axes)] = self.grid.origin
            if self.grid.unit != "unit":  # a fit to points, which has its model's
                placement["units"] = (self.grid.unit,) * ndim
        else:
            placement |= {k: v if isinstance(v, tuple) else v.copy() for k, v in self.grid.placement.items()}
        placement["scale"][self.channel_axes] *= _CHANNEL_DEPTH
        return _with_slider(placement) if self.slider else placement


def place_of(result: Any, channel_axis: int | None = None) -> dict[str, int]:
    """Where in its image a result lies; see `Overlay.place`. Tracks and ventricles lie in every frame."""
    if not hasattr(result, "grid") or hasattr(result, "tracks") or hasattr(result, "end_diastole"):
        return {}
    return Overlay(result.grid, channel_axis, time_axis=getattr(result, "time_axis", None)).place


def _with_slider(placement: dict[str, Any]) -> dict[str, Any]:
    def padded(matrix: Array) -> Array:
        larger = np.eye(len(matrix) + 1)
        larger[1:, 1:] = matrix
        return larger

    shear = placement["shear"]
    return {
        "scale": np.r_[1, placement["scale"]],
        "translate": np.r_[0, placement["translate"]],
        "rotate": padded(placement["rotate"]),
        "shear": padded(shear) if shear.ndim == 2 else np.r_[0 * placement["scale"], shear],
        "affine": padded(placement["affine"]),
        "units": ("pixel", *placement["units"]),
        "axis_labels": ("draw", *placement["axis_labels"]),
    }

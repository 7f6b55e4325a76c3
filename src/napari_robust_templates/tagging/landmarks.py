"""Points that the user gives: landmarks, pins, and places at which to measure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.grid import Grid
from ..core.images import is_layer, layer_frame, unit_ratios
from .inputs import Cine

_FARTHEST = 1e9  # pixels from the image


def world_ratios(layer: Any, grid: Grid | None) -> Array:
    """(2,) how many of the image's units make one of a layer's, along the rows and the columns."""
    if grid is None or grid.placement is None:
        return np.ones(2)
    return unit_ratios(layer.units[-2:], grid.placement["units"][-2:])


def plane_points(value: Any, name: str, grid: Grid | None = None) -> Array:
    """(..., 2) world coordinates within the image plane, from an array or a Points layer."""
    if is_layer(value):
        if not hasattr(value, "symbol"):
            raise InputError(f"{name} must be coordinates or a Points layer; got {type(value).__name__}.")
        basis, origin = layer_frame(value)
        points = (finite_array(value.data, name) @ basis + origin)[..., -2:] * world_ratios(value, grid)
    else:
        points = finite_array(value, name)
    if points.shape[-1:] != (2,):
        raise InputError(f"{name} must have two coordinates each, row and column; got shape {points.shape}.")
    if grid is not None and (abs(points - grid.origin) > _FARTHEST * abs(grid.basis).max()).any():
        raise InputError(f"{name} must lie within {_FARTHEST:g} pixels of the image.")
    return np.asarray(points)


def landmarks_of(value: Any, cine: Cine, name: str, most: int) -> Sequence[Array | None]:
    """Each slice's (k, 2) world points, k up to `most`. Slices without their own take the nearest's."""
    if value is None:
        return [None] * cine.slices
    grid = cine.grid(0)
    points = plane_points(value, name, grid)
    owners = cine.slices_of(value) if is_layer(value) and len(points) else None
    if owners is not None:
        groups = [points[owners == owners[abs(owners - k).argmin()]] for k in range(cine.slices)]
    elif cine.stacked and (points.ndim == 3 or (points.ndim == 2 and len(points) == cine.slices > most)):
        groups = [group.reshape(-1, 2) for group in points]
    else:
        groups = [points.reshape(-1, 2)] * cine.slices
    if len(groups) != cine.slices or not all(1 <= len(group) <= most for group in groups):
        many = "one point" if most == 1 else f"1 to {most} points"
        raise InputError(f"{name} must be {many}; or, for a stack, that for each slice, as (slices, k, 2).")
    for number, group in enumerate(groups):
        check_inside(group, cine.grid(number), name)
    return groups


def check_inside(points: Array, grid: Grid, name: str) -> None:
    index = grid.to_index(points)
    if ((index < -0.5) | (index > np.subtract(grid.shape, 0.5))).any():
        raise InputError(f"{name}: a position lies outside the image. Give world coordinates, not indices.")


def checked_pins(pinned: Any, cine: Cine) -> list[Array]:
    """Each slice's (k, 4) rows of quad, frame and position."""
    columns = 4 + cine.stacked
    pins = finite_array([] if pinned is None else pinned, "pinned")
    pins = pins.reshape(-1, columns) if not pins.size or pins.shape == (columns,) else pins
    if pins.shape[1:] != (columns,) or (pins[:, :-2] % 1).any() or (pins[:, :-2] < 0).any():
        rows = "(slice, quad, frame, row, column)" if cine.stacked else "(quad, frame, row, column)"
        raise InputError(f"pinned must be rows of {rows}, whose numbers are whole and count from 0.")
    if (pins[:, -3] >= cine.frames).any() or (cine.stacked and (pins[:, 0] >= cine.slices).any()):
        raise InputError(
            f"pinned: the cine has {cine.frames} frames and {cine.slices} slices, counted from 0."
        )
    groups = [pins[pins[:, 0] == number, 1:] if cine.stacked else pins for number in range(cine.slices)]
    for number, group in enumerate(groups):
        check_inside(group[:, 2:], cine.grid(number), "pinned")
    return groups

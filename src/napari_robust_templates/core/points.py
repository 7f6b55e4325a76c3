"""Points from an array, a table or a Points layer, which is known by duck typing."""

from typing import Any

import numpy as np

from .errors import Array, InputError, check_size, claimed_shape, finite_array
from .images import is_layer, layer_frame, unit_ratios

MOST_POINTS = 5_000_000


def read_points(value: Any, name: str, widths: tuple[int, ...] = (2, 3)) -> tuple[Array, str]:
    """(n, one of `widths`) points, in a layer's world coordinates, and their unit."""
    if is_layer(value) and not hasattr(value, "symbol"):
        raise InputError(f"{name} must be points or a Points layer; got {type(value).__name__}.")
    data = value.data if is_layer(value) else value
    check_size(claimed_shape(data)[:1], MOST_POINTS, name, "points")
    if text := [column for column in getattr(data, "columns", ()) if not _numeric(data[column])]:
        raise InputError(f"{name} must hold only coordinates; leave out the columns {text}.")
    points, unit = finite_array(data, name), "unit"
    if not points.size:
        raise InputError(f"{name} is empty: it has no points.")
    if points.ndim != 2 or points.shape[1] not in widths:
        shapes = " or ".join(f"(n, {width})" for width in widths)
        raise InputError(f"{name} must be {shapes}, one row for each point; got shape {points.shape}.")
    if is_layer(value):
        basis, origin = layer_frame(value)
        points, unit = points @ basis + origin, str(value.units[-1])
        if not np.allclose(unit_ratios(value.units, [value.units[-1]] * len(basis)), 1):
            raise InputError(f"{name}: the layer's axes have different units; give them all the same one.")
    if not np.ptp(points, axis=0).any():
        raise InputError(f"{name}: all its points lie in one place.")
    return points, unit


def _numeric(column: Any) -> bool:
    try:
        np.asarray(column, float)
    except TypeError, ValueError:
        return False
    return True

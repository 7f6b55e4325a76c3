"""A match's `directions` and `covariances`, from layers, in world coordinates."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.images import layer_frame


def directions_of(points: Any, vectors: Any) -> Array:
    """From a Vectors layer that has a vector through each point of a Points layer, in the same order."""
    if vectors.data.shape != (len(points.data), 2, points.ndim):
        raise InputError(
            f"{vectors.name!r} must have a {points.ndim}-D vector for each of the {len(points.data)} points "
            f"of {points.name!r}; it has {len(vectors.data)}, in {vectors.ndim}-D."
        )
    (basis, origin), (own_basis, own_origin) = layer_frame(vectors), layer_frame(points)
    directions = vectors.data[:, 1] @ basis
    if (zero := ~directions.any(1)).any():
        raise InputError(f"Vector {zero.argmax()} of {vectors.name!r} has no length, and so no direction.")
    gaps = vectors.data[:, 0] @ basis + origin - (points.data @ own_basis + own_origin)
    # Catches the other set's layer, or another order, which would spoil the match unnoticed.
    if (astray := np.linalg.norm(gaps, axis=1) > 1.01 * np.linalg.norm(directions, axis=1)).any():
        raise InputError(
            f"Vector {astray.argmax()} of {vectors.name!r} does not lie at that point of {points.name!r}."
        )
    return np.asarray(directions)


def covariances_of(points: Any, columns: list[str]) -> Array:
    """From feature columns, one for each axis, of standard deviations in the unit of the layer's data."""
    if len(columns) != points.ndim or not all(column in points.features for column in columns):
        raise InputError(f"Errors need a column of {points.name!r} for each of its {points.ndim} axes.")
    errors = finite_array(points.features[columns], f"The errors of {points.name!r}")
    if (errors < 0).any():
        raise InputError(f"The errors of {points.name!r} are standard deviations, so none may be negative.")
    axes = errors[:, :, None] * layer_frame(points)[0]
    return np.asarray(axes.mT @ axes)

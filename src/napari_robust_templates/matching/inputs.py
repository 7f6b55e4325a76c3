"""Check the arguments of a match."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.points import read_points
from .attributes import Extras

MOST_FEATURES = 32


def point_set(value: Any, name: str) -> tuple[Array, str]:
    """(n, ndim) points, in a layer's world coordinates, and their unit."""
    points, unit = read_points(value, name)
    if len(points) < points.shape[1] + 2:
        raise InputError(f"{name} has too few points: {len(points)}, and {points.shape[1] + 2} are needed.")
    return points, unit


def checked_extras(
    source: Array,
    target: Array,
    features: Any = None,
    directions: Any = None,
    covariances: Any = None,
    pinned: Any = None,
    forbidden: Any = None,
) -> Extras:
    if source.shape[1] != target.shape[1]:
        raise InputError(
            f"source is {source.shape[1]}-D but target is {target.shape[1]}-D; their dimensions must agree."
        )
    counts, ndim = (len(source), len(target)), source.shape[1]
    pins, bans = _pairs(pinned, counts, "pinned"), _pairs(forbidden, counts, "forbidden")
    if any(len(np.unique(side)) < len(pins) for side in pins.T):
        raise InputError("pinned: a point is pinned to two different partners.")
    if np.isin(pins @ [counts[1], 1], bans @ [counts[1], 1]).any():
        raise InputError("pinned: a pair is both pinned and forbidden.")
    return Extras(
        None if features is None else _features(*_both(features, counts, "features")),
        None if directions is None else _directions(_both(directions, counts, "directions"), ndim),
        None if covariances is None else _covariances(_both(covariances, counts, "covariances"), ndim),
        pins,
        bans,
    )


def _both(value: Any, counts: tuple[int, int], name: str) -> tuple[Array, Array]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise InputError(f"{name} must be a pair of arrays: (the source's, the target's).")
    ours, theirs = (finite_array(part, name) for part in value)
    if (ours.shape[:1], theirs.shape[:1]) != (counts[:1], counts[1:]):
        raise InputError(
            f"{name} must have one row for each point, {counts}; got shapes {ours.shape}, {theirs.shape}."
        )
    return ours, theirs


def _features(ours: Array, theirs: Array) -> tuple[Array, Array]:
    ours, theirs = ours.reshape(len(ours), -1), theirs.reshape(len(theirs), -1)
    if ours.shape[1] != theirs.shape[1] or not 1 <= ours.shape[1] <= MOST_FEATURES:
        raise InputError(
            f"features must have the same 1 to {MOST_FEATURES} columns; got {ours.shape}, {theirs.shape}."
        )
    return ours, theirs


def _directions(both: tuple[Array, Array], ndim: int) -> tuple[Array, Array]:
    if any(part.shape[1:] != (ndim,) or not part.any(1).all() for part in both):
        raise InputError(f"directions must be non-zero vectors of {ndim} coordinates.")
    ours, theirs = (part / np.linalg.norm(part, axis=1, keepdims=True) for part in both)
    return ours, theirs


def _covariances(both: tuple[Array, Array], ndim: int) -> tuple[Array, Array]:
    """From each point's variance, variance on each axis, or matrix."""
    if any(part.shape[1:] not in ((), (ndim,), (ndim, ndim)) for part in both):
        raise InputError(
            f"covariances must be (n,) or (n, {ndim}) variances, or (n, {ndim}, {ndim}) matrices."
        )
    ours, theirs = (x if x.ndim == 3 else x.reshape(len(x), 1, -1) * np.eye(ndim) for x in both)
    for matrices in (ours, theirs):
        slack = 1e-9 * abs(matrices).max()
        if abs(matrices - matrices.mT).max() > slack or np.linalg.eigvalsh(matrices).min() < -slack:
            raise InputError("covariances must be symmetric, with no negative variance.")
    return ours, theirs


def _pairs(value: Any, counts: tuple[int, int], name: str) -> Array:
    rows = finite_array([] if value is None else value, name)
    if rows.size and (rows.ndim > 2 or rows.shape[-1:] != (2,) or (rows % 1).any()):
        raise InputError(
            f"{name} must be (k, 2) whole numbers: a source row and a target row; got shape {rows.shape}."
        )
    rows = rows.reshape(-1, 2)
    if (rows < 0).any() or (rows >= counts).any():
        raise InputError(
            f"{name} names a row that does not exist; the sets have {counts[0]} and {counts[1]} points."
        )
    return np.unique(rows.astype(np.intp), axis=0)

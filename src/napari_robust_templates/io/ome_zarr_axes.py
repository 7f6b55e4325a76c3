"""What OME-Zarr's metadata says about each stored axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.core.units import MICRONS, SECONDS, unit_name
from napari_robust_templates.io.scan import Axis

_ORDER = ("t", "c", "z", "y", "x")
_ROLES = {"time": "t", "channel": "c"}


def calibrated_axes(pyramid: dict[str, Any], version: Any) -> list[Axis]:
    """Of the finest level, as stored. Lengths are in the unit of the last axis, and times in seconds."""
    described = pyramid.get("axes")
    if not described or not all(isinstance(axis, dict) for axis in described):
        raise InputError(f"its OME-Zarr version is {version or 'not stated'}; 0.4 and 0.5 can be read.")
    steps, starts = _placement(pyramid, len(described))
    units = [unit_name(axis.get("unit")) for axis in described]
    common = next((unit for unit in units[::-1] if unit in MICRONS), "")
    axes = []
    for label, unit, step, start in zip(_labels(described), units, steps, starts, strict=True):
        if label == "t" and unit in SECONDS:
            axes.append(Axis(label, step * SECONDS[unit], "s", start * SECONDS[unit]))
        elif label not in ("z", "y", "x"):
            axes.append(Axis(label))
        elif unit in MICRONS:
            ratio = MICRONS[unit] / MICRONS[common]
            axes.append(Axis(label, step * ratio, common, start * ratio))
        else:
            axes.append(Axis(label, step, start=start))
    return axes


def bare_axes(names: Sequence[Any] | None, ndim: int) -> list[Axis]:
    """Of an array with no OME metadata. Unless they are named, its last three are z, y and x."""
    labels = [str(name).lower() for name in names or ()]
    if not (len(set(labels)) == ndim and {"y", "x"} <= set(labels) <= set(_ORDER)):
        labels = [*(f"axis {k}" for k in range(ndim - 3)), *"zyx"[max(3 - ndim, 0) :]]
    return [Axis(label) for label in labels]


def shown_axes(axes: list[Axis], shape: tuple[int, ...]) -> list[int]:
    """Which stored axes make (t, c, z, y, x). Those of length one are left out, as in other formats."""
    labels = [axis.label for axis in axes]
    if not {"y", "x"} <= set(labels) or len(set(labels)) < len(labels):
        raise InputError(f"its axes are {labels}; an image needs rows and columns, and each axis once.")
    kept = [k for k, label in enumerate(labels) if shape[k] > 1 or label in ("y", "x")]
    return sorted(kept, key=lambda k: _ORDER.index(labels[k]) if labels[k] in _ORDER else -1)


def _labels(described: list[dict[str, Any]]) -> list[str]:
    """An axis is known by its type. Names are free, so they only settle the order in space."""
    labels = [_ROLES.get(axis.get("type", ""), str(axis["name"]).lower()) for axis in described]
    space = [k for k, axis in enumerate(described) if axis.get("type") == "space"]
    usual = "zyx"[-len(space) :]
    if len(space) in (2, 3) and {labels[k] for k in space} != set(usual):
        for k, label in zip(space, usual, strict=True):
            labels[k] = label
    return labels


def _placement(pyramid: dict[str, Any], ndim: int) -> tuple[Array, Array]:
    """Steps and starts: the level's own transforms in turn, then those of the whole pyramid."""
    steps, starts = np.ones(ndim), np.zeros(ndim)
    for holder in (pyramid["datasets"][0], pyramid):
        for transform in holder.get("coordinateTransformations") or ():
            if (kind := transform["type"]) == "identity":
                continue
            if kind not in ("scale", "translation") or np.shape(transform.get(kind)) != (ndim,):
                raise InputError(f"its {kind!r} transform is not a scale or translation of {ndim} numbers.")
            values = np.array(transform[kind], float)
            steps, starts = (steps * values, starts * values) if kind == "scale" else (steps, starts + values)
    return steps, starts

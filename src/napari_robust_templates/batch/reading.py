"""Read a recipe's inputs, in the units that its lengths are in."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError, finite_array, positive_per_axis, whole_number
from ..core.images import shear_matrix
from ..core.units import MICRONS, length_ratio, unit_name
from ..io.images import read_image
from ..io.results import load
from ..io.scan import UNCALIBRATED, Scan


@dataclass(frozen=True, eq=False)
class LabelScan(Scan):
    selected_label = 1  # by which a Labels layer is known


def read_input(
    path: Path,
    like: Any = None,
    labels: bool = False,
    index: int | None = None,
    coordinates: str | None = None,
    unit: Any = None,
    spacing: Any = None,
    origin: Any = None,
    override: bool = False,
) -> Any:
    """An image, marks or a saved result. The other arguments are the keys of a recipe's `file` table."""
    from ..io import marks

    name = path.name.lower()
    index = None if index is None else whole_number(index, "index", 0)
    if name.endswith(".npz"):
        return load(path)
    if name.endswith(marks.SUFFIXES):
        found = marks.read_marks(path, like, coordinates=coordinates)
        if index is None and len(found) != 1:
            raise InputError(f"{path.name} holds {len(found)} sets of marks; choose one with index.")
        if (index or 0) >= len(found):
            raise InputError(f"index must be below {len(found)}, the sets in {path.name}; got {index}.")
        own = found[index or 0]
        if override and like is None and unit_name(own.units[-1]) in MICRONS:
            raise InputError(
                f"{path.name} is in {own.units[-1]}, not pixels, so it cannot be given a spacing."
            )
        return _marks_in_unit(own, unit, spacing, origin) if like is None else own
    scan = read_image(path, index)
    scan = _in_unit(scan, unit, spacing, origin, override) if like is None else _on(scan, like)
    return LabelScan(**{own.name: getattr(scan, own.name) for own in fields(Scan)}) if labels else scan


def _on(scan: Scan, image: Scan) -> Scan:
    """A mask lies on its image pixel for pixel, whatever calibration it was saved with."""
    if scan.to_scanner is not None and image.to_scanner is not None:
        ratio = length_ratio(scan.units[-1], image.units[-1])
        return _in_unit(scan, image.units[-1], None, None, False) if ratio != 1 else scan
    shape, ours = image.data.shape[: image.ndim], scan.data.shape[: scan.ndim]
    others = [(), (image.channel_axis,), (image.time_axis,), (image.channel_axis, image.time_axis)]
    choices = [[axis for axis in range(image.ndim) if axis not in lacking] for lacking in others]
    choices.append(list(range(image.ndim))[-scan.ndim :])
    axes = next((own for own in choices if tuple(shape[axis] for axis in own) == ours), None)
    if axes is None:
        raise InputError(f"{scan.name} has the shape {ours}, but its image has {shape}.")
    shear = shear_matrix(image.shear, image.ndim)
    own = {
        name: tuple(getattr(image, name)[axis] for axis in axes)
        for name in ("scale", "units", "translate", "axis_labels")
    }
    kept = np.ix_(axes, axes)
    return replace(scan, rotate=image.rotate[kept], shear=shear[kept][np.triu_indices(len(axes), 1)], **own)  # type: ignore[arg-type]


def _last(values: Sequence[Any], name: str, defaults: Sequence[Any]) -> tuple[Any, ...]:
    """`defaults`, one for each axis, with `values` in place of the last."""
    if len(values) > len(defaults):
        raise InputError(f"{name} has {len(values)} values, but the file has {len(defaults)} axes.")
    return (*defaults[: len(defaults) - len(values)], *values)


def _steps(spacing: Any, ndim: int) -> list[float]:
    """One number stands for `ndim` axes."""
    count = len(spacing) if isinstance(spacing, list | tuple) and spacing else ndim
    return list(positive_per_axis(1 if spacing is None else spacing, count, "spacing").tolist())


def _starts(origin: Any, ndim: int) -> tuple[float, ...]:
    if (starts := finite_array([] if origin is None else origin, "origin")).ndim != 1:
        raise InputError(f"origin must be a list of numbers; got {origin!r}.")
    return _last(starts.tolist(), "origin", [0.0] * ndim)


def _in_unit(scan: Scan, unit: Any, spacing: Any, origin: Any, override: bool) -> Scan:
    """A file's own calibration is converted to `unit`; `spacing` is for a file that has none."""
    if unit is None and spacing is None:
        return scan
    ndim, spatial = scan.ndim, [axis for axis, label in enumerate(scan.axis_labels) if label in "zyx"]
    units = [unit or "unit"] * len(spatial) if not isinstance(unit, list) else unit
    calibrated, wanted = unit_name(scan.units[-1]) in MICRONS, unit_name(units[-1])
    if calibrated and wanted in MICRONS and not override:
        lengths = [axis in spatial and unit_name(own) in MICRONS for axis, own in enumerate(scan.units)]
        ratios = np.array([length_ratio(own, wanted) for own in scan.units])
        names = tuple(units[-1] if length else own for length, own in zip(lengths, scan.units, strict=True))
        scale, translate = (tuple((ratios * own).tolist()) for own in (scan.scale, scan.translate))
        return replace(scan, scale=scale, translate=translate, units=names, stored_scale=scan.scale)
    if spacing is None and wanted != UNCALIBRATED:
        raise InputError(
            f"{scan.name} has no pixel size, but the recipe's lengths are in {wanted}. Give it a spacing."
        )
    steps = _steps(spacing, len(spatial))
    if not isinstance(unit, list):
        units = units[:1] * len(steps)
    plain_steps = [1.0 if axis in spatial else own for axis, own in enumerate(scan.scale)]
    plain_units = [UNCALIBRATED if axis in spatial else own for axis, own in enumerate(scan.units)]
    return replace(
        scan,
        scale=_last(steps, "spacing", plain_steps),
        units=_last(units, "unit", plain_units),
        translate=_starts(origin, ndim),
        rotate=np.eye(ndim),
        shear=np.zeros(len(scan.shear)),
        to_scanner=None,
        stored_scale=scan.scale if spacing is None else None,
    )


def _marks_in_unit(marks: Any, unit: Any, spacing: Any, origin: Any) -> Any:
    """As `_in_unit`. Numbers of no stated unit are taken to be in the recipe's."""
    if unit is None and spacing is None:
        return marks
    ndim, units = marks.ndim, unit if isinstance(unit, list) else [unit or "unit"] * marks.ndim
    steps = np.array(_last(_steps(spacing, ndim), "spacing", [1.0] * ndim))
    shift = np.array(_starts(origin, ndim))
    if unit_name(marks.units[-1]) in MICRONS:
        if unit_name(units[-1]) not in MICRONS:
            raise InputError(
                f"{marks.name} is in {marks.units[-1]}, but the recipe's lengths are in {units[-1]}."
            )
        steps, shift = np.full(ndim, length_ratio(marks.units[-1], units[-1])), np.zeros(ndim)
    return replace(
        marks,
        scale=tuple((steps * marks.scale).tolist()),
        translate=tuple((steps * marks.translate + shift).tolist()),
        units=_last(units, "unit", marks.units),
    )


def drawn_marks(
    points: Any = None,
    shapes: Any = None,
    kinds: Any = None,
    features: Any = None,
    size: Any = 10,
    unit: Any = UNCALIBRATED,
) -> Any:
    """Points or shapes that the recipe itself holds, in world coordinates."""
    import pandas as pd

    from ..io.marks import Points, Shapes

    parts = [finite_array(own, "points and shapes") for own in ([points] if shapes is None else shapes)]
    if not parts or any(own.ndim != 2 or own.shape[1] != parts[0].shape[1] for own in parts):
        raise InputError("points, and each of shapes, must be rows of coordinates.")
    ndim, count = parts[0].shape[1], len(parts[0] if shapes is None else parts)
    shared: dict[str, Any] = {
        "name": "the recipe's marks",
        "units": tuple(unit) if isinstance(unit, list) else (unit,) * ndim,
        "scale": (1.0,) * ndim,
        "translate": (0.0,) * ndim,
        "features": pd.DataFrame(features, range(count)),
        "metadata": {},
    }
    if shapes is None:
        return Points(data=parts[0], size=np.broadcast_to(finite_array(size, "size"), count), **shared)
    return Shapes(data=parts, shape_type=kinds or ["polygon"] * count, **shared)

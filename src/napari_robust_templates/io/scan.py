"""An image with its place in space and time, shaped like a napari Image layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_robust_templates.core.errors import Array, InputError, finite_array
from napari_robust_templates.core.images import shear_matrix

UNCALIBRATED = "pixel"  # napari's unit for an axis with no physical size


@dataclass(frozen=True)
class Axis:
    """One axis of an array: world = start + index × step, in `unit`."""

    label: str
    step: float = 1.0
    unit: str = UNCALIBRATED
    start: float = 0.0


@dataclass(frozen=True, eq=False)
class Scan:
    """An image read from a file. It can stand wherever a napari Image layer can.

    Axes run (t, c, z, y, x), less those the file lacks; an RGB axis comes last and is not counted.
    As in napari, world = rotate @ shear @ (scale × index) + translate. That map never mixes the
    slice axis with the others, so napari can always slice it.

    `to_scanner` is the 4 × 4 matrix from a (z, y, x, 1) index to (right, anterior, superior, 1) in
    millimetres, with z = 0 for a single slice. `frame_times` is in seconds. Each is None where the
    file does not give it.

    The `data` of a Zarr image stays on disk until it is indexed. `coarser` holds the other levels of
    its pyramid, and `is_labels` says that the file calls it a label image.
    """

    data: Array = field(repr=False)
    name: str
    axis_labels: tuple[str, ...]
    scale: tuple[float, ...]
    units: tuple[str, ...]
    translate: tuple[float, ...]
    rotate: Array = field(repr=False)
    shear: Array = field(repr=False)
    to_scanner: Array | None = field(default=None, repr=False)
    frame_times: Array | None = field(default=None, repr=False)
    coarser: tuple[Array, ...] = field(default=(), repr=False)
    is_labels: bool = field(default=False, repr=False)
    stored_scale: tuple[float, ...] | None = field(default=None, repr=False)  # if converted since it was read

    multiscale = False

    @classmethod
    def from_axes(
        cls,
        data: Array,
        name: str,
        axes: Sequence[Axis],
        *,
        turn: Array | None = None,
        skew: float = 0.0,
        to_scanner: Array | None = None,
        frame_times: Array | None = None,
    ) -> Scan:
        """`turn` flips or swaps the last axes; `skew` is the shear of y by x."""
        if data.dtype.kind not in "buif":
            raise InputError(f"its pixels are of type {data.dtype}; only real numbers can be read.")
        for axis in axes:
            if not (0 < axis.step < np.inf and np.isfinite(axis.start)):
                raise InputError(
                    f"its {axis.label} axis has spacing {axis.step} and origin {axis.start}; "
                    "both must be finite, and the spacing greater than zero."
                )
        if frame_times is not None and not np.isfinite(frame_times).all():
            raise InputError("the times of its frames are not finite.")
        ndim = len(axes)
        shear = np.zeros(ndim * (ndim - 1) // 2)
        shear[-1] = skew
        rotate = np.eye(ndim)
        if turn is not None:
            rotate[-len(turn) :, -len(turn) :] = turn
        return cls(
            data=data,
            name=name,
            axis_labels=tuple(axis.label for axis in axes),
            scale=tuple(float(axis.step) for axis in axes),
            units=tuple(axis.unit for axis in axes),
            translate=tuple(float(axis.start) for axis in axes),
            rotate=rotate,
            shear=shear,
            to_scanner=to_scanner,
            frame_times=frame_times,
        )

    @property
    def ndim(self) -> int:
        return len(self.axis_labels)

    @property
    def rgb(self) -> bool:
        return self.data.ndim > self.ndim

    @property
    def time_axis(self) -> int | None:
        return self.axis_labels.index("t") if "t" in self.axis_labels else None

    @property
    def channel_axis(self) -> int | None:
        """The axis labelled c. The colours of an `rgb` image are not such an axis."""
        return self.axis_labels.index("c") if "c" in self.axis_labels else None

    @property
    def affine(self) -> Array:
        """napari's extra transform, applied after all the others: always the identity here."""
        return np.eye(self.ndim + 1)

    @property
    def metadata(self) -> dict[str, Any]:
        """What a napari layer has no attribute for."""
        return {key: getattr(self, key) for key in ("time_axis", "channel_axis", "frame_times", "to_scanner")}

    def data_to_world(self, point: Any) -> Array:
        """World coordinates of array indices, `(ndim,)` or `(n, ndim)`."""
        return _points(point, self.ndim) @ self._linear().T + self.translate

    def world_to_scanner(self, points: Any) -> Array:
        """RAS millimetres, `(..., 3)`, of world points on the spatial axes alone: (y, x) or (z, y, x)."""
        if self.to_scanner is None:
            raise InputError(f"{self.name} does not record its position in a scanner.")
        n = 3 if "z" in self.axis_labels else 2
        indices = (_points(points, n) - self.translate[-n:]) @ np.linalg.inv(self._linear()[-n:, -n:]).T
        return indices @ self.to_scanner[:3, 3 - n : 3].T + self.to_scanner[:3, 3]

    def _linear(self) -> Array:
        return self.rotate @ shear_matrix(self.shear, self.ndim) * self.scale


def time_axis(times: Array | None) -> Axis:
    """An axis in seconds where the frames are evenly spaced, and otherwise one that counts them."""
    if times is not None:
        even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
        if step > 0 and np.abs(times - even).max() <= 0.1 * step:
            return Axis("t", float(step), "s", times[0])
    return Axis("t")


def _points(value: Any, ndim: int) -> Array:
    points = finite_array(value, "points")
    if points.shape[-1:] != (ndim,):
        raise InputError(f"points must have {ndim} coordinates each; got shape {points.shape}.")
    return points

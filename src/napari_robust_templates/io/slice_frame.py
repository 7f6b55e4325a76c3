"""Split a voxel-to-scanner matrix into a part that napari can slice and a rotation that it cannot.

World axes are the scan's own: an orthonormal frame with y and x in the slice plane, z along its
normal, and the scanner's origin. Lengths are therefore true, and scans of one orientation overlay.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.scan import Axis

_ROUNDING = 1e-3  # headers hold direction cosines to only a few decimals
_LEFT_POSTERIOR_INFERIOR = -np.ones(3)  # in RAS: the ways that rows and columns run on a radiologist's screen


@dataclass(frozen=True)
class SliceFrame:
    axes: list[Axis]
    flips: Array
    skew: float


def slice_frame(to_scanner: Array, ndim: int, name: str, *, unit: str = "mm", upright: bool) -> SliceFrame:
    """The world frame of `to_scanner`, a 4 × 4 matrix from (z, y, x, 1) indices to RAS in `unit`.

    `upright` flips rows and columns into the radiological view; otherwise they show as stored.
    """
    spanned = to_scanner[:3, 3 - ndim : 3]
    if not np.isfinite(to_scanner).all() or np.linalg.matrix_rank(spanned) < ndim:
        raise InputError("its voxel spacing or orientation is zero or not finite.")
    slice_step, row_step, column_step, origin = to_scanner[:3].T

    down = row_step / np.linalg.norm(row_step)
    across = column_step - (column_step @ down) * down
    across /= np.linalg.norm(across)
    if upright:
        down, across = _facing_as_on_screen(down), _facing_as_on_screen(across)
    frame = np.array([np.cross(across, down), down, across])[-ndim:]

    linear = frame @ spanned
    signs, steps = np.sign(np.diag(linear)), np.abs(np.diag(linear))
    skew = signs[-2] * linear[-2, -1] / steps[-1]
    if ndim == 3:
        _warn_if_tilted(slice_step, frame[0], name)
    axes = zip("zyx"[-ndim:], steps, frame @ origin, strict=True)
    return SliceFrame(
        axes=[Axis(label, step, unit, start) for label, step, start in axes],
        flips=np.diag(signs),
        skew=float(skew) if abs(skew) > _ROUNDING else 0.0,
    )


def _facing_as_on_screen(direction: Array) -> Array:
    nearest = np.argmax(np.abs(direction))
    return direction * np.sign(direction[nearest]) * _LEFT_POSTERIOR_INFERIOR[nearest]


def _warn_if_tilted(slice_step: Array, normal: Array, name: str) -> None:
    tilt = np.degrees(np.arctan2(np.linalg.norm(np.cross(slice_step, normal)), abs(slice_step @ normal)))
    if tilt > 0.5:
        warnings.warn(
            f"The slices of {name} are stacked {tilt:.1f}° off their normal, and are shown stacked square. "
            "Volumes and in-plane lengths are true; lengths across slices are not.",
            stacklevel=2,
        )

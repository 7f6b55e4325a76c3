"""Checks on the arguments that several simulations share."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis, whole_number


def checked_spacing(spacing: Sequence[float] | float | None, ndim: int) -> Array:
    if whole_number(ndim, "ndim", 2) > 3:
        raise InputError(f"ndim must be 2 or 3; got {ndim!r}.")
    return positive_per_axis((2, 1, 1)[-ndim:] if spacing is None else spacing, ndim, "spacing")


def check_range(least: float, most: float, **values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and np.isfinite(value) and least <= value <= most):
            limits = f"at least {least}" if np.isinf(most) else f"from {least} to {most}"
            raise InputError(f"{name} must be a finite number, {limits}; got {value!r}.")


def checked_shape(shape: Sequence[int] | None, usual: tuple[int, ...]) -> tuple[int, ...]:
    if shape is None:
        return usual
    if np.shape(shape) != (len(usual),):
        raise InputError(f"shape must be {len(usual)} whole numbers, as ndim says; got {shape!r}.")
    return tuple(whole_number(side, "shape", 8) for side in shape)

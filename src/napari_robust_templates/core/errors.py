"""The one error that bad input raises, and the checks that several jobs share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class InputError(ValueError):
    """An argument cannot work. The message names it and the cause."""


def finite_array(value: Any, name: str) -> Array:
    """`value` as a new float array with no NaN or infinity."""
    try:
        if np.iscomplexobj(value):
            raise TypeError("complex values have no meaning here")
        array = np.array(value, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in a regular array: {error}") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN, infinity or None.")
    return array


def positive_per_axis(value: Any, ndim: int, name: str) -> Array:
    """One positive number for each axis, from one number or from `ndim` of them."""
    array = finite_array(value, name)
    if array.shape not in ((), (ndim,)):
        raise InputError(f"{name} must be one number or {ndim} numbers, one for each axis; got {value!r}.")
    if array.min() <= 0:
        raise InputError(f"{name} must be greater than zero; got {value!r}.")
    return array * np.ones(ndim)


def whole_number(value: Any, name: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def whole_index(value: Any, size: int, name: str) -> int:
    """An index into `size` things, from 0. A negative one counts from the end."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < -size:
        raise InputError(f"{name} must be a whole number, an index from 0 to {size - 1}; got {value!r}.")
    if int(value) >= size:
        raise InputError(f"{name} must be less than {size}; got {value}.")
    return int(value) % size


def credible_level(level: float) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return level

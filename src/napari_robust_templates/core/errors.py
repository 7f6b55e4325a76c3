"""The one error that bad input raises, and the checks that several jobs share."""

import math
from collections.abc import Iterable, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

MOST_NUMBERS = 2**29  # in an argument that is copied whole, such as points


class InputError(ValueError):
    """An argument cannot work. The message names it and the cause."""


def claimed_shape(value: Any) -> tuple[int, ...]:
    """The shape that `value` would have as an array, without making one."""
    if isinstance(value, list | tuple):
        return len(value), *(claimed_shape(value[0]) if value else ())
    if hasattr(value, "shape"):
        return tuple(value.shape) if isinstance(value.shape, tuple) else ()  # a template's is a mesh
    return (len(value),) if isinstance(value, Sized) else ()


def check_size(shape: Iterable[int], most: int, name: str, things: str, advice: str = "") -> None:
    """Refuse a request before anything of its size is read or made."""
    # Python's integers cannot overflow. A dask array's unknown length is NaN, and passes.
    if (size := math.prod(int(side) if isinstance(side, Integral) else side for side in shape)) > most:
        raise InputError(f"{name}: {size:,} {things} are too many; the limit is {most:,}. {advice}".rstrip())


def float_array(value: Any, name: str) -> Array:
    """`value` as a new float array, with NaN where it is masked.

    It is in C order whatever `value`'s is, since a kernel would be compiled again for another.
    """
    check_size(claimed_shape(value), MOST_NUMBERS, name, "numbers")
    try:
        if np.iscomplexobj(value):
            raise TypeError("complex values have no meaning here")
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in a regular array: {error}") from error
    if isinstance(value, np.ma.MaskedArray):
        array[np.ma.getmaskarray(value)] = np.nan
    return array


def finite_array(value: Any, name: str) -> Array:
    """As `float_array`, with no NaN or infinity."""
    array = float_array(value, name)
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN, infinity, None or masked values.")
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

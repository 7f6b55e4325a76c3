"""Checks on the gels and landmarks that `match_gels` is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, float_array
from ..core.images import is_layer

MOST_GELS = 200


def listed_gels(source: Any, target: Any) -> tuple[list[Any], list[str | None]]:
    """The images, and the names of those that have one."""
    if isinstance(source, Mapping | list | tuple) and target is not None:
        raise InputError("Give two images, or one list of them. Name a sample sheet: samples=sheet.")
    if isinstance(source, Mapping):
        images, names = list(source.values()), [str(key) for key in source]
        return _counted(images), list(names)
    if target is not None:
        images = [source, target]
    elif isinstance(source, list | tuple):
        images = list(source)
    else:
        raise InputError("match_gels needs two images, or a list of them. For a stack, give list(stack).")
    return _counted(images), [getattr(image, "name", None) if is_layer(image) else None for image in images]


def _counted(images: list[Any]) -> list[Any]:
    if not 2 <= len(images) <= MOST_GELS:
        raise InputError(f"match_gels needs from 2 to {MOST_GELS} gels; got {len(images)}.")
    return images


def distinct_names(names: Sequence[str | None]) -> tuple[str, ...]:
    return tuple(
        f"gel {number}" if not name else name if names.count(name) == 1 else f"{name} ({number})"
        for number, name in enumerate(names, 1)
    )


def landmarks(value: Any, count: int, name: str) -> Array:
    """(k, gels, 2) positions; NaN where a landmark is not marked on a gel."""
    marks = float_array([] if value is None else value, name)
    if marks.size and marks.shape[1:] not in ((count, 2), (2 * count,)):
        raise InputError(
            f"{name} must have shape (k, {count}, 2): a (row, col) on each gel; got {marks.shape}."
        )
    marks = marks.reshape(-1, count, 2)
    if np.isinf(marks).any() or np.isnan(marks[:, 0]).any():
        raise InputError(f"{name} must be finite on the first gel, and finite or NaN on the others.")
    return marks

"""Templates that enclose nothing, and whose vertices move freely: open curves and sets of landmarks."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.errors import Array, InputError, finite_array
from .meshing import distances_along, path_length
from .template import Pose, Shape, Template

MOST_CURVE_POINTS = 10_000
MOST_LANDMARKS = 200


@dataclass(frozen=True, eq=False, repr=False)
class OpenCurve(Template):
    """See `Template.open_curve`. Its `vertices` are the points given, and its `radius` half its length."""

    ends: tuple[str, str]

    free: ClassVar[bool] = True

    def __repr__(self) -> str:
        length = path_length(self.vertices)
        return f"<OpenCurve: {self.ndim}-D, length {length:.4g}, ends {' and '.join(self.ends)}>"


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkSet(Template):
    """See `Template.from_landmarks`. Its `radius` is the root-mean-square distance from the centroid."""

    names: tuple[str, ...]  # empty if none were given

    free: ClassVar[bool] = True

    def __repr__(self) -> str:
        count = len(self.shape.vertices)
        return f"<LandmarkSet: {self.ndim}-D, {count} landmarks about {self.centre.round(4).tolist()}>"


def open_curve(points: Any, ends: Any) -> OpenCurve:
    given = _checked_points(points, 2, MOST_CURVE_POINTS)
    along = distances_along(given)
    if along[-1] == 0:
        raise InputError("points: the curve has no length; give at least two different points.")
    given = given[np.diff(along, prepend=-np.inf) > 1e-9 * along[-1]]  # a double click repeats a point
    centre, radius = given.mean(0), along[-1] / 2
    shape = Shape((given - centre) / radius, chain(len(given)))
    return OpenCurve(shape, Pose(centre, radius * np.eye(len(centre))), checked_ends(ends))


def landmark_set(points: Any, names: Any) -> LandmarkSet:
    from scipy.spatial.distance import pdist, squareform

    given = _checked_points(points, 3, MOST_LANDMARKS)
    centre = given.mean(0)
    radius = float(np.sqrt(given.var(0).sum()))
    same = np.argwhere(np.triu(squareform(pdist(given)) <= 1e-6 * radius, 1))
    if len(same):
        raise InputError(f"points: landmarks {same[0, 0]} and {same[0, 1]} are at the same place.")
    shape = Shape((given - centre) / radius, np.zeros((0, 2), np.int64))
    return LandmarkSet(shape, Pose(centre, radius * np.eye(len(centre))), _checked_names(names, len(given)))


def chain(count: int) -> Array:
    """The segments that join `count` points in order."""
    return np.column_stack([np.arange(count - 1), np.arange(1, count)])


def checked_ends(ends: Any) -> tuple[str, str]:
    """What the first and the last end are, from one word or a pair."""
    pair = tuple(ends) if isinstance(ends, tuple | list) else (ends, ends)
    if len(pair) != 2 or not all(isinstance(end, str) and end in ("fixed", "free") for end in pair):
        raise InputError(f"ends must be 'fixed' or 'free', or a pair with one for each end; got {ends!r}.")
    return pair[0], pair[1]


def _checked_points(points: Any, least: int, most: int) -> Array:
    given = finite_array(points, "points")
    if given.shape[1:] not in ((2,), (3,)) or not least <= len(given) <= most:
        raise InputError(
            f"points must be {least} to {most:,} points of 2 or 3 coordinates; got shape {given.shape}."
        )
    return given


def _checked_names(names: Any, count: int) -> tuple[str, ...]:
    if names is None:
        return ()
    if isinstance(names, str) or not np.iterable(names):
        raise InputError(f"names must be a list, with a name for each landmark; got {names!r}.")
    words = tuple(str(name) for name in names)
    if len(words) != count:
        raise InputError(f"names: there are {count} landmarks, but {len(words)} names.")
    if len(set(words)) < count or not all(words):
        raise InputError("names must all differ, and none may be empty.")
    return words

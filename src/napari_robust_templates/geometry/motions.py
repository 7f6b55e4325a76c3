"""Groups of affine maps, as homogeneous matrices."""

from functools import cache
from itertools import combinations, product

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of, plane_turn

KINDS = ("translation", "rigid", "similarity", "affine")


@cache
def generators(kind: str, ndim: int) -> Array:
    """(parameters, ndim + 1, ndim + 1): a small map is the identity plus a sum of these."""

    def one(row: int, column: int) -> Array:
        return np.asarray(np.outer(*np.eye(ndim + 1)[[row, column]]))

    found = [one(axis, ndim) for axis in range(ndim)]
    if kind == "affine":
        return np.array(found + [one(i, j) for i, j in product(range(ndim), repeat=2)])
    if kind != "translation":
        found += [one(i, j) - one(j, i) for i, j in combinations(range(ndim), 2)]
    return np.array(found + [np.diag([*[1.0] * ndim, 0])] * (kind == "similarity"))


def shifted(shift: Array) -> Array:
    matrix = np.eye(len(shift) + 1)
    matrix[:-1, -1] = shift
    return matrix


def turned(degrees: float, ndim: int) -> Array:
    """In the plane of the last two axes."""
    matrix = np.eye(ndim + 1)
    matrix[-3:-1, -3:-1] = plane_turn(np.radians(degrees))
    return matrix


def measures(matrices: Array, centre: Array, kind: str) -> list[tuple[str, Array, int]]:
    """Of (maps, ndim + 1, ndim + 1): how far `centre` moves; and their turn in the plane, and
    change of size.
    """
    linear, ndim = matrices[:, :-1, :-1], len(centre)
    shifts = linear @ centre + matrices[:, :-1, -1] - centre
    found = [(f"shift_{axis}", own, 1) for axis, own in zip("zyx"[-ndim:], shifts.T, strict=True)]
    angles = np.degrees(
        np.arctan2(linear[:, -2, -1] - linear[:, -1, -2], linear[:, -2, -2] + linear[:, -1, -1])
    )
    found += [("angle", angles[0] + (angles - angles[0] + 180) % 360 - 180, -1)] * (kind != "translation")
    return found + [("scale", growth_of(linear), 0)] * (kind in ("similarity", "affine"))

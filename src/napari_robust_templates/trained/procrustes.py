"""Generalised Procrustes analysis that survives, and names, mislabelled and mirrored examples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_index
from ..core.rotations import growth_of
from ..core.storage import Stored
from ..shapes.template import Pose
from ..warps.linear import nearest_rotation

_FAR = 3.5  # times the median distance from the mean
_STRAY = 5.0  # times the usual worst landmark, once the others' modes have explained what they can
_CLEARLY_MIRRORED = 2.5
_LEAST_DISTANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Procrustes(Stored):
    """Example i is `aligned[i] @ matrices[i] + centres[i]`. Lengths are in units of an example's size."""

    mean: Array  # (k, ndim), centred, with a root-mean-square radius of 1, turned as the examples are
    aligned: Array  # (n, k, ndim), on the plane tangent to shape space at the mean
    matrices: Array
    centres: Array
    mirrored: Array  # (n,) reflected to match the majority
    outliers: Array  # (n,) left out of the mean
    worst: Array  # (n,) each example's least expected landmark

    @property
    def kept(self) -> Array:
        """The aligned examples that were not left out."""
        return np.asarray(self.aligned[~self.outliers])

    @property
    def tangent(self) -> Array:
        """(n, k · ndim) Procrustes tangent coordinates, for a mean of centroid size 1."""
        return np.asarray((self.aligned - self.mean).reshape(len(self.aligned), -1) / len(self.mean) ** 0.5)

    @property
    def distances(self) -> Array:
        """(n,) Riemannian shape distances from the mean, in radians."""
        return np.asarray(np.arctan(np.linalg.norm(self.tangent, axis=1)))

    @property
    def sizes(self) -> Array:
        return growth_of(self.matrices)

    def pose(self, example: int) -> Pose:
        return Pose(self.centres[example], self.matrices[example])


def rms_radius(points: Array) -> float:
    return float(np.sqrt(points.var(0).sum()))


def reflection(ndim: int, mirrored: bool) -> Array:
    return np.diag([1.0] * (ndim - 1) + [-1.0 if mirrored else 1.0])


def similarity(source: Array, target: Array, mirror: bool = False) -> Pose:
    """The turn, enlargement and shift that take `source` nearest to `target`; with `mirror`, a reflection."""
    flip = reflection(source.shape[1], mirror).diagonal()
    here, there = source.mean(0), target.mean(0)
    cross = ((source - here) * flip).T @ (target - there)
    turn = nearest_rotation(cross)
    scale = max((turn * cross).sum(), 1e-9 * abs(cross).max(), 1e-300) / ((source - here) ** 2).sum()
    matrix = scale * flip[:, None] * turn
    return Pose(there - here @ matrix, matrix)


def unposed(points: Array, pose: Pose) -> Array:
    return np.asarray((points - pose.centre) @ np.linalg.inv(pose.matrix))


def procrustes(shapes: Any) -> Procrustes:
    """Align (n, k, ndim) landmarks, taking out position, size and rotation."""
    points = _checked(shapes)
    if len(points) < 2:
        raise InputError("shapes must hold at least 2 examples; example 0 is the only one.")
    units = (points - points.mean(1, keepdims=True)) / np.array([*map(rms_radius, points)])[:, None, None]
    some = units[:: len(units) // 50 + 1]
    typical = some[np.median([_misfits(shape, some).min(0) for shape in some], axis=1).argmin()]
    mirrored = clearly_mirrored(*_misfits(typical, units))
    found = align(points, ~mirrored if mirrored.mean() > 0.5 else mirrored)
    outliers, worst = _mislabelled(found)
    return align(points, found.mirrored, outliers, worst)


def clearly_mirrored(plain: Array, reflected: Array) -> Array:
    """From each example's distance to a typical one, as it is and reflected."""
    usual = max(float(np.median(np.minimum(plain, reflected))), _LEAST_DISTANCE)
    leaning = np.log(np.maximum(plain, 0.7 * usual) / np.maximum(reflected, 0.7 * usual))
    limit = np.log(_CLEARLY_MIRRORED)
    # Where nearly every example leans one way or the other, the shape has a hand and less is enough.
    if len(leaning) >= 6 and (least := np.quantile(abs(leaning), 0.2)) > 0.15:
        limit = min(limit, max(least / 2, 0.15))
    return np.asarray(leaning > limit)


def align(points: Array, mirrored: Array, outliers: Array | None = None, worst: Any = None) -> Procrustes:
    """Without `outliers`, those far from the mean are found as it is estimated."""
    left_out = np.zeros(len(points), bool) if outliers is None else outliers
    mean = points[(~mirrored & ~left_out).argmax()]
    for _ in range(8):
        mean = (mean - mean.mean(0)) / rms_radius(mean)
        poses = [similarity(mean, shape, flip) for shape, flip in zip(points, mirrored, strict=True)]
        aligned = np.array([unposed(shape, pose) for shape, pose in zip(points, poses, strict=True)])
        squares = ((aligned - mean) ** 2).sum(2).mean(1)
        if outliers is None and len(points) >= 5:
            left_out = squares > _FAR**2 * max(np.median(squares), _LEAST_DISTANCE**2)
        # With these weights the fixed point is the full Procrustes mean.
        previous, mean = mean, np.average(aligned, 0, ~left_out / (1 + squares))
        if abs(mean - previous).max() < 1e-9:
            break
    matrices = np.array([pose.matrix for pose in poses])
    turns = matrices / growth_of(matrices)[:, None, None]
    upright = nearest_rotation(turns[~mirrored & ~left_out].sum(0))
    return Procrustes(
        previous @ upright,
        aligned @ upright,
        upright.T @ matrices,
        np.array([pose.centre for pose in poses]),
        mirrored,
        left_out,
        ((aligned - previous) ** 2).sum(2).argmax(1) if worst is None else worst,
    )


def _misfits(reference: Array, units: Array) -> Array:
    """(2, n) full Procrustes distances between shapes of unit size: as they are, and reflected."""
    cross = reference.T @ units / len(reference)
    values, sign = np.linalg.svd(cross, compute_uv=False), np.sign(np.linalg.det(cross))
    agreement = values[:, :-1].sum(1) + np.outer([1, -1], sign * values[:, -1])
    return np.sqrt(np.maximum(1 - agreement**2, 0))


def _mislabelled(found: Procrustes) -> tuple[Array, Array]:
    """Two swapped neighbours can hide in large natural variation, but no mode of the others explains them."""
    count, outliers = len(found.aligned), found.outliers
    if count < 8:
        return outliers, found.worst
    rows = (found.aligned - found.mean).reshape(count, -1)
    misses = np.zeros((count, len(found.mean)))
    for fold in np.array_split(np.arange(count), min(count, 20)):
        others = rows[np.setdiff1d(np.flatnonzero(~outliers), fold)]
        _, values, modes = np.linalg.svd(others - others.mean(0), full_matrices=False)
        # A mode that one example makes alone may be another example's mistake.
        modes = modes[: min(len(others) // 4, rows.shape[1] // 4, int((values > 1e-9).sum()))]
        left = rows[fold] - others.mean(0)
        misses[fold] = np.linalg.norm(
            (left - left @ modes.T @ modes).reshape(len(fold), *found.mean.shape), axis=2
        )
    usual = max(np.median(misses.max(1)), _LEAST_DISTANCE)
    return outliers | (misses.max(1) > _STRAY * usual), misses.argmax(1)


def bookstein(shapes: Any, baseline: Any = None) -> Array:
    """Bookstein's coordinates of (n, k, ndim) landmarks, or of one (k, ndim) shape.

    The first two `baseline` landmarks go to -1/2 and +1/2 on the first axis. In 3-D the third goes into the
    plane of the first two axes, on the positive side of the second. By default they are landmarks 0, 1 and 2.
    """
    given = finite_array(shapes, "shapes")
    points = _checked(given[None] if given.ndim == 2 else given)
    ndim = points.shape[2]
    chosen = [
        whole_index(i, points.shape[1], "baseline")
        for i in (range(ndim) if baseline is None else np.ravel(baseline).tolist())
    ]
    if len(set(chosen)) != ndim or len(chosen) != ndim:
        raise InputError(f"baseline must be {ndim} different landmarks; got {baseline!r}.")
    sides = points[:, chosen[1:]] - points[:, chosen[:1]]
    axes, lengths = np.linalg.qr(sides.transpose(0, 2, 1), mode="complete")
    heights = np.diagonal(lengths, axis1=1, axis2=2)
    if (flat := (abs(heights) < 1e-9 * np.ptp(points, axis=1).max(1)[:, None]).any(1)).any():
        raise InputError(f"baseline: in example {flat.argmax()} its landmarks coincide or lie in a line.")
    axes[..., :-1] *= np.sign(heights)[:, None]
    axes[..., -1] *= np.sign(np.linalg.det(axes))[:, None]
    middle = points[:, chosen[:2]].mean(1, keepdims=True)
    return np.asarray((points - middle) @ axes / abs(heights[:, :1, None])).reshape(given.shape)


def _checked(shapes: Any) -> Array:
    points = finite_array(shapes, "shapes")
    if points.ndim != 3 or points.shape[2] not in (2, 3) or points.shape[1] < 3:
        raise InputError(f"shapes must be (examples, 3 or more landmarks, 2 or 3); got {points.shape}.")
    if (same := ~np.ptp(points, axis=1).any(1)).any():
        raise InputError(f"shapes: all the landmarks of example {same.argmax()} coincide.")
    return points

"""A first handful of pairs, from local geometry alone, at any rotation and any overlap.

A source point and some of its neighbours make a triangle or tetrahedron. Each target simplex of about the
same shape implies an affine map, which is scored by how well it places the point's other neighbours.
Nearby source points then vote: right answers agree on one map, and wrong ones on nothing.
"""

import math
from itertools import combinations

import numpy as np

from ..core.errors import Array
from ..core.running import in_parts, kernel
from ..robust.consensus import find_consensus
from ..shapes.mesh import cross, lift
from .cloud import Cloud

_ANCHORS, _LEAST_VOTES = 16, 4
_CHECKED, _AROUND = 10, 15  # neighbours of a source point that are placed, and of a target point to hit
_CORNERS = 7  # a target point's nearest neighbours, from which its simplices are made
_SIMPLICES = 3
_STRAIN, _JITTER = 0.2, 0.07  # by how much a length may differ: as a share of it, and in spacings
_BLOCK = 50_000


def find_seed(
    source: Cloud, target: Cloud, place: Array, candidates: Array, matrix: Array, turned: bool
) -> Array | None:
    """(k, 2) rows of pairs between the source round `place` and the target's `candidates`, if any agree.

    `matrix` takes source offsets to target offsets, roughly, and if `turned` only up to a rotation.
    """
    anchors = source.nearest(place[None], _ANCHORS)[1][0]
    unit = source.spacing * abs(np.linalg.det(matrix)) ** (1 / source.ndim)
    stars = lift(source.stars(source.points[anchors], _CHECKED) @ matrix.T / unit)
    corners = _simplices(stars[..., -source.ndim :])
    scores, partners, maps = np.zeros(len(anchors)), np.full(len(anchors), -1), np.zeros((len(anchors), 3, 3))
    for first in range(0, len(candidates), _BLOCK):
        rows = candidates[first : first + _BLOCK]
        around = lift(target.stars(target.points[rows], _AROUND) / unit)

        def search(part: slice, rows: Array = rows, around: Array = around) -> None:
            _best_partners(
                stars[part], corners[part], around, rows, turned, scores[part], partners[part], maps[part]
            )

        in_parts(search, len(anchors), len(rows) > 300)
    anchors, maps, partners = anchors[partners >= 0], maps[partners >= 0], partners[partners >= 0]
    if len(anchors) < _LEAST_VOTES:
        return None
    here, there = lift(source.points[anchors] @ matrix.T / unit), lift(target.points[partners] / unit)

    def residuals(voters: Array) -> Array:
        steps = here - here[voters, None]
        misses = np.linalg.norm(there[voters, None] + steps @ maps[voters] - there, axis=2)
        turns = np.linalg.norm(maps - maps[voters, None], axis=(2, 3))
        return np.asarray(np.maximum(misses / (0.2 + 0.25 * np.linalg.norm(steps, axis=2)), turns / 0.9))

    agreed = find_consensus(len(anchors), 1, np.ravel, residuals, np.random.default_rng(0)).inliers
    return (
        np.column_stack([anchors, partners])[agreed] if len(set(partners[agreed])) >= _LEAST_VOTES else None
    )


def _simplices(stars: Array) -> Array:
    """(anchors, simplices, ndim) the near neighbours that make the best-shaped simplices."""
    ndim = stars.shape[2]
    choices = np.array(list(combinations(range(min(ndim + 3, stars.shape[1])), ndim)))
    sides = stars[:, choices]
    quality = abs(np.linalg.det(sides)) / ((sides**2).sum((2, 3)) + 0.5) ** (ndim / 2)
    return np.asarray(choices[np.argsort(-quality, 1)[:, :_SIMPLICES]])


@kernel
def _distance(points: Array, a: int, b: int) -> float:
    x, y, z = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1], points[a, 2] - points[b, 2]
    return math.sqrt(x * x + y * y + z * z)


@kernel
def _alike(ours: float, theirs: float) -> bool:
    return abs(ours - theirs) < 1.5 * (_STRAIN * ours + _JITTER)


@kernel
def _like_sides(side: Array, other: Array, lengths: Array, turned: bool, out: Array) -> int:
    """Put into `out` the target's sides that could be this one, and count them."""
    length, count = math.sqrt(side[0] ** 2 + side[1] ** 2 + side[2] ** 2), 0
    for k in range(len(lengths)):
        if turned:
            alike = abs(length - lengths[k]) < _STRAIN * length + _JITTER
        else:
            miss = (side[0] - other[k, 0]) ** 2 + (side[1] - other[k, 1]) ** 2 + (side[2] - other[k, 2]) ** 2
            alike = miss < (2.5 * _STRAIN * length + 2 * _JITTER) ** 2
        out[count] = k
        count += alike
    return count


@kernel
def _frame(star: Array, a: int, b: int, c: int, out: Array) -> float:
    """The simplex's sides as rows of `out`, and their determinant. A triangle's third side is the z axis."""
    for axis in range(3):
        out[0, axis], out[1, axis] = star[a, axis], star[b, axis]
        out[2, axis] = star[c, axis] if c >= 0 else 1.0 * (axis == 0)
    normal = cross((out[0, 0], out[0, 1], out[0, 2]), (out[1, 0], out[1, 1], out[1, 2]))
    return float(normal[0] * out[2, 0] + normal[1] * out[2, 1] + normal[2] * out[2, 2])


@kernel
def _score(shares: Array, frame: Array, around: Array, beat: float) -> float:
    """The log odds that the neighbours, as `shares` of a simplex's sides, land on points. Gives up early."""
    total = 0.0
    for n in range(len(shares)):
        a, b, c, variance = shares[n, 0], shares[n, 1], shares[n, 2], shares[n, 3]
        if variance > 0:
            x = a * frame[0, 0] + b * frame[1, 0] + c * frame[2, 0]
            y = a * frame[0, 1] + b * frame[1, 1] + c * frame[2, 1]
            z = a * frame[0, 2] + b * frame[1, 2] + c * frame[2, 2]
            least = 1e9
            for k in range(len(around)):
                miss = (around[k, 0] - x) ** 2 + (around[k, 1] - y) ** 2 + (around[k, 2] - z) ** 2
                least = miss if miss < least else least
            total += (
                shares[n, 4] - least / (2 * variance) if least < 2 * variance * (shares[n, 4] + 1) else -1.0
            )
            if total + shares[n, 5] < beat:
                return -1.0
    return total


@kernel
def _best_partners(
    stars: Array,
    corners: Array,
    around: Array,
    rows: Array,
    turned: bool,
    scores: Array,
    partners: Array,
    maps: Array,
) -> None:
    """Update each anchor's best score, target row and map (offsets @ map). Lengths are in spacings."""
    ndim, near = corners.shape[2], min(_CORNERS, around.shape[1])
    ours, theirs, back, trial = np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
    shares, lengths = np.zeros((stars.shape[1], 6)), np.zeros((len(around), near))
    xs, ys, zs = np.zeros(near, np.int64), np.zeros(near, np.int64), np.zeros(near, np.int64)
    for j in range(len(around)):
        for k in range(near):
            lengths[j, k] = math.sqrt(around[j, k, 0] ** 2 + around[j, k, 1] ** 2 + around[j, k, 2] ** 2)
    for i in range(len(stars)):
        star = stars[i]
        for s in range(corners.shape[1]):
            p, q, r = corners[i, s, 0], corners[i, s, 1], corners[i, s, ndim - 1]
            volume = _frame(star, p, q, r if ndim == 3 else -1, ours)
            if abs(volume) < 0.01:
                continue
            for side in range(3):
                u, v = ours[(side + 1) % 3], ours[(side + 2) % 3]
                normal = cross((u[0], u[1], u[2]), (v[0], v[1], v[2]))
                for axis in range(3):
                    back[axis, side] = normal[axis] / volume
            most = 0.0
            for n in range(len(star) - 1, -1, -1):
                for side in range(3):
                    shares[n, side] = (
                        star[n, 0] * back[0, side] + star[n, 1] * back[1, side] + star[n, 2] * back[2, side]
                    )
                a, b, c = shares[n, 0], shares[n, 1], shares[n, 2]
                variance = _JITTER**2 * (1 + a * a + b * b + c * c + (1 - a - b - c) ** 2)
                shares[n, 3] = 0.0 if n in (p, q, r) else variance
                shares[n, 4] = max(math.log(0.65) - ndim / 2 * math.log(2 * math.pi * variance), 0.0)
                shares[n, 5] = most
                most += shares[n, 4] * (shares[n, 3] > 0)
            pq, pr, qr = _distance(star, p, q), _distance(star, p, r), _distance(star, q, r)
            for j in range(len(around)):
                other, thirds = around[j], 1
                firsts = _like_sides(ours[0], other, lengths[j], turned, xs)
                seconds = _like_sides(ours[1], other, lengths[j], turned, ys) if firsts else 0
                if ndim == 3 and seconds:
                    thirds = _like_sides(ours[2], other, lengths[j], turned, zs)
                for x in xs[: firsts if seconds else 0]:
                    for y in ys[:seconds]:
                        if y == x or not _alike(pq, _distance(other, x, y)):
                            continue
                        for z in zs[:thirds]:
                            if ndim == 3 and not (
                                _alike(pr, _distance(other, x, z)) and _alike(qr, _distance(other, y, z))
                            ):
                                continue
                            if not 0.45 < _frame(other, x, y, z if ndim == 3 else -1, theirs) / volume < 2.2:
                                continue
                            strain = _strain(back, theirs, trial)
                            score = _score(shares, theirs, other, scores[i] + strain) - strain
                            if score > scores[i]:
                                scores[i], partners[i] = score, rows[j]
                                for k in range(9):
                                    maps[i, k // 3, k % 3] = trial[k // 3, k % 3]


@kernel
def _strain(back: Array, frame: Array, out: Array) -> float:
    """The map between two simplices into `out`, and the log odds against so much stretching."""
    for a in range(3):
        for b in range(3):
            out[a, b] = back[a, 0] * frame[0, b] + back[a, 1] * frame[1, b] + back[a, 2] * frame[2, b]
    total = 0.0
    for a in range(3):
        for b in range(3):
            total += (out[a, 0] * out[b, 0] + out[a, 1] * out[b, 1] + out[a, 2] * out[b, 2] - (a == b)) ** 2
    return total / (8 * _STRAIN**2)

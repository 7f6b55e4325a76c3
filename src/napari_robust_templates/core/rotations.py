"""Rotations in two and three dimensions, and how much a matrix enlarges."""

import numpy as np

from .errors import Array


def plane_turn(radians: Array | float) -> Array:
    """(..., 2, 2) matrices that turn row vectors from the first axis towards the second."""
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([cos, sin, -sin, cos], -1).reshape(*np.shape(radians), 2, 2)


def turn_generators(ndim: int) -> Array:
    """The skew matrices of the turns in each plane."""
    rows, columns = np.triu_indices(ndim, 1)
    turns = np.zeros((len(rows), ndim, ndim))
    turns[np.arange(len(rows)), rows, columns] = 1
    return np.asarray(turns - turns.mT)


_GENERATORS = {1: turn_generators(2), 3: turn_generators(3)}  # by the number of angles


def rotation(angles: Array) -> Array:
    """From one angle in 2-D or three in 3-D, by Rodrigues's formula."""
    angle = float(np.linalg.norm(angles)) + 1e-300
    skew = np.tensordot(angles / angle, _GENERATORS[len(angles)], 1)
    return np.asarray(np.eye(len(skew)) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew)


def cayley_rotation(angles: Array) -> Array:
    """The same to second order, by Cayley's formula, which never turns as far as half a circle."""
    generators = _GENERATORS[len(angles)]
    half, still = (generators.T @ (angles / 2)).T, np.eye(generators.shape[1])
    return np.asarray(np.linalg.solve(still - half, still + half))


def turn_angle(turns: Array) -> Array:
    """Of (..., ndim, ndim) rotations."""
    return np.asarray(np.arccos(((np.einsum("...ii", turns) - turns.shape[-1]) / 2 + 1).clip(-1, 1)))


def unmirrored_svd(matrices: Array) -> tuple[Array, Array, Array]:
    """The SVD, less any mirror: left @ right is then the rotation nearest to each matrix (Kabsch's)."""
    left, stretches, right = np.linalg.svd(matrices)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left, stretches, right


def growth_of(matrices: Array) -> Array:
    """The factor by which each of (..., ndim, ndim) enlarges lengths: the geometric mean over directions."""
    return np.asarray(abs(np.linalg.det(matrices)) ** (1 / matrices.shape[-1]))

"""Draws of the error in one member's bend."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..core.errors import Array
from . import bending
from .families import EVERY_NODE
from .lattice import Sampling, along_axes
from .members import Frame
from .placement import Placement

_ROUNDS, _MOST_EXAMPLES = 60, 32
_SLOPE_BLUR, _NEARBY = 0.7, 3.0  # pixels


def curvature_of(texture: Array, expected: Array, placement: Placement, frame: Frame) -> Array:
    """The information about each node's displacement, from the slopes of the expected image.

    The image's own slopes would count its noise as detail.
    """
    from scipy.ndimage import gaussian_filter

    flat, seen = frame.shape > 1, np.isfinite(texture)
    smooth, squares = gaussian_filter(expected, _SLOPE_BLUR * flat), np.nan_to_num(texture - expected) ** 2
    slopes = [np.gradient(smooth, frame.steps[axis], axis=axis) for axis in range(3 - frame.ndim, 3)]
    busy = np.minimum(sizes := np.linalg.norm(slopes, axis=0), sizes.mean()) * seen + 1e-20
    usual = float(np.average(squares, weights=busy)) + 1e-6
    weights = seen / np.maximum(gaussian_filter(squares, _NEARBY * flat), usual)
    down = tuple(matrix.T for matrix in placement.lattice.matrices(Sampling(frame, 0).axes))
    pairs = zip(*np.triu_indices(frame.ndim), strict=True)
    return np.array([along_axes(weights * slopes[i] * slopes[j], down) for i, j in pairs], np.float32)


def errors(
    placement: Placement,
    group: Sequence[Placement],
    curvature: Array,
    redundancy: float,
    rng: np.random.Generator,
) -> Iterator[Array]:
    """Without end, by solving for random pulls.

    One is that of Laplace's approximation; the other, the charge's on a bend like the group's.
    """
    lattice, weights, shape = placement.lattice, placement.weights.astype(np.float32), placement.bend.shape
    blocks = np.zeros((*lattice.shape, lattice.ndim, lattice.ndim), np.float32)
    blocks[..., *np.triu_indices(lattice.ndim)] = np.moveaxis(curvature, 0, -1)
    values, vectors = np.linalg.eigh(blocks, "U")
    roots, once = vectors * np.sqrt(values.clip(0))[..., None, :], np.array([1, 0], np.float32)
    bends = np.array([own.bend for own in group[:: len(group) // _MOST_EXAMPLES + 1]])
    while True:
        noise = rng.standard_normal((5, *shape), np.float32)
        pull = np.einsum("...ij,j...->i...", roots, noise[3])
        pull += np.sqrt(weights[1]) * bending.resistance(noise[4], lattice.rates, once)
        for axis in range(3 - lattice.ndim, 3):
            links = np.sqrt(weights[0] * lattice.rates[axis]) * np.delete(noise[axis], 0, 1 + axis)
            pull += np.diff(links, axis=1 + axis, prepend=0, append=0)
        pull *= redundancy**0.5
        mixed = np.tensordot(rng.standard_normal(len(bends), np.float32) / len(bends) ** 0.5, bends, 1)
        pull += bending.resistance(mixed, lattice.rates, weights)
        yield bending.solve(
            np.ascontiguousarray(pull), curvature, lattice.rates, weights, *EVERY_NODE, _ROUNDS
        )

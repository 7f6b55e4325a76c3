"""The affine stage: where each image starts, and its Gauss-Newton steps.

Parts are (ndim, ndim + 1), less identity.
"""

import numpy as np

from ..core.errors import Array
from ..core.rotations import unmirrored_svd
from .lattice import Lattice
from .reading import Reduced

_STRETCH = (0.4, 2.5)
_TIE = 0.02  # nats for each sample and unit of strain: enough to hold what the image leaves free


def centre_of_edges(image: Reduced, ndim: int) -> Array:
    """In the frame's lengths. Unlike a centre of mass, it does not depend on the contrast's sign."""
    axes = np.flatnonzero(np.greater(image.pixels.shape, 1)).tolist()
    edges = np.nan_to_num(sum(np.gradient(image.pixels, axis=axis) ** 2 for axis in axes))
    edges = np.maximum(edges - np.median(edges), 0) + 1e-20
    index = np.tensordot(np.indices(edges.shape), edges, 3) / edges.sum()
    return np.asarray(np.linalg.lstsq(image.matrix, index - image.offset)[0][-ndim:])


def affine_step(forces: Array, lattice: Lattice, affine: Array, samples: int) -> Array:
    """`forces` are on the lattice, which carries an affine map exactly."""
    ndim = lattice.ndim
    basis = np.vstack([lattice.nodes.reshape(ndim, -1), np.ones(forces[0].size)])
    hessian = np.zeros((ndim, ndim + 1, ndim, ndim + 1))
    for row, i, j in zip(forces[ndim:], *np.triu_indices(ndim), strict=True):
        hessian[i, :, j] = hessian[j, :, i] = (basis * row.ravel()) @ basis.T
    ties = np.tile(np.append(np.ones(ndim), abs(basis).max() ** -2), ndim) * _TIE * samples
    gradient = (forces[:ndim].reshape(ndim, -1) @ basis.T).ravel() + ties * affine.ravel()
    return np.asarray(
        -np.linalg.solve(hessian.reshape(len(ties), -1) + np.diag(ties), gradient).reshape(affine.shape)
    )


def within_limits(affines: Array) -> Array:
    """With no mirror image, and no stretch that would hide an image or lose it."""
    identity = np.eye(affines.shape[-2])
    left, stretches, right = unmirrored_svd(affines[..., :-1] + identity)
    return np.concatenate(
        [(left * stretches.clip(*_STRETCH)[..., None, :]) @ right - identity, affines[..., -1:]], -1
    )

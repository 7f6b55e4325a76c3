"""Smooth deviations as large, and as rough, as what a model leaves unexplained."""

import numpy as np

from ..core.errors import Array
from ..shapes.mesh import diffuse
from .deformation import along_axes, stacked
from .figure import Figure
from .modes import held_out

UNSEEN = 0.05  # sizes; divided by the number of examples, a smooth deviation that is always allowed
_SLIDING_WAVES = 16


def wave_energies(waves: Array, fields: Array) -> Array:
    """Each wave's mean squared coefficient in (examples, n) fields, pooled with its neighbours in rank."""
    energies = ((fields @ waves / len(waves)) ** 2).mean(0)
    ranks = np.log(np.arange(len(energies)) + 3.0)
    weights = np.exp(-0.5 * ((ranks[:, None] - ranks) / 0.2) ** 2)
    return np.asarray(weights @ energies / weights.sum(1))


def local_sizes(figure: Figure, squares: Array) -> Array:
    """From (examples, n) squared errors: how each vertex's compare with the rest, with a mean square of 1."""
    level = squares.mean(0) if figure.labelled else diffuse(squares.mean(0), figure.graph, 8)
    level = (len(squares) * level + 4 * level.mean()) + 1e-300
    return np.asarray(np.sqrt(level / level.mean()))


def leftover_basis(figure: Figure, aligned: Array, count: int) -> Array:
    """Deviations with the spectrum, and the local size, of what `count` modes leave in held-out examples."""
    left = np.concatenate([others.residuals(aligned[own], count) for own, others in held_out(aligned)])
    return basis_like(figure, left)


def basis_like(figure: Figure, left: Array) -> Array:
    """A basis of deviations like these (examples, n, ndim) ones."""
    waves, ndim = figure.waves[1], figure.ndim
    floor = (UNSEEN / len(left)) ** 2 / (1 + np.arange(waves.shape[1]) / (ndim + 1)) ** 2 / (ndim + 1)
    local = local_sizes(figure, (left**2).sum(2))[:, None]
    left = left / local

    def each_way(fields: Array, count: int) -> Array:
        energies = wave_energies(waves, fields.transpose(0, 2, 1).reshape(-1, len(waves))) + floor
        return along_axes((local * waves * energies**0.5)[:, :count], ndim)

    if figure.labelled:
        return each_way(left, waves.shape[1])
    normals = figure.mean_normals
    across = (left * normals).sum(2)
    outwards = normals[..., None] * (local * waves * (wave_energies(waves, across) + floor) ** 0.5)[:, None]
    return stacked(each_way(left - across[..., None] * normals, _SLIDING_WAVES), outwards)

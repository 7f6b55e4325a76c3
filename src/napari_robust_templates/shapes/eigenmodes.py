"""The lowest eigenvalues and eigenmodes of a mesh's Laplacian. Each mode lives on one wall."""

import numpy as np

from ..core.errors import Array
from .mesh import cell_links

_MOST_HARMONICS = 100


def ring_modes(walls: Array, lengths: Array) -> tuple[Array, Array]:
    """On evenly spaced closed curves, the eigenmodes are each curve's Fourier series."""
    eigenvalues, modes = [], []
    for wall in range(walls.max() + 1):
        own = walls == wall
        harmonics = (np.arange(2 * min(own.sum() // 6, _MOST_HARMONICS) + 1) + 1) // 2
        turn = np.exp(2j * np.pi * np.arange(own.sum()) / own.sum())
        waves = turn[np.outer(np.arange(len(turn)), harmonics) % len(turn)]
        block = np.zeros((len(walls), len(harmonics)))
        block[own] = np.where(np.arange(len(harmonics)) % 2, waves.imag, waves.real)
        eigenvalues.append((2 * np.pi * harmonics / lengths[own].sum()) ** 2)
        modes.append(block)
    order = np.argsort(np.concatenate(eigenvalues), kind="stable")[: 2 * _MOST_HARMONICS + 1]
    return np.concatenate(eigenvalues)[order], np.hstack(modes)[:, order]


def sphere_modes(points: Array, degree: int) -> tuple[Array, Array]:
    """On the sphere they are the spherical harmonics."""
    from scipy.special import sph_legendre_p_all

    degrees, orders = np.array([(n, m) for n in range(degree + 1) for m in range(-n, n + 1)]).T
    heights, level = np.unique(points[:, 0].round(12), return_inverse=True)
    legendre = sph_legendre_p_all(degree, degree, np.arccos(heights))[0][degrees, abs(orders)]
    phase = np.outer(np.arange(degree + 1), np.arctan2(points[:, 1], points[:, 2]))
    waves = np.vstack([np.cos(phase), np.sin(phase)[:0:-1]])
    return degrees * (degrees + 1.0), (legendre[:, level] * waves[orders]).T


def mesh_modes(
    points: Array, cells: Array, areas: Array, walls: Array, patch: Array, count: int
) -> tuple[Array, Array]:
    """Elsewhere they come from the cotangent Laplacian, by Rayleigh-Ritz.

    The patches span the low modes roughly, and two inverse iterations make them smooth. That is several
    times quicker than Lanczos iteration for hundreds of modes, and does not hold up other threads.
    """
    from scipy.sparse import coo_array, csgraph, diags_array
    from scipy.sparse.linalg import splu

    links, apex = cell_links(cells), points[np.roll(cells, 1, 1).ravel()]
    first, second = points[links[:, 0]] - apex, points[links[:, 1]] - apex
    cotangent = (first * second).sum(1) / (np.linalg.norm(np.cross(first, second), axis=1) + 1e-12)
    weights = coo_array((cotangent.clip(-5, 5) / 2, links.T), (len(points),) * 2)
    laplacian = csgraph.laplacian(weights + weights.T).tocsr()
    eigenvalues, modes = [], []
    for wall in range(walls.max() + 1):
        own = np.flatnonzero(walls == wall)
        stiffness, mass = laplacian[own][:, own], areas[own, None]
        members = np.unique(patch[own], return_inverse=True)[1]
        rough = coo_array(
            (np.bincount(members, areas[own])[members] ** -0.5, (np.arange(len(own)), members))
        ).tocsr()
        wanted = max(round(count * len(own) / len(points)), 4)
        values, vectors = np.linalg.eigh((rough.T @ stiffness @ rough).toarray())
        trial = rough @ vectors[:, : wanted + wanted // 4]
        smoother = splu((stiffness + diags_array(areas[own]) * values[: wanted // 4 + 2].max() / 4).tocsc())
        for _ in range(2):
            trial = np.hstack([smoother.solve(part) for part in np.array_split(mass * trial, 4, axis=1)])
        trial = trial @ np.linalg.inv(np.linalg.cholesky(trial.T @ (mass * trial))).T
        values, vectors = np.linalg.eigh(trial.T @ (stiffness @ trial))
        block = np.zeros((len(points), len(values[:wanted])))
        block[own] = trial @ vectors[:, :wanted]
        values[0] = -1  # the constant, which must sort ahead of every other wall's modes
        eigenvalues.append(values[:wanted])
        modes.append(block)
    order = np.argsort(np.concatenate(eigenvalues), kind="stable")
    return np.concatenate(eigenvalues)[order].clip(1e-6), np.hstack(modes)[:, order]

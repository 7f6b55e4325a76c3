"""Smoothing along a curve or a surface over a stated length, by heat flow.

Each implicit step solves (M + t L) u = M u₀, with M the vertices' masses and L the finite-element
Laplacian. One factorisation serves every step and every draw, at a cost that does not grow with the length.
"""

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .mesh import cell_links

# By the number of vertices in a cell. More steps make the kernel more nearly Gaussian; a curve's are cheap.
_STEPS = {2: 12, 3: 4}


class HeatFlow:
    """`squares` holds the squared length of each edge of each cell, in the order of `cell_links`."""

    def __init__(self, cells: Array, squares: Array, scale: float) -> None:
        from scipy.sparse import coo_array, diags_array, tril
        from scipy.sparse.linalg import splu

        masses, self._steps = vertex_masses(cells, squares), _STEPS[cells.shape[1]]
        weights = _elements(cells, squares)[1].ravel() * scale**2 / (2 * self._steps)
        coupling = coo_array((weights, cell_links(cells).T), (len(masses),) * 2)
        coupling = coupling + coupling.T
        system = (diags_array(masses + coupling.sum(1)) - coupling).tocsc()
        # The system is positive definite, so with no pivoting its factors are L and D Lᵀ.
        factors = splu(system, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        self._place, self._order = factors.perm_c, np.argsort(factors.perm_c)
        lower = tril(factors.L, -1, "csc")
        self._system = lower.indptr, lower.indices, lower.data, factors.U.diagonal(), masses[self._order]

    def __call__(self, shares: Array) -> Array:
        """Spread each column of (n, k) amounts over the vertices, keeping its total."""
        shares = shares[self._order]
        _flow(shares, *self._system, self._steps)
        return np.asarray(shares[self._place])


def vertex_masses(cells: Array, squares: Array) -> Array:
    """Each vertex's share of the length or area."""
    corners = cells.shape[1]
    return np.bincount(cells.ravel(), np.repeat(_elements(cells, squares)[0] / corners, corners))


def _elements(cells: Array, squares: Array) -> tuple[Array, Array]:
    """Each cell's size, and the Laplacian's weight on each of its edges."""
    squares = squares.reshape(cells.shape)
    if cells.shape[1] == 2:
        return np.sqrt(squares[:, 0]), 0.5 / np.sqrt(squares)  # `cell_links` lists a segment twice
    # Lengthening every edge a little gives slivers an area, and so finite cotangents.
    squares = squares + 1e-6 * squares.mean()
    cosines = squares.sum(1, keepdims=True) - 2 * squares
    areas = np.sqrt((squares * cosines).sum(1)) / 4
    return areas, cosines / (8 * areas[:, None])


@kernel
def _flow(
    x: Array, starts: Array, rows: Array, lower: Array, pivots: Array, masses: Array, steps: int
) -> None:
    """Faster than SuperLU's own solver on many columns, and starts no BLAS threads."""
    count, width = x.shape
    for _ in range(steps):
        for j in range(count):
            for link in range(starts[j], starts[j + 1]):
                i, weight = np.uint64(rows[link]), lower[link]
                for k in range(width):
                    x[i, k] -= weight * x[j, k]
            for k in range(width):
                x[j, k] /= pivots[j]
        for j in range(count - 1, -1, -1):
            for link in range(starts[j], starts[j + 1]):
                i, weight = np.uint64(rows[link]), lower[link]
                for k in range(width):
                    x[j, k] -= weight * x[i, k]
        for j in range(count):
            for k in range(width):
                x[j, k] *= masses[j]

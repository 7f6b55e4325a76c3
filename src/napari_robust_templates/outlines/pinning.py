"""Points that the outline must pass through, as linear equations in its coefficients."""

import numpy as np

from ..core.errors import Array
from .band import Outline

PIN_SPREAD = 0.03  # pixels


def pin_equations(pins: Array, outline: Outline, coefficients: Array) -> tuple[Array, Array]:
    """rows @ coefficients = targets, in standard deviations, puts a cell of the outline on each pin."""
    lattice, ndim = outline.lattice, outline.lattice.ndim
    rows, gaps = np.zeros((len(pins), len(coefficients))), np.zeros(len(pins))
    for number, pin in enumerate(pins):
        vertex = ((pin - outline.points) ** 2).sum(1).argmin()
        cells = lattice.cells[(lattice.cells == vertex).any(1)]
        corners, fibre = outline.points[cells], outline.placement.fibres[vertex]
        # In each cell round the nearest vertex: pin = first corner + shares of the sides + move · fibre.
        sides = np.concatenate([corners[:, 1:] - corners[:, :1], np.tile(fibre, (len(cells), 1, 1))], 1)
        parts = ((pin - corners[:, :1]) @ np.linalg.pinv(sides, rcond=0.01))[:, 0]
        shares = np.column_stack([1 - parts[:, : ndim - 1].sum(1), parts[:, : ndim - 1]])
        best = shares.min(1).argmax()
        inside = np.maximum(shares[best], 0) / np.maximum(shares[best], 0).sum()
        rows[number] = outline.placement.radius * inside @ lattice.basis[cells[best]]
        gaps[number] = outline.placement.radius * parts[best, -1]
    return rows / PIN_SPREAD, (rows @ coefficients + gaps) / PIN_SPREAD

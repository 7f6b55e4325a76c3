"""Points that a freely moving shape must pass through."""

import numpy as np

from ..core.errors import Array
from ..shapes.template import size_of
from .figure import Figure
from .procrustes import unposed
from .solver import Sightings, Solver

PIN_SPREAD = 0.03  # pixels


def pinned(figure: Figure, solver: Solver, pins: Array, pixel: float) -> Sightings:
    """A pin takes the nearest free landmark; on an outline, the nearest vertex, with a little slack."""
    from scipy.optimize import linear_sum_assignment

    offsets = unposed(pins, solver.pose)[:, None] - solver.points
    rows, sites = linear_sum_assignment((offsets**2).sum(2))
    spread = PIN_SPREAD * pixel / size_of(solver.pose)
    if figure.labelled or figure.cells.shape[1] < figure.ndim:
        return Sightings.of_points(sites, offsets[rows, sites], spread)
    normals = figure.normals(solver.points)[sites]
    across = Sightings.certain(sites, normals, (offsets[rows, sites] * normals).sum(1), spread)
    # Were the vertex to slide far, the outline would curve away from the pin.
    near = Sightings.of_points(sites, offsets[rows, sites], figure.gap / 10)
    return across.joined(near._replace(tolerances=np.full(len(near.sites), 1e3)))

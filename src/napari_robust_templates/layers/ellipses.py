"""Credible ellipses as rings of points."""

from itertools import combinations

import numpy as np

from ..core.errors import Array

ELLIPSE_COLOUR = "#fff36b"

_RING_VERTICES = 21


def rings(centres: Array, axes: Array) -> Array:
    """(planes, n, vertices, ndim): a ring through each pair of the (n, k, ndim) semi-axes."""
    turn = np.linspace(0, 2 * np.pi, _RING_VERTICES)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    planes = combinations(range(axes.shape[1]), 2)
    return np.array([centres[:, None] + circle @ axes[:, plane] for plane in planes])

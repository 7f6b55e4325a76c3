"""Rows of vectors."""

import numpy as np

from .errors import Array


def unit_vectors(vectors: Array) -> Array:
    """Along the last axis. A zero vector stays zero."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300))

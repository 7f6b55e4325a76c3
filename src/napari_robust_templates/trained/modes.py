"""Principal modes of aligned shapes, and how many of them the examples support."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array

CRITERIA = ("mdl", "aic", "bic")


class Modes(NamedTuple):
    mean: Array  # (k, ndim)
    vectors: Array  # (modes, k · ndim) orthonormal
    variances: Array

    def scores(self, shapes: Array) -> Array:
        return np.asarray((shapes - self.mean).reshape(len(shapes), -1) @ self.vectors.T)

    def residuals(self, shapes: Array, count: int) -> Array:
        """What the first `count` modes leave of each shape."""
        explained = self.scores(shapes)[:, :count] @ self.vectors[:count]
        return np.asarray(shapes - self.mean - explained.reshape(shapes.shape))

    def basis(self, count: int) -> Array:
        """(k, ndim, count) moves of one standard deviation."""
        return (self.vectors[:count].T * np.sqrt(self.variances[:count])).reshape(*self.mean.shape, -1)


def principal_modes(aligned: Array) -> Modes:
    mean = aligned.mean(0)
    rows = (aligned - mean).reshape(len(aligned), -1)
    if len(rows) < rows.shape[1]:
        squares, scores = np.linalg.eigh(rows @ rows.T)
        vectors = scores.T @ rows
    else:
        squares, vectors = np.linalg.eigh(rows.T @ rows)
        vectors = vectors.T
    kept = np.flatnonzero(squares > max(1e-11 * squares[-1], 1e-18 * rows.size))[::-1]
    vectors = vectors[kept] / np.linalg.norm(vectors[kept], axis=1, keepdims=True)
    # The sign is arbitrary; fixed so, a mode's slider runs the same way on every machine.
    vectors *= np.sign((vectors**3).sum(1, keepdims=True) + 1e-300)
    return Modes(mean, vectors, squares[kept] / max(len(rows) - 1, 1))


def criteria(variances: Array, observations: int) -> dict[str, Array]:
    """Each criterion, in nats, for keeping 0, 1, ... modes and calling the rest equal noise.

    `observations` is the longer side of the table of examples by coordinates; the modes span the shorter.
    AIC charges 1 for each parameter and BIC half of log(observations). MDL states each mode only as finely
    as the data fix it, so a mode that barely stands out from the noise is cheap, and a strong one dear.
    """
    size, counts = len(variances), np.arange(max(len(variances), 1))
    if not size:
        return dict.fromkeys(CRITERIA, np.zeros(1))
    noise = np.cumsum(variances[::-1])[::-1] / (size - counts)
    kept_logs = np.concatenate([[0], np.cumsum(np.log(variances))[:-1]])
    misfit = observations / 2 * (kept_logs + (size - counts) * np.log(noise))
    parameters = counts * (2 * size - counts + 1) / 2
    # The Fisher information of the angle between mode j and a direction of noise. A unit vector
    # has about 1 / size of its square along each, which is the range to be coded.
    information = observations * (variances - noise[:, None]) ** 2 / (variances * noise[:, None])
    angles = (
        (counts < counts[:, None]) * (size - 1 - counts) * np.maximum(np.log1p(information / size), 2)
    ).sum(1) / 2
    return {
        "aic": misfit + parameters,
        "bic": misfit + parameters * np.log(observations) / 2,
        "mdl": misfit + angles + counts * np.log(observations) / 2,
    }


def held_out(aligned: Array, folds: int = 10) -> list[tuple[Array, Modes]]:
    """Each fold's examples, by number, with the modes of all the others."""
    numbers = np.arange(len(aligned))
    parts = [numbers[fold :: min(folds, len(numbers))] for fold in range(min(folds, len(numbers)))]
    return [
        (part, principal_modes(np.delete(aligned, part, 0) if len(parts) > 1 else aligned)) for part in parts
    ]

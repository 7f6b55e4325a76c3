"""Davies's compactness, generalisation and specificity, for each number of modes."""

import numpy as np

from ..core.errors import Array
from .figure import Figure
from .modes import held_out, principal_modes

_DRAWS = 200


def mean_distances(figure: Figure, offsets: Array) -> Array:
    """The mean length of (..., n, ndim) offsets. On an outline only the part across it counts."""
    if figure.labelled:
        return np.asarray(np.linalg.norm(offsets, axis=-1).mean(-1))
    return np.asarray(abs((offsets * figure.mean_normals).sum(-1)).mean(-1))


def quality(figure: Figure, aligned: Array, most: int) -> dict[str, Array]:
    """For 0 to `most` modes. Distances are in sizes."""
    modes, counts = principal_modes(aligned), list(range(most + 1))
    folds = held_out(aligned, 100)
    misses = np.array(
        [
            np.concatenate(
                [mean_distances(figure, others.residuals(aligned[own], k)) for own, others in folds]
            )
            for k in counts
        ]
    )
    white, scores = (
        np.random.default_rng(0).standard_normal((_DRAWS, len(modes.variances))),
        modes.scores(aligned),
    )
    strays = []
    for k in counts:
        drawn = white * np.sqrt(modes.variances) * (np.arange(len(modes.variances)) < k)
        nearest = ((scores**2).sum(1) - 2 * drawn @ scores.T).argmin(1)
        strays.append(
            mean_distances(figure, ((drawn - scores[nearest]) @ modes.vectors).reshape(-1, *modes.mean.shape))
        )
    return {
        "compactness": np.concatenate([[0], np.cumsum(modes.variances)])[counts]
        / (modes.variances.sum() + 1e-300),
        "generalisation": misses.mean(1),
        "generalisation_se": misses.std(1) / max(len(aligned) - 1, 1) ** 0.5,
        "specificity": np.mean(strays, 1),
    }

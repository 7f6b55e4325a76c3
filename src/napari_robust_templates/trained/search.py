"""From one click to a few poses worth refining: every site votes for where the whole shape lies."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..shapes.template import Pose
from .appearance import Appearance, Traced
from .deformation import Deformation
from .figure import Figure
from .looks import widened
from .picture import Picture
from .poses import trial_matrices
from .procrustes import size_of
from .solver import PosePrior, Sightings, Solver

_KEPT = 6
_MOST_SHAPES = 12
_SITE_WORTH = 0.5  # neighbouring windows overlap


class Start(NamedTuple):
    prior: PosePrior
    pose: Pose
    coefficients: Array


def promising_starts(
    appearance: Appearance,
    figure: Figure,
    shape: Deformation,
    picture: Picture,
    priors: list[PosePrior],
    reach: float,
) -> list[Start]:
    """The best distinct starts, best first. `reach` is in sizes."""
    from scipy.ndimage import maximum_filter

    look = appearance.looks[0]
    lens = widened(look, max(round(reach / look.lens.step * (1 if figure.ndim == 2 else 0.7)), 2))
    sides, shifts = tuple(2 * r + 1 for r in lens.reach), lens.offsets * lens.step
    found = []
    for coefficients in appearance.typical:
        points = shape.points(coefficients)
        own = lens.frames(figure, points)
        back = (
            np.rint(lens.offsets @ own.transpose(0, 2, 1)).astype(int).clip(-lens.reach[0], lens.reach[0])
            + lens.reach[0]
        )
        back = (
            np.ravel_multi_index(tuple(np.moveaxis(back, -1, 0)), sides)
            + len(shifts) * np.arange(len(own))[:, None]
        )
        for prior in priors:
            away = (shifts**2).sum(1) / (2 * prior.shift**2) + min(coefficients @ coefficients / 2, 2)
            for matrix, cost in zip(*trial_matrices(prior), strict=True):
                pose = Pose(prior.centre.centre, matrix @ prior.centre.matrix)
                responses = look.responses(appearance.blocks(lens, Traced(picture, pose, points), own), lens)
                votes = responses.ravel()[back].clip(0, 1.2).reshape(-1, *sides)
                # A site may lie a step from where the trial shape has it.
                votes += maximum_filter(votes, (1, *(3,) * figure.ndim))
                scores = _SITE_WORTH / 2 * look.strengths @ votes.reshape(len(votes), -1) - away - cost
                best = int(scores.argmax())
                found.append(
                    (scores[best], Start(prior, Pose(pose(shifts[best]), pose.matrix), coefficients), points)
                )
    found.sort(key=lambda entry: -entry[0])
    good = [
        (start, start.pose(points))
        for score, start, points in found
        if score >= found[0][0] - 0.25 * abs(found[0][0])
    ]
    return distinct_starts(good, 2 * lens.step, _KEPT)


def distinct_starts(ranked: list[tuple[Start, Array]], apart: float, most: int) -> list[Start]:
    """Of starts with their posed points, the first that lie `apart` sizes from all those kept before."""
    kept: list[tuple[Start, Array]] = []
    for start, place in ranked:
        gaps = (np.linalg.norm(place - other, axis=1).mean() for _, other in kept)
        if len(kept) < most and all(gap > apart * size_of(start.pose) for gap in gaps):
            kept.append((start, place))
    return [start for start, _ in kept]


def typical_shapes(shape: Deformation, aligned: Array, step: float) -> Array:
    """Coefficients of the mean, and of examples that differ by more than the votes forgive."""
    chosen, apart = [np.zeros(shape.size)], np.linalg.norm(aligned - shape.mean, axis=2).mean(1)
    sites = np.arange(len(shape.mean))[:: len(shape.mean) // 150 + 1]
    while len(chosen) < _MOST_SHAPES and apart.max() > step:
        example = aligned[apart.argmax()]
        solver = Solver(shape, PosePrior(Pose(0 * example[0], np.eye(example.shape[1])), 1e-3, 1e-3, 1e-3))
        for _ in range(2):
            solver.step(Sightings.of_points(sites, (example - solver.points)[sites], step / 2))
        chosen.append(solver.coefficients)
        apart = np.minimum(apart, np.linalg.norm(aligned - example, axis=2).mean(1))
    return np.array(chosen)

"""From one click to a few starts, with no trained appearance.

Shapes and poses are drawn from the prior. For each, every vertex votes for the shifts that put it on an edge
or a ridge that runs its way.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..core.rotations import rotation
from ..core.running import kernel
from ..shapes.template import Pose, size_of
from .deformation import Deformation
from .figure import Figure
from .picture import Picture
from .solver import PosePrior
from .starts import best_distinct

COARSEST = {2: 0.06, 3: 0.11}  # sizes between samples
_SITES, _SHAPES, _STARTS = 90, 30, 5
_TRIALS = {2: 500, 3: 200}
_SITE_WORTH = 0.7


class EdgeStart(NamedTuple):
    prior: PosePrior
    pose: Pose
    coefficients: Array
    signs: Array  # (walls,) each one's polarity


@kernel
def _votes(field: Array, cells: Array, weights: Array, walls: Array, shifts: Array, out: Array) -> None:
    """out[wall, shift] += field[cell + shift] · weights, over that wall's sites."""
    for site in range(len(cells)):
        for s in range(len(shifts)):
            row, total = min(max(cells[site] + shifts[s], 0), len(field) - 1), 0.0
            for k in range(field.shape[1]):
                total += field[row, k] * weights[site, k]
            out[walls[site], s] += total


def _field(picture: Picture, channel: int, kind: str, centre: Array, step: float, half: int) -> Array:
    """Minus the gradient or the Hessian on a cube of samples, with the strongest cut down."""
    from scipy.ndimage import gaussian_filter

    ndim = len(centre)
    block = picture.blocks(channel, centre[None], step * np.eye(ndim)[None], (2 * half + 1,) * ndim, step)[0]
    parts = np.gradient(gaussian_filter(block, 0.7))
    if kind == "ridge":
        parts = [second for part in parts for second in np.gradient(part)]
    field = -np.stack(parts, -1).reshape(block.size, -1)
    sizes = np.linalg.norm(field, axis=1, keepdims=True)
    return np.asarray(field / np.hypot(sizes, np.quantile(sizes, 0.85) + 1e-4), np.float32)


def _weights(figure: Figure, kind: str, normals: Array) -> Array:
    if kind == "edge":
        return normals
    squares = normals[:, :, None] * normals[:, None]
    if figure.cells.shape[1] < figure.ndim:  # a curve in space, whose "normals" are tangents
        squares = (np.eye(figure.ndim) - squares) / 2**0.5
    return squares.reshape(len(normals), -1)


def _turn(prior: PosePrior, ndim: int, rng: np.random.Generator) -> Array:
    if prior.turn < 1:
        return rotation(rng.normal(0, prior.turn, 2 * ndim - 3))
    turn = np.linalg.qr(rng.standard_normal((ndim, ndim)))[0] * rng.choice([-1, 1], ndim)
    turn[0] *= np.sign(np.linalg.det(turn))
    return np.asarray(turn)


def voted_starts(
    picture: Picture,
    kind: str,
    channel: int,
    signs: list[int],
    figure: Figure,
    shape: Deformation,
    prior: PosePrior,
    reach: float,
) -> list[EdgeStart]:
    """The best distinct starts, best first. `reach` is in sizes."""
    ndim, size, rng = figure.ndim, size_of(prior.centre), np.random.default_rng(0)
    step = max(COARSEST[ndim] * size, float(picture.spacing.min()))
    span = max(round(0.7 * reach * size / step), 1)
    half = span + round(1.5 * np.linalg.norm(shape.mean, axis=1).max() * size / step)
    field = _field(picture, channel, kind, prior.centre.centre, step, half)
    strides, shifts = (2 * half + 1) ** np.arange(ndim)[::-1], offsets_within([span] * ndim)
    shifts = shifts[(shifts**2).sum(1) <= span * (span + 1)]
    away, moves = (shifts**2).sum(1) * (step / size / prior.shift) ** 2 / 2, shifts @ strides
    sites = np.intersect1d(figure.spread_out(_SITES), figure.cells)
    walls, worth = figure.walls[sites].astype(np.int64), _SITE_WORTH * _SITES / len(sites)
    draws = rng.standard_normal((_SHAPES, shape.size)) * np.linspace(0, 1, _SHAPES)[:, None] ** 0.25
    draws[:, 12:] = 0  # finer detail is for the descent
    shapes = [(points[sites], figure.normals(points, 2)[sites]) for points in map(shape.points, draws)]
    found = []
    for trial in range(_TRIALS[ndim] * (1 if prior.turn < 1 else 4 * (ndim - 1))):
        turn = (
            prior.centre.matrix / size if not trial else _turn(prior, ndim, rng) @ prior.centre.matrix / size
        )
        growth = rng.normal(0, 0.8) * bool(trial)
        matrix, (points, normals) = size * np.exp(growth * prior.size) * turn, shapes[trial % _SHAPES]
        cells = (
            np.rint(points @ matrix / step).astype(np.int64).clip(span - half, half - span) + half
        ) @ strides
        votes = np.zeros((figure.walls.max() + 1, len(shifts)))
        _votes(field, cells, _weights(figure, kind, normals @ turn), walls, moves, votes)
        scores = worth * (abs(votes) if len(signs) > 1 else signs[0] * votes).sum(0) - away - growth**2 / 2
        best = int(scores.argmax())
        polarity = np.where(votes[:, best] < 0, -1, 1) if len(signs) > 1 else np.full(len(votes), signs[0])
        pose = Pose(prior.centre.centre + step * shifts[best], matrix)
        found.append((scores[best], pose(points), EdgeStart(prior, pose, draws[trial % _SHAPES], polarity)))
    scores, places = np.array([entry[0] for entry in found]), np.array([entry[1] for entry in found])
    return [found[k][2] for k in best_distinct(scores, places, 1.5 * step, _STARTS, slack=0.3)]

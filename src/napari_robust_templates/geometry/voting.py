"""Hough's transforms, as sources of proposals."""

import math

import numpy as np

from ..core.errors import Array, InputError
from ..core.running import kernel
from .problem import Problem

_PEAKS, _VOTERS = 300, 600
_ANGLES, _OFFSETS = 180, 200
_SURPRISE = 12.0  # nats: how unlikely a bin's count must be by chance


def peaks(problem: Problem, scale: float, rng: np.random.Generator) -> Array:
    """Each row votes for every model of a grid, through a Gaussian as wide as its own error and the
    grid's step.
    """
    if (grid := problem.model.grid(problem.data)) is None:
        raise InputError("method: 'hough' takes lines in 2-D, planes, circles and spheres.")
    (cells, step), voters = grid, problem.some(rng.permutation(len(problem))[:_VOTERS])
    variances, votes = (step / 2) ** 2 + (scale * voters.errors) ** 2, []
    for part in np.array_split(cells, len(cells) // 4096 + 1):
        squares = (voters.all_sizes(part).clip(max=1e3).astype(np.float32)) ** 2
        votes.append(
            np.exp(squares * (-0.5 * voters.errors**2 / variances).astype(np.float32)) @ variances**-0.5
        )
    return np.asarray(cells[np.argsort(-np.concatenate(votes), kind="stable")[:_PEAKS]])


@kernel
def _progressive(points: Array, reach: float) -> Array:
    """(lines, 2) normal angles and offsets.

    Points vote in turn; a line that is found takes its points away.
    """
    angles = (np.arange(_ANGLES) + 0.5) * np.pi / _ANGLES
    sines, cosines, step = np.sin(angles), np.cos(angles), 2 * reach / _OFFSETS
    counts, state = (
        np.zeros((_ANGLES, _OFFSETS), np.int64),
        np.zeros(len(points), np.int8),
    )  # waiting, voted, gone
    found, lines, voted = np.empty((len(points), 2)), 0, 0
    for k in range(len(points)):
        if state[k]:
            continue
        state[k], voted, best, top, at = 1, voted + 1, 0, 0, 0
        for a in range(_ANGLES):
            cell = min(
                max(int((points[k, 0] * sines[a] + points[k, 1] * cosines[a] + reach) / step), 0),
                _OFFSETS - 1,
            )
            counts[a, cell] += 1
            if counts[a, cell] > top:
                best, top, at = a, counts[a, cell], cell
        expected = voted * step / 2  # along a line through the middle of data whose spread is 1
        if (
            top <= expected
            or (top - 1) * math.log((top - 1) / expected + 1e-9) - top + 1 + expected < _SURPRISE
        ):
            continue
        offset = (at + 0.5) * step - reach
        found[lines], lines = (angles[best], offset), lines + 1
        for j in range(len(points)):
            if (
                state[j] < 2
                and abs(points[j, 0] * sines[best] + points[j, 1] * cosines[best] - offset) < 1.5 * step
            ):
                for a in range(_ANGLES * state[j]):
                    place = (points[j, 0] * sines[a] + points[j, 1] * cosines[a] + reach) / step
                    counts[a, min(max(int(place), 0), _OFFSETS - 1)] -= 1
                voted, state[j] = voted - state[j], 2
    return found[:lines]


def progressive_lines(problem: Problem, rng: np.random.Generator) -> Array:
    """The progressive probabilistic transform of Matas, Galambos and Kittler."""
    if problem.model.title != "line" or problem.data.shape[1] != 2:
        raise InputError("method: 'ppht' takes only lines in 2-D.")
    reach = float(np.quantile(np.linalg.norm(problem.data, axis=1), 0.99)) + 1e-9
    angles, offsets = _progressive(rng.permutation(problem.data), reach).T
    return np.column_stack(
        [offsets * np.sin(angles), offsets * np.cos(angles), np.cos(angles), -np.sin(angles)]
    )

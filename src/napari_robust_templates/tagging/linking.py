"""Carry the quads from one frame to the next, by EM under a Gaussian Markov random field.

A quad is expected near its predicted place, and neighbours stray from theirs alike. Each has at most one
candidate, or is dead for the frame. Lengths are in cells.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..matching.labels import propagate
from .candidates import SLOTS

_NEAREST = 3  # candidates for each quad
_STRAY, _UNLIKE = 0.35, 0.13  # from the prediction, and from a neighbour
_WIDE, _NARROW = 0.22, 0.11  # of a candidate about its quad, at the first and the last round
_ROUNDS = 4


@kernel
def _odds(strength: float, expected: float) -> float:
    """That a candidate so strong is a live quad, and not clutter."""
    ratio = (strength / (0.35 * expected)) ** 2
    return 5 * ratio * ratio / (4 + ratio * ratio + 2 * ratio) + 0.02


@kernel
def nearest(table: Array, corner: Array, y: float, x: float, expected: float) -> float:
    """A cheap log odds for the best candidate within half a cell; 0 if there is none."""
    best, u, v = 0.0, y - corner[0] - 0.5, x - corner[1] - 0.5
    if not (0 <= u < table.shape[0] - 1 and 0 <= v < table.shape[1] - 1):
        return best
    for cell in range(4):
        a, b = np.uintp(int(u) + cell // 2), np.uintp(int(v) + cell % 2)
        for slot in range(SLOTS):
            near = 1 - 4 * ((table[a, b, slot, 0] - y) ** 2 + (table[a, b, slot, 1] - x) ** 2)
            best = max(best, near * abs(near) * min(table[a, b, slot, 2], 0.8 * expected))
    return 4 * best / expected


@kernel
def _gather(table: Array, corner: Array, places: Array, expected: Array) -> tuple[Array, Array, Array, int]:
    """Each quad's nearest candidates: their places, odds and numbers, and how many numbers there are."""
    count = len(places)
    found, odds = np.zeros((count, _NEAREST, 2)), np.zeros((count, _NEAREST))
    columns, numbers = np.zeros((count, _NEAREST), np.intp), np.zeros(table.shape[:3], np.int32)
    gaps, total = np.zeros(_NEAREST), 1
    for i in range(count):
        u, v = places[i, 0] - corner[0], places[i, 1] - corner[1]
        if not (1 <= u < table.shape[0] - 1 and 1 <= v < table.shape[1] - 1):
            continue
        gaps[:] = 0.9
        for a in range(int(u) - 1, int(u) + 2):
            for b in range(int(v) - 1, int(v) + 2):
                for slot in range(SLOTS):
                    y, x, strength = table[a, b, slot, 0], table[a, b, slot, 1], table[a, b, slot, 2]
                    if strength == 0:
                        break
                    gap, k = (y - places[i, 0]) ** 2 + (x - places[i, 1]) ** 2, 0
                    for other in range(1, _NEAREST):
                        k = other if gaps[other] > gaps[k] else k
                    if gap < gaps[k]:
                        if not numbers[a, b, slot]:
                            numbers[a, b, slot], total = total, total + 1
                        gaps[k], found[i, k, 0], found[i, k, 1] = gap, y, x
                        odds[i, k], columns[i, k] = _odds(strength, expected[i]), numbers[a, b, slot]
    return found, odds, columns, total


@kernel
def settle(
    table: Array, corner: Array, neighbours: Array, expected: Array, predicted: Array, pins: Array
) -> tuple[Array, Array]:
    """EM from a prediction: the quads' places, and the probability that each has a candidate.

    `pins` holds the places that the user has fixed, and NaN elsewhere.
    """
    count = len(predicted)
    found, prior, columns, total = _gather(table, corner, predicted, expected)
    strays, odds, alive = np.zeros((count, 2)), np.zeros((count, _NEAREST)), np.zeros(count)
    pulls, firmness, ties = np.zeros((count, 2)), np.zeros(count), np.zeros(neighbours.shape)
    for turn in range(_ROUNDS):
        variance = max(_WIDE * 0.75**turn, _NARROW) ** 2
        for i in range(count):
            for k in range(_NEAREST):
                y, x = found[i, k, 0] - predicted[i, 0], found[i, k, 1] - predicted[i, 1]
                power = ((y - strays[i, 0]) ** 2 + (x - strays[i, 1]) ** 2) / (2 * variance)
                odds[i, k] = prior[i, k] * math.exp(-power) / (2 * math.pi * variance) if power < 9 else 0.0
        chances = propagate(odds, columns, total, 2)[0]
        for i in range(count):
            alive[i], pulls[i, 0], pulls[i, 1], firmness[i] = 0, 0, 0, 1 / _STRAY**2
            for k in range(_NEAREST):
                alive[i], firmness[i] = alive[i] + chances[i, k], firmness[i] + chances[i, k] / variance
                for axis in range(2):
                    pulls[i, axis] += chances[i, k] / variance * (found[i, k, axis] - predicted[i, axis])
            if pins[i, 0] == pins[i, 0]:
                firmness[i] = 1e5
                for axis in range(2):
                    pulls[i, axis] = 1e5 * (pins[i, axis] - predicted[i, axis])
            for k in range(8):
                j = neighbours[i, k]
                unlike = (
                    (strays[i, 0] - strays[j, 0]) ** 2 + (strays[i, 1] - strays[j, 1]) ** 2
                ) / _UNLIKE**2
                # A heavy tail lets the wall slide past still tissue.
                ties[i, k] = (j != i) * (0.5 if k < 4 else 0.25) / (_UNLIKE**2 * (1 + unlike / 6))
                firmness[i] += ties[i, k]
        for _ in range(6):  # over-relaxed Gauss-Seidel
            for i in range(count):
                y, x = pulls[i, 0], pulls[i, 1]
                for k in range(8):
                    y, x = (
                        y + ties[i, k] * strays[neighbours[i, k], 0],
                        x + ties[i, k] * strays[neighbours[i, k], 1],
                    )
                strays[i, 0] += 1.4 * (y / firmness[i] - strays[i, 0])
                strays[i, 1] += 1.4 * (x / firmness[i] - strays[i, 1])
    return predicted + strays, alive


@kernel
def _appeal(
    table: Array, corner: Array, expected: Array, before: Array, patterns: Array, amounts: Array, speed: float
) -> float:
    """Of the places that these amounts of each pattern of motion predict."""
    total = 0.0
    for i in range(len(before)):
        y = x = 0.0
        for k in range(len(amounts)):
            y, x = y + amounts[k] * patterns[k, i, 0], x + amounts[k] * patterns[k, i, 1]
        total += nearest(table, corner, before[i, 0] + y, before[i, 1] + x, expected[i])
        total -= (y * y + x * x) / (2 * speed**2)
    return total


@kernel
def predict(
    table: Array, corner: Array, expected: Array, before: Array, patterns: Array, speed: float
) -> Array:
    """One frame on from `before`, by the blend of some patterns of motion that finds most candidates.

    Each pattern is (n, 2), and moves its fastest quads by about one cell. The first two are tried in full,
    so a heart may move by more than half a tag between frames.
    """
    amounts, trial, best = np.zeros(len(patterns)), np.zeros(len(patterns)), -np.inf
    reach = round(1.3 * speed / 0.15)
    for lead in range(min(2, len(patterns))):
        trial[0] = 0
        for notch in range(-reach, reach + 1):
            trial[lead] = 0.15 * notch
            appeal = _appeal(table, corner, expected, before, patterns, trial, speed)
            if appeal > best:
                amounts, best = trial.copy(), appeal
    for step in (0.2, 0.1):
        for k in range(len(patterns)):
            for sign in (1, -1):
                amounts[k] += sign * step
                appeal = _appeal(table, corner, expected, before, patterns, amounts, speed)
                if appeal > best:
                    best = appeal
                    break
                amounts[k] -= sign * step
    predicted = before.copy()
    for i in range(len(before)):
        for k in range(len(patterns)):
            predicted[i, 0] += amounts[k] * patterns[k, i, 0]
            predicted[i, 1] += amounts[k] * patterns[k, i, 1]
    return predicted

"""Candidate quads: the places where both waves crest. Positions are in cells."""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .harmonics import Harmonics

SLOTS = 3  # candidates that one cell can hold


class Candidates(NamedTuple):
    """Filed by the cell that each lies in, counted from `corner`."""

    table: Array  # (frames, cells, cells, SLOTS, 3) two coordinates and a strength; 0 marks an empty slot
    corner: Array


def find_candidates(harmonics: Harmonics) -> Candidates:
    frames, *shape = harmonics.waves.shape[1:]
    lattice = harmonics.lattice
    ends = lattice.to_cells(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * shape)
    corner = np.floor(ends.min(0)) - 1
    table = np.zeros((frames, *(np.ceil(ends.max(0)) + 2 - corner).astype(int), SLOTS, 3))
    _crests(harmonics.waves, lattice.waves, lattice.phases, corner, table)
    return Candidates(table, corner)


@kernel
def _phase_and_slopes(wave: Array, y: int, x: int) -> tuple[float, float, float]:
    here = wave[y, x]
    down = wave[y + 1, x] * here.conjugate() + here * wave[y - 1, x].conjugate()
    along = wave[y, x + 1] * here.conjugate() + here * wave[y, x - 1].conjugate()
    return (
        math.atan2(here.imag, here.real),
        math.atan2(down.imag, down.real),
        math.atan2(along.imag, along.real),
    )


@kernel
def _crests(waves: Array, matrix: Array, phases: Array, corner: Array, table: Array) -> None:
    _, frames, high, wide = waves.shape
    crest = np.zeros((high, wide), np.float32)
    for t in range(frames):
        first, second = waves[0, t], waves[1, t]
        for y in range(high):
            for x in range(wide):
                a, b = first[y, x], second[y, x]
                crest[y, x] = a.real / np.sqrt(a.real * a.real + a.imag * a.imag + np.float32(1e-30))
                crest[y, x] += b.real / np.sqrt(b.real * b.real + b.imag * b.imag + np.float32(1e-30))
        for y in range(1, high - 1):
            for x in range(1, wide - 1):
                here = crest[y, x]
                if not (
                    here > 0.7
                    and here >= max(crest[y, x - 1], crest[y - 1, x])
                    and here > max(crest[y, x + 1], crest[y + 1, x])
                ):
                    continue
                if here < max(
                    crest[y - 1, x - 1], crest[y - 1, x + 1], crest[y + 1, x - 1], crest[y + 1, x + 1]
                ):
                    continue
                p, py, px = _phase_and_slopes(first, y, x)
                q, qy, qx = _phase_and_slopes(second, y, x)
                area = py * qx - px * qy
                dy, dx = (px * q - qx * p) / area, (qy * p - py * q) / area
                if not (area > 0 and abs(dy) < 1.5 and abs(dx) < 1.5):
                    continue
                u = matrix[0, 0] * (y + dy) + matrix[0, 1] * (x + dx) + phases[0]
                v = matrix[1, 0] * (y + dy) + matrix[1, 1] * (x + dx) + phases[1]
                slots = table[t, int(u - corner[0]), int(v - corner[1])]
                one, other = abs(first[y, x]), abs(second[y, x])
                for slot in slots:
                    if slot[2] == 0:
                        # As in `Harmonics.strengths`.
                        slot[0], slot[1], slot[2] = u, v, 2 * one * other / (one + other)
                        break

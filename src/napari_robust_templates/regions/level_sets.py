"""Metropolis moves on a region, which is where a level-set function is negative.

The function is the estimate's signed distance, plus a tent at each knot of a lattice, less a shift for each
object. So objects may swell, shrink, break, join and vanish. Each move is judged on the exact blurred image.
Images here are flat, and padded by the blur's reach.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel


class Stage(NamedTuple):
    """What all chains share."""

    shape: Array  # padded
    reach: Array  # of the blur, along each axis
    rows: Array  # the flat offset of each row of the blur's image
    taps: Array  # those rows
    weights: Array
    amplitude: Array  # 0 in the padding
    owners: Array  # from 0
    knots: Array  # (n, 3) indices
    stretch: Array  # between knots
    pixels: Array  # that each object can reach, object by object
    firsts: Array  # where each object's begin
    spreads: Array  # of the prior on each knot
    spread: float  # and on a shift
    height_spread: float


class Chain(NamedTuple):
    level: Array  # infinite where the boundary cannot come
    residuals: Array
    scratch: Array  # zeros
    knots: Array
    shifts: Array
    gains: Array  # each object's height over its estimate


@kernel
def _cover(level: float) -> float:
    return min(max(0.5 - level, 0.0), 1.0)


@kernel
def _stamp(scratch: Array, at: int, amount: float, rows: Array, taps: Array) -> None:
    single, width = np.float32(amount), np.uint64(taps.shape[1])
    for row in range(len(rows)):
        start = np.uint64(at + rows[row])
        for x in range(width):
            scratch[start + x] += single * taps[row, x]


@kernel
def _settle(stage: Stage, chain: Chain, box: Array, allowed: float) -> bool:
    """Take the change in `scratch` if it costs less than `allowed`, and clear it. `box` bounds its stamps."""
    scratch, residuals, weights, shape, reach = (
        chain.scratch,
        chain.residuals,
        stage.weights,
        stage.shape,
        stage.reach,
    )
    cost, width = 0.0, np.uint64(max(box[5] - box[2] + 2 * reach[2] + 1, 0))
    for turn in range(2):
        taken = np.float32(cost < allowed)
        for z in range(box[0] - reach[0], box[3] + reach[0] + 1):
            for y in range(box[1] - reach[1], box[4] + reach[1] + 1):
                start = np.uint64((z * shape[1] + y) * shape[2] + box[2] - reach[2])
                if turn == 0:
                    part = np.float32(0)
                    for x in range(start, start + width):
                        part += weights[x] * scratch[x] * (np.float32(0.5) * scratch[x] - residuals[x])
                    cost += float(part)
                else:
                    for x in range(start, start + width):
                        residuals[x] -= taken * scratch[x]
                        scratch[x] = 0
    return cost < allowed


@kernel
def _empty(box: Array) -> None:
    for axis in range(3):
        box[axis], box[3 + axis] = 1 << 30, -(1 << 30)


@kernel
def _include(box: Array, z: int, y: int, x: int) -> None:
    box[0], box[1], box[2] = min(box[0], z), min(box[1], y), min(box[2], x)
    box[3], box[4], box[5] = max(box[3], z), max(box[4], y), max(box[5], x)


@kernel
def move_knots(stage: Stage, chain: Chain, steps: Array, allowances: Array) -> int:
    """One proposal for each knot. `allowances` are -log of uniform draws. Returns how many were taken."""
    shape, stretch, level, gains, scratch = (
        stage.shape,
        stage.stretch,
        chain.level,
        chain.gains,
        chain.scratch,
    )
    amplitude, owners, rows, taps = stage.amplitude, stage.owners, stage.rows, stage.taps
    box, count = np.zeros(6, np.int64), 0
    for knot in range(len(steps)):
        z0, y0, x0 = stage.knots[knot]
        old, step = chain.knots[knot], steps[knot]
        _empty(box)
        for turn in range(2):
            for z in range(max(z0 - stretch[0] + 1, 0), min(z0 + stretch[0], shape[0])):
                for y in range(max(y0 - stretch[1] + 1, 0), min(y0 + stretch[1], shape[1])):
                    rise = step * (1 - abs(z - z0) / stretch[0]) * (1 - abs(y - y0) / stretch[1]) / stretch[2]
                    for x in range(max(x0 - stretch[2] + 1, 0), min(x0 + stretch[2], shape[2])):
                        at = (z * shape[1] + y) * shape[2] + x
                        new = level[at] + rise * (stretch[2] - abs(x - x0))
                        if turn:
                            level[at] = new
                        elif _cover(new) != _cover(level[at]):
                            change = _cover(new) - _cover(level[at])
                            _stamp(scratch, at, change * amplitude[at] * gains[owners[at]], rows, taps)
                            _include(box, z, y, x)
            if turn:
                chain.knots[knot], count = old + step, count + 1
            elif not _settle(
                stage, chain, box, allowances[knot] - step * (old + step / 2) / stage.spreads[knot] ** 2
            ):
                break
    return count


@kernel
def move_objects(stage: Stage, chain: Chain, steps: Array, allowances: Array) -> None:
    """One proposal for each object, of (shift, log height) together."""
    shape, level, amplitude, rows, taps = stage.shape, chain.level, stage.amplitude, stage.rows, stage.taps
    box, scratch = np.zeros(6, np.int64), chain.scratch
    for own in range(len(steps)):
        shift, lift, gain = steps[own, 0], steps[own, 1], chain.gains[own]
        pixels, raised = stage.pixels[stage.firsts[own] : stage.firsts[own + 1]], gain * np.exp(lift)
        _empty(box)
        for at in pixels:
            change = raised * _cover(level[at] - shift) - gain * _cover(level[at])
            if change != 0:
                _stamp(scratch, at, change * amplitude[at], rows, taps)
                _include(box, at // (shape[1] * shape[2]), at // shape[2] % shape[1], at % shape[2])
        prior = shift * (chain.shifts[own] + shift / 2) / stage.spread**2
        prior += lift * (np.log(gain) + lift / 2) / stage.height_spread**2
        if _settle(stage, chain, box, allowances[own] - prior):
            chain.shifts[own], chain.gains[own] = chain.shifts[own] + shift, raised
            for at in pixels:
                level[at] -= shift

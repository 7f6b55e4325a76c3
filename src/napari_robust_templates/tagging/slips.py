"""Find the patch of quads that has slipped by a tag, and the frames in which it has.

A slipped patch fits its candidates nearly as well as the right one. It gives itself away over the whole
cycle: it tears from its neighbours, leaves the wall, jumps, and does not come home. So each block of quads
may follow any of a few alternative tracks, changing from frame to frame, and the best path through them is
found by dynamic programming. Lengths are in cells.
"""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .linking import nearest

# To a quad's neighbours, in the order of their columns.
STEPS = np.array([[0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, 1], [-1, -1]])
_KINK, _TORN = 0.25, 4.0  # of the step to a neighbour, from the steps nearby; and the most that it can cost
_HOME, _AWAY = 0.35, 0.8  # the same for the last frame's displacement
_PRICE = 0.5  # for each quad that is shifted: linking is more often right than wrong
_REACHES = (2.3, 4.5, 8.0)  # of the blocks


class Shift(NamedTuple):
    block: Array  # (n,) bool
    path: Array  # (frames,) the alternative that it follows; 0 is the present track
    gain: float  # in log odds


def blocks_of(cells: Array) -> Array:
    """(blocks, n): the whole wall, and overlapping discs."""
    blocks = [np.ones((1, len(cells)), bool)]
    for reach in _REACHES:
        tiles = np.floor(cells / reach) @ [10_000, 1]
        offsets = cells - cells[np.unique(tiles, return_index=True)[1], None]
        blocks.append(np.vecdot(offsets, offsets) < reach**2)
    return np.vstack(blocks)


def shifted(places: Array, neighbours: Array) -> Array:
    """(4, frames, n, 2): each quad put where the next in each lattice direction is, or would be."""
    own, moved = np.arange(len(neighbours)), []
    for k, step in enumerate(STEPS[:4]):
        ahead, behind = neighbours[:, k], neighbours[:, (k + 2) % 4]
        ends = np.where(ahead == own, own, ahead), np.where(ahead == own, behind, own)
        moved.append(places + places[:, ends[0]] - places[:, ends[1]] + step * (ends[0] == ends[1])[:, None])
    return np.array(moved)


@kernel
def _usual_steps(places: Array, neighbours: Array) -> Array:
    """(frames, n, 4, 2) the mean step in each lattice direction round each quad, which strain changes."""
    steps = np.zeros((*places.shape[:2], 4, 2))
    for t in range(len(places)):
        for i in range(len(neighbours)):
            for k in range(4):
                total, y, x = 1.0, 1.0 * STEPS[k, 0], 1.0 * STEPS[k, 1]
                for near in neighbours[i]:
                    j = neighbours[near, k]
                    if near != i and j != near:
                        y, x = (
                            y + places[t, j, 0] - places[t, near, 0],
                            x + places[t, j, 1] - places[t, near, 1],
                        )
                        total += 1
                steps[t, i, k, 0], steps[t, i, k, 1] = y / total, x / total
    return steps


@kernel
def _costs(
    table: Array, corner: Array, expected: Array, steps: Array, neighbours: Array, tracks: Array, pins: Array
) -> tuple[Array, Array, Array]:
    """For each quad, frame and track: its own cost, its ties', and that of changing from each other track.

    A tie has one cost if the neighbour stays, and another if it comes along.
    """
    count, frames, quads, _ = tracks.shape
    own, ties = np.zeros((quads, frames, count)), np.zeros((quads, 4, 2, frames, count))
    changes = np.zeros((quads, frames, count, count))
    for i in range(quads):
        for t in range(1, frames):
            for s in range(count):
                y, x = tracks[s, t, i, 0], tracks[s, t, i, 1]
                own[i, t, s] = -nearest(table[t], corner, y, x, expected[t, i])
                if pins[t, i, 0] == pins[t, i, 0]:
                    own[i, t, s] += 1e3 * ((y - pins[t, i, 0]) ** 2 + (x - pins[t, i, 1]) ** 2)
                for k in range(4):
                    j = neighbours[i, k]
                    for along in range(2 * (j != i)):
                        du = tracks[s * along, t, j, 0] - y - steps[t, i, k, 0]
                        dv = tracks[s * along, t, j, 1] - x - steps[t, i, k, 1]
                        ties[i, k, along, t, s] = min((du * du + dv * dv) / (2 * _KINK**2), _TORN) / (
                            1 + along
                        )
                for r in range(count):
                    squared = (y - tracks[r, t - 1, i, 0]) ** 2 + (x - tracks[r, t - 1, i, 1]) ** 2
                    changes[i, t, r, s] = squared
    return own, ties, changes


@kernel
def _best_paths(frame_costs: Array, changes: Array) -> tuple[Array, Array]:
    """By Viterbi's algorithm, each block's path from track 0, and its gain over staying there."""
    blocks, frames, count = frame_costs.shape
    paths, gains = np.zeros((blocks, frames), np.intp), np.zeros(blocks)
    totals, came = np.zeros((frames, count)), np.zeros((frames, count), np.intp)
    for b in range(blocks):
        for t in range(1, frames):
            gains[b] += frame_costs[b, t, 0] + changes[b, t, 0, 0]
            for s in range(count):
                totals[t, s], came[t, s] = totals[t - 1, 0] + changes[b, t, 0, s], 0
                for r in range(1, count if t > 1 else 1):
                    if totals[t - 1, r] + changes[b, t, r, s] < totals[t, s]:
                        totals[t, s], came[t, s] = totals[t - 1, r] + changes[b, t, r, s], r
                totals[t, s] += frame_costs[b, t, s]
        for s in range(count):
            paths[b, -1] = s if totals[-1, s] < totals[-1, paths[b, -1]] else paths[b, -1]
        gains[b] -= totals[-1, paths[b, -1]]
        for t in range(frames - 1, 1, -1):
            paths[b, t - 1] = came[t, paths[b, t]]
    return paths, gains


def best_shift(
    table: Array,
    corner: Array,
    expected: Array,
    cells: Array,
    neighbours: Array,
    tracks: Array,
    pins: Array,
    blocks: Array,
    speed: float,
) -> Shift:
    """`tracks` is (alternatives, frames, n, 2), with the present one first."""
    own, ties, changes = _costs(
        table, corner, expected, _usual_steps(tracks[0], neighbours), neighbours, tracks, pins
    )
    moves = tracks[0] - cells
    sizes = np.sort(np.vecdot(moves, moves))[:, len(cells) // 2]
    if sizes[-1] < 0.25 * sizes.max():  # most of the wall has come home, so the cine holds a whole cycle
        away = tracks[:, -1] - cells
        own[:, -1] += np.minimum(np.vecdot(away, away).T / (2 * _HOME**2), _AWAY)
    along = blocks[:, neighbours[:, :4]]
    tied = (blocks[..., None, None] & np.stack([~along, along], -1)).reshape(len(blocks), -1).astype(float)
    frame_costs = np.tensordot(1.0 * blocks, own, 1) + np.tensordot(tied, ties.reshape(-1, *own.shape[1:]), 1)
    paths, gains = _best_paths(frame_costs, np.tensordot(blocks / speed**2, changes, 1))
    gains -= _PRICE * blocks.sum(1)
    best = int(gains.argmax())
    return Shift(blocks[best], paths[best], float(gains[best]))

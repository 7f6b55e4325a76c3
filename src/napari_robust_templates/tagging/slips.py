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
from .linking import SPEED, nearest

_STRETCH, _TORN = 0.3, 2.0  # between neighbours' displacements; and the most that their difference can cost
_HOME, _AWAY = 0.35, 0.8  # the same for the last frame's displacement, since a cine may stop short
_REACHES = (2.3, 4.5)  # of the blocks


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
    """(4, frames, n, 2): each quad moved to where the next one along each lattice direction is, or would be."""
    own, moved = np.arange(len(neighbours)), []
    for k, step in enumerate(np.array([[0, 1], [1, 0], [0, -1], [-1, 0]])):
        ahead, behind = neighbours[:, k], neighbours[:, (k + 2) % 4]
        ends = np.where(ahead == own, own, ahead), np.where(ahead == own, behind, own)
        moved.append(places + places[:, ends[0]] - places[:, ends[1]] + step * (ends[0] == ends[1])[:, None])
    return np.array(moved)


@kernel
def _costs(
    table: Array, corner: Array, expected: Array, cells: Array, neighbours: Array, tracks: Array, pins: Array
) -> tuple[Array, Array, Array]:
    """For each quad and frame: each track's own cost; each of its ties' when the neighbour stays and when
    it comes along; and the cost of each change of track."""
    count, frames, quads, _ = tracks.shape
    own, ties = np.zeros((quads, frames, count)), np.zeros((quads, 4, 2, frames, count))
    changes = np.zeros((quads, frames, count, count))
    for i in range(quads):
        for t in range(1, frames):
            for s in range(count):
                y, x = tracks[s, t, i, 0], tracks[s, t, i, 1]
                u, v = y - cells[i, 0], x - cells[i, 1]
                own[i, t, s] = -nearest(table[t], corner, y, x, expected[t, i])[0]
                if t == frames - 1:
                    own[i, t, s] += min((u * u + v * v) / (2 * _HOME**2), _AWAY)
                if pins[t, i, 0] == pins[t, i, 0]:
                    own[i, t, s] += 1e3 * ((y - pins[t, i, 0]) ** 2 + (x - pins[t, i, 1]) ** 2)
                for k in range(4):
                    j = neighbours[i, k]
                    for along in range(2 * (j != i)):
                        du = tracks[s * along, t, j, 0] - cells[j, 0] - u
                        dv = tracks[s * along, t, j, 1] - cells[j, 1] - v
                        ties[i, k, along, t, s] = min((du * du + dv * dv) / (2 * _STRETCH**2), _TORN) / (
                            1 + along
                        )
                for r in range(count):
                    squared = (y - tracks[r, t - 1, i, 0]) ** 2 + (x - tracks[r, t - 1, i, 1]) ** 2
                    changes[i, t, r, s] = squared / SPEED**2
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
) -> Shift:
    """`tracks` is (alternatives, frames, n, 2), with the present one first."""
    own, ties, changes = _costs(table, corner, expected, cells, neighbours, tracks, pins)
    along = blocks[:, neighbours[:, :4]]
    tied = (blocks[..., None, None] & np.stack([~along, along], -1)).reshape(len(blocks), -1).astype(float)
    frame_costs = np.tensordot(1.0 * blocks, own, 1) + np.tensordot(tied, ties.reshape(-1, *own.shape[1:]), 1)
    paths, gains = _best_paths(frame_costs, np.tensordot(1.0 * blocks, changes, 1))
    best = int(gains.argmax())
    return Shift(blocks[best], paths[best], float(gains[best]))

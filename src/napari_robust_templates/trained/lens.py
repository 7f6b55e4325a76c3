"""What is read round each site at one resolution: a window, slid over a few whole steps each way."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..core.rotations import unmirrored_svd
from ..core.running import kernel
from ..core.storage import Stored
from ..shapes.template import Pose, size_of
from .figure import Figure
from .frames import carried_frames
from .picture import Picture

SUMMARIES = 4  # features of a window besides its samples: its level, its log contrast, and their squares
_FAINT = 0.5  # of the spread over all sites; a window flatter than this is not stretched to full contrast


@kernel
def _windows(blocks: Array, corners: Array, members: Array) -> Array:
    sites, channels, _ = blocks.shape
    size = len(members)
    out = np.empty((sites, len(corners), channels, size + SUMMARIES), np.float32)
    for s in range(sites):
        for o in range(len(corners)):
            for c in range(channels):
                block, own = blocks[s, c, corners[o] :], out[s, o, c]
                total = squares = 0.0
                for k in range(size):
                    own[k] = value = block[members[k]]
                    total, squares = total + value, squares + value * value
                level, gain, strength = _summary(total, squares, size)
                for k in range(size):
                    own[k] = (own[k] - level) * gain
                own[size], own[size + 1], own[size + 2], own[size + 3] = (
                    level,
                    level**2,
                    strength,
                    strength**2,
                )
    return out


@kernel
def _summary(total: float, squares: float, size: int) -> tuple[float, float, float]:
    level = total / size
    variance = max(squares / size - level * level, 0.0) + _FAINT**2
    return level, 1 / math.sqrt(variance), math.log(variance)


@kernel
def _responses(blocks: Array, corners: Array, members: Array, filters: Array) -> Array:
    """`_windows` times `filters`, without making the windows."""
    sites, channels, _ = blocks.shape
    size, span = len(members), corners[-1] + 1
    out = np.zeros((sites, len(corners)), np.float32)
    matched, totals, squares = (
        np.empty(span, np.float32),
        np.empty(span, np.float32),
        np.empty(span, np.float32),
    )
    for s in range(sites):
        for c in range(channels):
            own, mass = filters[s, c], 0.0
            for o in range(span):
                matched[o] = totals[o] = squares[o] = 0
            for k in range(size):
                weight, block = own[k], blocks[s, c, members[k] :]
                mass += weight
                for o in range(span):
                    matched[o] += weight * block[o]
                    totals[o] += block[o]
                    squares[o] += block[o] * block[o]
            for o in range(len(corners)):
                at = corners[o]
                level, gain, strength = _summary(totals[at], squares[at], size)
                out[s, o] += (matched[at] - level * mass) * gain + level * (own[size] + own[size + 1] * level)
                out[s, o] += strength * (own[size + 2] + own[size + 3] * strength)
    return out


@dataclass(frozen=True, eq=False)
class Lens(Stored):
    step: float  # in sizes
    sites: Array  # vertex numbers
    window: tuple[int, ...]  # samples along each axis of a site's frame
    reach: tuple[int, ...]  # steps searched each way along each
    across: bool  # the frame's first axis is the normal; on a curve in 3-D, its last is the tangent
    anchors: Array  # (sites, k) the vertices whose turn a patch follows

    @cached_property
    def searched(self) -> Array:
        return np.flatnonzero(self.reach)

    @cached_property
    def offsets(self) -> Array:
        """(offsets, searched axes) in steps; the middle row is zero."""
        return offsets_within(np.array(self.reach)[self.searched])

    @cached_property
    def block(self) -> tuple[int, ...]:
        return tuple(size + 2 * reach for size, reach in zip(self.window, self.reach, strict=True))

    @cached_property
    def _flat(self) -> tuple[Array, Array]:
        cells = np.arange(np.prod(self.block)).reshape(self.block)
        return cells[tuple(slice(2 * r + 1) for r in self.reach)].ravel(), cells[
            tuple(map(slice, self.window))
        ].ravel()

    def frames(self, figure: Figure, points: Array) -> Array:
        """(sites, ndim, ndim) rows of unit axes, which turn as the shape does there."""
        if self.across:
            return carried_frames(
                figure.mean_normals[self.sites], figure.normals(points, 2)[self.sites], len(self.searched) > 1
            )
        before, after = (
            p[self.anchors] - p[self.anchors].mean(1, keepdims=True) for p in (figure.points, points)
        )
        cross = before.transpose(0, 2, 1) @ after
        # Where the anchors leave a turn open, there is none.
        left, _, right = unmirrored_svd(
            cross + (0.05 * (before**2).sum((1, 2)) + 1e-12)[:, None, None] * np.eye(figure.ndim)
        )
        return np.asarray(left @ right)

    def read(self, picture: Picture, channels: list[int], pose: Pose, points: Array, frames: Array) -> Array:
        """(sites, channels, block), each channel standardised over all the sites."""
        centres, strides = pose(points[self.sites]), self.step * frames @ pose.matrix
        step = self.step * size_of(pose)
        blocks = np.stack(
            [
                picture.blocks(c, centres, strides, self.block, step).reshape(len(centres), -1)
                for c in channels
            ],
            1,
        )
        blocks -= blocks.mean((0, 2), keepdims=True)
        blocks /= np.sqrt((blocks**2).mean((0, 2), keepdims=True)) + 1e-6
        return blocks

    def windows(self, blocks: Array, offsets: Array) -> Array:
        """(sites, offsets, features): each channel's window at unit contrast, and its summaries."""
        return _windows(blocks, self._flat[0][offsets], self._flat[1]).reshape(len(blocks), len(offsets), -1)

    def responses(self, blocks: Array, filters: Array) -> Array:
        """(sites, offsets) products of every window with its site's filter."""
        return _responses(blocks, *self._flat, filters.reshape(*blocks.shape[:2], -1))


def patch_lens(figure: Figure, step: float, window: int, reach: int, count: int) -> Lens:
    sites, ndim = figure.spread_out(count), figure.ndim
    near = ndim + 3
    if not figure.labelled:
        within = int((window * step / figure.gap) ** (ndim - 1))
        near = min(max(within, near), int(np.bincount(figure.walls).min()), 80)
    anchors = np.argsort(figure.distances(sites), 1, kind="stable")[:, :near]
    return Lens(step, sites, (window,) * ndim, (reach,) * ndim, False, anchors)


def profile_lens(figure: Figure, step: float, length: int, width: int, reach: int) -> Lens:
    along = figure.cells.shape[1] - 1
    across, joined = figure.ndim - along, np.unique(figure.cells)
    return Lens(
        step,
        joined,
        (length,) * across + (width,) * along,
        (reach,) * across + (0,) * along,
        True,
        np.zeros((0, 0), int),
    )

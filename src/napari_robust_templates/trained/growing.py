"""Grow a curve in from both ends until the two halves meet, as a ziplock snake does.

Each end sends out a beam of paths, which pay for every step that is off the feature and for every turn. So a
path coasts over a gap, and goes straight through a crossing. Lengths are true lengths.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.pixels import offsets_within
from ..core.vectors import unit_vectors
from ..robust.scale import robust_scale
from ..shapes.meshing import distances_along, path_length, points_at, unit_circle
from .features import Feature, contrast_filter
from .frames import frames_along
from .picture import Picture

_SAMPLE = 1.25  # widths between the samples across a step
_STRIDE, _LEAST_STRIDE = 2.5, 4.0  # widths, and pixels
_MOST_STEPS = 250
_BEAM = 250
_TURNS = (0.13, 0.3, 0.6)  # radians in one step
_SHARPEST_FREE_TURN = 0.4
# A step that is off the feature costs 1.
_STEP_COST, _TURN_COST, _STRAY_COST = 0.05, 2.5, 0.15
_PROBE_STEPS = 3
_LONGEST = 3.0  # times the guide's length
_LONGEST_GAP = 1.6  # in the cost of steps, beyond a free end


class _Tips(NamedTuple):
    places: Array
    headings: Array
    costs: Array
    progress: Array  # how far along the guide each has come
    parents: Array  # rows of the tree; -1 at a root

    def take(self, rows: Array) -> _Tips:
        return _Tips(*(part[rows] for part in self))


class Guide(NamedTuple):
    """The user's line, which a path may leave by `room`."""

    points: Array
    room: float

    def at(self, progress: Array) -> Array:
        return points_at(progress, distances_along(self.points), self.points)


@cache
def _directions(ndim: int) -> Array:
    if ndim == 2:
        return unit_circle(36)[0]
    order = np.arange(120) + 0.5  # a Fibonacci spiral
    heights, angles = 1 - order / 60, order * np.pi * (3 - 5**0.5)
    rings = np.sqrt(1 - heights**2)
    return np.column_stack([heights, rings * np.cos(angles), rings * np.sin(angles)])


@cache
def _branches(ndim: int) -> tuple[Array, Array]:
    """The headings that may follow, in a frame whose last axis is the present one; and their costs."""
    rows = [np.eye(ndim)[-1]]
    for ring, turn in enumerate(_TURNS):
        angles = np.array([0, np.pi]) if ndim == 2 else np.pi / 2 * (np.arange(4) + ring / 2)
        sides = np.column_stack([np.cos(angles), np.sin(angles)])[:, : ndim - 1]
        rows += [np.append(np.sin(turn) * side, np.cos(turn)) for side in sides]
    return np.array(rows), _TURN_COST * np.arccos(np.array(rows)[:, -1]) ** 2


class Grower:
    def __init__(self, picture: Picture, feature: Feature) -> None:
        self.picture, self.feature, self.ndim = picture, feature, len(picture.spacing)
        self.stride = max(_STRIDE * feature.width, _LEAST_STRIDE * float(picture.spacing.min()))
        self.level = 1.0  # the response on the feature

    def responses(self, starts: Array, headings: Array, way: int = 1) -> Array:
        """The feature's amplitude over one step. `way` is -1 for a path that runs from the last end."""
        feature, across = self.feature, self.ndim - 1
        step, middles = _SAMPLE * feature.width, starts + self.stride / 2 * headings
        strides = frames_along(way * headings) * np.append([step] * across, self.stride / 3)[:, None]
        blocks = self.picture.blocks(feature.channel, middles, strides, (5,) * across + (3,), step)
        taps = np.repeat(contrast_filter(feature.kind, across, 2, _SAMPLE), 3) / 3
        found = feature.sign * (blocks.reshape(len(starts), -1) @ taps)
        if feature.kind == "ridge" and across == 1:  # the shoulder of a bold edge is no line
            tilt = abs((blocks[:, 0] - blocks[:, -1]).mean(1))
            found -= (tilt - 1.5 * self.level).clip(0)
        return np.asarray(found)

    def noise(self, guide: Guide) -> float:
        """Of the responses round the guide."""
        rng, length = np.random.default_rng(0), path_length(guide.points)
        places = guide.at(rng.uniform(0, length, 600)) + rng.normal(0, 5 * self.stride, (600, self.ndim))
        places = np.vstack([places[self.picture.shows(places)], guide.points[:1]])
        headings = rng.permutation(np.resize(_directions(self.ndim), places.shape))
        return robust_scale(self.responses(places, headings))

    def probe(self, end: Array, slack: float, way: int) -> float:
        """The best mean response along a short straight ray from about `end`."""
        roots = self._roots(end, slack)
        starts = [roots.places + k * self.stride * roots.headings for k in range(_PROBE_STEPS)]
        found = np.array([self.responses(start, roots.headings, way) for start in starts])
        # The weakest step counts twice: a ray that only crosses a line is not on one.
        return float(((found.sum(0) + found.min(0)) / (_PROBE_STEPS + 1)).max())

    def between(self, guide: Guide, slacks: tuple[float, float]) -> Array:
        """The cheapest path between the guide's ends, which may be `slacks` from the feature."""
        from scipy.spatial import KDTree

        length = path_length(guide.points)
        if length < 2 * self.stride:
            return guide.points
        steps = min(round(_LONGEST / 2 * length / self.stride) + 2, _MOST_STEPS)
        back = guide._replace(points=guide.points[::-1])
        first = self._tree(self._roots(guide.points[0], slacks[0]), steps, 1, guide)
        last = self._tree(self._roots(guide.points[-1], slacks[1]), steps, -1, back)
        # Progress counts too, or a curve that nearly closes would be cut short across its mouth.
        keys = [
            np.column_stack([tree.places / self.stride, 1.5 * way * tree.headings, done / (3 * self.stride)])
            for tree, way, done in ((first, 1, first.progress), (last, -1, length - last.progress))
        ]
        apart, partners = KDTree(keys[1]).query(keys[0], 3, distance_upper_bound=2.5)
        totals = first.costs[:, None] + np.append(last.costs, np.inf)[partners] + 2 * apart**2
        if not np.isfinite(totals).any():
            return guide.points
        row, column = np.unravel_index(totals.argmin(), totals.shape)
        head, tail = _lineage(first, int(row)), _lineage(last, int(partners[row, column]))[::-1]
        joint = (first.places[head[-1]] + last.places[tail[0]]) / 2
        return np.vstack([first.places[head[:-1]], joint, last.places[tail[1:]]])

    def onwards(self, end: Array, heading: Array, way: int) -> Array:
        """The points by which the feature runs on from `end`, up to its first long gap."""
        root = _Tips(end[None], heading[None], np.zeros(1), np.zeros(1), np.full(1, -1))
        tree = self._tree(root, _MOST_STEPS, way, None)
        return np.asarray(tree.places[_lineage(tree, int(tree.costs.argmin()))[1:]])

    def _roots(self, end: Array, slack: float) -> _Tips:
        directions = _directions(self.ndim)
        offsets = offsets_within([2]) / 2 if self.ndim == 2 else offsets_within([1, 1]) / 1.5
        places = end + slack * (offsets @ frames_along(directions)[:, :-1]).reshape(-1, self.ndim)
        costs = np.tile(0.5 * (offsets**2).sum(1), len(directions))
        headings = np.repeat(directions, len(offsets), axis=0)
        return _Tips(places, headings, costs, np.zeros(len(costs)), np.full(len(costs), -1))

    def _tree(self, tips: _Tips, steps: int, way: int, guide: Guide | None) -> _Tips:
        """Every path that was kept. With no guide, a step on the feature earns instead of costing."""
        layers, first, best = [tips], 0, 0.0
        for step in range(steps):
            children = self._children(tips, first, way, guide, straight=not step and guide is not None)
            first += len(tips.costs)
            allowed = np.isfinite(children.costs)
            if guide is None:
                children.costs[:] -= 0.6
                best = min(best, children.costs.min())
                allowed &= children.costs < best + _LONGEST_GAP
            if not allowed.any():
                break
            tips = self._thinned(children.take(allowed))
            layers.append(tips)
        return _Tips(*(np.concatenate(parts) for parts in zip(*layers, strict=True)))

    def _children(self, tips: _Tips, first: int, way: int, guide: Guide | None, straight: bool) -> _Tips:
        turns, prices = (part[: 1 if straight else None] for part in _branches(self.ndim))
        rows = np.repeat(np.arange(len(tips.costs)), len(turns))
        headings = (turns @ frames_along(tips.headings)).reshape(-1, self.ndim)
        starts, progress = tips.places[rows], tips.progress[rows]
        places = starts + self.stride * headings
        # A brighter line is no better than this one, so it cannot lure the path away.
        scores = np.tanh(1.6 * (self.responses(starts, headings, way) / self.level).clip(-0.2))
        costs = tips.costs[rows] + np.tile(prices, len(tips.costs)) + _STEP_COST + 1 - scores
        if guide is None:
            # With no far end to confirm it, a sharp turn is more likely onto another line.
            sharp = np.tile(prices > _TURN_COST * _SHARPEST_FREE_TURN**2, len(tips.costs))
            costs[sharp | ~self.picture.shows(places)] = np.inf
        else:
            behind, ahead = (guide.at(progress + side * self.stride) for side in (-1, 1))
            forwards = unit_vectors(ahead - behind)
            advance = ((places - guide.at(progress)) * forwards).sum(1).clip(-self.stride, 2 * self.stride)
            progress = (progress + advance).clip(0, path_length(guide.points))
            stray = np.linalg.norm(places - guide.at(progress), axis=1) / guide.room
            costs = np.where(stray < 1, costs + _STRAY_COST * stray**2, np.inf)
        return _Tips(places, headings, costs, progress, first + rows)

    def _thinned(self, tips: _Tips) -> _Tips:
        """The cheapest, but only one for each place and heading, so that no single line fills the beam."""
        order = np.argsort(tips.costs)
        cells = np.column_stack([tips.places * (2.5 / self.stride), 3.5 * tips.headings])[order]
        keys = np.rint(cells).astype(np.int64) @ 1009 ** np.arange(2 * self.ndim)
        return tips.take(order[np.sort(np.unique(keys, return_index=True)[1])[:_BEAM]])


def _lineage(tree: _Tips, row: int) -> list[int]:
    """The rows from a root to `row`."""
    rows = [row]
    while tree.parents[rows[-1]] >= 0:
        rows.append(int(tree.parents[rows[-1]]))
    return rows[::-1]

"""Link the quads through the whole cycle: forwards, backwards, and with slipped blocks put right."""

from collections.abc import Iterator

import numpy as np

from ..core.errors import Array
from .candidates import find_candidates
from .harmonics import Harmonics
from .linking import predict, settle
from .slips import STEPS, best_shift, blocks_of, shifted

_MOST_SHIFTS, _LEAST_GAIN = 12, 3.0
_PIN_REACH = 2.0  # cells, over which a pin's correction is first spread


class Cycle:
    """`places` are (frames, n, 2) in cells, and `linked` the probability that each rests on a candidate."""

    def __init__(self, harmonics: Harmonics, cells: Array, shares: Array, pins: Array, speed: float) -> None:
        """`shares` says how far each quad lies in the wall. `pins` is like `places`, and NaN where free.

        `speed` is how far a quad may well move between frames.
        """
        self.cells, self.pins, self.neighbours = cells, pins, _neighbours(cells)
        self.table, self.corner = find_candidates(harmonics)
        strengths = harmonics.strengths(cells)
        fading = np.sort(strengths, 1)[:, len(cells) * 4 // 5]
        expected = np.outer(fading / fading[0], np.maximum(strengths[0], 0.6 * fading[0]))
        self.expected = np.maximum(expected, 3 * harmonics.clutter[:, None]) / shares
        self.places, self.linked = np.zeros(pins.shape), np.zeros(pins.shape[:2])
        self.places[0], self.linked[0] = self._settle(0, cells)
        self.speed = speed

    def _settle(self, frame: int, predicted: Array) -> tuple[Array, Array]:
        return settle(
            self.table[frame], self.corner, self.neighbours, self.expected[frame], predicted, self.pins[frame]
        )

    def _advance(self, frame: int, before: Array, patterns: Array) -> tuple[Array, Array]:
        predicted = predict(
            self.table[frame], self.corner, self.expected[frame], before, _unit(patterns), self.speed
        )
        for quad in np.flatnonzero(np.isfinite(self.pins[frame, :, 0])):
            nearness = np.exp(-(((self.cells - self.cells[quad]) ** 2).sum(1) ** 2) / (2 * _PIN_REACH) ** 4)
            predicted += nearness[:, None] * (self.pins[frame, quad] - predicted[quad])
        return self._settle(frame, predicted)

    def forwards(self, one_wall: bool = True) -> Iterator[None]:
        """Motion mostly carries on or retraces what has been. `one_wall` may also shrink, turn or drift."""
        arms, places = self.cells - self.cells.mean(0), self.places
        squares = np.vecdot(arms, arms)[:, None]
        shrinking = arms / np.maximum(squares, 0.5 * squares.mean())  # and thickening
        linear = [
            arms[:, ::-1] * [1, -1],
            0 * arms + [1, 0],
            0 * arms + [0, 1],
            arms * [1, -1],
            arms[:, ::-1],
        ]
        patterns = np.array([arms, arms, shrinking, *linear])
        patterns = patterns if one_wall else patterns[:2]
        for frame in range(1, len(places)):
            patterns[0], patterns[1] = (
                places[frame - 1] - places[0],
                places[frame - 1] - places[max(frame - 2, 0)],
            )
            places[frame], self.linked[frame] = self._advance(
                frame, places[frame - 1], patterns[2 * (frame == 1) :]
            )
            yield

    def _backwards(self) -> Array:
        """From the last frame, where a full cycle has come home, back to the peak of the motion."""
        moves, tracks = self.places - self.places[0], self.places.copy()
        peak, later = int(np.vecdot(moves, moves).sum(1)[: len(moves) * 2 // 3 + 1].argmax()), self.places[0]
        for frame in range(len(tracks) - 1, peak, -1):
            later = tracks[frame] = self._advance(
                frame, later, np.array([moves[peak], later - self.places[0]])
            )[0]
        return tracks

    def unslip(self) -> Iterator[None]:
        away = np.linalg.norm(self.places[-1] - self.places[0], axis=1).max() > 0.5
        others, blocks = [self._backwards()] if away else [], blocks_of(self.cells)
        for _ in range(_MOST_SHIFTS):
            tracks = np.array([self.places, *shifted(self.places, self.neighbours), *others])
            block, path, gain = best_shift(
                self.table,
                self.corner,
                self.expected,
                self.cells,
                self.neighbours,
                tracks,
                self.pins,
                blocks,
                self.speed,
            )
            if gain < _LEAST_GAIN:
                return
            for frame in np.flatnonzero(path).tolist():
                moved = np.where(block[:, None], tracks[path[frame], frame], self.places[frame])
                self.places[frame], self.linked[frame] = self._settle(frame, moved)
            blocks = blocks[(blocks != block).any(1)]  # EM may undo a shift, and must not be asked for ever
            if not len(blocks):
                return
            yield


def _unit(patterns: Array) -> Array:
    sizes = np.sort(np.vecdot(patterns, patterns))[:, patterns.shape[1] * 9 // 10]
    return np.asarray(patterns / np.sqrt(sizes + 1e-3)[:, None, None])


def _neighbours(cells: Array) -> Array:
    """(n, 8) rows, the four nearest first; a quad's own where it has none."""
    index, own = (cells - cells.min(0) + 1).astype(int), np.arange(len(cells))
    rows = np.full(index.max(0) + 2, -1)
    rows[tuple(index.T)] = own
    found = rows[index[:, :1] + STEPS[:, 0], index[:, 1:] + STEPS[:, 1]]
    return np.where(found < 0, own[:, None], found)

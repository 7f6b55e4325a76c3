"""Fit the objects of one frame together.

Each is first sketched by the search alone, which does not enter the others' starts. It is then fitted from
its sketch, with the pixels of the others' sketches left out. A sample goes first, to show what they share.
"""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.running import Progress, Steps, reported
from ..core.workers import each_in_workers
from ..shapes.template import Pose
from .blobs import Blob, Crowd, corner_of, painted, shape_of
from .pooling import FEWEST, growth_of, trusted, try_object, with_look, with_statistics
from .records import Fitted, Setup, Task
from .seeds import grown, is_seed
from .single import Job, fit_object
from .sketching import Sketch, first_sketch, sketch_object
from .starts import ellipse_of, enlarged, true_radius
from .tiles import Pixels

_SAMPLE = {2: 24, 3: 10}
_MARGIN_RADII, _MARGIN_PIXELS = 0.25, 8  # beyond the search's reach
# A fit starts this far outside its sketch: an edge within an object may be texture; none lies outside.
_OUTSIDE = 1.25


class Start(NamedTuple):
    id: int
    piece: int
    blob: Blob
    pose: Pose
    expected: float
    flooded: bool = False

    @classmethod
    def at(cls, id: int, piece: int, blob: Blob, grid: Grid) -> Start:
        pose = ellipse_of(blob, grid)
        return cls(id, piece, blob, pose, true_radius(pose, grid))


def blob_of(fit: Fitted, setup: Setup) -> Blob:
    return Blob.inside(fit.vertices, fit.cells, setup.grid)


class Field:
    """Fits in frames of one image. `upcoming` is how many more fits the caller expects to ask for."""

    def __init__(self, pixels: Pixels, setup: Setup, upcoming: int = 0) -> None:
        self.pixels, self.setup, self.upcoming = pixels, setup, upcoming

    def starts(self, blobs: Sequence[tuple[int, Blob]], frame: int) -> Steps[list[Start]]:
        starts, pieces = [], Counter[int]()
        for label, blob in blobs:
            if is_seed(blob):
                blob = grown(blob, frame, self.pixels, self.setup)
            starts.append(Start.at(label, pieces[label], blob, self.setup.grid))
            pieces[label] += 1
            if len(starts) % 100 == 0:
                yield Progress("Reading", 0.0)
        return starts

    def task(self, start: Start, frame: int, crowd: Crowd, own: int, pins: Array | None = None) -> Task:
        """`crowd` holds the other objects; and this one too, unless `own` is -1."""
        grid, blob, pose = self.setup.grid, start.blob, start.pose
        pins = np.zeros((0, grid.ndim)) if pins is None else pins
        extent, centre = np.sqrt(((pose.matrix @ grid.inverse) ** 2).sum(0)), grid.to_index(pose.centre)
        corners = centre - extent, centre + extent, blob.corner, blob.corner + blob.mask.shape
        held = np.array([*corners, *grid.to_index(pins)])
        margin = (self.setup.options.reach + _MARGIN_RADII) * extent + _MARGIN_PIXELS
        # A start that has left the image still needs some pixels.
        low = np.minimum(held.min(0) - margin, np.subtract(grid.shape, 2))
        box = grid.window(low, np.maximum(held.max(0) + margin, 1))
        # What holds this object is its surroundings, or its double, and not clutter.
        near = [crowd.blobs[k] for k in crowd.near(box, own)]
        others = painted(
            [other for other in near if not other.holds(blob if own < 0 else crowd.blobs[own])], box
        )
        return Task(
            id=start.id,
            piece=start.piece,
            frame=frame,
            start=blob.mask,
            start_corner=blob.corner,
            posed=np.vstack([pose.centre, pose.matrix]),
            expected=start.expected,
            flooded=start.flooded,
            window=np.array([corner_of(box), shape_of(box)]),
            taken=np.packbits(others) if others.any() else np.zeros(0, np.uint8),
            pins=pins,
        )

    def job(self, task: Task) -> Job:
        return Job(task, self.pixels.read(task.frame, task.box), self.setup)

    def _each[T](
        self,
        work: Callable[[Job], T],
        starts: Sequence[Start],
        frame: int,
        crowd: Crowd,
        numbers: Sequence[int],
    ) -> Generator[int, None, list[T]]:
        jobs = (self.job(self.task(starts[k], frame, crowd, k)) for k in numbers)
        # A sketch is a third of the work that is to come.
        upcoming = (len(starts) + self.upcoming) * (3 if work is sketch_object else 1)
        return each_in_workers(work, jobs, len(numbers), upcoming)

    def _sample(self, starts: Sequence[Start]) -> list[int]:
        """Of the larger objects, which show most; and of those that the border does not cut, if any."""
        grid = self.setup.grid
        worth = [start.expected * (1 + start.blob.lies_within(grid.shape, 1)) for start in starts]
        # Masks of equal size must tie, whatever the unit of length does to their last digits.
        ranks = np.round(np.divide(worth, -max(worth)), 9)
        order = np.argsort(ranks, kind="stable")[: max(3 * len(starts) // 4, FEWEST)]
        return list(order[np.unique(np.linspace(0, len(order) - 1, _SAMPLE[grid.ndim]).astype(int))])

    def _sketched(self, start: Start, sketch: Sketch) -> Start:
        """A search that falls short of what was expected has more often stopped on texture than not."""
        if self.setup.tissue:
            return Start.at(start.id, start.piece, sketch.blob, self.setup.grid)._replace(flooded=True)
        shortfall = max(start.expected / true_radius(sketch.pose, self.setup.grid), 1.0)
        return start._replace(
            pose=replace(sketch.pose, matrix=sketch.pose.matrix * _OUTSIDE * shortfall**0.5)
        )

    def learn(self, starts: Sequence[Start], frame: int) -> Steps[tuple[float, float]]:
        """Pool what a sample shows. Returns the `growth_of` the starts."""
        if len(starts) < FEWEST:
            return 1.0, 0.0
        grid, sample, blobs = self.setup.grid, self._sample(starts), [start.blob for start in starts]
        steps = self._each(first_sketch, starts, frame, Crowd(blobs), sample)
        sketches = yield from reported(steps, lambda _: Progress("Learning from a sample", 0.02))
        self.setup = replace(self.setup, pooled=with_look(self.setup.pooled, sketches))
        if self.setup.tissue:
            steps = self._each(sketch_object, starts, frame, Crowd(blobs), sample)
            sketches = yield from reported(steps, lambda _: Progress("Learning from a sample", 0.03))
        radii = np.array(
            [[starts[k].expected, true_radius(s.pose, grid)] for k, s in zip(sample, sketches, strict=True)]
        )
        growth, starts = growth_of(*radii.T), list(starts)
        for k, sketch in zip(sample, sketches, strict=True):
            starts[k], blobs[k] = self._sketched(self.enlarged(starts[k], growth), sketch), sketch.blob
        trials = yield from reported(
            self._each(try_object, starts, frame, Crowd(blobs), sample),
            lambda _: Progress("Learning from a sample", 0.04),
        )
        self.setup = replace(self.setup, pooled=with_statistics(self.setup.pooled, trusted(trials)))
        return growth

    def enlarged(self, start: Start, growth: tuple[float, float]) -> Start:
        pose = enlarged(start.pose, self.setup.grid, *growth)
        return start._replace(pose=pose, expected=true_radius(pose, self.setup.grid))

    def fit(
        self, starts: Sequence[Start], frame: int, growth: tuple[float, float] = (1.0, 0.0)
    ) -> Steps[list[Fitted]]:
        everyone, starts = range(len(starts)), [self.enlarged(start, growth) for start in starts]
        steps = self._each(sketch_object, starts, frame, Crowd([start.blob for start in starts]), everyone)
        sketches = yield from reported(steps, lambda done: Progress("Searching", 0.3 * done / len(starts)))
        starts, crowd = (
            list(map(self._sketched, starts, sketches, strict=True)),
            Crowd([sketch.blob for sketch in sketches]),
        )
        fitting = self._each(fit_object, starts, frame, crowd, everyone)
        return (
            yield from reported(fitting, lambda done: Progress("Fitting", 0.3 + 0.7 * done / len(starts)))
        )

"""Fit the objects of one frame together.

A sample of them shows what they share. Then each is fitted with the others' starts as ground that its search
does not enter. Those that end near another, and those in doubt, are fitted again among the others' fits.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps, reported
from ..core.workers import each_in_workers
from .blobs import Blob, Crowd, corner_of, shape_of, widened
from .pooling import FEWEST, trusted, try_object, with_look, with_statistics
from .records import Fitted, Setup, Task
from .seeds import grown, is_seed
from .single import Job, fit_object, start_pose
from .tiles import Pixels

T = TypeVar("T")
_SAMPLE = {2: 24, 3: 10}
_MARGIN_RADII, _MARGIN_PIXELS = 0.25, 8  # beyond the search's reach
_NEAR = 2  # pixels


class Start(NamedTuple):
    id: int
    piece: int
    blob: Blob
    rough: bool


def blob_of(fit: Fitted, setup: Setup) -> Blob:
    return Blob.inside(fit.vertices, fit.cells, setup.grid)


class Field:
    """Fits in frames of one image. `upcoming` is how many more fits the caller expects to ask for."""

    def __init__(self, pixels: Pixels, setup: Setup, upcoming: int = 0) -> None:
        self.pixels, self.setup, self.upcoming = pixels, setup, upcoming

    def starts(self, blobs: Sequence[tuple[int, Blob]], frame: int, rough: bool = True) -> list[Start]:
        starts, pieces = [], Counter[int]()
        for label, blob in blobs:
            seed = rough and is_seed(blob)
            blob = grown(blob, frame, self.pixels, self.setup) if seed else blob
            starts.append(Start(label, pieces[label], blob, rough and not seed))
            pieces[label] += 1
        return starts

    def task(
        self, start: Start, frame: int, crowd: Crowd, own: int, settled: bool, pins: Array | None = None
    ) -> Task:
        grid, blob = self.setup.grid, start.blob
        pins = np.zeros((0, grid.ndim)) if pins is None else pins
        pose = start_pose(blob, start.rough, self.setup)
        extent, centre = np.sqrt(((pose.matrix @ grid.inverse) ** 2).sum(0)), grid.to_index(pose.centre)
        held = np.vstack([centre - extent, centre + extent, blob.corner, blob.corner + blob.mask.shape])
        held = np.vstack([held, grid.to_index(pins)])
        margin = (self.setup.options.reach + _MARGIN_RADII) * extent + _MARGIN_PIXELS
        # A start that has left the image still needs some pixels.
        low = np.minimum(held.min(0) - margin, np.subtract(grid.shape, 2))
        box = grid.window(low, np.maximum(held.max(0) + margin, 1))
        others = crowd.others(box, own)
        return Task(
            id=start.id,
            piece=start.piece,
            frame=frame,
            start=blob.mask,
            start_corner=blob.corner,
            rough=start.rough,
            window=np.array([corner_of(box), shape_of(box)]),
            taken=np.packbits(others) if others.any() else np.zeros(0, np.uint8),
            settled=settled,
            pins=pins,
        )

    def job(self, task: Task) -> Job:
        return Job(task, self.pixels.read(task.frame, task.box), self.setup)

    def each(
        self,
        work: Callable[[Job], T],
        task: Callable[[int], Task],
        numbers: Sequence[int],
        stage: Progress,
        share: float,
    ) -> Steps[list[T]]:
        jobs, count = (self.job(task(number)) for number in numbers), max(len(numbers), 1)
        steps = each_in_workers(work, jobs, len(numbers) + self.upcoming * (work is fit_object))
        return (
            yield from reported(
                steps, lambda done: replace(stage, fraction=stage.fraction + share * done / count)
            )
        )

    def learn(self, starts: Sequence[Start], frame: int) -> Steps[None]:
        """Pool what a sample shows: of the larger half, which show most, those that the border cuts least."""
        if len(starts) < FEWEST:
            return
        grid, crowd = self.setup.grid, Crowd([start.blob for start in starts])
        sizes = np.array([np.count_nonzero(start.blob.mask) for start in starts])
        cut = [
            (blob.corner <= 0).any() or (blob.corner + blob.mask.shape >= grid.shape).any()
            for blob in crowd.blobs
        ]
        order = np.argsort(-sizes * np.where(cut, 0.25, 1), kind="stable")
        order = order[: max(3 * len(order) // 4, FEWEST)]
        sample = order[np.unique(np.linspace(0, len(order) - 1, _SAMPLE[grid.ndim]).astype(int))].tolist()
        for number, learnt in enumerate(
            (with_look, lambda pooled, trials: with_statistics(with_look(pooled, trials), trials))
        ):
            stage = Progress("Learning from a sample", 0.03 * number)
            trials = yield from self.each(
                try_object, lambda k: self.task(starts[k], frame, crowd, k, False), sample, stage, 0.03
            )
            self.setup = replace(self.setup, pooled=learnt(self.setup.pooled, trusted(trials)))

    def fit(self, starts: Sequence[Start], frame: int) -> Steps[list[Fitted]]:
        rough, everyone = Crowd([start.blob for start in starts]), range(len(starts))
        fits = yield from self.each(
            fit_object,
            lambda k: self.task(starts[k], frame, rough, k, False),
            everyone,
            Progress("Fitting", 0.0),
            0.7,
        )
        crowd = Crowd([blob_of(fit, self.setup) for fit in fits])
        again = [k for k in everyone if _is_crowded(crowd, k)]
        stage = Progress("Fitting neighbours", 0.7)
        refits = yield from self.each(
            fit_object, lambda k: self.task(starts[k], frame, crowd, k, True), again, stage, 0.3
        )
        for k, refit in zip(again, refits, strict=True):
            fits[k] = refit if refit.found or not fits[k].found else fits[k]
        return fits


def _is_crowded(crowd: Crowd, number: int) -> bool:
    from scipy.ndimage import maximum_filter

    blob = crowd.blobs[number]
    box = widened(blob.box, [_NEAR] * blob.mask.ndim)
    others = crowd.others(box, number)
    return bool(others.any() and (maximum_filter(blob.within(box), 2 * _NEAR + 1) & others).any())

"""From separate fits to consistent outlines: smoothed in time, and parted where they overlap."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..shapes.mesh import ball_radius
from .blobs import Blob, shared, whole
from .measuring import Layout
from .overlaps import Wall, depths_inside, parted
from .records import Fitted, Setup
from .single import Job, measured
from .smoothing import smoothed_track
from .tiles import Pixels

T = TypeVar("T")
_MOST_YIELDED = 0.25  # of its size
_DOUBTED = 0.5  # no outline in doubt has a higher confidence


@dataclass(eq=False)
class Piece:
    """A fit in its final place."""

    fit: Fitted
    vertices: Array
    estimate: Array
    deviations: Array
    yielded: float = 0.0  # the share of its size that it gave up to its neighbours
    blob: Blob = field(init=False)

    @property
    def wall(self) -> Wall:
        return Wall(self.vertices, self.fit.cells, self.fit.uncertainty)

    @property
    def verdict(self) -> Verdict:
        shares = (
            f"{self.yielded:.0%} of its fit lay within another object; the two may be one, or be swapped."
        )
        return Verdict(self.fit.reasons + (shares,) * (self.yielded > _MOST_YIELDED))

    @property
    def confidence(self) -> float:
        return confidence(self.fit, self.yielded, self.verdict.ok)


def confidence(fit: Fitted, yielded: float, ok: bool) -> float:
    """A score for ranking, from 0 to 1, and not a probability."""
    vagueness = float(fit.uncertainty.mean()) / (ball_radius(fit.estimate[0], fit.vertices.shape[1]) + 1e-300)
    score = math.exp(-(3 * vagueness + (1 - fit.supported) + 2 * fit.roughness + yielded)) * fit.found
    return _DOUBTED * (ok + score)


def grouped(items: Sequence[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def assembled(
    fits: Sequence[Fitted], setup: Setup, pixels: Pixels, times: Array, motion: str | None
) -> Steps[list[Piece]]:
    """`fits` come in order of id and frame, and so do the pieces."""
    pieces, grid = [Piece(fit, fit.vertices, fit.estimate, fit.deviations) for fit in fits], setup.grid
    for track in grouped(pieces, lambda piece: (piece.fit.id, piece.fit.piece)) if motion else ():
        own = [piece.fit for piece in track]
        smoothed = smoothed_track(own, times[[fit.frame for fit in own]], str(motion), grid)
        for piece, values in zip(track, smoothed, strict=True):
            piece.vertices, piece.estimate, piece.deviations = values
        yield Progress("Smoothing", 0.97)
    for frame in grouped(pieces, lambda piece: piece.fit.frame):
        for piece in frame:
            piece.blob = Blob.inside(piece.vertices, piece.fit.cells, grid)
        yield Progress("Parting neighbours", 0.98)
        moved = yield from parted([piece.wall for piece in frame], [piece.blob for piece in frame], grid)
        for number, vertices in moved.items():
            _retreat(frame[number], vertices, setup, pixels)
            yield Progress("Parting neighbours", 0.99)
    return pieces


def _retreat(piece: Piece, vertices: Array, setup: Setup, pixels: Pixels) -> None:
    """The true wall is anywhere within the overlap, so the draws retreat by none to twice as much."""
    fit = piece.fit
    job = Job(fit, pixels.read(fit.frame, fit.box), setup)
    before, after = measured(job, np.array([piece.vertices, vertices]), fit.cells)
    change = np.nan_to_num(after - before)
    piece.yielded = float(-change[0] / before[0])
    spread = np.random.default_rng(fit.key).permutation(np.linspace(-1, 1, len(piece.deviations)))
    piece.vertices, piece.estimate = vertices, piece.estimate + change
    piece.deviations = piece.deviations + np.outer(spread, change).astype(np.float32)
    piece.blob = Blob.inside(vertices, fit.cells, setup.grid)


def paint(labels: Array, pieces: Sequence[Piece], grid: Grid) -> None:
    """One frame's labels, in place. A pixel that two still claim goes to the one that holds it deeper."""
    painted = defaultdict(list)
    for piece in pieces:
        target, source = shared(whole(grid.shape), piece.blob.box)
        mask, there = piece.blob.mask[source], labels[target]
        contested = mask & (there != 0)
        if contested.any():
            mask, index = mask.copy(), np.argwhere(contested)
            points = grid.to_world(index + [part.start for part in target])
            own, holders = depths_inside(points, piece.wall, grid), there[contested]
            for holder in np.unique(holders).tolist():
                theirs = np.max([depths_inside(points, wall, grid) for wall in painted[holder]], 0)
                mask[tuple(index[(holders == holder) & (theirs > own)].T)] = False
        there[mask] = piece.fit.id
        painted[piece.fit.id].append(piece.wall)


def measures_of(row: Sequence[Piece], layout: Layout) -> Array:
    """(2 + draws, measures) of one object: the estimate; that with the common error; and the draws without."""
    values = np.array([p.estimate + np.vstack([0 * p.fit.common, p.fit.common, p.deviations]) for p in row])
    return values[0] if len(row) == 1 else layout.joined(values)

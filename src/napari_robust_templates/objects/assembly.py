"""From separate fits to consistent outlines: smoothed in time, and parted where they overlap."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..shapes.mesh import ball_radius
from .blobs import Blob
from .measuring import Layout
from .overlaps import Wall, parted
from .records import Fitted, Setup
from .single import Job, measured
from .smoothing import smoothed_track
from .tiles import Pixels

_MOST_YIELDED = 0.25  # of its size
_MOST_CONTACT = 0.33  # half a disc has 0.39
_DOUBTED = 0.5  # no outline in doubt has a higher confidence


@dataclass(eq=False)
class Piece:
    """A fit in its final place."""

    fit: Fitted
    vertices: Array
    estimate: Array
    deviations: Array
    yielded: float = 0.0  # the share of its size that it gave up to its neighbours
    contact: float = 0.0  # the largest share of it that meets one neighbour, with no wall to show where
    holes: list[Piece] = field(default_factory=list)  # other objects that lie within it
    blob: Blob = field(init=False)

    @property
    def wall(self) -> Wall:
        return Wall(
            self.vertices, self.fit.cells, self.fit.uncertainty, len(self.fit.pins) > 0, self.fit.flooded
        )

    @property
    def verdict(self) -> Verdict:
        reasons = self.fit.reasons
        if self.yielded > _MOST_YIELDED:
            reasons += (f"{self.yielded:.0%} of its fit lay within another object; the two may be one.",)
        elif self.contact > _MOST_CONTACT:
            reasons += (
                f"{self.contact:.0%} of its outline lies against one other object; the two may be one.",
            )
        return Verdict(reasons)

    @property
    def confidence(self) -> float:
        return confidence(self.fit, self.yielded, self.verdict.ok)


def confidence(fit: Fitted, yielded: float, ok: bool) -> float:
    """A score for ranking, from 0 to 1, and not a probability."""
    vagueness = float(fit.uncertainty.mean()) / (ball_radius(fit.estimate[0], fit.vertices.shape[1]) + 1e-300)
    score = math.exp(-(3 * vagueness + (1 - fit.supported) + 2 * fit.roughness + yielded)) * fit.found
    return _DOUBTED * (ok + score)


def grouped[T](items: Sequence[T], key: Callable[[T], Hashable]) -> list[list[T]]:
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
        parting = yield from parted([piece.wall for piece in frame], [piece.blob for piece in frame], grid)
        for number, contact in parting.contact.items():
            frame[number].contact = 0.0 if setup.tissue or frame[number].wall.pinned else contact
        for outer, inner in parting.nested:
            frame[outer].holes.append(frame[inner])
        for number, vertices in parting.moved.items():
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


def measures_of(row: Sequence[Piece], layout: Layout) -> Array:
    """(2 + draws, measures) of one object: the estimate; that with the common error; the draws without it."""
    parts = [*row, *(hole for piece in row for hole in piece.holes)]
    values = np.array([p.estimate + np.vstack([0 * p.fit.common, p.fit.common, p.deviations]) for p in parts])
    values[len(row) :, :, 0] *= -1
    return values[0] if len(parts) == 1 else layout.joined(values)

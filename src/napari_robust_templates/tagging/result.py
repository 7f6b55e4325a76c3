"""The result of `track_tags` for one slice."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.spatial import cKDTree

from ..core.blas import on_one_blas_thread, one_blas_thread
from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..core.running import Steps, finish
from ..posterior.options import ChainOptions
from .landmarks import plane_points
from .model import TagModel
from .motion import Motion, Strain
from .options import TagOptions
from .segments import Curves, curve_table, curves_of, peak_table

if TYPE_CHECKING:
    import pandas as pd

    from .posterior import TagPosterior

MOST_POINTS = 250_000
_REACH = 1.05  # cells from a live quad, within which the motion is supported
_GAUSSIAN_DRAWS = 200


class SliceResult(Result):
    """What a fit and its posterior both offer. Points are (n, 2) world coordinates in the first frame."""

    alive_probability: Array  # (frames, quads)

    @property
    @abstractmethod
    def tracks(self) -> TagTracks: ...

    @property
    @abstractmethod
    def estimate(self) -> Motion: ...

    @property
    @abstractmethod
    def draws(self) -> Array:
        """Of the motion's coefficients."""

    @property
    def grid(self) -> Grid:
        return self.estimate.grid

    @cached_property
    def positions(self) -> Array:
        """(frames, quads, 2) each quad's centre."""
        return self.estimate.places(self.tracks.cells)

    @property
    def alive(self) -> Array:
        """(frames, quads) whether its tags can be seen."""
        return self.alive_probability > 0.5

    def displace(self, points: Any) -> Array:
        """(frames, n, 2) where the points go. Always finite; see `supported`."""
        return self.estimate.displace(checked_points(points, self.grid))

    def supported(self, points: Any) -> Array:
        """(frames, n) whether the quads within about a tag are mostly alive. Elsewhere motion is a guess."""
        cells = self.estimate.cells_of(checked_points(points, self.grid))
        distances, quads = cKDTree(self.tracks.middles).query(cells, 4)
        weights = np.exp(-(np.minimum(distances, 3) ** 2) / 0.5)
        return np.asarray(((self.alive_probability[:, quads] - 0.5) * weights).sum(2) > 0) & (
            distances[:, 0] < _REACH
        )

    def strain(self, points: Any) -> Strain:
        """The Green-Lagrange strain, in each frame, at (n, 2) points of frame 0."""
        return self.estimate.strain(checked_points(points, self.grid))

    def strain_rate(self, points: Any) -> Strain:
        """For each `time_unit`."""
        return self.strain(points).rate(self.tracks.times)

    def rotation(self, points: Any) -> Array:
        """(frames, n) degrees about the ventricle's moving centre; anticlockwise, seen from the apex."""
        return self.estimate.rotation(checked_points(points, self.grid))

    def segments(self, points: Any) -> Array:
        """(n,) AHA numbers; 0 if no `rv_insertion` was given."""
        return self.estimate.anatomy.segments(checked_points(points, self.grid) @ self.grid.metric)

    @cached_property
    def segment_curves(self) -> Curves:
        with one_blas_thread():
            supported = self.supported(self.estimate.wall_points)
            return curves_of(self.estimate, self.draws, supported, self.tracks.times, self.tracks.time_unit)

    def curves(self, level: float = 0.95) -> "pd.DataFrame":
        """Every measure's mean over each segment, in each frame, with its interval."""
        return curve_table(self.segment_curves, level)

    def peaks(self, level: float = 0.95) -> "pd.DataFrame":
        """Every measure's peak and time to peak in each segment, with their intervals."""
        return peak_table(self.segment_curves, level, self.tracks.time_unit)

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.peaks()

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> "TagPosterior":
        """Draw positions, labels and lives by MCMC. `options` are the other fields of `ChainOptions`."""
        return finish(self.sample_steps(draws, seed, **options))

    def sample_steps(self, draws: int = 1000, seed: int = 0, **options: Any) -> "Steps[TagPosterior]":
        """`sample` as a generator of progress, whose previews are `sampling.Preview`s."""
        from .sampling import sample_steps

        return on_one_blas_thread(sample_steps(self.tracks, ChainOptions(draws, seed, **options)))


@dataclass(frozen=True, eq=False, repr=False)
class TagTracks(SliceResult):
    """The motion of one slice. Its intervals are from the Gaussian approximation; `sample` gives better."""

    motion: Motion
    cells: Array  # (quads, 2) each quad's row and column in the lattice
    middles: Array  # the same, of the part of it that lies in the wall
    alive_probability: Array
    myocardium: Array  # the first frame's mask, given or found
    times: Array
    time_unit: str
    time_axis: int  # of the cine
    pinned: Array  # (k, 4) quad, frame and position
    model: TagModel
    verdict: Verdict
    options: TagOptions
    version: str

    def __repr__(self) -> str:
        return f"<TagTracks: {len(self.cells)} quads in {len(self.times)} frames; {self.verdict}>"

    @property
    def tracks(self) -> TagTracks:
        return self

    @property
    def estimate(self) -> Motion:
        return self.motion

    @property
    def draws(self) -> Array:
        return self.model.gaussian_draws(_GAUSSIAN_DRAWS, np.random.default_rng(0))

    @property
    def centre(self) -> Array:
        return np.asarray(self.motion.anatomy.centre @ self.grid.inverse_metric)

    @property
    def tag_spacing(self) -> Array:
        """(2,) the distance between the tags of each family."""
        return np.asarray(1 / np.linalg.norm(self._true_waves, axis=1))

    @property
    def tag_angles(self) -> Array:
        """(2,) each family's degrees anticlockwise from the horizontal, 0 to 180."""
        return np.asarray(np.degrees(np.arctan2(self._true_waves[:, 1], self._true_waves[:, 0])) % 180)

    @property
    def _true_waves(self) -> Array:
        return np.asarray(self.motion.lattice.waves @ np.linalg.inv(self.grid.basis @ self.grid.metric).T)


def checked_points(points: Any, grid: Grid) -> Array:
    found = plane_points(points, "points", grid)
    if found.ndim > 2 or not 0 < found.size <= 2 * MOST_POINTS:
        raise InputError(f"points must be (n, 2), with n from 1 to {MOST_POINTS:,}; got shape {found.shape}.")
    return found.reshape(-1, 2)

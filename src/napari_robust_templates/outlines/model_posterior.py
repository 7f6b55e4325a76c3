"""Draws of a shape whose vertices move freely."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import Array, credible_level
from ..posterior import summaries
from .measuring import Measure
from .model_fit import ModelFit
from .posterior import OutlinePosterior

_MAPPED_DRAWS = 250


@dataclass(frozen=True, eq=False, repr=False)
class ModelPosterior(OutlinePosterior):
    """For a trained model, each draw is a tracing that its examples' tracer might have made."""

    fit: ModelFit

    def __repr__(self) -> str:
        return super().__repr__().replace("OutlinePosterior", "ModelPosterior")

    @property
    def closed(self) -> bool:
        return self.fit.closed

    @cached_property
    def mean(self) -> Array:
        return np.asarray(self.centre + self.offsets.mean(0, dtype=float))

    @cached_property
    def covariances(self) -> Array:
        """(n, ndim, ndim) of each vertex, in world coordinates."""
        centred = (self.vertices - self.mean).transpose(1, 0, 2)
        return np.asarray(centred.transpose(0, 2, 1) @ centred / (len(self.offsets) - 1))

    @cached_property
    def _outwards(self) -> Array:
        """(n, ndim) the world offset that moves each vertex one size along its normal."""
        return np.asarray(self.fit.located.normals @ self.fit.to_world_matrix)

    @cached_property
    def _across(self) -> Array:
        """(draws, n) moves along the normals, in sizes."""
        return np.asarray(
            np.einsum(
                "dnk,nk->dn",
                self.offsets,
                self.fit.located.normals @ np.linalg.inv(self.fit.to_world_matrix).T,
            )
        )

    @cached_property
    def uncertainty(self) -> Array:
        """(n,) physical standard deviations: of a landmark's place, or of an outline across itself."""
        figure, total = self.fit.figure, (self.offsets @ self.grid.metric).var(0).sum(1)
        if figure.labelled:
            return np.asarray(np.sqrt(total))
        along = self._across.var(0) * self.fit.located.size**2
        return np.sqrt(along if figure.cells.shape[1] == figure.ndim else np.maximum(total - along, 0))

    def _inside_counts(self) -> tuple[Array, int]:
        self.fit.check_closed()
        if not self.fit.figure.seams.any():
            return super()._inside_counts()
        draws = self.vertices[:: len(self.vertices) // _MAPPED_DRAWS + 1]  # parts overlap, so one by one
        return sum(self.fit.mask_of(draw, self.cells).astype(np.int32) for draw in draws), len(draws)  # type: ignore[return-value]

    def _half_widths(self, level: float) -> Array:
        """(n,) in sizes: as wide as held-out tracings needed; or, with none, as the draws do."""
        located = self.fit.located
        if reach := located.discrepancy.band_reach(credible_level(level)):
            return np.asarray(reach * located.spreads)
        return np.asarray(abs(summaries.simultaneous_band(self._across, level)).max(0))

    def envelopes(self, level: float = 0.95) -> Array:
        """(1, 2, n, ndim): the inner and outer limits of the whole outline, or of a curve in the plane."""
        if self.fit.figure.cells.shape[1] != self.grid.ndim or not len(self.cells):
            self.fit.check_closed()
        moves = self._half_widths(level)[:, None] * self._outwards
        return np.array([[self.centre - moves, self.centre + moves]])

    def region(self, level: float = 0.95, pointwise: bool = False, crop: bool = False) -> tuple[Array, Array]:
        """Inner and outer masks, between which the whole outline lies with this probability."""
        self.fit.check_closed()
        if pointwise:
            return super().region(level, True, crop)
        from scipy.ndimage import distance_transform_edt

        # By distance, since a thin part's inner limit would pass through its far side.
        inside, widths, grid = self.fit.mask(crop=True), self._half_widths(level), self.grid
        near = np.zeros(inside.shape, bool)
        index = np.rint(grid.to_index(self.centre) - self.fit.corner).clip(0, np.subtract(inside.shape, 1))
        near[tuple(index.astype(int).T)] = True
        reach = (widths.max() + 2 * self.fit.figure.gap) * self.fit.located.size + 2 * grid.spacing.max()
        pixels = np.argwhere(distance_transform_edt(~near, grid.spacing) < reach)
        near[tuple(pixels.T)] = (
            self.fit.located.distances(grid.to_world(pixels + self.fit.corner) @ grid.metric, widths) < 1
        )
        return self.fit.placed(inside & ~near, crop), self.fit.placed(inside | near, crop)

    def values(self, measure: Measure, part: int | None = None) -> Array:
        """A measurement of each draw, or of its part with that label. See `interval`."""
        return (self._measurer if part is None else self.fit.measurer(self.vertices, part))(measure).copy()

    def interval(self, measure: Measure, level: float = 0.95, part: int | None = None) -> tuple[Any, Any]:
        """As for an outline; also "length" of an open curve, and "landmarks" and their "centroid_size"."""
        return summaries.bounds(self.values(measure, part), level)

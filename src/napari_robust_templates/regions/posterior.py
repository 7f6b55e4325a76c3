"""Draws of an image's regions, and their summaries."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array, InputError, credible_level
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..posterior.diagnostics import Diagnostics, diagnose
from ..posterior.summaries import baddeley_estimate
from .credible import credible_region, probability_of
from .measuring import LENGTH, SIZE, SURFACE
from .options import RegionSampleOptions
from .result import Measured, Regions
from .sampling import Draws

_MOST_RHAT = 1.2
_BADDELEY_DRAWS, _CUTOFF = 40, 5.0  # and pixels


@dataclass(frozen=True, eq=False, repr=False)
class RegionPosterior(Measured, Result):
    """Where a method takes `phase`, it is of the pixels in that phase or a brighter one."""

    regions: Regions
    drawn: tuple[Draws, ...]  # for each phase
    options: RegionSampleOptions

    def __repr__(self) -> str:
        return f"<RegionPosterior: {self.regions.count} objects, {self.draws} draws; {self.verdict}>"

    @property
    def grid(self) -> Grid:
        return self.regions.grid

    @property
    def draws(self) -> int:
        return len(self.drawn[0].bits)

    def _index(self, phase: int) -> int:
        if phase not in range(1, len(self.drawn) + 1):
            raise InputError(f"phase must be from 1 to {len(self.drawn)}; got {phase!r}.")
        return int(phase) - 1

    @cached_property
    def _draws(self) -> Array:
        parts = self.regions.approximate_draws(self.draws)
        for part, own in zip(parts, self.drawn, strict=True):
            # Drawn boundaries are rougher than real ones, so their surfaces count only by how they vary.
            surfaces = own.values[..., SURFACE] * np.median(part[..., SURFACE], 0)
            surfaces /= np.median(own.values[..., SURFACE], 0) + 1e-300
            lengths = part[..., LENGTH].copy()
            part[:], part[..., SURFACE], part[..., LENGTH] = own.values, surfaces, lengths
        return self.regions.joined(parts)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """Of each phase's total size, and of its middling object's."""
        rhat, ess = {"size": 1.0}, {"size": float(self.draws)}
        sizes = np.concatenate([own.values[..., SIZE] for own in self.drawn], 1)
        acceptance = float(np.mean([own.acceptance for own in self.drawn]))
        if sizes.size:
            chosen = sizes[:, :: sizes.shape[1] // 25 + 1].T.reshape(
                -1, self.options.chains, self.draws // self.options.chains
            )
            each = diagnose({str(k): trace for k, trace in enumerate(chosen)}, acceptance)
            rhat, ess = ({"size": float(np.median(list(own.values())))} for own in (each.rhat, each.ess))
        return Diagnostics(rhat, ess, acceptance)

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        rhat = self.diagnostics.max_rhat
        own = (f"The chains disagree (R-hat {rhat:.2f}); take more draws.",) * (rhat > _MOST_RHAT)
        return Verdict(self.regions.verdict.reasons + own)

    def masks(self, phase: int = 1, every: int = 1) -> Iterator[Array]:
        """Each draw's mask, one chain after another."""
        layer, own = self.regions.layers[self._index(phase)], self.drawn[self._index(phase)]
        for draw in range(0, self.draws, every):
            mask = layer.labels > 0
            mask.ravel()[own.band] = own.inside(draw)
            yield self.regions.picture.shown(mask)

    def probability(self, phase: int = 1) -> Array:
        """That each pixel is inside."""
        index = self._index(phase)
        return self.regions.picture.shown(probability_of(self.regions.layers[index], self.drawn[index]))

    def mpm(self, phase: int = 1) -> Array:
        """The mask that expects the fewest wrong pixels."""
        return self.probability(phase) > 0.5

    def baddeley(self, phase: int = 1) -> Array:
        """The mask that expects the least Baddeley Δ, which also counts how far off a pixel is."""
        masks, spacing = self.masks(phase, max(self.draws // _BADDELEY_DRAWS, 1)), self.grid.spacing
        return baddeley_estimate(masks, spacing, _CUTOFF * spacing.min())

    def region(self, level: float = 0.95, phase: int = 1) -> tuple[Array, Array]:
        """Masks (inner, outer).

        With this probability, an object covers its inner and lies within its outer.
        """
        index, regions = self._index(phase), self.regions
        arguments = regions.layers[index], self.drawn[index], regions.doubts[index].stretch
        inner, outer = credible_region(*arguments, credible_level(level))
        return regions.picture.shown(inner), regions.picture.shown(outer)

    def sample(
        self, draws: int = RegionSampleOptions.draws, seed: int = 0, chains: int = 4
    ) -> RegionPosterior:
        return self.regions.sample(draws, seed, chains)

"""The result of sampling a fit, and its summaries."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, credible_level
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..posterior import summaries
from ..posterior.diagnostics import Diagnostics
from ..shapes.crossing import crosses_itself
from ..shapes.mesh import lift, vertex_geometry
from ..shapes.raster import count_inside
from ..shapes.ridges import LEAST_STRENGTH
from .bending import curvature_intervals, ridge_spread_table
from .measuring import Measure, Measurer
from .options import SampleOptions
from .result import OutlineFit

if TYPE_CHECKING:
    import pandas as pd

_BADDELEY_DRAWS = 100


@dataclass(frozen=True, eq=False, repr=False)
class OutlinePosterior(Result):
    """Draws of the outline. Masks and maps have the image's shape, or with `crop=True` cover `window`."""

    fit: OutlineFit
    centre: Array  # (n, ndim)
    offsets: Array  # (draws, n, ndim) from `centre`, in single precision
    cells: Array
    modes: Array  # (draws,) 0 for a draw round the fit; 1, 2, ... round a rival edge
    weights: Array  # (n,) the probability that the boundary is visible at each vertex
    traces: dict[str, Array]  # each (chains, draws per chain, ...)
    diagnostics: Diagnostics
    verdict: Verdict
    options: SampleOptions
    version: str

    def __repr__(self) -> str:
        chains = f"{len(self.offsets)} draws, R-hat {self.diagnostics.max_rhat:.3f}"
        return f"<OutlinePosterior: {chains}; {self.verdict}>"

    @property
    def grid(self) -> Grid:
        return self.fit.grid

    @property
    def window(self) -> tuple[slice, ...]:
        return self.fit.window

    @property
    def seed(self) -> int:
        return self.options.seed

    @cached_property
    def vertices(self) -> Array:
        """(draws, n, ndim), one chain after another."""
        return np.asarray(self.centre + self.offsets)

    @cached_property
    def mean(self) -> Array:
        """(n, ndim) the posterior mean outline; or the draw nearest to it, should it cross itself."""
        mean = self.offsets.mean(0, dtype=float)
        if crosses_itself(lift(self.grid.to_index(self.centre + mean)), self.cells):
            mean = self.offsets[((self.offsets - mean) ** 2).sum((1, 2)).argmin()]
        return np.asarray(self.centre + mean)

    @cached_property
    def uncertainty(self) -> Array:
        """(n,) each vertex's standard deviation, in physical units."""
        return np.sqrt((self.offsets @ self.grid.metric).var(0).sum(1))

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> OutlinePosterior:
        """Sample the same fit afresh."""
        return self.fit.sample(draws, seed, **options)

    def _inside_counts(self) -> tuple[Array, int]:
        """How many draws hold each pixel, and of how many."""
        index = self.grid.to_index(self.vertices) - self.fit.corner
        return count_inside(index, self.grid.index_cells(self.cells), self.fit.crop.shape[1:]), len(index)

    @cached_property
    def _probability(self) -> Array:
        counts, draws = self._inside_counts()
        return (counts / draws).clip(0, 1).astype(np.float32)

    def probability(self, crop: bool = False) -> Array:
        """The probability that each pixel's centre is inside."""
        return self.fit.placed(self._probability.copy(), crop)

    def mask(self, estimate: str = "mpm", crop: bool = False) -> Array:
        """One mask: "mpm" (each pixel's likelier side), "mean", "map" or "baddeley"."""
        if estimate == "mpm":
            mask = self._probability > 0.5
        elif estimate == "mean":
            mask = self.fit.mask_of(self.mean, self.cells)
        elif estimate == "map":
            mask = self.fit.mask(crop=True)
        elif estimate == "baddeley":
            mask = self._baddeley()
        else:
            raise InputError(f"estimate must be 'mpm', 'mean', 'map' or 'baddeley'; got {estimate!r}.")
        return self.fit.placed(mask, crop)

    def _baddeley(self) -> Array:
        mask, spacing = self._probability > 0, self.grid.spacing
        if mask.any():
            cutoff = 3 * spacing.max() + 3 * self.uncertainty.max()
            rim, places = np.ceil(cutoff / spacing).astype(int), np.argwhere(mask)
            box = tuple(map(slice, np.maximum(places.min(0) - rim, 0), places.max(0) + rim + 1, strict=True))
            draws = self.vertices[:: max(len(self.vertices) // _BADDELEY_DRAWS, 1)]
            mask[box] = summaries.baddeley_estimate(
                (self.fit.mask_of(d, self.cells)[box] for d in draws), spacing, cutoff
            )
        return mask

    def region(self, level: float = 0.95, pointwise: bool = False, crop: bool = False) -> tuple[Array, Array]:
        """Masks (inner, outer). With probability `level` the whole outline lies between them.

        With `pointwise`, that holds for each point of the outline on its own, in a narrower band.
        """
        tail = (1 - credible_level(level)) / 2
        if pointwise:
            inner, outer = self._probability >= 1 - tail, self._probability > tail
        else:
            masks = [[self.fit.mask_of(side, self.cells) for side in band] for band in self.envelopes(level)]
            inner, outer = np.all(masks, (0, 1)), np.any(masks, (0, 1))
        return self.fit.placed(inner, crop), self.fit.placed(outer, crop)

    def envelopes(self, level: float = 0.95) -> Array:
        """(modes, 2, n, ndim): the inner and outer outlines of `region` round each likely mode."""
        shares = np.bincount(self.modes) / len(self.modes)
        order = np.argsort(-shares, kind="stable")
        # Rare modes are left out while that uses under half of the allowed error.
        kept = order[: 1 + int(np.searchsorted(np.cumsum(shares[order]), (1 + credible_level(level)) / 2))]
        bands = []
        for mode in kept:
            offsets = self.offsets[self.modes == mode]
            middle = offsets.mean(0, dtype=float)
            # A mode's draws move each vertex along one line; `along` is its outward unit vector.
            spread = offsets - middle.astype(np.float32)
            scale = max(float(abs(spread).max()), 1e-300)
            normals = vertex_geometry(
                lift((self.centre + middle - self.centre[0]) / scale), self.cells
            ).normals
            spread /= scale
            along = np.einsum(
                "dn,dnk->nk",
                np.sign(np.einsum("dnk,nk->dn", spread, normals[:, -self.grid.ndim :].astype(np.float32))),
                spread,
            )
            along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-30
            band = summaries.simultaneous_band(
                np.einsum("dnk,nk->dn", spread, along).astype(float), level / shares[kept].sum()
            )
            bands.append(self.centre + middle + scale * band[..., None] * along)
        return np.array(bands)

    @cached_property
    def _measurer(self) -> Measurer:
        return self.fit.measurer(self.vertices)

    def values(self, measure: Measure) -> Array:
        """A measurement of each draw. See `interval`."""
        return self._measurer(measure).copy()

    def interval(self, measure: Measure, level: float = 0.95) -> tuple[Any, Any]:
        """(low, high) for "area", "perimeter", "volume", "surface_area", "centroid", "axes",
        "mean_intensity", or a function of one draw's (n, ndim) vertices."""
        return summaries.bounds(self._measurer(measure), level)

    def table_at(self, level: float) -> "pd.DataFrame":
        """Posterior means, with intervals at `level`."""
        return self._measurer.table(level, lambda values: float(values.mean()))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """`table_at` for 95% intervals."""
        return self.table_at(0.95)

    def curvature(self, level: float = 0.95, scale: float | None = None, draws: int = 400) -> "pd.DataFrame":
        """A posterior mean and an interval for each (measure, vertex), from at most `draws` draws."""
        return curvature_intervals(self.mean, self.vertices, self.cells, self.grid, scale, level, draws)

    def ridges(
        self, scale: float | None = None, strength: float = LEAST_STRENGTH, draws: int = 100
    ) -> "pd.DataFrame":
        """The mean outline's ridges, with the `share` of draws that have each point and its `sd` in them."""
        return ridge_spread_table(self.mean, self.vertices, self.cells, self.grid, scale, strength, draws)

    def to_arviz(self) -> Any:
        """The traces and the vertices as the `posterior` group of a DataTree, for ArviZ's functions."""
        from arviz_base import from_dict

        chains, draws = self.options.chains, len(self.offsets)
        counts = [len(range(chain, draws, chains)) for chain in range(chains)]
        rows = (np.cumsum(counts) - counts)[:, None] + np.arange(min(counts))
        group = {name: trace[:, : min(counts)] for name, trace in self.traces.items()} | {
            "vertices": self.vertices[rows]
        }
        return from_dict(
            {"posterior": group}, dims={"vertices": ["vertex", "axis"], "displacement": ["watched_vertex"]}
        )

"""The result of `fit_template`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..core.running import Steps, finish
from ..core.storage import Stored
from ..shapes.parametric import ParametricTemplate
from ..shapes.raster import rasterise
from ..shapes.ridges import LEAST_STRENGTH
from ..shapes.template import Template
from .bending import curvature_table, ridge_table
from .measuring import Measurer
from .options import FitOptions, SampleOptions
from .parameter_measuring import ParameterMeasurer
from .problem import Problem
from .refine import Refinement

if TYPE_CHECKING:
    import pandas as pd

    from .posterior import OutlinePosterior


@dataclass(frozen=True, eq=False)
class GaussianSpread(Stored):
    """The Gaussian approximation at the mode: vertex i moves by fibres[i] · (basis @ root.T @ z)[i]."""

    fibres: Array
    basis: Array
    root: Array

    def offsets(self, draws: int, rng: np.random.Generator) -> Array:
        moves = rng.standard_normal((draws, len(self.root))) @ self.root @ self.basis.T
        return np.asarray(moves[..., None] * self.fibres)


@dataclass(frozen=True, eq=False, repr=False)
class OutlineFit(Result):
    """The most probable outline (the MAP estimate). Coordinates are world coordinates."""

    vertices: Array  # (n, ndim)
    cells: Array  # (m, ndim) segments or triangles, facing outwards
    verdict: Verdict
    weights: Array  # (n,) how much the image counted at each vertex; 0 where the boundary is hidden
    residuals: Array  # standardised, as the ρ-function saw them
    likelihood: tuple[str, ...]  # the one used, for each channel that is neither constant nor a repeat
    psf_sigma: Array  # (those channels, ndim)
    deviation: float  # the prior's estimated amplitude, as a share of the radius
    supported: float  # the share of the outline that lies on an edge
    spread: GaussianSpread
    template: Template
    options: FitOptions
    pins: Array
    grid: Grid
    crop: Array  # (channels, ...) the pixels that were read
    corner: Array  # the index of the crop's first pixel
    version: str

    def __repr__(self) -> str:
        outline = f"{self.grid.ndim}-D, {len(self.vertices)} vertices"
        return f"<OutlineFit: {outline}, {', '.join(self.likelihood)}; {self.verdict}>"

    @property
    def window(self) -> tuple[slice, ...]:
        """The part of the image that was read. `mask(crop=True)` and its like cover this part."""
        return tuple(slice(int(a), int(a) + n) for a, n in zip(self.corner, self.crop.shape[1:], strict=True))

    def mask(self, crop: bool = False) -> Array:
        """True at the pixels whose centres are inside."""
        return self.placed(self.mask_of(self.vertices, self.cells), crop)

    def mask_of(self, vertices: Array, cells: Array) -> Array:
        """The mask of any outline, within `window`."""
        return rasterise(
            self.grid.to_index(vertices) - self.corner, self.grid.index_cells(cells), self.crop.shape[1:]
        )

    def placed(self, values: Array, crop: bool) -> Array:
        """`values` over `window`: as they are if `crop`, else in an array of the image's shape."""
        return values if crop else self.grid.embed(values, self.window)

    @cached_property
    def uncertainty(self) -> Array:
        """(n,) each vertex's standard deviation under the Gaussian approximation, in physical units."""
        moves = np.linalg.norm(self.spread.basis @ self.spread.root.T, axis=1)
        return np.asarray(moves * np.linalg.norm(self.spread.fibres @ self.grid.metric, axis=1))

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Measurements with 95% intervals from the Gaussian approximation. `sample` gives better ones."""
        offsets = self.spread.offsets(200, np.random.default_rng(0))
        outlines = self.vertices + np.concatenate([0 * offsets[:1], offsets, -offsets])
        return self.measurer(outlines).table(0.95, lambda v: v[0], skip=1)

    def measurer(self, outlines: Array) -> Measurer:
        """For (draws, n, ndim) outlines with this fit's cells."""
        if isinstance(self.template, ParametricTemplate):
            return ParameterMeasurer(outlines, self.cells, self.grid, self.crop, self.corner, self.template)
        return Measurer(outlines, self.cells, self.grid, self.crop, self.corner)

    def curvature(self, scale: float | None = None) -> "pd.DataFrame":
        """One row for each (measure, vertex), smoothed along the outline over the length `scale`."""
        return curvature_table(self.vertices, self.cells, self.grid, scale)

    def ridges(self, scale: float | None = None, strength: float = LEAST_STRENGTH) -> "pd.DataFrame":
        """One row for each point of each ridge or valley curve. In 2-D, each curve is one point."""
        return ridge_table(self.vertices, self.cells, self.grid, scale, strength)

    def sample(self, draws: int = 1000, seed: int = 0, **options: Any) -> "OutlinePosterior":
        """Draw outlines from the posterior by MCMC. `options` are the other fields of `SampleOptions`."""
        return finish(self.sample_steps(draws, seed, **options))

    def sample_steps(self, draws: int = 1000, seed: int = 0, **options: Any) -> "Steps[OutlinePosterior]":
        """`sample` as a generator of progress, whose previews are `sampling.Preview`s."""
        from .sampling import sample_steps

        return sample_steps(self, SampleOptions(draws, seed, **options))

    @cached_property
    def solved(self) -> tuple[Problem, Refinement]:
        """The solver's state. It is not saved, so a loaded fit solves again from its own crop."""
        problem = Problem(self.crop, self.grid, self.window, self.template, self.options, self.pins)
        steps: Any = problem.solve()
        return problem, finish(steps)

"""The fit of a template whose vertices move freely: a trained model, an open curve or a set of landmarks."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.results import Verdict
from ..core.running import Steps
from ..core.version import __version__
from ..shapes.template import Pose, Shape, Template
from ..trained.figure import Figure
from ..trained.located import SUPPORTED, Located
from .model_measuring import ModelMeasurer
from .options import FitOptions, SampleOptions
from .result import GaussianSpread, OutlineFit

if TYPE_CHECKING:
    import pandas as pd

    from .model_posterior import ModelPosterior


@dataclass(frozen=True, eq=False, repr=False)
class ModelFit(OutlineFit):
    """Vertex j is the template's vertex j. `weights` is how much the image there looks as it should."""

    located: Located
    labels: tuple[int, ...]  # of the parts

    @classmethod
    def of(
        cls,
        located: Located,
        reasons: tuple[str, ...],
        description: str,
        options: FitOptions,
        pins: Array,
        grid: Grid,
        crop: Array,
        corner: Array,
        labels: tuple[int, ...] = (1,),
    ) -> ModelFit:
        figure, seen, to_world = located.figure, located.sightings, grid.inverse_metric
        start, mirrored = located.prior[0], np.linalg.det(located.pose.matrix) < 0
        cells = np.ascontiguousarray(figure.cells[:, ::-1]) if mirrored and figure.closed else figure.cells
        return cls(
            vertices=located.vertices @ to_world,
            cells=cells,
            verdict=Verdict(reasons),
            weights=located.visible,
            residuals=(seen.gaps / seen.tolerances)[np.isfinite(seen.tolerances)].astype(np.float32),
            likelihood=(description,),
            psf_sigma=np.full((1, grid.ndim), np.nan),
            deviation=float(np.sqrt(((located.solver.points - located.deformation.mean) ** 2).sum(1).mean())),
            supported=float((located.visible > SUPPORTED).mean()),
            spread=GaussianSpread(np.zeros((0, grid.ndim)), np.zeros((0, 0)), np.zeros((0, 0))),
            # Not the model itself: a fit's file should not carry the examples and their names.
            template=Template(
                Shape(located.deformation.mean, cells), Pose(start.centre @ to_world, start.matrix @ to_world)
            ),
            options=options,
            pins=pins,
            grid=grid,
            crop=crop,
            corner=corner,
            version=__version__,
            located=located,
            labels=labels,
        )

    def __repr__(self) -> str:
        what = f"{len(self.vertices)} {'landmarks' if self.figure.labelled else 'vertices'}"
        return f"<ModelFit: {self.grid.ndim}-D, {what}, {self.likelihood[0]}; {self.verdict}>"

    @property
    def figure(self) -> Figure:
        return self.located.figure

    @property
    def closed(self) -> bool:
        """Whether it encloses something, and so has a mask and an area or volume."""
        return self.figure.closed

    @property
    def to_world_matrix(self) -> Array:
        """Takes offsets in the model's frame to the world's."""
        return np.asarray(self.located.pose.matrix @ self.grid.inverse_metric)

    def part_cells(self, part: int | None) -> Array:
        if part is None:
            return self.cells
        if part not in self.labels:
            raise InputError(f"part must be one of the model's labels, {self.labels}; got {part!r}.")
        return np.ascontiguousarray(
            self.cells[self.figure.parts[self.cells[:, 0]] == self.labels.index(part)]
        )

    def mask(self, crop: bool = False, part: int | None = None) -> Array:
        """True at the pixels whose centres are inside: any part, or the one with that label."""
        if part is None:
            return super().mask(crop)
        self.part_cells(part)
        return self.placed(self.label_image(crop=True) == part, crop)

    def label_image(self, crop: bool = False) -> Array:
        """Each part's label at the pixels inside it."""
        from scipy.ndimage import distance_transform_edt

        whole = self.mask(crop=True)
        labels = np.zeros(whole.shape, np.result_type(*map(np.min_scalar_type, self.labels)))
        for label in self.labels[::-1]:
            labels[super().mask_of(self.vertices, self.part_cells(label))] = label
        if labels.any() and (whole & (labels == 0)).any():
            nearest = distance_transform_edt(labels == 0, return_distances=False, return_indices=True)
            labels = labels[tuple(nearest)] * whole
        return self.placed(labels, crop)

    def check_closed(self) -> None:
        if not self.closed:
            raise InputError("This shape is not a closed outline, so it has no inside; use its vertices.")

    def mask_of(self, vertices: Array, cells: Array) -> Array:
        self.check_closed()
        return super().mask_of(vertices + self._overlap, cells)

    @cached_property
    def _overlap(self) -> Array:
        """Parts that touch are pushed into each other, so that no crack opens between them."""
        if not self.figure.seams.any():
            return np.zeros(1)
        depths = self.figure.seams * (2.5 * self.located.spreads + 0.1 * self.figure.gap)
        return np.asarray(depths[:, None] * self.located.normals @ self.to_world_matrix)

    @cached_property
    def uncertainty(self) -> Array:
        """(n,) physical standard deviations: of a landmark's place, or of an outline across itself."""
        return np.asarray(self.located.size * self.located.spreads)

    @cached_property
    def covariances(self) -> Array:
        """(n, ndim, ndim) of each vertex, in world coordinates."""
        return np.asarray(self.to_world_matrix.T @ self.located.covariances @ self.to_world_matrix)

    def measurer(self, outlines: Array, part: int | None = None) -> ModelMeasurer:
        parts = {
            label: self.part_cells(label) for label in self.labels if len(self.labels) > 1 and part is None
        }
        cells, labelled = self.part_cells(part), self.figure.labelled
        names = getattr(self.template, "names", ())
        return ModelMeasurer(
            outlines, cells, self.grid, self.crop, self.corner, self.closed, labelled, parts, names
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        """Measurements with 95% intervals from the Gaussian approximation."""
        located, rng = self.located, np.random.default_rng(0)
        white = rng.standard_normal((200, len(located.root)), np.float32)
        offsets = (
            np.tensordot(white, located.own_root, (1, 2)) + located.error_draws(200, rng)
        ) @ self.to_world_matrix
        outlines = self.vertices + np.concatenate([0 * offsets[:1], offsets, -offsets])
        # The mode is smoother than any likely shape, so its perimeter would lie below the interval.
        return self.measurer(outlines).table(
            0.95, lambda v: np.clip(v[0], *np.quantile(v, [0.25, 0.75])), skip=1
        )

    def sample_steps(self, draws: int = 1000, seed: int = 0, **options: Any) -> "Steps[ModelPosterior]":
        from .model_sampling import sample_steps

        return sample_steps(self, SampleOptions(draws, seed, **options))

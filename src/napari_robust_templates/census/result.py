"""The result of a census: how many objects there are, and which."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array, credible_level
from ..core.grid import Grid
from ..core.results import Result, Verdict
from ..posterior.diagnostics import Diagnostics
from ..shapes.template import Shape
from .forms import depth_table, footprint
from .options import CensusOptions

if TYPE_CHECKING:
    import pandas as pd

# Real objects are not their template. About this share of sure ones is false, and as many hide another.
_MISCOUNTED = 0.035


@dataclass(frozen=True, eq=False, repr=False)
class Census(Result):
    """Candidate k is `shape.vertices @ matrices[k] + centres[k]`, in world coordinates.

    The chosen candidates come first, in raster order of their centres, and have the ids 1 to n.
    The rest follow, most probable first.
    """

    counts: Array  # (chains, draws)
    centres: Array
    matrices: Array
    probability: Array  # that each candidate exists
    chosen: Array  # whether it is in the summary
    shape: Shape | None  # None is the unit disc or ball
    grid: Grid
    diagnostics: Diagnostics
    verdict: Verdict
    options: CensusOptions
    version: str

    def __repr__(self) -> str:
        low, high = self.count_interval()
        return f"<Census: {self.chosen.sum()} objects (95%: {low} to {high}); {self.verdict}>"

    @property
    def existence(self) -> Array:
        """The probability of each object in the summary: entry k is that of id k + 1."""
        return np.asarray(self.probability[self.chosen])

    @cached_property
    def count_table(self) -> "pd.DataFrame":
        import pandas as pd

        count, times = np.unique(self.counts, return_counts=True)
        return pd.DataFrame({"count": count, "probability": times / self.counts.size})

    def count_interval(self, level: float = 0.95) -> tuple[int, int]:
        """The least and the most objects, both included: the posterior, widened for the model's errors."""
        from scipy.stats import skellam

        tail, (counts, times) = (1 - credible_level(level)) / 2, np.unique(self.counts, return_counts=True)
        errors = _MISCOUNTED * counts + 1e-9
        reach = int(10 * np.sqrt(errors.max())) + 3
        true = np.arange(max(counts[0] - reach, 0), counts[-1] + reach + 1)
        below = skellam.cdf(true[:, None] - counts, errors, errors) @ times / times.sum()
        low, high = true[np.searchsorted(below, [tail, 1 - tail]).clip(max=len(true) - 1)]
        return int(low), int(high)

    @cached_property
    def candidates(self) -> "pd.DataFrame":
        """One row for each candidate. Those left out of the summary have the id 0."""
        import pandas as pd

        ndim = self.grid.ndim
        names = ("row", "col") if ndim == 2 else ("z", "y", "x")
        return pd.DataFrame(
            {"id": self.chosen.cumsum() * self.chosen, "probability": self.probability}
            | dict(zip(names, self.centres.T, strict=True))
            | {"radius": abs(np.linalg.det(self.matrices @ self.grid.metric)) ** (1 / ndim)}
            | {"unit": self.grid.unit}
        )

    @property
    def table(self) -> "pd.DataFrame":
        return self.candidates

    def labels(self) -> Array:
        """The summary as a label image. A pixel that two objects cover goes to the one it is deeper in."""
        grid, (table, extent) = self.grid, depth_table(self.shape)
        labels, deepest = np.zeros(grid.shape, np.int32), np.zeros(grid.shape, np.float32)
        centres, matrices = (
            grid.to_index(self.centres[self.chosen]),
            self.matrices[self.chosen] @ grid.inverse,
        )
        for label, (centre, matrix) in enumerate(zip(centres, matrices, strict=True), 1):
            window, depth = footprint(table, extent, centre, matrix, grid.shape)
            depth.flat[depth.argmax()] = np.finfo(np.float32).max  # so that even the thinnest keeps a pixel
            wins = depth > deepest[window]
            labels[window][wins], deepest[window][wins] = label, depth[wins]
        return labels

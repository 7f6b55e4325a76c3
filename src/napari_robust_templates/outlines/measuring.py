"""Named measurements of a batch of outlines, in physical units."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..posterior.summaries import measurement_table
from ..shapes.measures import Moments, moments
from ..shapes.raster import sum_inside

if TYPE_CHECKING:
    import pandas as pd

Measure = str | Callable[[Array], Any]
Column = tuple[str, Array, str]  # a name, each outline's value, and a unit


def measure_name(measure: Measure) -> str:
    return str(measure).strip().lower().replace(" ", "_")


def size_names(ndim: int) -> tuple[str, str]:
    """What an object's size and its boundary's size are called."""
    return ("area", "perimeter") if ndim == 2 else ("volume", "surface_area")


@dataclass(frozen=True)
class Measurer:
    """For (draws, n, ndim) outlines in world coordinates, over the `crop` whose first pixel is `corner`."""

    outlines: Array
    cells: Array
    grid: Grid
    crop: Array
    corner: Array

    @cached_property
    def moments(self) -> Moments:
        return moments(self.outlines @ self.grid.metric, self.cells)

    @cached_property
    def intensities(self) -> Array:
        """(draws, channels) means of the pixels whose centres are inside."""
        if not len(self.crop):
            return np.zeros((len(self.outlines), 0))
        index, known = self.grid.to_index(self.outlines) - self.corner, np.isfinite(self.crop)
        counted = known[:1] if known.all() else known
        sums = sum_inside(index, self.cells, np.concatenate([np.where(known, self.crop, 0), counted]))
        counts = sums[:, len(known) :]
        return np.asarray(sums[:, : len(known)] / np.where(counts, counts, np.nan))

    def __call__(self, measure: Measure) -> Array:
        """One value, or one row of values, for each outline."""
        if callable(measure):
            return np.array([measure(outline) for outline in self.outlines], float)
        size, boundary = size_names(self.grid.ndim)
        known: dict[str, Callable[[], Array]] = {
            size: lambda: self.moments.size,
            boundary: lambda: self.moments.boundary,
            "centroid": lambda: self.moments.centroid @ self.grid.inverse_metric,
            "axes": lambda: self.moments.axes,
            "mean_intensity": lambda: self.intensities[:, 0] if len(self.crop) == 1 else self.intensities,
        }
        name = measure_name(measure)
        if name not in known:
            raise InputError(
                f"measure must be a function or, in {self.grid.ndim}-D, one of "
                f"{', '.join(map(repr, known))}; got {measure!r}."
            )
        return known[name]()

    def table(self, level: float, estimate: Callable[[Array], float], skip: int = 0) -> "pd.DataFrame":
        """`estimate` sums up each measure's values; intervals come from all but the first `skip`."""
        rows = ((name, estimate(values), values[skip:], unit) for name, values, unit in self.columns())
        return measurement_table(rows, level)

    @property
    def axis_units(self) -> list[str]:
        return _axis_units(self.grid)

    def columns(self) -> list[Column]:
        return named_columns(self.moments, self.intensities, self.grid)


def _axis_units(grid: Grid) -> list[str]:
    return [grid.unit if grid.placement is None else grid.placement["units"][a] for a in grid.axes]


def named_columns(found: Moments, intensities: Array, grid: Grid) -> list[Column]:
    """Size, boundary, centroid, axes and each channel's mean. Leading axes carry over."""
    ndim, unit = grid.ndim, grid.unit
    size, boundary = size_names(ndim)
    columns = [
        (size, found.size, f"{unit}^{ndim}"),
        (boundary, found.boundary, unit if ndim == 2 else f"{unit}^2"),
    ]
    centroid = np.moveaxis(found.centroid @ grid.inverse_metric, -1, 0)
    columns += zip([f"centroid_{a}" for a in "zyx"[-ndim:]], centroid, _axis_units(grid), strict=True)
    axes = ("major", "minor") if ndim == 2 else ("major", "middle", "minor")
    lengths = np.moveaxis(found.axes, -1, 0)
    columns += [(f"{name}_axis", values, unit) for name, values in zip(axes, lengths, strict=True)]
    several = intensities.shape[-1] > 1
    for channel, values in enumerate(np.moveaxis(intensities, -1, 0)):
        columns.append(("mean_intensity" + f"_{channel}" * several, values, "intensity"))
    return columns

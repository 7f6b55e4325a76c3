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
    def _moments(self) -> Moments:
        return moments(self.outlines @ self.grid.metric, self.cells)

    @cached_property
    def _intensities(self) -> Array:
        """(draws, channels) means of the pixels whose centres are inside."""
        index = self.grid.to_index(self.outlines) - self.corner
        means = []
        for channel in self.crop:
            known = np.isfinite(channel)
            counts = sum_inside(index, self.cells, known)
            means.append(
                sum_inside(index, self.cells, np.where(known, channel, 0)) / np.where(counts, counts, np.nan)
            )
        return np.reshape(means, (len(means), len(index))).T

    def __call__(self, measure: Measure) -> Array:
        """One value, or one row of values, for each outline."""
        if callable(measure):
            return np.array([measure(outline) for outline in self.outlines], float)
        size, boundary = size_names(self.grid.ndim)
        known: dict[str, Callable[[], Array]] = {
            size: lambda: self._moments.size,
            boundary: lambda: self._moments.boundary,
            "centroid": lambda: self._moments.centroid @ np.linalg.inv(self.grid.metric),
            "axes": lambda: self._moments.axes,
            "mean_intensity": lambda: self._intensities[:, 0] if len(self.crop) == 1 else self._intensities,
        }
        name = str(measure).strip().lower().replace(" ", "_")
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
        placement = self.grid.placement
        return [self.grid.unit if placement is None else placement["units"][a] for a in self.grid.axes]

    def columns(self) -> list[Column]:
        ndim, unit = self.grid.ndim, self.grid.unit
        size, boundary = size_names(ndim)
        columns = [
            (size, self(size), f"{unit}^{ndim}"),
            (boundary, self(boundary), unit if ndim == 2 else f"{unit}^2"),
        ]
        columns += zip(
            [f"centroid_{a}" for a in "zyx"[-ndim:]], self("centroid").T, self.axis_units, strict=True
        )
        axes = ("major", "minor") if ndim == 2 else ("major", "middle", "minor")
        columns += [(f"{name}_axis", values, unit) for name, values in zip(axes, self("axes").T, strict=True)]
        for channel, values in enumerate(self._intensities.T):
            columns.append(
                ("mean_intensity" + (f"_{channel}" if len(self.crop) > 1 else ""), values, "intensity")
            )
        return columns

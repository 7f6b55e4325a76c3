"""An outline's curvature and ridges as tables, in physical units."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, credible_level, whole_number
from ..core.grid import Grid
from ..core.vectors import unit_vectors
from ..posterior.summaries import interval
from ..shapes.curvature import CurvatureGauge, checked_mesh, curvature
from ..shapes.ridges import Ridges, ridge_spread, ridges

if TYPE_CHECKING:
    import pandas as pd


def curvature_table(vertices: Array, cells: Array, grid: Grid, scale: float | None) -> "pd.DataFrame":
    found = curvature(*_in_lengths(vertices, cells, grid), scale)
    table = _by_measure({"estimate": _measures(found.principal)}, grid, found.scale)
    directions = np.full((len(table), grid.ndim), np.nan)
    known = found.directions.transpose(1, 0, 2).reshape(-1, grid.ndim) @ grid.inverse_metric
    directions[: len(known)] = unit_vectors(known)
    return table.assign(**_by_axis(directions, "direction_"))


def curvature_intervals(
    mean: Array, draws: Array, cells: Array, grid: Grid, scale: float | None, level: float, most: int
) -> "pd.DataFrame":
    level, draws = credible_level(level), _thinned(draws, most) @ grid.metric
    mean, cells = checked_mesh(*_in_lengths(mean, cells, grid))
    gauge = CurvatureGauge(mean[None], cells, scale)
    values = np.array(gauge.over(draws, lambda _, bending: _measures(bending.values)))
    low, high = interval(values, level)
    columns = {"estimate": values.mean(0), "low": low, "high": high, "sd": values.std(0)}
    return _by_measure(columns, grid, gauge.scale).assign(level=level)


def ridge_table(
    vertices: Array, cells: Array, grid: Grid, scale: float | None, strength: float
) -> "pd.DataFrame":
    return _by_point(ridges(*_in_lengths(vertices, cells, grid), scale, strength), grid)


def ridge_spread_table(
    mean: Array, draws: Array, cells: Array, grid: Grid, scale: float | None, strength: float, most: int
) -> "pd.DataFrame":
    mean, cells = _in_lengths(mean, cells, grid)
    found, sd, share = ridge_spread(mean, _thinned(draws, most) @ grid.metric, cells, scale, strength)
    return _by_point(found, grid, sd=sd, share=share)


def _in_lengths(vertices: Array, cells: Array, grid: Grid) -> tuple[Array, Array]:
    return vertices @ grid.metric, cells if np.linalg.det(grid.metric) > 0 else cells[:, ::-1]


def _thinned(draws: Array, most: int) -> Array:
    """Evenly spaced, so that every chain has its share."""
    count = min(whole_number(most, "draws", 2), len(draws))
    return np.asarray(draws[np.arange(count) * len(draws) // count])


def _measures(principal: Array) -> Array:
    """(1 or 4, n), in the order of `_by_measure`."""
    if principal.shape[1] == 1:
        return principal.T
    first, second = principal.T
    return np.array([first, second, (first + second) / 2, first * second])


def _by_measure(columns: dict[str, Array], grid: Grid, scale: float) -> "pd.DataFrame":
    import pandas as pd

    measures, count = columns["estimate"].shape
    names = ["curvature"] if measures == 1 else ["maximum", "minimum", "mean", "gaussian"]
    units = [f"{grid.unit}^{-2 if name == 'gaussian' else -1}" for name in names]
    index = pd.MultiIndex.from_product([names, range(count)], names=["measure", "vertex"])
    flat: dict[str, Any] = {name: values.ravel() for name, values in columns.items()}
    return pd.DataFrame(flat | {"unit": np.repeat(units, count), "scale": scale}, index)


def _by_axis(vectors: Array, prefix: str = "") -> dict[str, Any]:
    return {prefix + axis: row for axis, row in zip("zyx"[-vectors.shape[1] :], vectors.T, strict=True)}


def _by_point(found: Ridges, grid: Grid, **extra: Array) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            "curve": found.curve,
            "kind": np.where(found.sign > 0, "ridge", "valley"),
            **_by_axis(found.points @ grid.inverse_metric),
            "curvature": found.curvature,
            "strength": found.strength,
            **extra,
            "unit": grid.unit,
            "scale": found.scale,
        }
    )

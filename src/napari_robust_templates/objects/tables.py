"""The table of objects: one row for each object and frame."""

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.results import Verdict
from ..outlines.measuring import Column
from ..posterior.summaries import interval
from .assembly import Piece, measures_of
from .measuring import Layout, columns

if TYPE_CHECKING:
    import pandas as pd

Row = Sequence[Piece]
_BLOCK = 2**17  # draws at a time


def empty_columns(grid: Grid, channels: int) -> list[Column]:
    return columns(np.ones((0, 3, Layout(grid.ndim).spread.stop + channels)), grid)


def measured_blocks(rows: Sequence[Row], grid: Grid) -> Iterator[list[Column]]:
    """Each measure for a block of rows, as (rows, 2 + draws) in the order of `measures_of`."""
    step = max(_BLOCK // len(rows[0][0].deviations), 1) if rows else 1
    for first in range(0, len(rows), step):
        yield columns(
            np.array([measures_of(row, Layout(grid.ndim)) for row in rows[first : first + step]]), grid
        )


def with_common_error(values: Array) -> Array:
    """(rows, draws). Every row's draw k takes the same error, so that no mean over rows averages it out."""
    count = values.shape[1] - 2
    normal = np.array([NormalDist().inv_cdf((k + 0.5) / count) for k in range(count)])
    errors = np.random.default_rng(count).permutation(normal)
    return np.asarray(values[:, 2:] + (values[:, 1:2] - values[:, :1]) * errors)


def verdict_of(row: Row) -> Verdict:
    return Verdict(tuple(dict.fromkeys(reason for piece in row for reason in piece.verdict.reasons)))


def _at_border(piece: Piece, grid: Grid) -> bool:
    index = grid.to_index(piece.vertices)
    return bool((index < -0.5).any() or (index > np.subtract(grid.shape, 0.5)).any())


def object_table(rows: Sequence[Row], grid: Grid, channels: int, level: float) -> "pd.DataFrame":
    import pandas as pd

    parts: dict[str, list[Array]] = {}
    for block in [empty_columns(grid, channels), *measured_blocks(rows, grid)]:
        for name, values, _ in block:
            estimate, draws = values[:, 0], with_common_error(values)
            low, high = interval(draws.T, level) if len(values) else (estimate, estimate)
            found = estimate, np.minimum(low, estimate), np.maximum(high, estimate), draws.std(1)
            for suffix, column in zip(("", "_low", "_high", "_sd"), found, strict=True):
                parts.setdefault(name + suffix, []).append(column.copy())
    verdicts = [verdict_of(row) for row in rows]
    table: dict[str, Any] = {
        "id": np.array([row[0].fit.id for row in rows], np.int64),
        "frame": np.array([row[0].fit.frame for row in rows], np.int64),
        "ok": np.array([verdict.ok for verdict in verdicts], bool),
        "confidence": np.array([min(piece.confidence for piece in row) for row in rows], float),
        **{name: np.concatenate(blocks) for name, blocks in parts.items()},
        "unit": grid.unit,
        "level": level,
        "at_border": np.array([any(_at_border(piece, grid) for piece in row) for row in rows], bool),
        "pieces": np.array([len(row) for row in rows], np.int64),
        "pins": np.array([sum(len(piece.fit.pins) for piece in row) for row in rows], np.int64),
        "verdict": pd.Series([str(verdict) for verdict in verdicts], dtype=object),
    }
    if rows and rows[0][0].fit.sampled:
        table["rhat"] = [max(piece.fit.rhat for piece in row) for row in rows]
        table["ess"] = [min(piece.fit.ess for piece in row) for row in rows]
    return pd.DataFrame(table)

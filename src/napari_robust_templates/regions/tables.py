"""A row for each object, and totals for the image."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, credible_level
from ..posterior.summaries import interval, measurement_table
from .layer import Layer
from .measuring import HEIGHT, LENGTH, SIZE, SURFACE, TOTAL, names_and_units
from .picture import Picture

if TYPE_CHECKING:
    import pandas as pd


def _places(layer: Layer, picture: Picture) -> tuple[Array, Array]:
    """Each object's centroid in world coordinates, and whether it touches the border."""
    index = np.nonzero(labels := picture.shown(layer.labels))
    owners, count = labels[index] - 1, layer.count
    sums = np.array([np.bincount(owners, weights, count) for weights in (None, *index)])
    rims = [labels.take([0, -1], axis).ravel() for axis in range(labels.ndim)]
    return picture.grid.to_world((sums[1:] / sums[0]).T), np.isin(
        np.arange(1, count + 1), np.concatenate(rims)
    )


def object_table(
    layers: tuple[Layer, ...], estimate: Array, draws: Array, picture: Picture, level: float
) -> "pd.DataFrame":
    import pandas as pd

    low, high = interval(draws, level) if len(estimate) else (estimate, estimate)
    found = estimate, np.minimum(low, estimate), np.maximum(high, estimate), draws.std(0)
    centroids, cut = map(np.concatenate, zip(*(_places(layer, picture) for layer in layers), strict=True))
    table: dict[str, Any] = {
        "id": np.arange(1, len(estimate) + 1),
        "phase": np.repeat(np.arange(1, len(layers) + 1), [layer.count for layer in layers]),
    }
    for column, name in enumerate(names_and_units(picture)):
        for suffix, values in zip(("", "_low", "_high", "_sd"), found, strict=True):
            table[name + suffix] = values[:, column]
    table |= {
        f"centroid_{axis}": values for axis, values in zip("zyx"[-picture.ndim :], centroids.T, strict=True)
    }
    return pd.DataFrame(table | {"at_border": cut, "unit": picture.grid.unit, "level": credible_level(level)})


def image_table(
    layers: tuple[Layer, ...], estimate: Array, draws: Array, picture: Picture, level: float
) -> "pd.DataFrame":
    values, units = np.concatenate([estimate[None], draws]), names_and_units(picture)
    names, grid, rows, first = list(units), picture.grid, [], 0
    whole = np.prod(grid.shape) * abs(np.linalg.det(grid.basis @ grid.metric))
    for phase, layer in enumerate(layers, 1):
        own = values[:, first : (first := first + layer.count)]
        totals, suffix = own.sum(1), f"_phase_{phase}" * (len(layers) > 1)
        totals[:, HEIGHT] = totals[:, TOTAL] / np.where(totals[:, SIZE], totals[:, SIZE], np.nan)
        columns = [("count", np.count_nonzero(own[..., SIZE], 1), "")]
        columns += [(names[k], totals[:, k], units[names[k]]) for k in (SIZE, SURFACE, LENGTH, HEIGHT, TOTAL)]
        columns.insert(2, ("share_of_image", totals[:, SIZE] / whole, ""))
        rows += [(name + suffix, column[0], column[1:], unit) for name, column, unit in columns]
    table = measurement_table(rows, level)
    table["low"], table["high"] = (
        np.minimum(table["low"], table["estimate"]),
        np.maximum(table["high"], table["estimate"]),
    )
    # Objects that were never found have no draws, so the count's spread would mislead.
    table.loc[table.index.str.startswith("count"), ["low", "high", "sd"]] = np.nan
    return table

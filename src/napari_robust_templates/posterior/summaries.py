"""Summaries of draws that do not depend on what was sampled."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, credible_level

if TYPE_CHECKING:
    import pandas as pd


def interval(values: Array, level: float) -> Array:
    """(low, high): the equal-tailed interval along the first axis."""
    tail = (1 - credible_level(level)) / 2
    return np.asarray(np.quantile(values, [tail, 1 - tail], axis=0))


def bounds(values: Array, level: float) -> tuple[Any, Any]:
    """`interval` as a pair: of plain floats, where each draw is one number."""
    low, high = interval(values, level)
    return (float(low), float(high)) if low.ndim == 0 else (low, high)


def simultaneous_band(values: Array, level: float) -> Array:
    """(low, high) for each column, such that `level` of the rows lie between them in every column at once.

    Each side of each column has its own scale, so that a skewed or two-peaked column is not padded
    on the side where it has no mass.
    """
    low, middle, high = np.quantile(values, [0.025, 0.5, 0.975], axis=0)
    below, above = (np.maximum(side, 0.1 * (high - low) + 1e-300) for side in (middle - low, high - middle))
    # Sampling error in the scales would make the band fit these draws better than fresh ones.
    shared = 1.96 * values.std(0)
    below, above = (np.where(abs(side - shared) < 0.15 * shared, shared, side) for side in (below, above))
    worst = np.maximum((middle - values) / below, (values - middle) / above).max(1)
    reach = np.quantile(worst, credible_level(level), method="higher")
    return np.array([middle - reach * below, middle + reach * above])


def baddeley_estimate(masks: Iterable[Array], spacing: Array, cutoff: float) -> Array:
    """The set that minimises the expected squared Baddeley Δ to `masks`, among the mean's level sets.

    Δ² is the mean squared difference of signed distance maps, cut off at ±`cutoff`. Its expectation
    depends on the draws only through their mean map.
    """
    total, count = np.zeros(()), 0
    for mask in masks:
        total, count = total + _signed_distance(mask, spacing, cutoff), count + 1
    mean = total / count
    candidates = (mean < level for level in spacing.min() * np.array([0, -0.25, 0.25, -0.5, 0.5, -1, 1]))
    return min(
        candidates, key=lambda mask: float(((_signed_distance(mask, spacing, cutoff) - mean) ** 2).sum())
    )


def _signed_distance(mask: Array, spacing: Array, cutoff: float) -> Array:
    from scipy.ndimage import distance_transform_edt

    if mask.all() or not mask.any():
        return np.where(mask, -cutoff, cutoff)
    half = spacing.min() / 2
    outside, inside = distance_transform_edt(~mask, spacing), distance_transform_edt(mask, spacing)
    return np.asarray(np.where(mask, half - inside, outside - half).clip(-cutoff, cutoff))


def ellipse_axes(covariances: Array, level: float, rank: int | None = None) -> Array:
    """Semi-axes as rows, longest first, of the Gaussians' regions at `level` in their `rank` widest axes."""
    from scipy.special import chdtri

    variances, axes = np.linalg.eigh(covariances)
    lengths = np.sqrt(chdtri(rank or variances.shape[-1], 1 - credible_level(level)) * variances.clip(0))
    return np.asarray((lengths[..., None] * axes.mT)[..., ::-1, :][..., :rank, :])


def measurement_table(rows: Iterable[tuple[str, float, Array, str]], level: float) -> "pd.DataFrame":
    """One row for each (name, estimate, draws, unit)."""
    import pandas as pd

    records = [
        (name, value, *interval(draws, level), draws.std(), unit, level) for name, value, draws, unit in rows
    ]
    columns = ["measure", "estimate", "low", "high", "sd", "unit", "level"]
    return pd.DataFrame(records, columns=columns).set_index("measure")

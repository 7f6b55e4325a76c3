"""Robust location and scatter: the minimum covariance determinant, reweighted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, whole_number
from ..core.results import Result, Verdict
from . import gaussian

if TYPE_CHECKING:
    import pandas as pd

MOST_COLUMNS = 30
_STARTS, _SEARCH_ROWS, _KEPT = 200, 600, 0.975


@dataclass(frozen=True, eq=False, repr=False)
class Scatter(Result):
    location: Array
    covariance: Array  # of the points
    distances: Array  # Mahalanobis's
    inliers: Array
    breakdown: float
    efficiency: float  # of the location
    verdict: Verdict

    def __repr__(self) -> str:
        return f"<Scatter: {self.inliers.sum()} inliers of {len(self.inliers)}; {self.verdict}>"

    @property
    def weights(self) -> Array:
        return 1.0 * self.inliers

    @property
    def scale(self) -> Array:
        return np.asarray(np.sqrt(self.covariance.diagonal()))

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd
        from scipy.stats import t

        count = int(self.inliers.sum())
        errors = self.scale / np.sqrt(count * self.efficiency)
        reach = t.ppf(0.975, max(count - 1, 1)) * errors
        columns = {"estimate": self.location, "low": self.location - reach, "high": self.location + reach}
        return pd.DataFrame({**columns, "sd": errors, "scale": self.scale, "level": 0.95}).rename_axis(
            "column"
        )


def _moments(chosen: Array) -> tuple[Array, Array]:
    """Of (..., rows, columns). The ridge lets rows that lie exactly in a plane be told from the rest."""
    means = chosen.mean(-2)
    offsets = chosen - means[..., None, :]
    return means, offsets.mT @ offsets / chosen.shape[-2] + 1e-12 * np.eye(chosen.shape[-1])


def _squares(points: Array, means: Array, covariances: Array) -> Array:
    offsets = points - means[..., None, :]
    return np.asarray((offsets @ np.linalg.inv(covariances) * offsets).sum(-1))


def _concentrated(
    points: Array, means: Array, covariances: Array, steps: int, count: int
) -> tuple[Array, Array]:
    """The `count` tightest, after so many steps to the nearest half."""
    half = (len(points) + points.shape[1] + 1) // 2
    for _ in range(steps):
        means, covariances = _moments(
            points[np.argpartition(_squares(points, means, covariances), half - 1)[:, :half]]
        )
    best = np.argsort(np.linalg.slogdet(covariances)[1], kind="stable")[:count]
    return means[best], covariances[best]


def trimmed_scatter(points: Array, rng: np.random.Generator) -> Scatter:
    (count, columns), centre = points.shape, np.median(points, 0)
    spreads = np.median(abs(points - centre), 0)
    spreads = np.where(spreads > 0, spreads, abs(points - centre).mean(0) + 1e-300)
    own = (points - centre) / spreads
    some = own[rng.permutation(count)[:_SEARCH_ROWS]]
    starts = _moments(some[rng.random((_STARTS, len(some))).argsort(1)[:, : columns + 1]])
    (mean,), (covariance,) = _concentrated(own, *_concentrated(some, *starts, 3, 5), 20, 1)
    squares, limit = _squares(own, mean, covariance), gaussian.quantile(_KEPT, columns)
    squares *= gaussian.quantile(0.5, columns) ** 2 / (np.median(squares) + 1e-300)
    mean, covariance = _moments(own[squares <= limit**2 * (1 + 2 * columns / count) ** 2])
    covariance *= _KEPT * columns / gaussian.expected(lambda size: size**2 * (size <= limit), columns)
    distances, flat = np.sqrt(_squares(own, mean, covariance)), np.linalg.eigvalsh(covariance)[0] < 1e-10
    return Scatter(
        location=centre + spreads * mean,
        covariance=covariance * np.outer(spreads, spreads),
        distances=distances,
        inliers=distances <= limit,
        breakdown=((count - columns + 1) // 2) / count,
        efficiency=gaussian.efficiency(lambda size: 1.0 * (size <= limit), columns),
        verdict=Verdict(
            ("Half of the points lie exactly in one plane, so the scatter is flat.",) * bool(flat)
        ),
    )


def robust_scatter(points: Any, seed: int = 0) -> Scatter:
    """The centre and the covariance of (n, k) points, of which up to half may be outliers."""
    points = finite_array(points, "points")
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not 1 <= points.shape[1] <= MOST_COLUMNS:
        raise InputError(f"points must be (n, k), with k from 1 to {MOST_COLUMNS}; got shape {points.shape}.")
    if len(points) <= 2 * points.shape[1]:
        raise InputError(
            f"points: too few; {2 * points.shape[1] + 1} are needed, and there are {len(points)}."
        )
    return trimmed_scatter(points, np.random.default_rng(whole_number(seed, "seed", 0)))

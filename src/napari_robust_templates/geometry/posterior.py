"""Draws of a fit's parameters, given its inliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..core.errors import Array, InputError, whole_number
from ..core.results import Result, Verdict
from ..posterior.diagnostics import Diagnostics, diagnose
from ..posterior.summaries import interval, measurement_table
from .result import RobustFit

if TYPE_CHECKING:
    import pandas as pd

MOST_DRAWS = 100_000
_CHAINS, _MOST_ROWS, _WARM_UP = 4, 3000, 10
_TAILS, _WIDER = 8, 1.1  # of the proposals


@dataclass(frozen=True, eq=False, repr=False)
class RobustPosterior(Result):
    fit: RobustFit
    parameters: Array  # the model's own, one chain after another
    acceptance: float
    seed: int

    def __repr__(self) -> str:
        return f"<RobustPosterior: {self.fit.kind}, {len(self.parameters)} draws; {self.verdict}>"

    @cached_property
    def _values(self) -> dict[str, Array]:
        return {name: values[1:] for name, values, _ in self.fit.named(self.parameters)}

    def values(self, measure: str) -> Array:
        if measure not in self._values:
            raise InputError(f"measure must be one of {', '.join(map(repr, self._values))}; got {measure!r}.")
        return self._values[measure]

    def interval(self, measure: str, level: float = 0.95) -> Array:
        return interval(self.values(measure), level)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        moving = {name: own.reshape(_CHAINS, -1) for name, own in self._values.items() if np.ptp(own)}
        return (
            diagnose(moving, self.acceptance)
            if moving
            else Diagnostics({"": 1.0}, {"": float(len(self.parameters))}, 1.0)
        )

    @cached_property
    def verdict(self) -> Verdict:  # type: ignore[override]
        return Verdict(
            (
                *self.fit.verdict.reasons,
                *(own.replace(", or add a pin", "") for own in self.diagnostics.complaints),
            )
        )

    def table_at(self, level: float) -> "pd.DataFrame":
        named = self.fit.named(self.parameters)
        return measurement_table(
            [(name, own[0], own[1:], self.fit.unit_of(power)) for name, own, power in named], level
        )

    @cached_property
    def table(self) -> "pd.DataFrame":
        return self.table_at(0.95)

    def sample(self, draws: int = 1000, seed: int = 0) -> RobustPosterior:
        return sampled(self.fit, draws, seed)


def sampled(fit: RobustFit, draws: int, seed: int) -> RobustPosterior:
    """By Metropolis steps from independent proposals, with the noise's scale integrated out.

    The inliers' likelihood is Gaussian about the estimate's own residuals, and as wide as its efficiency
    says.
    """
    if (draws := whole_number(draws, "draws", 20)) > MOST_DRAWS:
        raise InputError(f"draws must be at most {MOST_DRAWS:,}; got {draws}.")
    if fit.degrees <= 0:
        raise InputError("This fit cannot be sampled: it has no more inliers than the model needs.")
    rng, estimate, size = (
        np.random.default_rng(whole_number(seed, "seed", 0)),
        fit.estimate,
        fit.problem.freedom,
    )
    length, inliers = -(-draws // _CHAINS) + _WARM_UP, np.flatnonzero(fit.inliers)
    tails, own = min(_TAILS, fit.degrees), fit.problem.some(rng.permutation(inliers)[:_MOST_ROWS])
    steps = rng.standard_normal((_CHAINS * length, size)) / np.sqrt(
        rng.chisquare(tails, (_CHAINS * length, 1)) / tails
    )
    proposed = own.model.tidied(estimate.parameters + _WIDER * (fit.scale > 0) * steps @ fit.root.T)
    centre, whitening = (
        own.model.residuals(estimate.parameters[None], own.data),
        own.whitening(estimate.parameters),
    )
    changes = [
        (own.whitened(own.model.residuals(part, own.data) - centre, whitening) ** 2).sum((1, 2))
        for part in np.array_split(proposed, len(proposed) // 500 + 1)
    ]
    squares = (
        np.nan_to_num(np.concatenate(changes), nan=np.inf)
        * estimate.efficiency
        * len(inliers)
        / (len(own) * estimate.scale**2)
    )
    logs = (tails + size) / 2 * np.log1p((steps**2).sum(1) / tails) - (fit.degrees + size) / 2 * np.log1p(
        squares / fit.degrees
    )
    chosen, allowances = (
        np.arange(len(logs)).reshape(_CHAINS, -1),
        rng.standard_exponential((_CHAINS, length)),
    )
    for step in range(1, length):
        stay = logs[chosen[:, step - 1]] - logs[chosen[:, step]] > allowances[:, step]
        chosen[stay, step] = chosen[stay, step - 1]
    return RobustPosterior(
        fit, proposed[chosen[:, _WARM_UP:].ravel()], float(np.mean(np.diff(chosen) != 0)), seed
    )

"""Fold changes between groups: a linear model of each spot's log volume, with moderated t (as in limma)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ..core.errors import Array, credible_level
from .sheets import SampleSheet

if TYPE_CHECKING:
    import pandas as pd

_MOST_PRIOR_DEGREES = 50.0


@dataclass(frozen=True)
class Design:
    """A unit is one biological replicate. Its gels are technical repeats, and are averaged."""

    groups: list[str]  # the control first
    averaging: Array  # (units, gels)
    matrix: Array  # (units, groups and then batches)
    problems: tuple[str, ...]

    @property
    def counts(self) -> Array:
        return np.asarray(self.matrix[:, : len(self.groups)].sum(0))

    @property
    def degrees(self) -> int:
        return len(self.matrix) - int(np.linalg.matrix_rank(self.matrix))


def design_of(sheet: SampleSheet, used: Array) -> Design:
    groups = list(dict.fromkeys([sheet.control, *sheet.groups]))
    keys = list(zip(sheet.groups, sheet.replicates, strict=True))
    units = dict.fromkeys(key for key, kept in zip(keys, used, strict=True) if kept)
    members = np.array([[key == unit for key in keys] for unit in units]) & used
    averaging = members / members.sum(1, keepdims=True)
    in_group = np.array([[group == unit[0] for group in groups] for unit in units], float)
    in_batch = averaging @ (np.array(sheet.batches)[:, None] == np.unique(sheet.batches))
    matrix, present = np.hstack([in_group, in_batch]), in_group.any(0)
    problems = [f"No gel of group {groups[k]!r} could be used." for k in np.flatnonzero(~present)]
    if np.linalg.matrix_rank(matrix) < present.sum() + np.linalg.matrix_rank(in_batch) - 1:
        problems.append("Groups were run in separate batches, so a fold change may be the batch's doing.")
        matrix = in_group
    return Design(groups, averaging, matrix, tuple(problems))


def compare_groups(
    volumes: Array, errors: Array, design: Design, level: float = 0.95
) -> "dict[str, pd.DataFrame]":
    """For each group but the control, a row for each spot. Takes (spots, gels) normalised volumes."""
    import pandas as pd
    from scipy import stats

    tail, used = (1 + credible_level(level)) / 2, design.averaging.any(0)
    volumes, errors, averaging = volumes[:, used], errors[:, used], design.averaging[:, used]
    # A logarithm that turns linear within the noise, so that an absent protein has a finite value.
    floor = errors.min(1, keepdims=True)
    logs = (np.arcsinh(volumes / (2 * floor)) / np.log(2)) @ averaging.T
    technical = ((errors**2 / (volumes**2 + 4 * floor**2) / np.log(2) ** 2) @ (averaging**2).T).mean(1)
    solver = np.linalg.pinv(design.matrix)
    effects = logs @ solver.T
    variances, degrees = _moderated(logs - effects @ design.matrix.T, design.degrees, technical)
    tables = {}
    for k, group in enumerate(design.groups[1:], 1):
        least = design.counts[[0, k]].min()
        change = effects[:, k] - effects[:, 0] + (0 if least else np.nan)
        error = np.sqrt(variances * ((solver[k] - solver[0]) ** 2).sum()) + (0 if least > 1 else np.nan)
        p, reach = 2 * stats.t.sf(abs(change) / error, degrees), stats.t.ppf(tail, degrees) * error
        tables[group] = pd.DataFrame(
            {
                "fold_change": 2**change,
                "fold_change_low": 2 ** (change - reach),
                "fold_change_high": 2 ** (change + reach),
                "p_value": p,
                "q_value": stats.false_discovery_control(p) if np.isfinite(p).all() else np.nan,
            }
        )
    return tables


def _moderated(residuals: Array, degrees: int, technical: Array) -> tuple[Array, float]:
    """Each spot's variance drawn towards a common biological part plus its own technical part.

    The prior's weight comes from the moments of the log variances. Also gives the degrees of freedom.
    """
    from scipy.optimize import brentq

    if not degrees or not len(residuals):
        return np.full(len(residuals), np.nan), 1.0
    squares = (residuals**2).sum(1) / degrees + 1e-12
    logs = np.log(squares) - special.digamma(degrees / 2) + np.log(degrees / 2)
    candidates = np.geomspace(1e-5, 10, 200)[:, None] + technical
    expected = candidates[abs((logs - np.log(candidates)).mean(1)).argmin()]
    gaps = logs - np.log(expected)
    # Plus its standard error: with few replicates the weight is ill known, and too much makes false finds.
    spread = gaps.var() + ((gaps - gaps.mean()) ** 2).std() / np.sqrt(len(gaps))
    excess = spread - special.polygamma(1, degrees / 2)
    prior = min(_MOST_PRIOR_DEGREES, degrees * (len(residuals) - 1.0)) + 1e-6
    if excess > special.polygamma(1, prior / 2):
        prior = 2 * brentq(lambda half: special.polygamma(1, half) - excess, 1e-3, prior / 2)
    scale = expected * np.exp(gaps.mean() + special.digamma(prior / 2) - np.log(prior / 2))
    return (prior * scale + degrees * squares) / (prior + degrees), prior + degrees

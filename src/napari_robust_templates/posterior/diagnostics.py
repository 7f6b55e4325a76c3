"""Whether the chains agree, by arviz-stats."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored

MOST_RHAT = 1.05
LEAST_ESS = 100


@dataclass(frozen=True)
class Diagnostics(Stored):
    """Rank-normalised split R-hat and bulk effective sample size of each watched quantity."""

    rhat: dict[str, float]
    ess: dict[str, float]
    acceptance: float

    @property
    def max_rhat(self) -> float:
        return max(self.rhat.values())

    @property
    def min_ess(self) -> float:
        return min(self.ess.values())

    @property
    def complaints(self) -> tuple[str, ...]:
        return self.complaints_beyond(MOST_RHAT)

    def complaints_beyond(self, most_rhat: float) -> tuple[str, ...]:
        if self.max_rhat > most_rhat:
            return (f"The chains disagree (R-hat {self.max_rhat:.2f}); take more draws, or add a pin.",)
        if self.min_ess < LEAST_ESS:
            return (f"There are only {self.min_ess:.0f} effective draws; take more.",)
        return ()


def diagnose(traces: dict[str, Array], acceptance: float) -> Diagnostics:
    """`traces` are (chains, draws) or (chains, draws, k); of k series, the worst is reported."""
    from arviz_stats.base import array_stats

    rhat, ess = {}, {}
    for name, trace in traces.items():
        series = np.moveaxis(trace.reshape(*trace.shape[:2], -1), -1, 0)
        # A chain that never moves has no R-hat, and counts as the worst case.
        with np.errstate(all="ignore"):
            rhat[name] = float(np.nan_to_num(array_stats.rhat(series), nan=np.inf, posinf=np.inf).max())
            ess[name] = float(np.nan_to_num(array_stats.ess(series)).min())
    return Diagnostics(rhat, ess, float(acceptance))

"""The options of matching."""

from dataclasses import dataclass

from ..core.errors import whole_number
from ..core.options import Options, option
from ..robust.rho import Quadratic, Rho
from ..warps.priors import BSpline, WarpPrior


@dataclass(frozen=True)
class MatchOptions(Options):
    prior: WarpPrior = option(BSpline(), "The kind of warp between the two sets.")
    rho: Rho = option(
        Quadratic(),
        "The shape of a pair's noise. Quadratic is Gaussian; points with no partner need no other.",
    )
    seed: int = option(0, "Chooses where the search looks first.", expert=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", WarpPrior.resolve(self.prior, "prior"))
        object.__setattr__(self, "rho", Rho.resolve(self.rho, "rho"))
        object.__setattr__(self, "seed", whole_number(self.seed, "seed", 0))

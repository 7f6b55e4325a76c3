"""The options of detecting spots and of matching gels."""

from dataclasses import dataclass

from ..core.options import Options, option
from ..matching.options import MatchOptions
from ..robust.rho import Rho, StudentT
from ..warps.priors import BSpline, WarpPrior


@dataclass(frozen=True)
class SpotOptions(Options):
    polarity: str = option(
        "auto", "Whether spots are darker or lighter than the gel.", choices=("auto", "dark", "light")
    )


@dataclass(frozen=True)
class GelOptions(MatchOptions, SpotOptions):
    prior: WarpPrior = option(BSpline(), "How one gel may be distorted from another.")
    rho: Rho = option(StudentT(), "How little a pair of spots counts when it does not fit.")
    seed: int = option(0, "The same seed gives the same result.", expert=True)

    def __post_init__(self) -> None:
        SpotOptions.__post_init__(self)
        MatchOptions.__post_init__(self)

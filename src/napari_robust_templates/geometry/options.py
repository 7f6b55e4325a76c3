"""The options of a robust fit."""

from dataclasses import dataclass

from ..core.errors import whole_number
from ..core.options import Options, option
from ..robust.rho import Rho, Tukey
from .methods import Method
from .searches import AutoSearch


@dataclass(frozen=True)
class RobustOptions(Options):
    method: Method = option(AutoSearch(), "The estimator, or the search.")
    rho: Rho = option(Tukey(), "Of the M, GM, S, MM and CM estimators.")
    scale: float | None = option(
        None,
        "The standard deviation of the inliers' noise. By default, estimated.",
        between=(1e-300, 1e300),
        expert=True,
    )
    seed: int = option(0, "The same seed gives the same fit.", expert=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", Method.resolve(self.method, "method"))
        object.__setattr__(self, "rho", Rho.resolve(self.rho, "rho"))
        object.__setattr__(self, "seed", whole_number(self.seed, "seed", 0))
        super().__post_init__()

"""The options of tag tracking."""

from dataclasses import dataclass

from ..core.options import Options, option
from ..robust.rho import Cauchy, Rho
from ..shapes.priors import Matern, Prior

VIEWS = ("short_axis", "two_chamber", "three_chamber", "four_chamber")


@dataclass(frozen=True)
class TagOptions(Options):
    prior: Prior = option(Matern(), "How the motion may vary across the wall.")
    rho: Rho = option(Cauchy(), "How far a quad counts when its tags disagree with its neighbours'.")
    view: str = option("short_axis", "How the slice cuts the heart.", choices=VIEWS)

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", Prior.resolve(self.prior, "prior"))
        object.__setattr__(self, "rho", Rho.resolve(self.rho, "rho"))
        object.__setattr__(self, "view", str(self.view).strip().lower().replace("-", "_").replace(" ", "_"))
        super().__post_init__()

"""The options of a segmentation, and of sampling it."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import whole_number
from ..core.options import Options, option
from ..posterior.options import ChainOptions
from ..robust.rho import Rho, Tukey
from .noise import Camera, Noise
from .priors import Anisotropic, RegionPrior


@dataclass(frozen=True)
class RegionOptions(Options):
    psf_sigma: Any = option(None, "The blur's standard deviation, in physical units. By default, estimated.")
    polarity: str = option(
        "bright", "Whether objects are brighter or darker than their background.", choices=("bright", "dark")
    )
    noise: Noise = option(Camera(), "How a pixel's variance depends on its level.")
    prior: RegionPrior = option(Anisotropic(), "What a boundary costs.")
    rho: Rho = option(Tukey(), "How the planes that give the orientation treat odd pixels.", expert=True)
    phases: int = option(
        2, "Levels of brightness, the background's included. With 2, each object has its own.", between=(2, 5)
    )
    background: float | None = option(
        None,
        "Anything wider than this, in physical units, is background. By default, estimated.",
        between=(1e-12, 1e12),
        expert=True,
    )
    faintest: float = option(
        0.2,
        "An object with less than this share of a typical one's height is left out.",
        between=(0, 1),
        expert=True,
    )

    def __post_init__(self) -> None:
        for name, family in (("noise", Noise), ("prior", RegionPrior), ("rho", Rho)):
            object.__setattr__(self, name, family.resolve(getattr(self, name), name))
        object.__setattr__(self, "phases", whole_number(self.phases, "phases", 2))
        super().__post_init__()


@dataclass(frozen=True)
class RegionSampleOptions(ChainOptions):
    draws: int = option(200, "Draws, over all chains. More gives steadier intervals.", between=(20, 10_000))

"""The options of a census."""

from dataclasses import dataclass

from ..core.options import Options, option
from ..posterior.options import ChainOptions


@dataclass(frozen=True)
class CensusOptions(Options):
    polarity: str = option(
        "auto",
        "Whether objects are brighter or darker than their surroundings.",
        choices=("auto", "bright", "dark"),
    )
    faintest: float = option(
        0.2,
        "The contrast, as a share of a typical object's, below which a blob is background.",
        between=(0, 0.5),
    )
    draws: int = option(
        400,
        "Draws, over all chains. More gives steadier probabilities.",
        between=(20, 1_000_000),
        expert=True,
    )
    seed: int = option(0, "The same seed gives the same objects.", expert=True)
    chains: int = option(4, "Chains, whose agreement checks the sampling.", between=(2, 32), expert=True)

    def __post_init__(self) -> None:
        checked = ChainOptions(self.draws, self.seed, self.chains)
        for name in ("draws", "seed", "chains"):
            object.__setattr__(self, name, getattr(checked, name))
        super().__post_init__()

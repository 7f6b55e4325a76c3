"""The options of training."""

from dataclasses import dataclass
from numbers import Integral

from ..core.errors import InputError
from ..core.options import Options, option
from .likelihoods import Automatic, TrainedLikelihood
from .modes import CRITERIA
from .priors import PrincipalModes, ShapePrior


@dataclass(frozen=True)
class TrainOptions(Options):
    prior: ShapePrior = option(PrincipalModes(), "How a new shape may differ from the examples.")
    likelihood: TrainedLikelihood = option(Automatic(), "What is learned from the images.")
    criterion: str = option("mdl", "How the number of modes is chosen.", choices=CRITERIA, expert=True)
    modes: int | None = option(
        None,
        "The number of principal modes. Chosen by the criterion unless given.",
        between=(0, 1000),
        expert=True,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "criterion", str(self.criterion).lower())
        super().__post_init__()
        for name, family in (("prior", ShapePrior), ("likelihood", TrainedLikelihood)):
            object.__setattr__(self, name, family.resolve(getattr(self, name), name))
        if isinstance(self.modes, bool) or not isinstance(self.modes, Integral | None):
            raise InputError(f"modes must be a whole number; got {self.modes!r}.")

"""The options of registering a group."""

from dataclasses import dataclass

from ..core.errors import InputError, whole_number
from ..core.options import Options, option
from ..robust.rho import Huber, Rho
from .families import BSplines, Family
from .objectives import Model, Objective


@dataclass(frozen=True)
class GroupOptions(Options):
    objective: Objective = option(Model(), "What makes the aligned images alike.")
    prior: Family = option(BSplines(), "The kind of bend, after the affine stage.")
    rho: Rho = option(
        Huber(), "How much a pixel counts that the other images do not explain, as in a lesion."
    )
    order: str = option(
        "joint",
        "Move all images against one model, or bring the model up to date after each.",
        choices=("joint", "sequential"),
        expert=True,
    )
    sweeps: int = option(
        48, "Times that each image is bent, over all levels.", between=(1, 2000), expert=True
    )
    earlier: tuple[
        Objective, ...
    ] = ()  # of a hybrid schedule, which share the sweeps evenly with `objective`

    def __post_init__(self) -> None:
        given = self.objective if isinstance(self.objective, list | tuple) else [self.objective]
        if not given:
            raise InputError("objective must be a name, or a list of at least one.")
        *earlier, last = (Objective.resolve(own, "objective") for own in (*self.earlier, *given))
        resolved = {
            "objective": last,
            "earlier": tuple(earlier),
            "prior": Family.resolve(self.prior, "prior"),
            "rho": Rho.resolve(self.rho, "rho"),
            "sweeps": whole_number(self.sweeps, "sweeps", 1),
        }
        for name, value in resolved.items():
            object.__setattr__(self, name, value)
        super().__post_init__()

    @property
    def schedule(self) -> tuple[Objective, ...]:
        return (*self.earlier, self.objective)

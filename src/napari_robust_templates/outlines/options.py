"""The options of fitting and of sampling."""

from dataclasses import dataclass, fields

import numpy as np

from ..core.errors import InputError, finite_array, whole_number
from ..core.options import Options, option
from ..robust.rho import Rho, Tukey
from ..shapes.priors import Matern, Prior
from .likelihoods import Auto, Likelihood


@dataclass(frozen=True)
class FitOptions(Options):
    prior: Prior = option(Matern(), "How the outline may deviate from the template.")
    likelihood: Likelihood = option(Auto(), "What the boundary looks like in the image.")
    rho: Rho = option(Tukey(), "How little a pixel counts when it does not fit.")
    psf_sigma: float | tuple[float, ...] | None = option(
        None,
        "The blur's standard deviation in physical units, one value or one for each axis. "
        "Estimated unless given.",
        expert=True,
    )
    reach: float = option(
        0.7,
        "How far from the template to search, in radii. Larger finds a farther boundary, and more clutter.",
        between=(0.05, 2),
        expert=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, family in (("prior", Prior), ("likelihood", Likelihood), ("rho", Rho)):
            object.__setattr__(self, name, family.resolve(getattr(self, name), name))
        if self.psf_sigma is not None:
            sigma = finite_array(self.psf_sigma, "psf_sigma")
            if sigma.ndim > 1 or not np.all(sigma > 0):
                raise InputError(
                    f"psf_sigma must be one positive number, or one for each axis; got {self.psf_sigma!r}."
                )
            object.__setattr__(self, "psf_sigma", tuple(sigma.tolist()) if sigma.ndim else float(sigma))


@dataclass(frozen=True)
class SampleOptions(Options):
    draws: int = option(
        1000, "Outlines to draw, over all chains. More gives steadier intervals.", between=(20, 1_000_000)
    )
    seed: int = option(0, "The same seed gives the same draws.", expert=True)
    chains: int = option(4, "Chains, whose agreement checks the sampling.", between=(2, 32), expert=True)
    temperatures: int = option(
        3,
        "Replicas of each chain at rising temperature. More cross higher barriers, and take longer.",
        between=(1, 16),
        expert=True,
    )

    def __post_init__(self) -> None:
        for field in fields(self):
            least = (field.metadata["between"] or (0,))[0]
            object.__setattr__(self, field.name, whole_number(getattr(self, field.name), field.name, least))
        super().__post_init__()
        if self.draws < 5 * self.chains:
            raise InputError(
                f"draws must be at least 5 for each of the {self.chains} chains; got {self.draws}."
            )

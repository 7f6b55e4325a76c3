"""The options of fitting and of sampling."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import InputError, finite_array
from ..core.options import Options, option
from ..posterior.options import ChainOptions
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
class SampleOptions(ChainOptions):
    temperatures: int = option(
        3,
        "Replicas of each chain at rising temperature. More cross higher barriers, and take longer.",
        between=(1, 16),
        expert=True,
    )

"""What a prior expects of a template, before any image."""

import numpy as np

from ..core.errors import Array, InputError, whole_number
from ..posterior.options import checked_draws
from ..shapes.lattice import lattice_for
from ..shapes.priors import Prior, draw_white
from ..shapes.template import Template, checked_template

_NOMINAL_RADIUS = {2: 40.0, 3: 8.0}  # pixels; sets only how finely the draws are meshed


def draw_from_prior(
    template: Template, prior: Prior | str = "matern", draws: int = 20, seed: int = 0
) -> tuple[Array, Array]:
    """(draws, n, ndim) outlines at the template's own pose, none crossing itself, and their cells."""
    prior, rng = Prior.resolve(prior, "prior"), np.random.default_rng(whole_number(seed, "seed", 0))
    if checked_template(template).free:
        raise InputError("template must be a closed outline; a trained model has model.draw().")
    lattice = lattice_for(template.shape, _NOMINAL_RADIUS[template.ndim])
    draws = checked_draws(draws, len(lattice.points) * template.ndim, "template")
    spectra = prior.spectra(lattice)
    chances = np.exp(spectra.log_prior - spectra.log_prior.max())
    outlines = []
    for spectrum in rng.choice(len(chances), draws, p=chances / chances.sum()):
        coefficients = draw_white(rng, (len(lattice.eigenvalues),), prior.flat_top) * np.sqrt(
            spectra.variances[spectrum]
        )
        moves = lattice.directions * (lattice.modes @ coefficients)[:, None]
        while lattice.crosses(lattice.points + moves):
            moves *= 0.7
        outlines.append(template.pose((lattice.points + moves)[:, -template.ndim :]))
    return np.array(outlines), lattice.cells

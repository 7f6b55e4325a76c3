"""From the search's positions to a smooth outline, and a first choice of hidden runs.

An occluder has as good an edge as the object, so only shape tells them apart. The outline starts
stiff, and admits a patch as soon as the others predict it. If that leaves runs out, it competes with
the outline that follows every edge, and the marginal likelihood decides.
"""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..robust.scale import robust_scale
from ..robust.smoothness import score_spectra
from ..robust.solver import Gaussian, normal_equations, solve
from ..shapes.priors import Spectra
from .hidden import STRAY_SPREAD, choose_visible, hiding_cost, patch_variances
from .search import Sighting
from .._tune import T

POSE_SPREAD = 0.3  # radii


@dataclass(frozen=True)
class Draft:
    coefficients: Array
    spectrum: int
    visible: Array
    variances: Array  # of each patch's move
    log_evidence: float


def shape_precision(spectra: Spectra, spectrum: int, size: int) -> Array:
    """The prior precision of the lattice's basis: its eigenmodes, then its pose."""
    precision = np.full(size, POSE_SPREAD**-2)
    precision[: spectra.variances.shape[1]] = 1 / spectra.variances[spectrum]
    return precision


def spectrum_scores(spectra: Spectra, solution: Gaussian, precision: Array, size: int) -> Array:
    """For a solution whose last `size` parameters are the shape's."""
    return score_spectra(
        solution.mean[-size:],
        solution.variance[-size:],
        precision[-size:],
        spectra.variances,
        spectra.log_prior,
    )


def draft_outline(sighting: Sighting, spectra: Spectra) -> Draft:
    lattice, moves, precision = sighting.placement.lattice, sighting.moves, sighting.precision
    design = lattice.patch_basis
    size, everywhere = design.shape[1], np.ones(len(moves), bool)
    owner, zero = np.zeros(size, np.int64), np.zeros(size)
    curvature, gradient = precision.reshape(-1, 1, 1), (-precision * moves)[:, None]
    certainty = -1e3 * sighting.pinned

    def equations(visible: Array) -> tuple[Array, Array]:
        return normal_equations(design, owner, curvature, gradient, visible + 0.0, zero)

    def settle(system: tuple[Array, Array], spectrum: int, rounds: int) -> tuple[Gaussian, int]:
        solution = solve(*system, prior := shape_precision(spectra, spectrum, size))
        for _ in range(rounds):
            better = int(spectrum_scores(spectra, solution, prior, size).argmax())
            if better == spectrum:
                break
            spectrum = better
            solution = solve(*system, prior := shape_precision(spectra, spectrum, size))
        return solution, spectrum

    def judged(solution: Gaussian, visible: Array, slack: float) -> Array:
        misses, variances = design @ solution.mean - moves, patch_variances(solution.root, design)
        slack *= robust_scale(misses[sighting.seen]) if slack and sighting.seen.any() else 0.0
        return choose_visible(
            lattice, precision, precision * misses, variances, visible + 0.0, certainty, slack
        )

    def draft(solution: Gaussian, spectrum: int, visible: Array) -> Draft:
        stray = 1 + precision * STRAY_SPREAD**2
        misses = design @ solution.mean - moves
        costs = np.where(visible, precision * moves**2, precision * misses**2 / stray + np.log(stray))
        evidence = solution.log_evidence - costs.sum() / 2 + spectra.log_prior[spectrum]
        evidence -= 0 if visible.all() else hiding_cost(lattice, visible)
        return Draft(solution.mean, spectrum, visible, patch_variances(solution.root, design), evidence)

    whole = equations(everywhere)
    stiff = Spectra(*spectra)
    rigid = solve(*whole, _stiff_precision(lattice, size))
    visible = judged(rigid, everywhere, T.slack)
    flexible = draft(*settle(whole, spectra.stiff, 2), everywhere)
    if visible.all():
        return flexible
    for _ in range(3):
        visible = judged(solve(*equations(visible), _stiff_precision(lattice, size)), visible, T.slack)
    spectrum = spectra.stiff
    for _ in range(8):
        solution, spectrum = settle(equations(visible), spectrum, 1)
        fitted, visible = visible, judged(solution, visible, 0.0)
        if (fitted == visible).all():
            break
    robust = draft(solution, spectrum, fitted)
    return robust if robust.log_evidence > flexible.log_evidence + T.pref else flexible


def _stiff_precision(lattice, size):
    precision = np.full(size, POSE_SPREAD**-2)
    precision[: len(lattice.eigenvalues)] = (1 + (lattice.eigenvalues / T.stiff) ** 4) / 0.05**2
    return precision

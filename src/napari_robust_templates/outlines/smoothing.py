"""From the search's positions to a smooth outline, and a first choice of hidden runs.

An occluder has as good an edge as the object, so only shape tells them apart. Three drafts compete by
marginal likelihood: one follows every edge; one starts stiff and leaves out what lies inside it (bites);
one starts stiff and leaves out what lies outside it (neighbours). A stiff draft admits a patch as soon as the
others predict it.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..core.errors import Array
from ..robust.scale import robust_scale
from ..robust.smoothness import score_spectra
from ..robust.solver import Gaussian, normal_equations, solve
from ..shapes.lattice import Lattice
from ..shapes.priors import Spectra
from .hidden import STRAY_SPREAD, choose_visible, hiding_cost, patch_variances
from .search import Sighting

POSE_SPREAD = 0.08  # radii, about the pose that the search found
# An intruder's edge is smooth too, so the patches of its run are not independent surprises.
_STRAY_INDEPENDENCE = 0.25
_WORTH_A_SECOND_LOOK = 0.05  # radii between an edge and the stiff outline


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
    mean, variance = solution.mean[-size:], solution.variance[-size:]
    return score_spectra(mean, variance, precision[-size:], spectra.variances, spectra.log_prior)


def draft_outline(sighting: Sighting, spectra: Spectra) -> Draft:
    drafter = _Drafter(sighting, spectra)
    everywhere = np.ones(len(sighting.moves), bool)
    whole = drafter.equations(everywhere)
    drafts = [drafter.draft(*drafter.settle(whole, spectra.stiff, 2), everywhere)]
    stiff = solve(*whole, _stiff_precision(drafter.lattice))
    trusted = sighting.precision > 0.25 * sighting.precision.max()
    if abs(drafter.misses(stiff) * trusted).max() > _WORTH_A_SECOND_LOOK:
        drafts += [drafter.grow_from(stiff, side) for side in (1, -1)]
    return max(drafts, key=lambda draft: draft.log_evidence)


@lru_cache(maxsize=24)
def _stiff_precision(lattice: Lattice) -> Array:
    """Allows deviations of about three waves round the outline, and nothing finer."""
    precision = np.full(lattice.basis.shape[1], POSE_SPREAD**-2)
    precision[: len(lattice.eigenvalues)] = (1 + (lattice.eigenvalues / 9) ** 4) / 0.05**2
    return precision


class _Drafter:
    """Linear fits of the lattice's basis to the search's moves."""

    def __init__(self, sighting: Sighting, spectra: Spectra) -> None:
        self.sighting, self.spectra, self.lattice = sighting, spectra, sighting.placement.lattice
        self.design, self.size = self.lattice.patch_basis, self.lattice.patch_basis.shape[1]
        gradient = (-sighting.precision * sighting.moves)[:, None]
        self._groups = (
            self.design,
            np.zeros(self.size, np.int64),
            sighting.precision.reshape(-1, 1, 1),
            gradient,
        )

    def equations(self, weights: Array) -> tuple[Array, Array]:
        return normal_equations(*self._groups, weights + 0.0, np.zeros(self.size))

    def misses(self, solution: Gaussian) -> Array:
        """Positive where the edge lies inside the outline."""
        return np.asarray(self.design @ solution.mean - self.sighting.moves)

    def settle(self, equations: tuple[Array, Array], spectrum: int, rounds: int) -> tuple[Gaussian, int]:
        solution = solve(*equations, prior := shape_precision(self.spectra, spectrum, self.size))
        for _ in range(rounds):
            better = int(spectrum_scores(self.spectra, solution, prior, self.size).argmax())
            if better == spectrum:
                break
            spectrum = better
            solution = solve(*equations, prior := shape_precision(self.spectra, spectrum, self.size))
        return solution, spectrum

    def judge(self, solution: Gaussian, visible: Array, stiff: bool = False) -> Array:
        """A stiff outline misses good edges too, so its typical miss is forgiven."""
        sighting, misses = self.sighting, self.misses(solution)
        used = sighting.seen & visible
        slack = robust_scale(misses[used]) if stiff and used.any() else 0.0
        evidence = (
            sighting.precision,
            sighting.precision * misses,
            patch_variances(solution.root, self.design),
        )
        return choose_visible(self.lattice, *evidence, visible + 0.0, -1e3 * sighting.pinned, slack)

    def grow_from(self, solution: Gaussian, side: int) -> Draft:
        """`side` is +1 to distrust edges inside the outline, and -1 those outside."""
        for _ in range(4):
            misses = self.misses(solution)
            scale = max(robust_scale(misses), self.sighting.precision.max() ** -0.5)
            weights = 1 / (1 + (np.maximum(side * misses, 0) / scale) ** 2) ** 2
            solution = solve(
                *self.equations(np.maximum(weights, self.sighting.pinned)), _stiff_precision(self.lattice)
            )
        visible, spectrum = self.judge(solution, weights > 0.1, stiff=True), self.spectra.stiff
        for _ in range(8):
            solution, spectrum = self.settle(self.equations(visible), spectrum, 1)
            fitted, visible = visible, self.judge(solution, visible)
            if (fitted == visible).all():
                break
        return self.draft(solution, spectrum, fitted)

    def draft(self, solution: Gaussian, spectrum: int, visible: Array) -> Draft:
        precision = self.sighting.precision
        cost = (precision * visible) @ self.sighting.moves**2 / 2
        if not visible.all():
            stray = 1 + precision * STRAY_SPREAD**2
            strays = precision * self.misses(solution) ** 2 / stray + np.log(stray)
            cost += _STRAY_INDEPENDENCE * strays[~visible].sum() / 2 + hiding_cost(self.lattice, visible)
        evidence = solution.log_evidence - cost + self.spectra.log_prior[spectrum]
        return Draft(solution.mean, spectrum, visible, patch_variances(solution.root, self.design), evidence)

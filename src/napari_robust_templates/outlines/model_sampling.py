"""Run the chains of a freely moving shape.

The sightings stay as they were read at the mode, and the vertices are linear in the parameters about it. What
is sampled exactly is the ρ-function's tails and the prior's flat top.
"""

import math
from dataclasses import replace

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..core.version import __version__
from ..posterior.chains import Chains, Replicas
from ..posterior.diagnostics import diagnose
from ..posterior.options import checked_draws
from ..trained.located import Located
from .measuring import size_names
from .model_fit import ModelFit
from .model_posterior import ModelPosterior
from .options import SampleOptions
from .sampling import Preview, kept_draws

_WARM_UP = 50
_WATCHED_VERTICES = 12
_BLOCK = 25  # draws of each chain between previews
# Of a sighting's quadratic cost, always kept: with a bounded ρ alone the shape could leave all its data.
_TETHER = 0.02


class _Target:
    def __init__(self, located: Located) -> None:
        self.located, self.solver, self.root = located, located.solver, located.root.astype(float)
        seen = located.sightings
        certain = np.isinf(seen.tolerances)
        scales = np.where(certain, seen.spreads, seen.tolerances)
        self.rows = self.solver.rows(seen) @ self.root.T / scales[:, None]
        self.gaps, self.weights = seen.gaps / scales, seen.shares * (scales / seen.spreads) ** 2
        self.tether = np.where(certain, 1, _TETHER * located.rho.weight(self.gaps).clip(0, 1))
        self.unit, self.deviations = float(located.rho.weight(0.0).clip(0, 5)), self.solver.deviations

    @property
    def size(self) -> int:
        return len(self.root)

    def first_labels(self, count: int, rng: np.random.Generator) -> Array:
        return np.zeros((count, 0), int)

    def evaluate(self, position: Array, labels: Array) -> Replicas:
        costs, slopes = self.solver.prior_cost(self.deviations + position @ self.root)
        misses, rho, robust = (
            self.gaps - position @ self.rows.T,
            self.located.rho,
            (1 - self.tether) / self.unit,
        )
        data = robust * rho.rho(misses) + self.tether * misses**2 / 2
        pulls = robust * rho.psi(misses) + self.tether * misses
        return Replicas(
            position,
            labels,
            costs.sum(1),
            data @ self.weights,
            slopes @ self.root.T,
            -(pulls * self.weights) @ self.rows,
            labels.copy(),
        )

    def jump(self, replicas: Replicas, beta: Array, rng: np.random.Generator) -> Replicas:
        return replicas


def sample_steps(fit: ModelFit, options: SampleOptions) -> Steps[ModelPosterior]:
    checked_draws(options.draws, fit.vertices.size, "shape")
    return on_one_blas_thread(_steps(fit, options))


def _steps(fit: ModelFit, options: SampleOptions) -> Steps[ModelPosterior]:
    # A fresh copy: what the fit has cached was rounded by however many threads its reader had.
    located, rng = replace(fit.located), np.random.default_rng(options.seed)
    chains = Chains(_Target(located), options.chains, options.temperatures, rng)
    for count, _ in enumerate(chains.warm_up(_WARM_UP)):
        yield Progress("Warming up", 0.2 * count / _WARM_UP)
    length, to_world = math.ceil(options.draws / options.chains), fit.to_world_matrix.astype(np.float32)
    watched = np.unique(np.linspace(0, len(fit.vertices) - 1, _WATCHED_VERTICES).astype(int))
    name = (
        size_names(fit.grid.ndim)[0] if fit.closed else "centroid_size" if fit.figure.labelled else "length"
    )
    offsets = np.zeros((options.chains, length, *fit.vertices.shape), np.float32)
    sizes, moves = np.zeros((options.chains, length)), np.zeros((options.chains, length, len(watched)))
    for first in range(0, length, _BLOCK):
        block = slice(first, min(first + _BLOCK, length))
        positions = np.stack([chains.draw().position for _ in range(length)[block]], 1).astype(np.float32)
        own = np.tensordot(positions, located.own_root, (2, 2))
        # Watched before the discrepancy is added, whose independent draws would hide a stuck chain.
        moves[:, block] = own[:, :, watched].sum(3) * located.size
        errors = located.error_draws(own.shape[0] * own.shape[1], rng).reshape(own.shape)
        offsets[:, block] = (own + errors) @ to_world
        outlines = fit.vertices + offsets[:, block]
        sizes[:, block] = fit.measurer(np.concatenate(outlines))(name).reshape(options.chains, -1)
        yield Progress(
            "Sampling",
            0.2 + 0.77 * block.stop / length,
            Preview(outlines[:, -1], fit.cells, sizes[:, : block.stop]),
        )
    traces = {name: sizes, "displacement": moves}
    diagnostics = diagnose(traces, chains.acceptance)
    kept = kept_draws(options.draws, options.chains, length)
    return ModelPosterior(
        fit=fit,
        centre=fit.vertices,
        offsets=offsets.reshape(-1, *fit.vertices.shape)[kept],
        cells=fit.cells,
        modes=np.zeros(options.draws, int),
        weights=fit.weights,
        traces=traces,
        diagnostics=diagnostics,
        verdict=Verdict(fit.verdict.reasons + diagnostics.complaints),
        options=options,
        version=__version__,
    )

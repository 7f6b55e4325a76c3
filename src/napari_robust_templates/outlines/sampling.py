"""Run the chains of a fit and of its rivals, and collect their outlines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps, reported
from ..core.version import __version__
from ..posterior.chains import Chains
from ..posterior.diagnostics import diagnose
from ..posterior.options import checked_draws
from ..shapes.measures import moments
from .measuring import size_names
from .options import SampleOptions
from .posterior import OutlinePosterior
from .refine import Refinement
from .result import OutlineFit
from .rivals import find_rivals
from .target import OutlineTarget

CROSSED = "Most outlines drawn crossed themselves; start from a template closer to the object's shape."
_WARM_UP = 60
_WATCHED_VERTICES = 12
_TRIES = 4  # sweeps allowed for each draw, when outlines that cross themselves are passed over


@dataclass(frozen=True)
class Preview:
    """The draws so far."""

    outlines: Array  # (chains, n, ndim) the latest of each chain
    cells: Array
    sizes: Array  # (chains, draws so far) area or volume


class Run:
    """The chains round one mode. Passing over outlines that cross themselves truncates the prior exactly."""

    def __init__(
        self, state: Refinement, options: SampleOptions, rng: np.random.Generator, common_error: bool = True
    ) -> None:
        """Without `common_error`, the draws leave out `state.offset`."""
        self.state, self.target, self._offset = state, OutlineTarget(state), state.offset * common_error
        self.chains = Chains(self.target, options.chains, options.temperatures, rng)
        self._waiting: list[list[tuple[Array, Array]]] = [[] for _ in range(options.chains)]
        self.repeats = 0

    def take(self, chain: int) -> tuple[Array, Array]:
        """The chain's next outline, and its (deviation, visible patches...)."""
        for _ in range(_TRIES):
            if not self._waiting[chain]:
                self._advance()
        if self._waiting[chain]:
            return self._waiting[chain].pop(0)
        self.repeats += 1
        return self._described(self.state.parameters, self.state.spectrum, self.state.visible)

    def _advance(self) -> None:
        replicas = self.chains.draw()
        parameters = self.target.parameters(replicas.position, replicas.labels)[0]
        offsets = self.chains.rng.standard_normal((len(parameters), 1)) * self._offset
        parameters[:, -self.state.size :] += offsets
        for waiting, values, labels in zip(self._waiting, parameters, replicas.labels, strict=True):
            draw = self._described(values, self.target.spectra[labels[0]], labels[1:])
            if not self.state.lattice.crosses(draw[0]):
                waiting.append(draw)

    def _described(self, parameters: Array, spectrum: int, visible: Array) -> tuple[Array, Array]:
        state = self.state
        facts = np.empty(1 + len(visible), np.float32)
        facts[0], facts[1:] = state.spectra.amplitudes[spectrum], visible
        return state.placement.outline(parameters[-state.size :]), facts


def kept_draws(draws: int, chains: int, length: int) -> Array:
    """Which of the chains' steps, one chain after another, make up `draws`: the last round may be short."""
    return (draws > np.arange(chains * length).reshape(length, chains).T).ravel()


def sample_steps(fit: OutlineFit, options: SampleOptions) -> Steps[OutlinePosterior]:
    checked_draws(options.draws, fit.vertices.size, "outline")
    yield Progress("Looking for rival edges", 0.0)
    problem, state = fit.solved
    rng = np.random.default_rng(options.seed)
    rivals = find_rivals(problem, state, rng)
    modes, chances = yield from reported(rivals, lambda _: Progress("Looking for rival edges", 0.02))
    runs = []
    for count, mode in enumerate(modes):
        runs.append(Run(mode, options, rng))
        yield from _paced(
            runs[-1].chains.warm_up(_WARM_UP), 0.05 + 0.2 * count / len(modes), 0.2 / len(modes)
        )

    scene, lattice, ndim = problem.scene, problem.lattice, fit.grid.ndim
    cells, length = lattice.cells, math.ceil(options.draws / options.chains)
    centre = scene.to_world(state.placement.outline(state.coefficients))
    picks = rng.choice(len(modes), (options.chains, length), p=chances)
    offsets = np.zeros((*picks.shape, *centre.shape), np.float32)
    facts, sizes = np.zeros((*picks.shape, 1 + len(lattice.hubs)), np.float32), np.zeros(picks.shape)
    shown, block = 0, 16 if ndim == 2 else 2
    for step in range(length):
        for chain, pick in enumerate(picks[:, step]):
            points, facts[chain, step] = runs[pick].take(chain)
            offsets[chain, step] = scene.to_world(points) - centre
        if step - shown == block - 1 or step == length - 1:
            outlines = centre + offsets[:, shown : step + 1]
            sizes[:, shown : (shown := step + 1)] = moments(outlines @ fit.grid.metric, cells).size
            yield Progress(
                "Sampling", 0.25 + 0.72 * shown / length, Preview(outlines[:, -1], cells, sizes[:, :shown])
            )

    watched = np.linspace(0, len(centre), _WATCHED_VERTICES, endpoint=False).astype(int)
    fibres = state.placement.fibres[watched, -ndim:] @ scene.to_world_matrix
    traces = {
        size_names(ndim)[0]: sizes,
        "displacement": (offsets[:, :, watched] * fibres).sum(-1) / np.linalg.norm(fibres, axis=1),
    }
    diagnostics = diagnose(traces, float(chances @ [run.chains.acceptance for run in runs]))
    traces |= {"deviation": facts[..., 0], "visible_share": facts[..., 1:].mean(-1)}
    reasons = fit.verdict.reasons + diagnostics.complaints
    if sum(run.repeats for run in runs) > 0.01 * options.draws:
        reasons += (CROSSED,)
    kept = kept_draws(options.draws, options.chains, length)
    return OutlinePosterior(
        fit=fit,
        centre=centre,
        offsets=offsets.reshape(-1, *centre.shape)[kept],
        cells=cells,
        modes=picks.ravel()[kept],
        weights=(facts[..., 1:].mean((0, 1)) * state.informed)[lattice.patch],
        traces=traces,
        diagnostics=diagnostics,
        verdict=Verdict(reasons),
        options=options,
        version=__version__,
    )


def _paced(sweeps: Iterator[None], start: float, share: float) -> Iterator[Progress]:
    for count, _ in enumerate(sweeps):
        yield Progress("Warming up", start + share * count / _WARM_UP)

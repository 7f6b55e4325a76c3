"""Run the chains of a match, and collect their warps and labellings."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..core.version import __version__
from ..posterior.diagnostics import diagnose
from ..posterior.options import ChainOptions
from ..warps.base import Warp
from .gibbs import Chain
from .labels import summarise
from .posterior import MatchPosterior
from .result import PointMatch

KEPT_WARPS = 200
_WARM_UP, _WATCHED = 20, 8


@dataclass(frozen=True)
class Preview:
    """The draws so far."""

    warp: Warp  # the latest that was kept
    sizes: Array  # (chains, draws so far) the number of pairs


def sample_steps(match: PointMatch, options: ChainOptions) -> Steps[MatchPosterior]:
    yield Progress("Warming up", 0.0)
    fitted, labelled, _ = match.solved
    chains = [Chain(fitted, rng) for rng in np.random.default_rng(options.seed).spawn(options.chains)]
    length, (count, ndim) = math.ceil(options.draws / options.chains), fitted.fit.moved.shape
    for sweep in range(_WARM_UP * len(chains)):
        chains[sweep % len(chains)].sweep()
        yield Progress("Warming up", sweep / len(chains) / (_WARM_UP + length))

    # The least certain points mix the most slowly.
    watched = np.argsort(-fitted.fit.variances)[np.geomspace(1, count, _WATCHED).astype(int) - 1]
    pairs, noise = np.zeros((2, len(chains), length))
    moved, warps = np.zeros((len(chains), length, _WATCHED * ndim)), list[Warp]()
    votes, sums, rows = (
        np.zeros((count, chains[0].columns.shape[1] + 1)),
        np.zeros((2, count, ndim)),
        np.arange(count),
    )
    unsampled = round(float(np.delete(1 - match.source_unmatched, fitted.rows).sum()))
    for step in range(length):
        for number, chain in enumerate(chains):
            chain.sweep()
            shifts = chain.state.moved - fitted.fit.moved
            votes[rows, chain.slots] += 1  # the last column counts the draws with no partner
            sums += shifts, shifts**2
            pairs[number, step], noise[number, step] = (
                np.count_nonzero(chain.slots >= 0) + unsampled,
                math.sqrt(chain.mixture.noise.mean()),
            )
            moved[number, step] = shifts[watched].ravel()
            if step % math.ceil(pairs.size / KEPT_WARPS) == 0:
                warps.append(chain.state.warp)
        yield Progress(
            "Sampling", (_WARM_UP + step + 1) / (_WARM_UP + length), Preview(warps[-1], pairs[:, : step + 1])
        )

    chances, columns, spread = (
        labelled.found.chances,
        labelled.offsets.columns,
        match.uncertainty.copy(),
    )
    if labelled is fitted:  # a larger set is sampled in part, and keeps EM's labels
        chances, columns = votes[:, :-1] / pairs.size, chains[0].columns
    spread[fitted.rows] = np.sqrt((sums[1] / pairs.size - (sums[0] / pairs.size) ** 2).mean(1).clip(0))
    traces = {"pairs": pairs, "noise": noise, "displacement": moved}
    # A quantity on which every draw agrees has no R-hat, and needs none.
    diagnostics = diagnose({name: trace for name, trace in traces.items() if np.ptp(trace) > 0}, 1.0)
    return MatchPosterior(
        fit=match,
        **summarise(chances, columns, len(match.target))._asdict(),
        warps=tuple(warps),
        uncertainty=spread,
        traces=traces,
        diagnostics=diagnostics,
        verdict=Verdict(match.verdict.reasons + diagnostics.complaints),
        options=options,
        version=__version__,
    )

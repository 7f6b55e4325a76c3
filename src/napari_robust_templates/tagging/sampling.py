"""Run the chains of a slice, and collect their motions, labels and lives."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..core.running import Progress, Steps
from ..core.version import __version__
from ..posterior.chains import Chains
from ..posterior.diagnostics import diagnose
from ..posterior.options import ChainOptions
from .life import looking_back
from .posterior import TagPosterior
from .result import TagTracks
from .target import TagTarget

KEPT_DRAWS = 250
_WARM_UP, _WATCHED = 80, 8


@dataclass(frozen=True)
class Preview:
    """The draws so far."""

    positions: Array  # (frames, quads, 2) in the latest that was kept
    sizes: Array  # (chains, draws so far) the share of the quads that are alive, over all frames


def sample_steps(tracks: TagTracks, options: ChainOptions) -> Steps[TagPosterior]:
    yield Progress("Warming up", 0.0)
    model, rng = tracks.model, np.random.default_rng(options.seed)
    target, length = TagTarget(model), math.ceil(options.draws / options.chains)
    chains = Chains(target, options.chains, 1, rng)
    for sweep, _ in enumerate(chains.warm_up(_WARM_UP)):
        yield Progress("Warming up", sweep / (_WARM_UP + length))

    # Watch the quads that are seen worst and best, where they have moved most.
    peak = int((model.evidence.about**2).sum((0, 1)).argmax())
    order = np.argsort(model.sites.curvature[:2, :, peak].sum(0))
    watched = order[np.linspace(0, len(order) - 1, _WATCHED).astype(int)]
    shares, moved = np.zeros((options.chains, length)), np.zeros((options.chains, length, 2, _WATCHED))
    lives, total, kept, errors = np.zeros(model.evidence.price.shape), np.zeros(model.white.shape), [], []
    stride = math.ceil(shares.size / KEPT_DRAWS)
    for step in range(length):
        state = chains.draw()
        white = target.white(state.position)
        alive = np.array([looking_back(notes[0], rng.random(lives.shape)) for notes in state.notes])
        lives, total, shares[:, step] = lives + alive.sum(0), total + white.sum(0), alive.mean((1, 2))
        moved[:, step] = model.modes.space[watched] @ white @ model.modes.time[peak]
        if step % stride == 0:
            kept.append(model.modes.completed(white, rng))
            errors.append(state.notes[:, 1:].astype(np.float32))
            latest = replace(tracks.motion, coefficients=kept[-1][0]).places(tracks.cells)
        yield Progress(
            "Sampling", (_WARM_UP + step + 1) / (_WARM_UP + length), Preview(latest, shares[:, : step + 1])
        )

    # The mean motion is smooth, so the tags nearest to it are one labelling, with no tag used twice.
    mean = total / shares.size
    labels = np.rint(model.evidence.errors(model.modes.space @ mean @ model.modes.time.T))
    traces = {"alive": shares, "displacement": moved.reshape(*shares.shape, -1)}
    diagnostics = diagnose({name: x for name, x in traces.items() if x.min() < x.max()}, chains.acceptance)
    return TagPosterior(
        fit=tracks,
        mean=model.modes.features @ mean @ model.modes.time.T,
        coefficients=np.concatenate(kept),
        alive_probability=lives.T / shares.size,
        label_probability=(np.rint(np.concatenate(errors)) == labels).all(1).mean(0).T,
        traces=traces,
        diagnostics=diagnostics,
        verdict=Verdict(tracks.verdict.reasons + diagnostics.complaints),
        options=options,
        version=__version__,
    )

"""Learn from a sample of the objects what they share: the kind of edge, blur, noise and shape."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..outlines.likelihoods import Auto, Levels, Ridge
from ..outlines.options import FitOptions
from ..outlines.pixel_term import PixelTerm
from ..outlines.verdict import support
from ..robust.scale import median, robust_scale
from .records import Pooled
from .single import Job, solved, verdict_on
from .sketching import Sketch

FEWEST = 4  # objects to learn from
_AGREEMENT = 0.7
_LEAST_BLUR_SPREAD = 0.05
_UNLIKE_THE_REST = 0.1  # the prior chance that an object's shape owes nothing to the others'


class Trial(NamedTuple):
    """What one fit showed. Arrays have a row for each fitted channel."""

    ok: bool
    blur: Array
    noise: Array
    scores: Array  # the log posterior of each spectrum
    log_prior: Array
    amplitudes: Array


def nothing_pooled(options: FitOptions, channels: int, ndim: int) -> Pooled:
    unknown = np.full(channels, np.nan)
    return Pooled(
        options.likelihood, np.full((channels, ndim), np.nan), unknown, unknown, np.zeros(0), math.nan
    )


def try_object(job: Job) -> Trial | None:
    problem, state, _ = solved(job)
    seen, scene, ndim = support(state), problem.scene, job.setup.grid.ndim
    if not seen.found:
        return None
    channels = len(job.setup.fitted_channels)
    blur, noise = np.full((channels, ndim), np.nan), np.full(channels, np.nan)
    for term, channel, span in zip(state.terms, scene.channels, np.ptp(scene.ranges, axis=1), strict=True):
        if isinstance(term, PixelTerm):
            blur[channel], noise[channel] = term.blur[-ndim:] * scene.unit, term.noise * span
    spectra, ok = (
        job.setup.options.prior.spectra(problem.lattice),
        verdict_on(job.task, problem, state, seen).ok,
    )
    return Trial(ok, blur, noise, state.scores, spectra.log_prior, spectra.amplitudes)


def trusted(trials: list[Trial | None]) -> list[Trial]:
    """The fits with an ok verdict; or, in a field that has few, all that found an object."""
    found = [trial for trial in trials if trial is not None]
    good = [trial for trial in found if trial.ok]
    return good if len(good) >= max(FEWEST, len(found) / 2) else found


def with_look(pooled: Pooled, sketches: Sequence[Sketch]) -> Pooled:
    """With the kind of edge that most show."""
    look, votes = Counter(sketch.look for sketch in sketches).most_common(1)[0]
    if look is None or votes < _AGREEMENT * len(sketches):
        return pooled
    if isinstance(pooled.likelihood, Auto):
        return replace(pooled, likelihood=(Ridge if look[0] else Levels)(look[1]))
    if isinstance(pooled.likelihood, Levels):
        return replace(pooled, likelihood=replace(pooled.likelihood, polarity=look[1]))
    return pooled


def growth_of(before: Array, after: Array) -> tuple[float, float]:
    """A factor and a margin that take labels' radii to their objects'."""
    factor, margin = median(after / before), median(after - before)
    # A threshold or an erosion moves every edge alike; a rough disc is wrong in proportion.
    in_proportion = robust_scale(after - factor * before) < robust_scale(after - before - margin)
    return (factor, 0.0) if in_proportion else (1.0, margin)


def with_statistics(pooled: Pooled, trials: list[Trial]) -> Pooled:
    if len(trials) < FEWEST:
        return pooled
    logs = np.log([trial.blur for trial in trials])
    middle = np.apply_along_axis(median, 0, logs)
    spread = np.apply_along_axis(robust_scale, 0, (logs - middle).mean(2)) * math.sqrt(1 + 3 / len(trials))
    scores = np.array([trial.scores for trial in trials])
    chances = np.exp(0.5 * (scores - scores.max(1, keepdims=True)))  # flattened, as the sample is small
    chances = (chances / chances.sum(1, keepdims=True)).mean(0)
    general = np.exp(trials[0].log_prior)
    return replace(
        pooled,
        psf_sigma=np.exp(middle),
        psf_spread=np.maximum(spread, _LEAST_BLUR_SPREAD),
        noise=np.apply_along_axis(median, 0, np.array([trial.noise for trial in trials])),
        spectra=np.log((1 - _UNLIKE_THE_REST) * chances + _UNLIKE_THE_REST * general / general.sum()),
        deviation=float(np.exp(chances @ np.log(trials[0].amplitudes))),
    )

"""Learn from a sample of the objects what they share: the kind of edge, blur, noise, shape, and label size."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..outlines.likelihoods import Auto, Levels, Likelihood, Ridge
from ..outlines.options import FitOptions
from ..outlines.pixel_term import PixelTerm
from ..outlines.verdict import judge, support
from ..robust.scale import median, robust_scale
from ..shapes.measures import moments
from ..shapes.mesh import ball_radius
from .records import Pooled
from .single import Job, solved
from .starts import ellipse_of, true_radius

FEWEST = 4  # objects to learn from
_AGREEMENT = 0.7
_LEAST_BLUR_SPREAD = 0.05
_UNLIKE_THE_REST = 0.1  # the prior chance that an object's shape owes nothing to the others'


class Trial(NamedTuple):
    """What one fit showed. Arrays have a row for each fitted channel."""

    ok: bool
    look: tuple[bool, str] | None  # whether it is a ridge, and its polarity, if all channels agree
    blur: Array
    noise: Array
    scores: Array  # the log posterior of each spectrum
    log_prior: Array
    amplitudes: Array
    radii: tuple[float, float]  # of the start's mask, and of the fit


def nothing_pooled(options: FitOptions, channels: int, ndim: int) -> Pooled:
    unknown = np.full(channels, np.nan)
    return Pooled(
        options.likelihood, np.full((channels, ndim), np.nan), unknown, unknown, np.zeros(0), math.nan
    )


def try_object(job: Job) -> Trial | None:
    problem, state, _ = solved(job)
    seen, scene, grid = support(state), problem.scene, job.setup.grid
    if not seen.found:
        return None
    channels = len(job.setup.fitted_channels)
    blur, noise, looks = np.full((channels, grid.ndim), np.nan), np.full(channels, np.nan), set()
    for term, channel, span in zip(state.terms, scene.channels, np.ptp(scene.ranges, axis=1), strict=True):
        if isinstance(term, PixelTerm):
            blur[channel], noise[channel] = term.blur[-grid.ndim :] * scene.unit, term.noise * span
            looks.add((term.ridge, term.polarity))
    size = abs(float(moments(state.outline.points[:, -grid.ndim :], state.lattice.cells).size))
    spectra = job.setup.options.prior.spectra(problem.lattice)
    return Trial(
        judge(state, seen, problem.start).ok,
        looks.pop() if len(looks) == 1 else None,
        blur,
        noise,
        state.scores,
        spectra.log_prior,
        spectra.amplitudes,
        (true_radius(ellipse_of(job.task.blob, grid), grid), ball_radius(size, grid.ndim) * scene.unit),
    )


def trusted(trials: list[Trial | None]) -> list[Trial]:
    """The fits with an ok verdict; or, in a field that has few, all that found an object."""
    found = [trial for trial in trials if trial is not None]
    good = [trial for trial in found if trial.ok]
    return good if len(good) >= max(FEWEST, len(found) / 2) else found


def with_look(pooled: Pooled, trials: list[Trial]) -> Pooled:
    """With the kind of edge that most show, and with how much larger they are than their labels."""
    if len(trials) < FEWEST:
        return pooled
    look, votes = Counter(trial.look for trial in trials).most_common(1)[0]
    likelihood: Likelihood = pooled.likelihood
    if look is not None and votes >= _AGREEMENT * len(trials):
        if isinstance(likelihood, Auto):
            likelihood = (Ridge if look[0] else Levels)(look[1])
        elif isinstance(likelihood, Levels):
            likelihood = replace(likelihood, polarity=look[1])
    before, after = np.array([trial.radii for trial in trials]).T
    factor, margin = median(after / before), median(after - before)
    # A threshold or an erosion moves every edge alike; a rough disc is wrong in proportion.
    if robust_scale(after - factor * before) < robust_scale(after - before - margin):
        return replace(pooled, likelihood=likelihood, factor=factor, margin=0.0)
    return replace(pooled, likelihood=likelihood, factor=1.0, margin=margin)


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

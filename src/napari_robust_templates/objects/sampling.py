"""Sample one object of a field, given its neighbours' fits. This runs in worker processes."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.running import finish
from ..outlines.rivals import find_rivals
from ..outlines.sampling import CROSSED, Run
from ..posterior.diagnostics import MOST_RHAT, diagnose
from ..posterior.summaries import simultaneous_band
from ..shapes.raster import count_inside
from .blobs import Blob
from .options import ObjectSampleOptions
from .records import Fitted
from .single import Job, described, measured, own_rng, solved, with_pixel_noise
from .widening import widening

_WARM_UP = 24
_RIVAL_STARTS = 6
_CHANCE_RHAT = 2.0  # over a chain's length: about what short chains of independent draws can reach
_MAPPED_DRAWS = 255


class SampleJob(NamedTuple):
    job: Job
    options: ObjectSampleOptions


def _resampled(fit: Fitted, options: ObjectSampleOptions) -> Fitted:
    """An outline that is only bridged has no pixels of its own to sample."""
    rows = own_rng(fit, options.seed).integers(len(fit.deviations), size=options.draws)
    envelope = np.zeros((2, *fit.vertices.shape), np.float32)
    return replace(fit, deviations=fit.deviations[rows], envelope=envelope)


def sample_object(item: SampleJob) -> Fitted:
    job, options = item
    task, grid = job.task, job.setup.grid
    if isinstance(task, Fitted) and task.bridged:
        return _resampled(task, options)
    problem, state, failure = solved(job)
    fit, rng = described(job, problem, state, failure), own_rng(task, options.seed)
    modes, chances = finish(find_rivals(problem, state, rng, _RIVAL_STARTS))
    runs = [Run(mode, options, rng, common_error=False) for mode in modes]
    for run in runs:
        finish(run.chains.warm_up(_WARM_UP))  # type: ignore[arg-type]
    length = math.ceil(options.draws / options.chains)
    picks = rng.choice(len(modes), (length, options.chains), p=chances)
    points = [runs[pick].take(chain)[0] for row in picks.tolist() for chain, pick in enumerate(row)]
    outlines = problem.scene.to_world(np.array(points))
    middle, blob = outlines.mean(0), Blob.inside(fit.vertices, fit.cells, grid)
    outlines = middle + (outlines - middle) * widening(task, problem, state, blob)[:, None]
    values = measured(job, outlines, fit.cells)
    # Size and position; a mixture of rivals is drawn afresh each time, and cannot fail to mix.
    traces = values[:, [0, *range(2, 2 + grid.ndim)]].reshape(length, options.chains, -1).swapaxes(0, 1)
    diagnostics = diagnose({"measures": traces}, float(chances @ [run.chains.acceptance for run in runs]))
    crossed = sum(run.repeats for run in runs) > 0.01 * options.draws
    values, outlines = values[: options.draws], outlines[: options.draws]
    with np.errstate(invalid="ignore"):
        estimate = np.nansum(values, 0) / np.isfinite(values).sum(0)

    fibres = state.placement.fibres[:, -grid.ndim :] @ problem.scene.to_world_matrix
    shared = (state.lattice.basis @ state.offset)[:, None] * fibres
    outlines = outlines + rng.standard_normal((len(outlines), 1, 1)) * shared
    moves = ((outlines - fit.vertices) * fibres).sum(2) / (fibres**2).sum(1)
    mapped = grid.to_index(outlines[:_MAPPED_DRAWS]) - task.window[0]
    counts = count_inside(mapped, grid.index_cells(fit.cells), tuple(task.window[1].tolist()))
    return replace(
        fit,
        uncertainty=(moves.std(0) * np.linalg.norm(fibres @ grid.metric, axis=1)).astype(np.float32),
        reasons=fit.reasons
        + diagnostics.complaints_beyond(MOST_RHAT + _CHANCE_RHAT / length)
        + (CROSSED,) * crossed,
        estimate=estimate,
        deviations=with_pixel_noise(job, blob, rng.permutation(values - estimate), rng),
        probability=np.rint(255 * (counts / len(mapped)).clip(0, 1)).astype(np.uint8),
        envelope=(simultaneous_band(moves, 0.95)[..., None] * fibres).astype(np.float32),
        rhat=diagnostics.max_rhat,
        ess=diagnostics.min_ess,
    )

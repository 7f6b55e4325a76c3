"""Fit one object of a field. These functions run in worker processes."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.results import Verdict
from ..core.running import finish
from ..outlines.problem import Problem
from ..outlines.refine import Refinement
from ..outlines.terms import LEAST_BLUR, Usual
from ..outlines.verdict import Support, judge, support
from ..shapes.template import Template, unit_ball
from .blobs import Blob
from .dividing import daughters_of, levels_of
from .measuring import GAUSSIAN_DRAWS, Layout, even_normals, mean_errors, measure
from .records import UNFITTED, Fitted, Setup, Task
from .starts import ellipse_of, own_template, swell_of
from .widening import widening

# A start often comes from this same image, so that it fits well is no evidence that it is exact.
_LEAST_DEVIATION = 0.02
_SPILL = 1.5  # blur widths beyond a neighbour's outline that are its light
_TISSUE_REACH = 0.1  # flooding has found the walls already
_DOUBLE_ELONGATION = 1.6


class Job(NamedTuple):
    task: Task
    crop: Array
    setup: Setup


def _without_neighbours(job: Job) -> Array:
    """The fitted channels, missing where a neighbour's light is. A wall that two share is kept."""
    from scipy.ndimage import maximum_filter

    task, crop, setup = job
    crop, others = crop[list(setup.fitted_channels)], task.others
    if others is None or setup.pooled.likelihood.ridge is not False:
        return crop
    blur = np.nan_to_num(np.fmin.reduce(setup.pooled.psf_sigma) / setup.grid.spacing, nan=0.7)
    spill = np.rint(np.minimum(_SPILL * blur, 0.1 * np.array(task.start.shape))).astype(int)
    return np.where(maximum_filter(others, 2 * spill + 1), np.nan, crop)


def _posed(job: Job, crop: Array) -> Problem:
    task, _, setup = job
    grid, blob, ndim = setup.grid, task.blob, setup.grid.ndim
    options = replace(setup.options, likelihood=setup.pooled.likelihood)
    if task.flooded and not len(task.pins):
        options = replace(options, reach=min(options.reach, _TISSUE_REACH))
    template = Template(unit_ball(ndim), task.pose)
    problem = Problem(crop, grid, task.box, template, options, task.pins)
    swell = swell_of(blob, ellipse_of(blob, grid), grid, problem.lattice, task.flooded)
    if swell is None and (own := own_template(blob, grid)) is not None:
        return Problem(crop, grid, task.box, own, options, task.pins)
    problem.start = replace(problem.start, swell=swell)
    return problem


def informed(job: Job, crop: Array) -> Problem:
    """The problem, with its neighbours and with what the field has shown."""
    task, _, setup = job
    problem, pooled, ndim = _posed(job, crop), setup.pooled, setup.grid.ndim
    scene, spectra = problem.scene, problem.spectra
    if (others := task.others) is not None:
        taken = others.astype(np.float32).reshape(1, *scene.pixels.shape[1:])
        problem.scene = replace(scene, taken=replace(scene, pixels=taken))
    for own, channel in enumerate(scene.channels):
        if not math.isnan(pooled.noise[channel]):
            blur = np.append(np.ones(3 - ndim), pooled.psf_sigma[channel] / scene.unit)
            blur = np.maximum(np.minimum(blur, problem.start.radius), LEAST_BLUR * scene.step)
            noise = pooled.noise[channel] / np.ptp(scene.ranges[own])
            problem.usual[own] = Usual(blur, float(pooled.psf_spread[channel]), float(noise))
    log_prior = pooled.spectra if len(pooled.spectra) else spectra.log_prior
    too_small = spectra.amplitudes < min(_LEAST_DEVIATION, spectra.amplitudes.max())
    problem.spectra = spectra._replace(log_prior=log_prior - 1e3 * too_small)
    return problem


def solved(job: Job) -> tuple[Problem, Refinement, str]:
    """An object that cannot be fitted stays at its start; the last value then says why."""
    try:
        problem = informed(job, _without_neighbours(job))
        return problem, finish(problem.solve()), ""
    except (InputError, np.linalg.LinAlgError) as error:
        shape = tuple(job.task.window[1].tolist())
        ramp = np.arange(math.prod(shape), dtype=float).reshape(1, *shape)
        setup = replace(job.setup, options=replace(job.setup.options, psf_sigma=None))
        solid = replace(job.task, start=np.ones_like(job.task.start))
        for task in (job.task, solid):  # a mask may be too thin to mesh; its box never is
            try:
                problem = _posed(Job(task, ramp, setup), ramp)
                break
            except InputError:
                continue
        return problem, finish(problem.stay()), str(error)


def world_cells(state: Refinement, setup: Setup) -> Array:
    return setup.grid.index_cells(state.placement.cells)


def measured(job: Job, outlines: Array, cells: Array) -> Array:
    """Only the pixels near the outlines are summed."""
    task, crop, setup = job
    index = np.ascontiguousarray(setup.grid.to_index(outlines).reshape(-1, setup.grid.ndim).T)
    low = (np.floor(index.min(1)).astype(int) - task.window[0]).clip(0, task.window[1] - 1)
    high = np.maximum(np.ceil(index.max(1)).astype(int) - task.window[0], low)
    near = tuple(map(slice, low, high + 1, strict=True))
    return measure(outlines, cells, setup.grid, crop[: setup.measured_channels, *near], task.window[0] + low)


def with_pixel_noise(job: Job, blob: Blob, deviations: Array, rng: np.random.Generator) -> Array:
    errors = mean_errors(job.crop[: job.setup.measured_channels], blob.within(job.task.box))
    deviations = np.where(np.isfinite(deviations), deviations, 0)
    noise = errors * rng.standard_normal((len(deviations), len(errors)))
    deviations[:, Layout(job.setup.grid.ndim).intensities] += noise
    return deviations.astype(np.float32)


def own_rng(task: Task, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, *task.key])


def verdict_on(task: Task, problem: Problem, state: Refinement, seen: Support) -> Verdict:
    return judge(state, seen, replace(problem.start, radius=task.expected / problem.scene.unit))


def _looks_double(job: Job, blob: Blob, estimate: Array) -> bool:
    task, crop, setup = job
    axes = Layout(setup.grid.ndim).moments(estimate).axes
    if axes[0] < _DOUBLE_ELONGATION * axes[1] or not (mask := blob.within(task.box)).any():
        return False
    image = crop[setup.fitted_channels[0]].astype(float)
    return bool(daughters_of(blob, levels_of(image, mask), image, task.box, ~mask, setup.grid.spacing))


def described(job: Job, problem: Problem, state: Refinement, failure: str) -> Fitted:
    """With measures under the Gaussian approximation."""
    task, _, setup = job
    scene, lattice, grid = problem.scene, problem.lattice, setup.grid
    seen, cells = support(state), world_cells(state, setup)
    vertices = scene.to_world(state.placement.outline(state.coefficients))
    fibres = state.placement.fibres[:, -grid.ndim :] @ scene.to_world_matrix
    blob = Blob.inside(vertices, cells, grid)
    moves = (
        state.solution.root[-state.size :, -state.size :]
        @ lattice.basis.T
        * widening(task, problem, state, blob)
    )
    shared = lattice.basis @ state.offset
    # As many outlines as there are modes span the errors; the draws are mixtures of theirs.
    measurable = min(state.size, GAUSSIAN_DRAWS // 2)
    steps = np.vstack([0 * shared, shared, even_normals(measurable, state.size) @ moves])
    values = measured(job, vertices + steps[..., None] * fibres, cells)
    mixtures, rng = even_normals(GAUSSIAN_DRAWS // 2, measurable) / math.sqrt(measurable), own_rng(task, 0)
    deviations = mixtures @ np.nan_to_num(values[2:] - values[0])
    deviations = rng.permutation(np.vstack([deviations, -deviations]))
    clearest = max(range(len(state.terms)), key=lambda channel: state.terms[channel].significance)
    reasons = verdict_on(task, problem, state, seen).reasons
    if seen.found and not len(task.pins) and _looks_double(job, blob, values[0]):
        reasons += ("It looks like two objects, with a narrow waist between them; label each on its own.",)
    spread = np.sqrt((moves**2).sum(0) + shared**2) * np.linalg.norm(fibres @ grid.metric, axis=1)
    return Fitted(
        **task.as_fields,
        vertices=vertices,
        cells=cells.astype(np.int32),
        uncertainty=spread.astype(np.float32),
        reasons=(UNFITTED + failure,) if failure else reasons,
        found=seen.found,
        bridged=False,
        supported=float(seen.share),
        roughness=float(seen.roughness),
        contrast=float(seen.typical * np.ptp(scene.ranges[clearest])) * seen.found,
        estimate=values[0],
        deviations=with_pixel_noise(job, blob, deviations, rng),
        common=np.nan_to_num(values[1] - values[0]),
        probability=np.zeros((0,) * grid.ndim, np.uint8),
        envelope=np.zeros((0, 0, grid.ndim), np.float32),
        rhat=math.nan,
        ess=math.nan,
    )


def fit_object(job: Job) -> Fitted:
    return described(job, *solved(job))

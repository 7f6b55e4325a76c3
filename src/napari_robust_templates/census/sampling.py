"""Run the chains: anneal from an empty field, then draw."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..core.running import each_in_parts
from .footprints import COLUMNS, MATRIX, TURN, Form
from .forms import free_marks
from .jumps import Model, State, advance

REPULSION = 80.0  # nats, for covering the whole of the smaller of two objects
MOST_KEPT = 256  # draws whose poses are kept; every draw's count is
_MOVES = 40  # between draws, for each object
# Sweeps before the first draw: when warming starts, and when noting where jumps succeed starts and ends.
_WARM_SWEEPS, _WATCH_FROM, _WATCH_TO = 60, 42, 10
_FIRST_COLD = 0.25
_LEAST_EFFORT = 0.03
_PIXELS_A_STEP = 2e7  # visited by all chains between chances to cancel


@dataclass(frozen=True)
class Draws:
    counts: Array  # (chains, draws)
    centres: Array  # (objects, ndim) of every object in the kept draws, in indices
    matrices: Array
    draw: Array  # which kept draw each is from
    kept: int
    acceptance: float


def pixel_radii(form: Form) -> Array:
    """A middling object's half-width along z, y and x."""
    return np.asarray(form.radius * np.linalg.norm(np.reshape(form.to_index, (3, 3)), axis=0))


def size_mass(form: Form) -> float:
    """The share of the size mark's normal distribution that is within its limits."""
    return math.erf(form.size_limit / math.sqrt(2))


def _volume(form: Form) -> float:
    """A middling object's, in pixels."""
    return float(np.prod(pixel_radii(form)[-form.ndim :]) * np.pi * (1 if form.ndim == 2 else 4 / 3))


def make_model(form: Form, inside: Array, wall: Array, allowed: Array) -> Model:
    """The three images have the form's number of dimensions. `allowed` says where a centre may lie."""
    radii, free = pixel_radii(form), free_marks(form)
    # Most births are proposed where an object would cover favourable pixels.
    promise = np.maximum(ndimage.gaussian_filter(inside, radii[-form.ndim :] / 3), 0) * allowed
    chance = allowed / allowed.sum() + 4 * promise / (promise.sum() or 1)
    births = np.concatenate([[0], chance.ravel().cumsum()])
    widest = (
        2 * form.extent * radii * np.exp(form.size_limit * form.size_spread + 4 * form.stretch_spread) + 2
    )
    if form.ndim == 2:
        widest[0] = 4 * form.extent + 4
    differences = np.where(free < TURN, 0.5, 1.0)
    differences[0] = min(0.12 / form.size_spread, 0.8)
    shape = (1, *inside.shape)[-3:]
    return Model(
        form,
        np.ascontiguousarray(inside, float).reshape(shape),
        np.ascontiguousarray(wall, float).reshape(shape),
        births / births[-1],
        np.ones(shape, np.float32),
        free,
        differences,
        cast(tuple[float, float, float], tuple(widest.tolist())),
        REPULSION,
        (0.1, 0.15),
        (form.ndim + len(free)) * math.log(2),  # (mean, half the difference) to two values, for each number
    )


def focused(model: Model, jumped: Array) -> Model:
    """The same posterior, with most jumps proposed near the places where some were accepted."""
    box = 2 * np.round(pixel_radii(model.form) / 3).astype(int) + 1
    doubt, chance = ndimage.maximum_filter(jumped, box), np.diff(model.births)
    there = doubt.ravel() & (chance > 0)
    births = np.concatenate([[0], (chance + 2 * there / max(there.sum(), 1)).cumsum()])
    effort = np.where(doubt, np.float32(1), np.float32(_LEAST_EFFORT))
    return model._replace(births=births / births[-1], effort=effort, jump_shares=(0.1, 0.32))


def empty_state(model: Model) -> State:
    shape, form = np.array(model.inside.shape), model.form
    smallest = _volume(form) * math.exp(-form.ndim * form.size_limit * form.size_spread)
    room = 200 + int(model.inside.size / max(2 * smallest, 4))  # pages that are never used cost nothing
    box = int(np.minimum(np.ceil(model.reach) + 1, shape).prod())
    return State(
        np.zeros((room, COLUMNS)),
        np.arange(room),
        np.zeros(1, np.int64),
        np.full((shape / model.reach).astype(int) + 1, -1),
        np.zeros(room, np.int64),
        np.zeros(room, np.int64),
        np.zeros(box),
        np.zeros(box),
        np.zeros(model.inside.shape, bool),
        np.zeros((5, 2), np.int64),
    )


def sample(model: Model, draws: int, chains: int, seed: int) -> Generator[float, None, Draws]:
    """Yields the share of the work that is done."""
    form, ndim, each = model.form, model.form.ndim, -(-draws // chains)
    runs = [(empty_state(model), rng) for rng in np.random.default_rng(seed).spawn(chains)]
    area = np.count_nonzero(np.diff(model.births)) * size_mass(form)
    box = np.minimum(2 * form.extent * pixel_radii(form) + 2, model.inside.shape).prod()
    at_once = max(int(_PIXELS_A_STEP / (chains * (box + 200))), 1)
    kept = set(np.linspace(0, each - 1, min(each, MOST_KEPT // chains)).round().astype(int).tolist())
    counts, poses = np.zeros((chains, each), np.int64), []
    objects = float((model.inside > 0).sum()) / _volume(form) / 2  # a first guess, to size the sweeps

    for sweep in range(-_WARM_SWEEPS, each):
        if -_WARM_SWEEPS // 2 <= sweep <= 0:  # and fixed from then on, or the draws would be biased
            objects = float(np.mean([state.living[0] for state, _ in runs]))
        cold = min(_FIRST_COLD ** (-1.25 * sweep / _WARM_SWEEPS - 0.25), 1.0) if sweep < 0 else 1.0
        # The rate has a Gamma(1/2, 0) prior, so the field's own density sets the odds of one more object.
        jobs = [(state, rng, rng.gamma(state.living[0] + 0.5) / area) for state, rng in runs]
        moves = int(
            _MOVES * (objects + 10) * (2 if sweep >= -_WATCH_TO else 1)
        )  # most focused jumps are skipped
        if sweep == -_WATCH_FROM:
            for state, _ in runs:
                state.jumped[:] = False
        if sweep == -_WATCH_TO:
            model = focused(model, np.any([state.jumped for state, _ in runs], axis=0))
        for done in range(0, moves, at_once):
            _advance_all(model, jobs, min(at_once, moves - done), cold)
            yield (sweep + _WARM_SWEEPS + done / moves) / (_WARM_SWEEPS + each)
        for chain, (state, _) in enumerate(runs if sweep >= 0 else ()):
            counts[chain, sweep] = state.living[0]
            if sweep in kept:
                living = state.rows[state.order[: state.living[0]]]
                matrices = living[:, MATRIX : MATRIX + 9].reshape(-1, 3, 3)[:, -ndim:, -ndim:]
                poses.append((living[:, 3 - ndim : 3].copy(), matrices.astype(np.float32)))

    proposed, accepted = np.sum([state.tally for state, _ in runs], axis=(0, 1))
    centres, matrices = (np.concatenate(part) for part in zip(*poses, strict=True))
    draw = np.repeat(np.arange(len(poses)), [len(part) for part, _ in poses])
    return Draws(counts, centres, matrices, draw, len(poses), accepted / proposed)


def _advance_all(
    model: Model, jobs: list[tuple[State, np.random.Generator, float]], moves: int, cold: float
) -> None:
    each_in_parts(lambda job: advance(model, job[0], job[1], moves, job[2], cold), jobs)

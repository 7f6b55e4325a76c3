"""From coarse to fine: the affine stage, and then ever finer bends."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps, reported
from ..core.storage import Stored
from .lattice import Lattice
from .members import Frame
from .objectives import Msd, Objective
from .solver import Solver

_MOST_NODES = 2**16
_SAMPLES_A_STEP = 4
_AFFINE_SAMPLES, _AFFINE_SWEEPS = (20, 40), 8  # along the frame's longest side


@dataclass(frozen=True)
class Sweep(Stored):
    level: int  # from 0; the first two are affine
    objective: str
    cost: float  # for a sample, which compares only within one level and objective


class Preview(NamedTuple):
    """What a run has to show so far."""

    frame: Frame
    mean: Array  # of the frame's dimensions, on every `stride`th pixel
    stride: Array
    history: tuple[Sweep, ...]


class Level(NamedTuple):
    size: float  # between samples
    step: float  # of the lattice
    objectives: list[Objective]
    affine: bool


def _lattice_steps(frame: Frame) -> list[float]:
    finest, longest = 2.0, frame.extents.max()
    while np.prod(Lattice.over(frame, finest).shape) > _MOST_NODES:
        finest *= 2
    steps = [finest]
    while 2 * steps[0] <= longest / (2.5 if len(steps) < 4 else 12):
        steps.insert(0, 2 * steps[0])
    return steps


def levels_of(solver: Solver) -> list[Level]:
    options, longest = solver.options, float(solver.frame.extents.max())
    mixed = [objective for objective in options.schedule if not objective.one_modality]
    first = mixed[0] if mixed else Msd()
    levels = [
        Level(longest / count, longest / 4, [first] * _AFFINE_SWEEPS, True) for count in _AFFINE_SAMPLES
    ]
    if not options.prior.bends:
        return [*levels, Level(longest / 128, longest / 4, [options.objective] * _AFFINE_SWEEPS, True)]
    steps = _lattice_steps(solver.frame)
    total = max(options.sweeps, len(options.schedule))
    parts = np.array_split(np.arange(total) * len(options.schedule) // total, len(steps))
    for step, part in zip(steps, parts, strict=True):
        if len(part):
            levels.append(Level(step / _SAMPLES_A_STEP, step, [options.schedule[k] for k in part], False))
    return levels


def run(solver: Solver) -> Steps[tuple[Sweep, ...]]:
    levels, history, done = levels_of(solver), list[Sweep](), 0.0
    work = [max(level.size, 1) ** -solver.frame.ndim for level in levels]
    total = sum(own * len(level.objectives) for own, level in zip(work, levels, strict=True))
    for number, (level, own) in enumerate(zip(levels, work, strict=True)):
        stage = "Placing" if level.affine else "Bending"

        def pausing[T](steps: Generator[None, None, T], stage: str = stage) -> Steps[T]:
            return reported(steps, lambda _: Progress(stage, done / total))  # noqa: B023

        yield from pausing(solver.enter(level.size, level.step))
        if number == 0:
            yield from pausing(solver.start())
        for objective in level.objectives:
            history.append(
                Sweep(number, objective.name, (yield from pausing(solver.sweep(objective, level.affine))))
            )
            done, sampling, ndim = done + own, solver.sampling, solver.frame.ndim
            mean = solver.mean.reshape(sampling.shape[-ndim:]).copy()
            yield Progress(
                stage, done / total, Preview(solver.frame, mean, sampling.stride[-ndim:], tuple(history))
            )
    return tuple(history)

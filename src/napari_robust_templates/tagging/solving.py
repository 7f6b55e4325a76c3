"""The stages of tracking one slice, in pixels and cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import next_fast_len

from ..core.errors import Array, InputError
from ..core.running import Progress, Steps, reported
from .cycle import Cycle
from .gauge import Gauge
from .harmonics import harmonics_of
from .lattice import TagLattice, find_lattice
from .options import TagOptions
from .refining import Refinement
from .wall import find_wall, without_blood

LEAST_QUADS, MOST_QUADS = 4, 2000
_MARGIN = 2.5  # tags round the wall, for its motion
_SPEED, _LEAST_SPEED = 2.5, 0.7  # at its fastest, in radii for each cycle; and in cells for each frame
_LEAST_CROP = 72  # pixels, in which to find the lattice


class Solved(NamedTuple):
    lattice: TagLattice
    wall: Array
    cycle: Cycle
    refinement: Refinement
    doubts: tuple[str, ...]


def solve(
    series: Sequence[Array], wall: Array | None, times: Array, pinned: Array, options: TagOptions
) -> Steps[Solved]:
    """`series` are float32 (frames, rows, columns). Pins and previews are in pixels."""
    yield Progress("Finding the tags", 0.0)
    rough = wall is None and options.view != "short_axis"
    doubts = ("In a long-axis view the wall is found only roughly; outline it for strain.",) * rough
    if wall is None:
        lattice = find_lattice([images[0] for images in series])
        wall = yield from reported(
            find_wall(series, lattice, options.view == "short_axis"),
            lambda _: Progress("Finding the wall", 0.1),
        )
        if not wall.any():
            raise InputError(
                "cine shows no tagged wall that moves as a heart does; outline it as myocardium."
            )
    window = _window(wall, 8, _LEAST_CROP)
    lattice = find_lattice([images[0][window] for images in series]).cropped(-_corner(window))
    wall = without_blood(series, lattice, wall)
    if wall.sum() > 2 * MOST_QUADS * lattice.period**2:
        raise InputError(f"myocardium may cover {MOST_QUADS} quads at most; outline only the heart's wall.")
    gauge = Gauge(lattice, wall)
    if not LEAST_QUADS <= len(gauge.cells) <= MOST_QUADS:
        raise InputError(
            f"myocardium must cover {LEAST_QUADS} to {MOST_QUADS} quads, which are {lattice.period:.1f} "
            f"pixels wide here; it covers {len(gauge.cells)}."
        )
    gauge.lay()
    window = _window(wall, round(_MARGIN * lattice.period), 0)
    harmonics = harmonics_of([images[:, *window] for images in series], lattice.cropped(_corner(window)))
    if (pinned[:, 0] >= len(gauge.cells)).any():
        raise InputError(
            f"pinned: there are {len(gauge.cells)} quads, counted from 0; got {pinned[:, 0].max():g}."
        )
    pins = np.full((len(times), len(gauge.cells), 2), np.nan)
    pins[pinned[:, 1].astype(int), pinned[:, 0].astype(int)] = lattice.to_cells(pinned[:, 2:])
    speed = max(_SPEED * gauge.basis.radius / len(times), _LEAST_SPEED)
    cycle = Cycle(harmonics, gauge.cells, gauge.cover, pins, speed)
    for frame, _ in enumerate(cycle.forwards()):
        if frame % 8 == 7:
            yield Progress("Linking the quads", 0.15 + 0.25 * frame / len(times))
    yield Progress("Linking the quads", 0.4, lattice.to_index(cycle.places))
    for _ in cycle.unslip():
        yield Progress("Putting slips right", 0.5, lattice.to_index(cycle.places))
    refinement = Refinement(gauge, times, options, (pins - gauge.cells).T)
    refinement.start(series, (cycle.places - gauge.cells).T, cycle.linked.T)
    for turn, _ in enumerate(refinement.rounds()):
        yield Progress("Refining", 1 - 0.4 * 0.7**turn)
    contrast = refinement.readers[0].contrast
    if contrast[0] < 0.3 * contrast.max():
        raise InputError(
            "cine has hardly any tags in its first frame; leave out the frames before the pulse."
        )
    return Solved(lattice, wall, cycle, refinement, doubts)


def _window(wall: Array, margin: int, least: int) -> tuple[slice, ...]:
    """Round the wall, of a size that transforms quickly."""
    window = []
    for axis, size in enumerate(wall.shape):
        used = np.flatnonzero(wall.any(1 - axis))
        length = min(next_fast_len(max(int(np.ptp(used)) + 1 + 2 * margin, least), real=True), size)
        start = int(np.clip((used[0] + used[-1] + 1 - length) // 2, 0, size - length))
        window.append(slice(start, start + length))
    return tuple(window)


def _corner(window: tuple[slice, ...]) -> Array:
    return np.array([part.start for part in window])

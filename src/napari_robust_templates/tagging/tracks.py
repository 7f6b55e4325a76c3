"""`track_tags`: from the user's arguments to a result."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.running import Steps, finish, reported
from ..core.version import __version__
from ..robust.rho import Rho
from ..shapes.priors import Prior
from .anatomy import LEVELS, Anatomy, centre_of, spread_through
from .inputs import Cine
from .landmarks import checked_pins, landmarks_of
from .model import TagModel
from .motion import Motion
from .options import TagOptions
from .outlining import walls_of
from .result import TagTracks
from .solving import solve
from .stack import TagStack, slice_progress
from .verdict import judge


class _Known(NamedTuple):
    """Of one slice."""

    wall: Array | None
    centre: Array | None
    insertions: Array | None
    pins: Array


def track_tags(
    cine: Any,
    myocardium: Any = None,
    spacing: Any = None,
    prior: Prior | str = TagOptions.prior,
    rho: Rho | str = TagOptions.rho,
    *,
    second: Any = None,
    frame_times: Any = None,
    view: str = TagOptions.view,
    centre: Any = None,
    rv_insertion: Any = None,
    level: str | Sequence[str] | None = None,
    pinned: Any = None,
    time_axis: int | None = None,
) -> Any:
    """Track a tagged cine. Returns `TagTracks`, or a `TagStack` if it has slices.

    cine: (frames, rows, columns), or with slices in front; an array or an Image layer.
    myocardium: the wall in the first frame, as a mask, Labels or Shapes layer, or outlines. Else found.
    spacing: an array's pixel size.
    prior, rho, view: see `TagOptions`.
    second: for line tags, the series that is tagged across `cine`'s.
    frame_times: in seconds; or the time between frames.
    centre: the ventricle's, about which directions are taken. By default, that of the wall.
    rv_insertion: where the right ventricle meets the anterior wall, which names the AHA segments.
    level: "basal", "mid" or "apical", or one for each slice. By default "mid"; a stack is cut in thirds.
    pinned: rows of (quad, frame, row, column) that must hold; for a stack, with the slice first.
    """
    known = {"centre": centre, "rv_insertion": rv_insertion, "level": level, "pinned": pinned}
    series = {"second": second, "frame_times": frame_times, "time_axis": time_axis}
    return finish(track_steps(cine, myocardium, spacing, prior, rho, view=view, **known, **series))


def track_steps(
    cine: Any,
    myocardium: Any = None,
    spacing: Any = None,
    prior: Prior | str = TagOptions.prior,
    rho: Rho | str = TagOptions.rho,
    *,
    view: str = TagOptions.view,
    **others: Any,
) -> Steps[Any]:
    """`track_tags` as a generator of progress.

    A preview is the quads' (frames, quads, 2) positions so far; for a stack, (slice, positions).
    """
    options = TagOptions(prior, rho, view)  # type: ignore[arg-type]
    return on_one_blas_thread(_steps(cine, myocardium, spacing, options, **others))


def _steps(
    image: Any,
    myocardium: Any,
    spacing: Any,
    options: TagOptions,
    second: Any = None,
    frame_times: Any = None,
    centre: Any = None,
    rv_insertion: Any = None,
    level: Any = None,
    pinned: Any = None,
    time_axis: int | None = None,
) -> Steps[Any]:
    cine = Cine(image, spacing, time_axis, "cine")
    series = [cine] if second is None else [cine, cine.paired(second)]
    times, levels = cine.times(frame_times), _checked_levels(level, cine.slices)
    marks = landmarks_of(centre, cine, "centre", 1), landmarks_of(rv_insertion, cine, "rv_insertion", 2)
    known = list(map(_Known, walls_of(myocardium, cine), *marks, checked_pins(pinned, cine), strict=True))

    def track(number: int) -> Steps[TagTracks]:
        return _slice_steps(
            series, number, times, known[number], (levels or ["mid"] * cine.slices)[number], options
        )

    if not cine.stacked:
        return (yield from track(0))
    slices, failures = list[TagTracks | None](), []
    for number in range(cine.slices):
        try:
            slices.append((yield from reported(track(number), partial(slice_progress, number, cine.slices))))
        except InputError as error:  # slices beyond the apex or the valves have no wall
            if len(known[number].pins):  # but this one was tracked before
                raise InputError(f"Slice {number}: {error}") from error
            slices.append(None)
            failures.append(f"Slice {number}: {error}")
    if len(failures) == cine.slices:
        raise InputError(failures[0])
    return TagStack(tuple(slices if levels else _in_thirds(slices)), tuple(failures))


def _slice_steps(
    series: list[Cine], number: int, times: tuple[Array, str], known: _Known, level: str, options: TagOptions
) -> Steps[TagTracks]:
    images, grid = [part.read(number) for part in series], series[0].grid(number)
    pins = np.column_stack([known.pins[:, :2], grid.to_index(known.pins[:, 2:])])
    solved = yield from reported(
        solve(images, known.wall, times[0], pins, options),
        lambda step: step if step.preview is None else replace(step, preview=grid.to_world(step.preview)),
    )
    refinement, gauge = solved.refinement, solved.refinement.gauge
    points = grid.to_world(np.argwhere(solved.wall)) @ grid.metric
    centre = (
        centre_of(points, options.view == "short_axis")
        if known.centre is None
        else known.centre[0] @ grid.metric
    )
    insertions = np.zeros((0, 2)) if known.insertions is None else known.insertions @ grid.metric
    anatomy = Anatomy(spread_through(points, centre), centre, insertions, options.view, level)
    smoother = refinement.smoother
    return TagTracks(
        motion=Motion(grid, solved.lattice, gauge.basis, refinement.coefficients, anatomy),
        cells=gauge.cells,
        middles=gauge.middles,
        alive_probability=refinement.alive.T,
        myocardium=solved.wall,
        times=times[0],
        time_unit=times[1],
        time_axis=series[0].time_axis,
        pinned=known.pins,
        model=TagModel(
            smoother.modes, smoother.white, refinement.sites, refinement.pins, refinement.evidence
        ),
        verdict=judge(solved, anatomy),
        options=options,
        version=__version__,
    )


def _checked_levels(level: Any, slices: int) -> list[str]:
    if level is None:
        return []
    levels = [str(name).strip().lower() for name in np.ravel(level)]
    if len(levels) not in (1, slices) or not set(levels) <= set(LEVELS):
        raise InputError(
            f"level must be one of {', '.join(map(repr, LEVELS))}, or one for each slice; got {level!r}."
        )
    return levels * (slices // len(levels))


def _in_thirds(slices: list[TagTracks | None]) -> list[TagTracks | None]:
    """Name each slice's level. The base is the end at which the ventricle is wider."""
    tracked = {number: part for number, part in enumerate(slices) if part is not None}
    first, last = min(tracked), max(tracked)
    upright = tracked[first].motion.anatomy.radius >= tracked[last].motion.anatomy.radius
    for number, part in tracked.items():
        depth = ((number - first if upright else last - number) + 0.5) / (last - first + 1)
        anatomy = replace(part.motion.anatomy, level=LEVELS[int(3 * depth)])
        slices[number] = replace(part, motion=replace(part.motion, anatomy=anatomy))
    return slices

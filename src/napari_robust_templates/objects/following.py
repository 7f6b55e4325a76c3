"""`follow_objects`: from one frame's starts to every frame's outlines."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from ..core.errors import InputError, whole_index
from ..core.running import Progress, Steps, finish
from ..outlines.likelihoods import Auto, Levels, Likelihood
from ..outlines.options import FitOptions
from ..robust.rho import Rho
from ..shapes.priors import Prior
from .changes import Changes
from .field import Field
from .inputs import Movie, label_dtype
from .options import FollowOptions
from .pooling import nothing_pooled
from .records import Event
from .refining import as_starts, field_of, part_of, result_of
from .result import Objects
from .tiles import Pixels
from .tracking import Tracker

MOST_OUTLINES = 2_000_000


def follow_objects(
    movie: Any,
    start: Any,
    spacing: Any = None,
    prior: Prior | str = FitOptions.prior,
    likelihood: Likelihood | str = FitOptions.likelihood,
    rho: Rho | str = FitOptions.rho,
    *,
    unit: str | None = None,
    time_axis: int | None = None,
    frame: int = 0,
    frame_times: Any = None,
    motion: str = FollowOptions.motion,
    changed_pixels: str = FollowOptions.changed_pixels,
    gap: int = FollowOptions.gap,
    divisions: bool = FollowOptions.divisions,
    channel_axis: int | None = None,
    channels: Sequence[int] | int | None = None,
    plane: Mapping[int, int] | None = None,
    psf_sigma: Any = FitOptions.psf_sigma,
    reach: float = FitOptions.reach,
) -> Objects:
    """Follow objects from one frame of a time-lapse or a cine, both ways.

    start: the objects in `frame`, as for `refine_labels`: labels, a template or several, or a layer.
    time_axis: needed unless the layer or the file records it.
    motion, changed_pixels, gap, divisions: see `FollowOptions`.

    The other arguments are those of `refine_labels`.
    """
    options = FitOptions(prior, likelihood, rho, psf_sigma, reach)  # type: ignore[arg-type]
    following = FollowOptions(motion, changed_pixels, gap, divisions)
    axes = {"channel_axis": channel_axis, "channels": channels, "time_axis": time_axis, "plane": plane}
    sizes = {"spacing": spacing, "unit": unit, "frame_times": frame_times}
    return finish(follow_steps(movie, start, options, following, frame, **sizes, **axes))


def _changes_field(movie: Movie, options: FitOptions, reference: str) -> Field:
    """Fits the map of changed pixels, which follows the channels that are measured."""
    if isinstance(options.likelihood, Auto):
        options = replace(options, likelihood=Levels("bright", local_levels=False))
    pooled = nothing_pooled(options, 1, movie.grid.ndim)
    setup = replace(field_of(movie, options).setup, fitted_channels=(movie.channels,), pooled=pooled)
    return Field(Pixels(movie.grid.shape, Changes(movie, reference).read), setup)


def follow_steps(
    image: Any, start: Any, options: FitOptions, following: FollowOptions, frame: int = 0, **axes: Any
) -> Steps[Objects]:
    """`follow_objects` as a generator of progress. `axes` are its `spacing` and its arguments about axes."""
    movie = Movie(image, **axes)
    if movie.time_axis is None:
        raise InputError("time_axis is needed: say which axis of the movie is time, as in time_axis=0.")
    frames, start = len(movie.frames), as_starts(start)
    frame = whole_index(frame, frames, "frame")
    plain = following.changed_pixels == "off"
    field = field_of(movie, options) if plain else _changes_field(movie, options, following.changed_pixels)
    yield Progress("Reading", 0.0)
    starts = yield from field.starts(movie.blobs(start, frame, "start"), frame)
    if not starts and movie.has_frames(start, "start"):
        for other in movie.frames:
            if movie.blobs(start, other, "start"):
                raise InputError(
                    f"start has no labels in frame {frame}, but has in frame {other}; give frame={other}."
                )
    if len(starts) * frames > MOST_OUTLINES:
        raise InputError(
            f"start has {len(starts):,} objects for {frames:,} frames; "
            f"the limit is {MOST_OUTLINES:,} outlines."
        )
    field.upcoming = len(starts) * (frames - 1)
    growth = yield from field.learn(starts, frame)
    first = yield from part_of(field.fit(starts, frame, growth), 0, frames)
    later, earlier = list(range(frame + 1, frames)), list(range(frame - 1, -1, -1))
    if following.motion == "periodic":  # half way round in each direction, so that no error travels far
        loop = later + earlier[::-1]
        later, earlier = loop[: len(loop) // 2], loop[len(loop) // 2 :][::-1]
    fits, events, done = list(first), [], count(1)
    used = {fit.id for fit in first}
    new_ids = (id for id in count(max(used, default=0) % 2**62 + 1) if id not in used)
    for forwards, numbers in ((True, later), (False, earlier)):
        tracker = Tracker(field, first, following, forwards, new_ids)
        for number in numbers:
            field.upcoming = len(starts) * (frames - 1 - (place := next(done)))
            yield from part_of(tracker.step(number), place, frames)
        fits += [fit for fit in tracker.finished() if fit.frame != frame]
        events += tracker.events
    # The trackers judge only the frames that they step into.
    if not any(fit.found for fit in first) and any(fit.found for fit in fits):
        events.append(Event(frame, "blank", 0))
    happenings = tuple(sorted(events, key=lambda event: (event.frame, event.id)))
    result = replace(
        result_of(movie, field, fits, label_dtype(start)), following=following, happenings=happenings
    )
    return (yield from result.assemble_steps())

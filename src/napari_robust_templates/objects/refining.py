"""`refine_labels`: from rough labels to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import InputError, positive_per_axis
from ..core.packing import Packed
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from ..outlines.likelihoods import Likelihood
from ..outlines.options import FitOptions
from ..outlines.result import OutlineFit
from ..robust.rho import Rho
from ..shapes.priors import Prior
from .field import Field
from .inputs import Movie, label_dtype
from .pooling import nothing_pooled
from .records import Fitted, Setup
from .result import Objects
from .tiles import Pixels


def refine_labels(
    image: Any,
    labels: Any,
    spacing: Any = None,
    prior: Prior | str = FitOptions.prior,
    likelihood: Likelihood | str = FitOptions.likelihood,
    rho: Rho | str = FitOptions.rho,
    *,
    unit: str | None = None,
    channel_axis: int | None = None,
    channels: Sequence[int] | int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
    frame_times: Any = None,
    psf_sigma: Any = FitOptions.psf_sigma,
    reach: float = FitOptions.reach,
) -> Objects:
    """Fit an outline to every label. Ids are kept, and no two outlines overlap.

    labels: whole numbers of the image's spatial shape, 0 for the background; a boolean mask, whose pieces are
        numbered; or templates, or a Shapes or Points layer.
    unit: that of an array's `spacing`, such as "um", for the tables. A layer has its own.
    channels: which ones place the outlines (all by default). Every channel is measured.
    time_axis, frame: without `frame`, labels that have the time axis too are refined in every frame.
    frame_times: the seconds between frames, or each frame's time, unless the layer records them.

    The other arguments are those of `fit_template`.
    """
    options = FitOptions(prior, likelihood, rho, psf_sigma, reach)  # type: ignore[arg-type]
    axes = {"channel_axis": channel_axis, "channels": channels, "time_axis": time_axis, "plane": plane}
    sizes = {"spacing": spacing, "unit": unit, "frame_times": frame_times}
    return finish(refine_steps(image, labels, options, frame=frame, **sizes, **axes))


def refine_steps(image: Any, labels: Any, options: FitOptions, **axes: Any) -> Steps[Objects]:
    """`refine_labels` as a generator of progress. `axes` are its `spacing` and its arguments about axes."""
    movie, labels = Movie(image, **axes), as_starts(labels)
    if len(movie.frames) > 1 and not movie.has_frames(labels, "labels"):
        raise InputError(
            f"labels are of one frame, but the image is a movie of {len(movie.frames)}. Say which, as in "
            "frame=0; or follow them through the movie with follow_objects."
        )
    field, fits, frames = field_of(movie, options), list[Fitted](), movie.frames
    starts = []
    for frame in frames:
        yield Progress("Reading", 0.0)
        starts.append((yield from field.starts(movie.blobs(labels, frame, "labels"), frame)))
    fullest, field.upcoming = max(range(len(frames)), key=lambda k: len(starts[k])), sum(map(len, starts))
    growth = yield from field.learn(starts[fullest], frames[fullest])
    for count, frame in enumerate(frames):
        field.upcoming -= len(starts[count])
        fits += yield from part_of(field.fit(starts[count], frame, growth), count, len(frames))
    return (yield from result_of(movie, field, fits, label_dtype(labels)).assemble_steps())


def as_starts(given: Any) -> Any:
    """A result stands for its labels, or its mask."""
    return (
        given.labels
        if isinstance(given, Objects)
        else given.mask()
        if isinstance(given, OutlineFit)
        else given
    )


def part_of[T](steps: Steps[T], number: int, count: int) -> Steps[T]:
    """One frame's steps, with their progress as a share of the whole job."""
    return reported(steps, lambda step: replace(step, fraction=0.06 + 0.9 * (number + step.fraction) / count))


def field_of(movie: Movie, options: FitOptions) -> Field:
    if options.psf_sigma is not None:
        positive_per_axis(options.psf_sigma, movie.grid.ndim, "psf_sigma")
    pooled = nothing_pooled(options, len(movie.steering), movie.grid.ndim)
    return Field(
        Pixels(movie.grid.shape, movie.read),
        Setup(movie.grid, options, movie.steering, movie.channels, pooled),
    )


def result_of(movie: Movie, field: Field, fits: Sequence[Fitted], dtype: str) -> Objects:
    """An error that stopped every fit is the input's, and not one object's."""
    if fits and all(fit.failure for fit in fits):
        raise InputError(fits[0].failure.replace("the template", "the objects"))
    return Objects(
        setup=field.setup,
        fits=Packed.of(sorted(fits, key=lambda fit: fit.key)),
        tiles=field.pixels.kept(),
        dtype=dtype,
        time_axis=movie.time_axis,
        times=np.asarray(movie.times, float),
        time_unit=movie.time_unit,
        following=None,
        happenings=(),
        census=None,
        sampling=None,
        edits=(),
        version=__version__,
    )

"""`find_objects`: from an image and a range of radii to a result, with no starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..census.counting import census_steps
from ..census.options import CensusOptions
from ..core.errors import InputError
from ..core.running import Steps, finish, reported
from ..outlines.likelihoods import Likelihood
from ..outlines.options import FitOptions
from ..robust.rho import Rho
from ..shapes.priors import Prior
from ..shapes.template import Template
from .inputs import Movie
from .refining import field_of, refine_steps
from .result import Objects

_CENSUS_SHARE = 0.6  # of the progress bar


def find_objects(
    image: Any,
    radii: Any,
    template: Template | None = None,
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
    psf_sigma: Any = FitOptions.psf_sigma,
    reach: float = FitOptions.reach,
    polarity: str = CensusOptions.polarity,
    faintest: float = CensusOptions.faintest,
    draws: int = CensusOptions.draws,
    chains: int = CensusOptions.chains,
    seed: int = CensusOptions.seed,
) -> Objects:
    """Count the objects in one frame, and fit an outline to each. `.census` says how sure the count is.

    radii: (least, most) radius of the disc or ball of an object's size, in physical units.
    template: a closed shape to look for, at any place, size and turn. By default, ellipses or ellipsoids.
    polarity: "bright" or "dark" objects; "auto" decides for each channel.
    faintest: the contrast, as a share of a typical object's, below which a blob is background.
    draws, chains, seed: of the census.

    The other arguments are those of `refine_labels`.
    """
    options = FitOptions(prior, likelihood, rho, psf_sigma, reach)  # type: ignore[arg-type]
    counting = CensusOptions(polarity, faintest, draws, seed, chains)
    axes = {"channel_axis": channel_axis, "channels": channels, "time_axis": time_axis, "plane": plane}
    sizes = {"spacing": spacing, "unit": unit}
    return finish(find_steps(image, radii, template, options, counting, frame=frame, **sizes, **axes))


def find_steps(
    image: Any,
    radii: Any,
    template: Template | None,
    options: FitOptions,
    counting: CensusOptions,
    **axes: Any,
) -> Steps[Objects]:
    """`find_objects` as a generator of progress. `axes` are its `spacing` and its arguments about axes."""
    movie = Movie(image, **axes)
    if len(movie.frames) > 1:
        raise InputError(
            f"frame is needed: the image is a movie of {len(movie.frames)} frames. Choose one, as in "
            "frame=0; follow_objects then takes its labels through the rest."
        )
    field_of(movie, options)  # refuses bad options before the census, not after it
    source = movie.source(movie.frames[0])
    source = replace(source, channels=tuple(source.channels[channel] for channel in movie.steering))
    census = yield from reported(
        census_steps(source, template, radii, counting),
        lambda step: replace(step, fraction=_CENSUS_SHARE * step.fraction),
    )
    objects = yield from reported(
        refine_steps(image, census.labels(), options, **axes),
        lambda step: replace(step, fraction=_CENSUS_SHARE + (1 - _CENSUS_SHARE) * step.fraction),
    )
    found = replace(objects, census=census)
    vars(found)["pieces"] = objects.pieces  # the outlines are the same, so need not be assembled again
    return found

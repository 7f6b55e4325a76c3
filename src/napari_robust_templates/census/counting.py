"""From an image, a template and a range of radii to a `Census`."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.results import Verdict
from ..core.running import Progress, Steps, reported
from ..core.version import __version__
from ..posterior.diagnostics import Diagnostics, diagnose
from ..shapes.template import Shape, Template, checked_template
from .candidates import choose, gather
from .evidence import weigh
from .forms import make_form
from .options import CensusOptions
from .picture import bin_factors, blend, read_binned
from .result import Census
from .sampling import Draws, make_model, pixel_radii, sample

MOST_RATIO = 10
MOST_PIXELS = 2**24  # after binning
MOST_RHAT = 1.2
_MOST_FLATNESS = 100  # a radius over the image's thickness; the filters are as long as that


def census_steps(
    source: ImageSource, template: Template | None, radii: Any, options: CensusOptions | None = None
) -> Steps[Census]:
    """Find the objects whose radius, that of the disc or ball of the same size, is within `radii`.

    With no template they are ellipses or ellipsoids. A template gives its shape, not its place or size.
    """
    grid, options = source.grid, options or CensusOptions()
    shape, (least, most) = _checked_shape(template, grid), _checked_radii(radii, grid)
    # Lengths are in least radii from here on, and rounded, so that the unit cannot matter.
    steps, ratio = (grid.basis @ grid.metric / least).round(10), round(most / least, 10)
    factors = bin_factors(1 / np.linalg.norm(steps, axis=1), ratio, grid.shape)
    if (pixels := np.ceil(grid.shape / factors).prod()) > MOST_PIXELS:
        raise InputError(
            f"image is too large for objects this small: it has {pixels:.3g} pixels after binning, and the "
            f"limit is {MOST_PIXELS:.3g}. Search a crop at a time."
        )
    binned = factors[:, None] * steps
    form = make_form(shape, (1.0, ratio), np.linalg.inv(np.linalg.cholesky(binned @ binned.T)))

    channels = yield from reported(
        read_binned(source, factors), lambda done: Progress("Reading", 0.05 * done)
    )
    middle = pixel_radii(form)[-grid.ndim :]
    image, seen = yield from reported(
        blend(channels, middle, options.polarity), lambda _: Progress("Reading", 0.05)
    )
    del channels
    evidence = yield from reported(
        weigh(image, seen, middle, ratio**0.5, options.faintest),
        lambda _: Progress("Weighing the pixels", 0.1),
    )
    model = make_model(form, evidence.inside, evidence.wall, evidence.allowed)
    draws = yield from reported(
        sample(model, options.draws, options.chains, options.seed),
        lambda done: Progress("Counting", 0.15 + 0.75 * done),
    )
    found = yield from reported(gather(draws, form), lambda done: Progress("Summarising", 0.9 + 0.07 * done))
    chosen = yield from reported(
        choose(found, form, evidence.inside.shape), lambda done: Progress("Summarising", 0.97 + 0.03 * done)
    )

    centres = found.centres * factors + (factors - 1) / 2
    first = np.flatnonzero(chosen)
    first = first[np.lexsort(centres[first].round().T[::-1])]
    order = np.concatenate([first, np.flatnonzero(~chosen)])
    diagnostics = _diagnostics(draws)
    return Census(
        draws.counts,
        grid.to_world(centres[order]),
        (found.matrices[order] * factors) @ grid.basis,
        found.probability[order],
        chosen[order],
        shape,
        grid,
        diagnostics,
        _verdict(draws, diagnostics),
        options,
        __version__,
    )


def _checked_shape(template: Template | None, grid: Grid) -> Shape | None:
    if template is None:
        return None
    if checked_template(template).free:
        raise InputError(
            "template must be closed to be counted: not an open curve, landmarks or a trained model."
        )
    if template.ndim != grid.ndim:
        raise InputError(f"template is {template.ndim}-D, but the image is {grid.ndim}-D.")
    matrix = template.pose.matrix @ grid.metric
    matrix = matrix / abs(np.linalg.det(matrix)) ** (1 / grid.ndim)
    if template.shape.round and np.allclose(matrix @ matrix.T, np.eye(grid.ndim)):
        return None
    return Shape(template.shape.vertices @ matrix, template.cells)


def _checked_radii(radii: Any, grid: Grid) -> tuple[float, float]:
    given: Array = finite_array(radii, "radii")
    if given.shape != (2,) or not 0 < given[0] <= given[1]:
        raise InputError(f"radii must be (least, most), both above zero and in that order; got {radii!r}.")
    least, most = given.tolist()
    pixel, span = np.sort(grid.spacing)[1], (grid.spacing * grid.shape).max()
    if least < pixel * (1 - 1e-9):
        raise InputError(
            f"radii: the least, {least:g}, is under one pixel ({pixel:g}). Radii are in {grid.unit}s."
        )
    if 2 * most > span:
        raise InputError(
            f"radii: an object of radius {most:g} is larger than the image, which spans {span:g}."
        )
    if least > _MOST_FLATNESS * (thinnest := (grid.spacing * grid.shape).min()):
        raise InputError(
            f"radii: the least is {least:g}, but the image is only {thinnest:g} thick. Check that its "
            "spacing has one unit on every axis."
        )
    if most > MOST_RATIO * least * (1 + 1e-9):
        raise InputError(
            f"radii: the most may be up to {MOST_RATIO} times the least; got {radii!r}. "
            "Search for small and large objects separately."
        )
    return least, most


def _diagnostics(draws: Draws) -> Diagnostics:
    if np.ptp(draws.counts) == 0:  # the count is certain, which R-hat would take for a stuck chain
        return Diagnostics({"count": 1.0}, {"count": float(draws.counts.size)}, draws.acceptance)
    return diagnose({"count": draws.counts.astype(float)}, draws.acceptance)


def _verdict(draws: Draws, diagnostics: Diagnostics) -> Verdict:
    means = draws.counts.mean(1)
    if diagnostics.max_rhat > MOST_RHAT and np.ptp(means) > max(1, 0.05 * means.mean()):
        return Verdict(
            (
                f"The chains disagree on the count ({means.min():.0f} to {means.max():.0f}); "
                "take more draws, or check the range of radii.",
            )
        )
    return Verdict()

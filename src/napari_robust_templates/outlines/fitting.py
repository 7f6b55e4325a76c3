"""`fit_template`: from the user's arguments to a result."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.grid import Grid
from ..core.images import axis_role, is_layer, open_image
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from ..robust.rho import Rho
from ..shapes.from_layers import template_from_layer
from ..shapes.parametric import ParametricTemplate
from ..shapes.priors import Prior
from ..shapes.template import Template, checked_template
from .cutting import beyond_cuts, cut_at_ends
from .global_fit import doubted, fit_parameters
from .likelihoods import Likelihood
from .options import FitOptions
from .problem import Problem
from .refine import Refinement
from .result import GaussianSpread, OutlineFit
from .scene import window_for
from .verdict import judge, support

MOST_PINS = 100
_KEPT_RESIDUALS = 20_000


def fit_template(
    image: Any,
    template: Any,
    spacing: Any = None,
    prior: Prior | str = FitOptions.prior,
    likelihood: Likelihood | str = FitOptions.likelihood,
    rho: Rho | str = FitOptions.rho,
    *,
    pins: Any = None,
    channel_axis: int | None = None,
    channels: Sequence[int] | int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
    psf_sigma: Any = FitOptions.psf_sigma,
    reach: float = FitOptions.reach,
) -> OutlineFit:
    """Fit `template` to the boundary near it.

    image: an array (NumPy, dask, zarr), a layer, or a list of layers that are channels of one image.
        Only the part round the template is read. NaN pixels count as missing.
    template: in physical units (index × spacing), or in a layer's world coordinates. A Shapes,
        Points, Labels or Surface layer also serves; see `template_from_layer`.
    spacing: the pixel size along each spatial axis of an array; 1 by default.
    prior, likelihood, rho: a name, or an object of `rt.priors`, `rt.likelihoods` and `rt.rho`.
    psf_sigma: the blur's standard deviation, one length or one for each axis. Estimated unless given.
    reach: how far from the template to search, in radii.
        A trained model as the prior takes the template's place, at its centre.
    pins: (k, ndim) points that the outline must pass through.
    channel_axis, channels: the axis that holds channels, and which of them to use (all by default).
    time_axis, frame: the axis that is time, and the frame to fit.
    plane: {axis: index} for any other axis to slice, as for a 2-D fit in one slice of a stack.
    """
    axes = {
        "channel_axis": channel_axis,
        "channels": channels,
        "time_axis": time_axis,
        "frame": frame,
        "plane": plane,
    }
    if hasattr(prior, "placed_like"):  # a trained model
        start = _from_layer(template, image, axes) if is_layer(template) else template
        template, prior = prior.placed_like(checked_template(start)), FitOptions.prior
    options = FitOptions(prior, likelihood, rho, psf_sigma, reach)  # type: ignore[arg-type]
    return finish(fit_steps(image, template, options, pins, spacing=spacing, **axes))


def fit_steps(
    image: Any, template: Template, options: FitOptions, pins: Any = None, **axes: Any
) -> Steps[OutlineFit]:
    """`fit_template` as a generator of progress. `axes` are its `spacing` and its arguments about axes."""
    template = checked_template(_from_layer(template, image, axes) if is_layer(template) else template)
    source = open_image(image, template.ndim, **axes)
    pins = _checked_pins(pins, template.ndim)
    if template.free:
        from .model_fitting import model_steps

        return (yield from model_steps(source, template, options, pins))
    window = window_for(source.grid, template, pins, options.reach)
    yield Progress("Reading", 0.0)
    doubts: tuple[str, ...] = ()
    if isinstance(template, ParametricTemplate):
        template, doubts = yield from fit_parameters(source.read, source.grid, template, options, pins)
        window = window_for(source.grid, template, pins, options.reach)
    crop = cut_at_ends(source.read(window), source.grid, window, template)
    yield Progress("Searching", 0.1)
    problem = Problem(crop, source.grid, window, template, options, pins)
    rounds = count(2)
    state = yield from reported(problem.solve(), lambda _: Progress("Refining", 1 - 0.7 ** next(rounds)))
    return _result(problem, state, source.grid, crop, window, template, pins, doubts)


def _from_layer(layer: Any, image: Any, axes: dict[str, Any]) -> Template:
    """The layer's object in the image's units, on the frame and plane that are being fitted."""
    like = image[0] if isinstance(image, list | tuple) and image else image
    like, plane = like if is_layer(like) else None, dict(axes.get("plane") or {})
    time_axis = axis_role(like, "time_axis") if axes.get("time_axis") is None else axes["time_axis"]
    if time_axis is not None and axes.get("frame") is not None:
        plane[time_axis] = axes["frame"]
    return template_from_layer(layer, like=like, plane=plane)


def _checked_pins(pins: Any, ndim: int) -> Array:
    points = finite_array([] if pins is None else pins, "pins")
    if not points.size:
        return np.zeros((0, ndim))
    if points.ndim not in (1, 2) or points.shape[-1] != ndim or points.size > MOST_PINS * ndim:
        raise InputError(
            f"pins must be up to {MOST_PINS} points with {ndim} coordinates; got shape {points.shape}."
        )
    return points.reshape(-1, ndim)


def _result(
    problem: Problem,
    state: Refinement,
    grid: Grid,
    crop: Array,
    window: tuple[slice, ...],
    template: Template,
    pins: Array,
    doubts: tuple[str, ...],
) -> OutlineFit:
    scene, lattice, ndim = problem.scene, problem.lattice, grid.ndim
    residuals = np.concatenate([term.residuals for term in state.terms])
    blur = np.array([term.blur[-ndim:] for term in state.terms]) * scene.unit
    root, seen = np.vstack([state.solution.root[-state.size :, -state.size :], state.offset]), support(state)
    vertices = scene.to_world(state.placement.outline(state.coefficients))
    verdict = judge(state, seen, problem.start, ~beyond_cuts(vertices[lattice.hubs], template))
    if isinstance(template, ParametricTemplate):
        verdict = doubted(verdict, doubts, template, problem, state)
    fit = OutlineFit(
        vertices=vertices,
        cells=lattice.cells,
        verdict=verdict,
        weights=(state.weights * state.informed)[lattice.patch],
        residuals=residuals[:: len(residuals) // _KEPT_RESIDUALS + 1].astype(np.float32),
        likelihood=tuple(term.description for term in state.terms),
        psf_sigma=np.where(np.isinf(blur), np.nan, blur),
        deviation=float(problem.spectra.amplitudes[state.spectrum]),
        supported=seen.share,
        spread=GaussianSpread(state.placement.fibres[:, -ndim:] @ scene.to_world_matrix, lattice.basis, root),
        template=template,
        options=problem.options,
        pins=pins,
        grid=grid,
        crop=crop,
        corner=np.array([part.start for part in window]),
        version=__version__,
    )
    vars(fit)["solved"] = problem, state
    return fit

"""Fit a template whose vertices move freely: a trained model, an open curve or a set of landmarks."""

from collections.abc import Generator
from dataclasses import replace
from itertools import count, product
from typing import Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.running import Progress, Steps, reported
from ..core.units import length_ratio
from ..shapes.meshing import path_length
from ..shapes.template import Pose, Template
from ..shapes.unclosed import LandmarkSet, OpenCurve
from ..trained.curve_finding import find_curve
from ..trained.edge_finding import find_on_edges
from ..trained.features import Feature
from ..trained.figure import Figure
from ..trained.finding import find
from ..trained.found import Found
from ..trained.model import ModelTemplate
from ..trained.picture import Picture, read_picture
from ..trained.procrustes import rms_radius
from ..trained.solver import PosePrior
from ..trained.spot_finding import find_spots
from .likelihoods import Auto, Levels, Likelihood
from .model_fit import ModelFit
from .options import FitOptions

_SET_POSE = (0.5, 0.15, 0.25)  # the spreads of a landmark set's shift, log size and turn
_SLIDING_ROOM = 5  # with it, a free end can move by about twice the curve's length
_LEAST_LENGTH = 8  # pixels

Search = Generator[None, None, Found]


def model_steps(source: ImageSource, template: Template, options: FitOptions, pins: Array) -> Steps[ModelFit]:
    grid, reach = source.grid, options.reach / FitOptions.reach
    _check_options(template, options, pins)
    pose, points = _placed(template, grid)
    yield Progress("Reading", 0.0)
    slides = isinstance(template, OpenCurve) and "free" in template.ends
    picture, crop, corner = read_picture(source, pose, points, reach * (_SLIDING_ROOM if slides else 1))
    yield Progress("Searching", 0.1)
    true_pins = pins @ grid.metric
    labels: tuple[int, ...] = (1,)
    if isinstance(template, OpenCurve):
        search = _curve(picture, template, pose(points), options, true_pins, reach)
    elif isinstance(template, LandmarkSet):
        figure = Figure(points, template.cells, np.zeros(len(points), int), False, True)
        sought = _sought(options.likelihood, figure, picture)
        search = find_spots(
            picture, sought, figure, None, [PosePrior(pose, *_SET_POSE)], true_pins, options.rho, reach
        )
    else:
        assert isinstance(template, ModelTemplate)
        search, labels = _model(picture, template, pose, options, true_pins, reach), template.model.labels
    rounds = count(1)
    found = yield from on_one_blas_thread(
        reported(search, lambda _: Progress("Refining", 1 - 0.9 ** next(rounds)))
    )
    fit = ModelFit.of(
        found.located, found.reasons, found.description, options, pins, grid, crop, corner, labels
    )
    own: dict[str, Any] = {"psf_sigma": np.full((1, grid.ndim), found.width)}
    if not isinstance(template, ModelTemplate):
        own["template"] = template
    return replace(fit, **own)


def _check_options(template: Template, options: FitOptions, pins: Array) -> None:
    likelihood = options.likelihood
    if options.psf_sigma is not None:
        raise InputError(
            "psf_sigma does not apply to open curves, landmarks or trained models: "
            "the width of their edges, lines and spots is always estimated."
        )
    if not isinstance(likelihood, Auto | Levels):
        raise InputError(
            "likelihood must be 'auto', 'levels' or 'ridge' for open curves, landmarks and trained "
            f"models; got {likelihood.name!r}."
        )
    if isinstance(likelihood, Levels) and not (likelihood.local_levels and likelihood.signal_noise):
        raise InputError(
            "likelihood: local_levels and signal_noise can be turned off only for a plain outline."
        )
    if isinstance(template, OpenCurve):
        return
    if options.prior != FitOptions.prior:
        raise InputError(
            "prior: a trained model brings its own; choose it in train_model."
            if isinstance(template, ModelTemplate)
            else "prior does not apply to landmarks: they bend as a thin plate, by an estimated amount."
        )
    if len(pins) > len(template.vertices):
        raise InputError(f"pins: there are {len(pins)}, but only {len(template.vertices)} landmarks to pin.")


def _placed(template: Template, grid: Grid) -> tuple[Pose, Array]:
    """The pose in true lengths, and the points that it places."""
    if not isinstance(template, ModelTemplate):
        true = template.vertices @ grid.metric
        curved = isinstance(template, OpenCurve)
        centre = true.mean(0)
        size = path_length(true) / 2 if curved else rms_radius(true - centre)
        if 2 * size < _LEAST_LENGTH * grid.spacing.min():
            raise InputError(
                f"template is {2 * size / grid.spacing.min():.3g} pixels across, and at least "
                f"{_LEAST_LENGTH} are needed. Its coordinates are in physical units."
            )
        return Pose(centre, size * np.eye(grid.ndim)), (true - centre) / size
    # A template that is only put somewhere keeps the examples' true size, whatever the axes' units.
    matrix = template.pose.matrix @ grid.metric
    if template.coefficients is None:
        matrix = template.pose.matrix * length_ratio(template.model.unit, grid.unit)
    return Pose(template.centre @ grid.metric, matrix), template.shape.vertices


def _sought(likelihood: Likelihood, figure: Figure | OpenCurve, picture: Picture) -> list[Feature]:
    """Every kind of feature that the likelihood allows this shape, in every channel that varies."""
    kinds = {None: ["edge", "ridge"], False: ["edge"], True: ["ridge"]}[likelihood.ridge]
    if not len(figure.cells):
        kinds = []
    elif figure.cells.shape[1] < figure.ndim:
        if likelihood.ridge is False:
            raise InputError("likelihood: a curve in 3-D has no two sides, so it needs 'ridge' or 'auto'.")
        kinds = ["ridge"]
    if isinstance(figure, Figure) and len(np.unique(figure.cells)) < len(figure.points):
        kinds = [*kinds, "spot"]
    channels = [channel for channel in range(picture.given) if picture.channels[channel].any()]
    return [Feature(*parts) for parts in product(kinds, likelihood.signs, channels)]


def _curve(
    picture: Picture, template: OpenCurve, points: Array, options: FitOptions, pins: Array, reach: float
) -> Search:
    from scipy.spatial.distance import cdist

    if not picture.shows(points).any():
        raise InputError("template: none of the curve's points lies on a pixel that has a value.")
    if len(pins) and cdist(pins, points).min(1).max() > 1.5 * path_length(points):
        raise InputError("pins: one lies farther from the curve than the curve is long.")
    sought, free = _sought(options.likelihood, template, picture), [end == "free" for end in template.ends]
    return find_curve(picture, sought, points, free, pins, options.prior, options.rho, reach)


def _model(
    picture: Picture, template: ModelTemplate, pose: Pose, options: FitOptions, pins: Array, reach: float
) -> Search:
    model, rho = template.model, options.rho
    if model.appearance is not None and isinstance(options.likelihood, Auto):
        located, reasons = yield from find(template, pose, picture, rho, pins, reach)
        return Found(located, reasons, model.appearance.description)
    figure, shape, priors = model.figure, model.deformation, model.poses.priors(pose)
    sought = _sought(options.likelihood, figure, picture)
    if not len(figure.cells):
        return (yield from find_spots(picture, sought, figure, shape, priors, pins, rho, reach))
    given = template.coefficients
    return (yield from find_on_edges(picture, sought, figure, shape, priors, given, pins, rho, reach))

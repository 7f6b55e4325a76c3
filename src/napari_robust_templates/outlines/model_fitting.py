"""Fit a trained model to an image."""

from itertools import count

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.images import ImageSource
from ..core.running import Progress, Steps, reported
from ..shapes.template import Pose
from ..trained.finding import find
from ..trained.model import ModelTemplate
from ..trained.picture import read_picture
from .model_fit import ModelFit
from .options import FitOptions

_UNNAMED = ("pixel", "unit")


def model_steps(
    source: ImageSource, template: ModelTemplate, options: FitOptions, pins: Array
) -> Steps[ModelFit]:
    model, grid = template.model, source.grid
    if options.prior != FitOptions.prior:
        raise InputError("prior: a trained model brings its own; choose it in train_model.")
    if grid.unit != model.unit and not (template.resized or {grid.unit, model.unit} & {*_UNNAMED}):
        raise InputError(
            f"image is in {grid.unit}, but the model in {model.unit}. Convert with model.template(...).moved(scale=...)."
        )
    if len(pins) > len(model.figure.points):
        raise InputError(
            f"pins: there are {len(pins)}, but only {len(model.figure.points)} landmarks to pin."
        )
    # A template that is only put somewhere keeps the examples' true size, whatever the axes' units.
    matrix = template.pose.matrix if template.coefficients is None else template.pose.matrix @ grid.metric
    pose, reach = Pose(template.centre @ grid.metric, matrix), options.reach / FitOptions.reach
    yield Progress("Reading", 0.0)
    picture, crop, corner = read_picture(source, pose, template.shape.vertices, reach)
    yield Progress("Searching", 0.1)
    rounds = count(1)
    finding = find(template, pose, picture, options.rho, pins @ grid.metric, reach)
    located, reasons = yield from on_one_blas_thread(
        reported(finding, lambda _: Progress("Refining", 1 - 0.8 ** next(rounds)))
    )
    assert model.appearance is not None
    return ModelFit.of(
        located, reasons, model.appearance.description, options, pins, grid, crop, corner, model.labels
    )

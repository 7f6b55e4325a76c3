"""Fit a trained model to points instead of an image: some of its landmarks, or an unlabelled cloud."""

from typing import Any

import numpy as np

from ..core.blas import one_blas_thread
from ..core.errors import Array, InputError, check_size, claimed_shape, finite_array, float_array
from ..core.grid import Grid
from ..core.images import is_layer, layer_frame
from ..core.running import finish
from ..robust.rho import Rho
from ..shapes.template import Pose
from ..trained.clouds import fit_cloud
from ..trained.completion import completed
from ..trained.finding import general_doubts
from ..trained.located import Located
from ..trained.model import TrainedModel
from .model_fit import ModelFit
from .options import FitOptions

MOST_POINTS = 20_000_000
_GRID_SIDE = {2: 256, 3: 64}


def complete_shape(
    model: TrainedModel, landmarks: Any, error: float | None = None, *, mirrored: bool = False
) -> ModelFit:
    """The whole shape, from `landmarks` whose unknown rows are NaN.

    error: the standard deviation of the known landmarks, to smooth them; by default they stay put.
    """
    figure, landmarks = _checked(model).figure, float_array(landmarks, "landmarks")
    with one_blas_thread():
        located = completed(figure, model.deformation, model.poses, landmarks, error, mirrored)
    seen, reasons = located.sightings, []
    # Were the model right, the squared coefficients would add up to no more than the coordinates given.
    if (
        located.coefficients @ located.coefficients > 6 * len(seen.gaps) + 10
        or abs(seen.gaps / seen.spreads).max() > 30
    ):
        reasons.append(
            "The known landmarks are unlike those of the examples; check their order, and for a mirror image."
        )
    if len(seen.gaps) <= model.ndim * (model.ndim - 1) and model.poses.turn > 1:
        reasons.append("So few landmarks leave the shape's orientation open; give more.")
    return _result(model, located, tuple(reasons), "known landmarks", FitOptions())


def fit_points(model: TrainedModel, points: Any, rho: Rho | str = FitOptions.rho) -> ModelFit:
    """Fit the model to (n, ndim) unlabelled points on the structure, or to a Points layer."""
    options, ndim = FitOptions(rho=rho), _checked(model).ndim  # type: ignore[arg-type]
    if is_layer(points):
        basis, origin = layer_frame(points)
        points = points.data @ basis + origin
    check_size(claimed_shape(points)[:1], MOST_POINTS, "points", "points")
    cloud = finite_array(points, "points")
    if cloud.ndim != 2 or cloud.shape[1] != ndim or len(cloud) <= ndim or not np.ptp(cloud, axis=0).any():
        raise InputError(
            f"points must be (n, {ndim}), at least {ndim + 1} different ones; got shape {cloud.shape}."
        )
    pose = Pose(np.median(cloud, 0), model.poses.size * np.eye(ndim))
    priors = [prior._replace(shift=2.0) for prior in model.poses.priors(pose)]
    with one_blas_thread():
        located, reasons = finish(
            fit_cloud(model.figure, model.deformation, model.alignment.kept, priors, cloud, options.rho)
        )
    return _result(model, located, reasons + general_doubts(located, 1.0), "point cloud", options)


def _checked(model: Any) -> TrainedModel:
    if not isinstance(model, TrainedModel):
        raise InputError(
            f"model must come from train_model; got {type(model).__name__}. The model comes first."
        )
    return model


def _result(
    model: TrainedModel, located: Located, reasons: tuple[str, ...], description: str, options: FitOptions
) -> ModelFit:
    """With no image, masks and maps lie on a plain grid round the shape."""
    ndim, margin = model.ndim, located.size * (0.1 + min(4 * located.spreads.max(), 1))
    low, high = located.vertices.min(0) - margin, located.vertices.max(0) + margin
    step = (high - low).max() / _GRID_SIDE[ndim]
    shape = tuple(int(side) + 2 for side in (high - low) / step)
    grid = Grid(shape, step * np.eye(ndim), low, np.eye(ndim), model.unit, tuple(range(ndim)), (None,) * ndim)
    nothing: Array = np.zeros((0, *shape), np.uint8)
    return ModelFit.of(
        located,
        reasons,
        description,
        options,
        np.zeros((0, ndim)),
        grid,
        nothing,
        np.zeros(ndim, int),
        model.labels,
    )

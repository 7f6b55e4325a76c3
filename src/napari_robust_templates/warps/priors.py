"""Priors on warps. Each is a family of warps that learns its own smoothness, so none has a weight to tune."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.options import Choice
from .flow_model import FlowModel
from .linear import AffineWarp
from .linear_models import AffineModel, RotationModel
from .plate_model import PlateModel
from .regression import WarpModel
from .spline_model import SplineModel


@dataclass(frozen=True)
class WarpPrior(Choice, ABC):
    """Base of the priors on warps."""

    def model(self, points: Array, pose: AffineWarp) -> WarpModel:
        """This family over (n, ndim) source points, which `pose` takes roughly to their destinations."""
        points = finite_array(points, "points")
        if points.shape[1:] != (pose.ndim,):
            raise InputError(f"points must be (n, {pose.ndim}), as the pose is; got shape {points.shape}.")
        if not (points != points[:1]).any():
            raise InputError("points must hold at least two distinct points.")
        if np.linalg.matrix_rank(pose.matrix) < pose.ndim:
            raise InputError("pose must be invertible; its matrix is singular.")
        return self._model(points, pose)

    @abstractmethod
    def _model(self, points: Array, pose: AffineWarp) -> WarpModel: ...


@dataclass(frozen=True)
class BSpline(WarpPrior):
    """A smooth distortion, with its own range along each axis."""

    name = "bspline"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return SplineModel(points, pose)


@dataclass(frozen=True)
class Rigid(WarpPrior):
    """A turn and a shift."""

    name = "rigid"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return RotationModel(points, pose, scaled=False)


@dataclass(frozen=True)
class Similarity(WarpPrior):
    """A turn, a shift and a change of size."""

    name = "similarity"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return RotationModel(points, pose, scaled=True)


@dataclass(frozen=True)
class Affine(WarpPrior):
    """Any map that keeps straight lines straight and parallel ones parallel."""

    name = "affine"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return AffineModel(points, pose)


@dataclass(frozen=True)
class ThinPlate(WarpPrior):
    """The distortion that bends least."""

    name = "thin_plate"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return PlateModel(points, pose, clamped=False)


@dataclass(frozen=True)
class ClampedPlate(WarpPrior):
    """The distortion that bends least, and dies away outside a ball round the points."""

    name = "clamped_plate"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return PlateModel(points, pose, clamped=True)


@dataclass(frozen=True)
class Fluid(WarpPrior):
    """A smooth flow, which never folds however large the distortion."""

    name = "fluid"

    def _model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return FlowModel(points, pose)

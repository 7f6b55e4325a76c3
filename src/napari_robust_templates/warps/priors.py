"""Priors on warps. Each is a family of warps that learns its own smoothness, so none has a weight to tune."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..core.errors import Array
from ..core.options import Choice
from .linear import AffineWarp
from .regression import WarpModel
from .spline_model import SplineModel


@dataclass(frozen=True)
class WarpPrior(Choice, ABC):
    """Base of the priors on warps."""

    @abstractmethod
    def model(self, points: Array, pose: AffineWarp) -> WarpModel:
        """This family over (n, ndim) source points, which `pose` takes roughly to their destinations."""


@dataclass(frozen=True)
class BSpline(WarpPrior):
    """A smooth distortion, with its own range along each axis."""

    name = "bspline"

    def model(self, points: Array, pose: AffineWarp) -> WarpModel:
        return SplineModel(points, pose)

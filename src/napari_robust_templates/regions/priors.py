"""What a boundary costs. Each prior is a field of Wulff ellipsoids."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.errors import Array
from ..core.options import Choice, option
from .orientation import Tensors


@dataclass(frozen=True)
class RegionPrior(Choice, ABC):
    """Base of the priors. A boundary with the unit normal n costs ‖A n‖."""

    steered: ClassVar[bool] = False  # whether faint evidence is also pooled along the orientation
    weight: float = option(
        1.0, "Times the weight that follows from the noise. More gives smoother regions.", between=(0.01, 100)
    )

    @abstractmethod
    def shapes(self, tensors: Tensors, edges: Array) -> Array:
        """A, as (ndim, ndim, z, y, x) on the tensors' grid. `edges` are slopes, with 1 for a typical edge."""


def _balls(tensors: Tensors, radii: Array) -> Array:
    return np.asarray(np.eye(len(tensors.values), dtype=np.float32)[..., None, None, None] * radii)


@dataclass(frozen=True)
class Anisotropic(RegionPrior):
    """Cheap along the local orientation and dear across it, as far as the image is coherent."""

    name = "anisotropic"
    steered = True
    ratio: float = option(
        30.0, "How many times dearer, where the image is fully coherent.", between=(1.01, 1000)
    )

    def shapes(self, tensors: Tensors, edges: Array) -> Array:
        ndim = len(tensors.values)
        matrices = tensors.matrices + np.eye(ndim, dtype=np.float32) / np.float32(self.ratio - 1)
        shapes = np.linalg.inv(matrices) * np.linalg.det(matrices)[..., None, None] ** (1 / ndim)
        return np.moveaxis(shapes, (-2, -1), (0, 1))


@dataclass(frozen=True)
class Length(RegionPrior):
    """The boundary's length or area."""

    name = "length"

    def shapes(self, tensors: Tensors, edges: Array) -> Array:
        return _balls(tensors, np.ones_like(edges))


@dataclass(frozen=True)
class Geodesic(RegionPrior):
    """Its length, which costs less where the image has an edge."""

    name = "geodesic"

    def shapes(self, tensors: Tensors, edges: Array) -> Array:
        return _balls(tensors, 2 / (1 + 3 * edges**2))

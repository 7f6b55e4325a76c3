"""One phase of a result, and how well the image fixes each of its objects."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .geometry import Steering, lateral_blur
from .photometry import Evidence
from .picture import Picture
from .territories import nearest, signed_distance, sums_over

HEIGHT_SPREAD = 0.7  # the prior's, of an object's log height


@dataclass(frozen=True, eq=False)
class Layer(Stored):
    """Where this phase or a brighter one lies. Images are (z, y, x)."""

    membership: Array
    labels: Array
    amplitude: Array  # its step above the phase below
    steering: Steering

    @cached_property
    def count(self) -> int:
        return int(self.labels.max())

    @cached_property
    def owners(self) -> Array:
        return nearest(self.labels)[0]

    @cached_property
    def distances(self) -> Array:
        return signed_distance(self.labels > 0)

    @property
    def light(self) -> Array:
        return np.asarray(self.amplitude * (self.labels > 0))

    def cover(self, outwards: float | Array = 0.0) -> Array:
        """The share of each pixel that is inside, with the boundary moved by so many pixels."""
        return np.asarray((np.float32(0.5) + outwards - self.distances).clip(0, 1), np.float32)

    def sums(self, first: Array, second: Array) -> Array:
        return sums_over(self.owners, self.count, first, second)


class Doubts(NamedTuple):
    """In pixels. An object's boundary moves as a whole, and each stretch of it on its own."""

    blur: float
    spread: float  # the prior's, of either move
    stretch: Array  # a stretch's length along each axis
    roots: Array  # (objects, 2, 2) Cholesky factors of the covariance of the whole move and the log height
    local: Array  # the standard deviation of each object's stretches
    boundary: Array  # each object's pixels for each pixel that its boundary moves


def doubts_of(layer: Layer, evidence: Evidence, picture: Picture) -> Doubts:
    """From the Fisher information."""
    blur, rim = lateral_blur(evidence, picture), (layer.cover(1) - layer.cover(-1)) / 2
    spread, length = 1 + blur / 2, max(3 * blur, 2 * layer.steering.scale)
    stretch = np.where(np.greater(rim.shape, 1), np.maximum(np.rint(length / picture.steps), 2), 1).astype(
        np.int64
    )
    moved, raised = evidence.psf.seen(layer.amplitude * rim), evidence.psf.seen(layer.light)
    weighted, boundary = moved * evidence.weights, np.maximum(layer.sums(rim, picture.seen | True), 1)
    move, both, height = (
        layer.sums(weighted, moved),
        layer.sums(weighted, raised),
        layer.sums(raised * evidence.weights, raised),
    )
    information = np.array([[move + spread**-2, both], [both, height + HEIGHT_SPREAD**-2]]).transpose(2, 0, 1)
    pixels = np.minimum(0.67 * stretch.prod() ** (1 - 1 / picture.ndim), boundary)
    local = (move * pixels / boundary + spread**-2) ** -0.5
    return Doubts(
        float(evidence.psf.widths[-picture.ndim :].mean()),
        spread,
        stretch,
        np.linalg.cholesky(np.linalg.inv(information)),
        local,
        boundary,
    )

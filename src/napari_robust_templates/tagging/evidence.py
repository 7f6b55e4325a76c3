"""What the tags say of each quad's place and life."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .modes import Sites

TURN = 2 * np.pi


@dataclass(frozen=True, eq=False)
class Evidence(Stored):
    """A live quad's log odds, against a dead one, are Σ sharpness · cos 2π(error) - price.

    There is an error for each family of tags, in cells. The cosine cannot tell errors that differ by whole
    tags: those two whole numbers are the quad's label. Arrays end in (quads, frames).
    """

    about: Array  # (2, ...) the displacements at which the images were read
    misses: Array  # (2, ...) the errors there
    inverses: Array  # (2, 2, ...) of the motion's Jacobian
    sharpness: Array  # (2, ...)
    price: Array

    def errors(self, moves: Array) -> Array:
        return np.asarray(self.misses + (self.inverses * (moves - self.about)[..., None, :, :, :]).sum(-3))

    def log_odds(self, errors: Array) -> Array:
        # The half angle keeps its digits in single precision, whose sine is several times faster.
        halves = np.sin(np.pi * errors, dtype=np.float32)
        return np.asarray(self.sharpness.sum(0) - self.price - 2 * (self.sharpness * halves**2).sum(-3))

    def sites(self, precision: Array) -> Sites:
        """For Gaussian errors of this precision."""
        inverses = self.inverses
        weighted = precision[:, None] * inverses
        curvature = np.concatenate([(weighted * inverses).sum(0), (weighted[:, :1] * inverses[:, 1:]).sum(0)])
        aims = (inverses * self.about).sum(1) - self.misses
        return Sites((weighted * aims[:, None]).sum(0), curvature)

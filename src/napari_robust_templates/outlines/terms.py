"""What the solver and the sampler ask of one channel's evidence."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from .band import Outline
from .scene import Scene
from .search import Sighting

LEAST_BLUR = 0.3  # pixels; a pixel's own width blurs this much


class Usual(NamedTuple):
    """What other objects in the same image showed in one channel."""

    blur: Array  # (3,) in working units
    blur_spread: float  # of its logarithm, between objects
    noise: float  # the standard deviation on the darker side, on the scene's scale


@dataclass(frozen=True)
class Setting:
    """What a likelihood needs to make its term for one channel."""

    scene: Scene
    channel: int
    sighting: Sighting
    rho: Rho
    blur: Array | None  # (3,) in working units, if the user knows it
    usual: Usual | None = None


class Linearised(NamedTuple):
    """Each patch's cost near the current outline, in the term's local quantities. The move is the last."""

    curvature: Array  # (patches, q, q)
    gradient: Array  # (patches, q)
    misfit: Array  # (patches,) log odds that the patch shows something else


class Term(Protocol):
    """A negative log likelihood that is a sum over patches.

    Its nuisance parameters have zero-mean Gaussian priors, and reach patch i's local quantity
    owner[k] through design[i, k].
    """

    description: str
    ridge: bool
    nuisance: Array
    precision: Array
    design: Array
    owner: Array
    blur: Array  # (3,)
    residuals: Array  # standardised, as the ρ-function saw them
    moving: bool  # whether the last `update` left the nuisance parameters far from settled

    @property
    def contrast(self) -> Array:
        """How strongly each patch shows the expected edge; NaN with no data."""

    @property
    def significance(self) -> float:
        """The edge's contrast in standard errors, if the term can tell; else 0."""

    @property
    def offset_spread(self) -> float:
        """The standard deviation, in pixels, of an error common to the whole edge that no pixel shows."""

    @property
    def texture(self) -> float:
        """From 0 for an object that is flat inside to 1 for one with structure of its own."""

    @property
    def roughness(self) -> float:
        """What the model leaves unexplained, noise apart, as a share of the edge's contrast."""

    def linearise(self, outline: Outline, weights: Array, variances: Array) -> Linearised:
        """Also re-estimates the noise, from the patches that `weights` keeps. `variances` are the moves'."""

    def update(self, nuisance: Array, variance: Array) -> None:
        """Take new nuisance parameters, and learn their priors' scales."""

    def evaluate(self, changes: Array) -> tuple[Array, Array]:
        """Costs and gradients for (batch, patches, q) changes since the last `linearise`."""


class NoEvidence:
    """The term of an image that shows no boundary. It leaves the prior and the pins to decide."""

    description = "none (no boundary found)"
    significance = offset_spread = texture = roughness = 0.0
    moving = ridge = False

    def __init__(self, patches: int) -> None:
        self.nuisance = self.precision = self.residuals = np.zeros(0)
        self.design, self.owner = np.zeros((patches, 0)), np.zeros(0, np.int64)
        self.blur, self.contrast = np.full(3, np.inf), np.zeros(patches)

    def linearise(self, outline: Outline, weights: Array, variances: Array) -> Linearised:
        return Linearised(np.zeros((len(weights), 1, 1)), np.zeros((len(weights), 1)), np.zeros(len(weights)))

    def update(self, nuisance: Array, variance: Array) -> None:
        self.nuisance = nuisance

    def evaluate(self, changes: Array) -> tuple[Array, Array]:
        return np.zeros(changes.shape[:2]), np.zeros(changes.shape)

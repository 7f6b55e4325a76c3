"""What a field's fits share, what each one starts from, and what it found. Their fields are saved."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.grid import Grid
from ..core.packing import Packed
from ..core.storage import Stored
from ..outlines.likelihoods import Likelihood
from ..outlines.options import FitOptions
from ..shapes.template import Pose
from .blobs import Blob, Box, box_at

UNFITTED = "It could not be fitted, so it stays where it was put: "


@dataclass(frozen=True, eq=False)
class Pooled(Stored):
    """What a sample of the objects showed. Arrays have a row for each fitted channel, NaN where unknown."""

    likelihood: Likelihood
    psf_sigma: Array  # (channels, ndim)
    psf_spread: Array  # of its logarithm, between objects
    noise: Array  # the standard deviation on an edge's darker side
    spectra: Array = field(repr=False)  # the log prior of each of the prior's spectra; empty if unknown
    deviation: float  # the typical departure from the start, in radii


@dataclass(frozen=True, eq=False)
class Setup(Stored):
    grid: Grid
    options: FitOptions
    fitted_channels: tuple[int, ...]
    measured_channels: int  # the first so many; a map of changed pixels may follow them
    pooled: Pooled

    @property
    def tissue(self) -> bool:
        """Whether the objects have walls, which they may share."""
        return self.pooled.likelihood.ridge is True and len(self.pooled.likelihood.signs) == 1


@dataclass(frozen=True, eq=False)
class Task:
    """All that one fit depends on, the pixels and the setup aside."""

    id: int
    piece: int  # a label in pieces that lie apart has a fit for each
    frame: int
    start: Array  # a mask, which gives the shape
    start_corner: Array
    posed: Array  # (1 + ndim, ndim) the centre and the matrix of the ellipse that the shape is put on
    expected: float  # the radius that the label or the earlier frames led one to expect
    flooded: bool  # whether the mask is a cell's basin in a tissue
    window: Array  # (2, ndim) the first pixel and the shape
    taken: Array  # the other objects within the window, as packed bits; empty if there are none
    pins: Array

    @property
    def as_fields(self) -> dict[str, Any]:
        return {own.name: getattr(self, own.name) for own in fields(Task)}

    @property
    def key(self) -> tuple[int, int, int]:
        return self.id, self.frame, self.piece

    @property
    def pose(self) -> Pose:
        return Pose(self.posed[0], self.posed[1:])

    @property
    def blob(self) -> Blob:
        return Blob(self.start, self.start_corner)

    @property
    def box(self) -> Box:
        return box_at(self.window[0], self.window[1].tolist())

    @property
    def others(self) -> Array | None:
        if not len(self.taken):
            return None
        return np.unpackbits(self.taken, count=int(self.window[1].prod())).reshape(self.window[1]).view(bool)


@dataclass(frozen=True, eq=False)
class Fitted(Task):
    """One outline, before it is smoothed in time or pushed back from its neighbours."""

    vertices: Array
    cells: Array
    uncertainty: Array  # each vertex's standard deviation
    reasons: tuple[str, ...]
    found: bool
    bridged: bool  # not seen in this frame: the outline is another frame's
    supported: float
    roughness: float
    contrast: float  # in the clearest channel's units
    estimate: Array  # the measures, in the order of `measuring.Layout`
    deviations: Array  # (draws, measures) from the estimate
    common: Array  # what one standard deviation of the error that all edges share adds to each measure
    probability: Array  # 0 to 255 over the window, once sampled; else empty
    envelope: Array  # (2, n, ndim) offsets to the inner and outer limits of the 95% region, once sampled
    rhat: float
    ess: float

    @property
    def failure(self) -> str:
        """What stopped the fit from being tried, if anything did."""
        failed = self.reasons and self.reasons[0].startswith(UNFITTED)
        return self.reasons[0].removeprefix(UNFITTED) if failed else ""

    @property
    def sampled(self) -> bool:
        return bool(self.envelope.size)


@dataclass(frozen=True)
class Event(Stored):
    frame: int
    kind: str  # "division", "disappearance", "left the image", "appearance" or "blank"
    id: int  # 0 for a blank frame
    daughters: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Edit(Stored):
    """A call of `pin`, `refit` or `reject`, and the fits that it replaced."""

    verb: str
    arguments: dict[str, Any]
    before: Packed

    def __repr__(self) -> str:
        return f"{self.verb}({', '.join(f'{name}={value!r}' for name, value in self.arguments.items())})"

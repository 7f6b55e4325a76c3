"""The kinds of bend. Each step is taken within a family's shapes, and is added up on the lattice."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.options import Choice, option
from ..core.pixels import offsets_within
from ..warps.plates import green_matrix
from .lattice import Lattice

_RADII = (2.0, 8.0)  # of a plate, in the lattice's steps


class Shapes(NamedTuple):
    """The columns of a sparse matrix, whose rows are the lattice's nodes."""

    starts: Array
    nodes: Array
    heights: Array


EVERY_NODE = Shapes(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True)
class Family(Choice, ABC):
    """Base of the priors on a group's warps."""

    bends: ClassVar[bool] = True
    stiffness: float = option(
        1.0, "Times the usual charge for a bend. More gives smoother warps.", between=(0.01, 1000)
    )

    @abstractmethod
    def shapes(self, lattice: Lattice, rng: np.random.Generator) -> Shapes:
        """Those of one step."""


@dataclass(frozen=True)
class BSplines(Family):
    """Cubic B-splines, all at once."""

    name = "bspline"

    def shapes(self, lattice: Lattice, rng: np.random.Generator) -> Shapes:
        return EVERY_NODE


@dataclass(frozen=True)
class AffineOnly(BSplines):
    """No bend at all."""

    name = "affine"
    bends = False


@dataclass(frozen=True)
class SinglePoint(Family):
    """Clamped-plate splines on balls of random place and size, each moved by one knot at its middle."""

    name = "single_point"

    def knots(self, ndim: int, rng: np.random.Generator) -> Array:
        return np.zeros((1, ndim))

    def shapes(self, lattice: Lattice, rng: np.random.Generator) -> Shapes:
        """About as many balls as would cover the frame."""
        ndim, shape, steps = lattice.ndim, np.array(lattice.shape), np.array(lattice.steps)
        radius = steps[-ndim:].min() * np.exp(rng.uniform(*np.log(_RADII)))
        reach = (radius / steps).astype(int) * (shape > 1)
        offsets = offsets_within(reach)
        heights = green_matrix((offsets * steps)[:, -ndim:] / radius, self.knots(ndim, rng), clamped=True)
        inside = heights[:, 0] != 0
        offsets, heights = offsets[inside], heights[inside] / abs(heights).max(0)
        places = rng.integers(0, shape, (-(-shape.prod() // len(offsets)), 1, 3)) + offsets
        known = ((places >= 0) & (places < shape)).all(-1)
        known = np.broadcast_to(known[:, None], (len(places), *heights.T.shape))
        nodes = np.ravel_multi_index(tuple(np.moveaxis(places, -1, 0)), lattice.shape, mode="clip")
        starts = np.append(0, known.sum(-1).cumsum())
        nodes, heights = (
            np.broadcast_to(values, known.shape)[known] for values in (nodes[:, None], heights.T)
        )
        return Shapes(starts, nodes, heights.astype(np.float32))


@dataclass(frozen=True)
class MultiPoint(SinglePoint):
    """The same, with several knots at random places in each ball."""

    name = "multi_point"

    def knots(self, ndim: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (3 * ndim, ndim)) * 0.8 / ndim**0.5

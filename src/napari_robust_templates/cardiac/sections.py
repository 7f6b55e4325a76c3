"""Both walls in every plane, and how much of each plane belongs to the ventricle."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.storage import Stored
from .rings import RAYS

# A plane's state. The numbers are saved.
OUTSIDE, FOUND, BLANK, LOST, REJECTED, VALVE = range(6)


@dataclass(frozen=True, eq=False)
class VentricleSections(Stored):
    """Arrays begin (frames, slices). Lengths are flat, and an axis of 2 is the inner and the outer wall."""

    centres: Array  # (..., 2)
    radii: Array  # (..., 2, rays)
    errors: Array  # (..., 2) the standard deviation of each mean radius, from that plane alone
    dents: Array  # the area of the cavity that is muscle
    shares: Array  # of the slice's thickness, that is ventricle
    states: Array
    towards_apex: int  # +1 if the apex is at the higher slice numbers, else -1

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> VentricleSections:
        arrays = (np.zeros((*shape, *rest)) for rest in ((2,), (2, RAYS), (2,), (), ()))
        centres, radii, errors, dents, shares = arrays
        return cls(centres, radii, errors, dents, shares, np.zeros(shape, np.uint8), 1)

    @property
    def areas(self) -> Array:
        """(frames, slices, 2) within each wall."""
        return np.asarray(np.pi * (self.radii**2).mean(-1))

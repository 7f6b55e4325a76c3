"""The shapes that a boundary's profile is made of, tabulated against t = distance / blur (outwards).

A table has four shapes and then their four derivatives. The first shape is the edge itself, the
second the outside level.
"""

import math
from functools import cache

import numpy as np

from ..core.errors import Array
from .pixel_kernels import PROFILE_REACH, PROFILE_STEPS

_T = np.linspace(-PROFILE_REACH, PROFILE_REACH, 2 * PROFILE_REACH * PROFILE_STEPS + 1)
_BUMP = np.exp(-(_T**2) / 2)
_DENSITY = _BUMP / math.sqrt(2 * math.pi)
_INSIDE = np.array([math.erfc(t / math.sqrt(2)) / 2 for t in _T])
_ONE, _ZERO = np.ones(len(_T)), np.zeros(len(_T))


@cache
def step_profile() -> Array:
    """A blurred step; the outside level; a taper inside; and a slope outside.

    The taper grows as the root of the depth, as the thickness of a rounded body does at its rim.
    """
    depths = np.arange(0.025, 2 * PROFILE_REACH, 0.05)
    blur = np.exp(-0.5 * (_T[:, None] + depths) ** 2) * (0.05 / math.sqrt(2 * math.pi))
    taper, slope = blur @ np.sqrt(depths / 3), (_DENSITY + _T * (1 - _INSIDE)) / 3
    derivatives = [-_DENSITY, _ZERO, np.gradient(taper, _T), (1 - _INSIDE) / 3]
    return np.column_stack([_INSIDE, _ONE, taper, slope, *derivatives])


@cache
def ridge_profile() -> Array:
    """A Gaussian ridge; the outside level; a step between the two sides; and wider tails."""
    wide = np.exp(-(_T**2) / 8)
    derivatives = [-_T * _BUMP, _ZERO, -_DENSITY, _T * _BUMP - _T / 4 * wide]
    return np.column_stack([_BUMP, _ONE, _INSIDE, wide - _BUMP, *derivatives])

"""Maps between two frames, and the priors under which they are fitted. See docs/warps.md."""

from .base import ComposedWarp, InverseWarp, Warp
from .bspline import BSplineWarp
from .linear import AffineWarp, fit_linear
from .priors import BSpline, WarpPrior

__all__ = [
    "AffineWarp",
    "BSpline",
    "BSplineWarp",
    "ComposedWarp",
    "InverseWarp",
    "Warp",
    "WarpPrior",
    "fit_linear",
]

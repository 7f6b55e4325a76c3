"""Maps between two frames, and the priors under which they are fitted. See docs/warps.md."""

from .base import ComposedWarp, InverseWarp, Warp
from .bspline import BSplineWarp
from .flow import FlowWarp
from .landmarks import fit_warp
from .linear import AffineWarp, fit_linear
from .plates import ClampedPlateWarp, ThinPlateWarp
from .priors import Affine, BSpline, ClampedPlate, Fluid, Rigid, Similarity, ThinPlate, WarpPrior

__all__ = [
    "Affine",
    "AffineWarp",
    "BSpline",
    "BSplineWarp",
    "ClampedPlate",
    "ClampedPlateWarp",
    "ComposedWarp",
    "FlowWarp",
    "Fluid",
    "InverseWarp",
    "Rigid",
    "Similarity",
    "ThinPlate",
    "ThinPlateWarp",
    "Warp",
    "WarpPrior",
    "fit_linear",
    "fit_warp",
]

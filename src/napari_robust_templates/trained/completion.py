"""The rest of a shape from some of its landmarks."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis
from ..robust.rho import Quadratic
from ..shapes.template import Pose, size_of
from .deformation import Deformation
from .figure import Figure
from .located import Located
from .poses import Poses
from .procrustes import reflection, similarity, unposed
from .solver import PosePrior, Sightings, Solver

_EXACT = 3e-4  # sizes
_UNBOUNDED = 100.0


def completed(
    figure: Figure,
    shape: Deformation,
    poses: Poses,
    landmarks: Any,
    error: float | None = None,
    mirrored: bool = False,
) -> Located:
    """Unknown rows of `landmarks` are NaN. `error` is the known ones' standard deviation."""
    try:
        points: Array = np.ma.filled(np.ma.array(landmarks, float), np.nan)
    except (TypeError, ValueError) as cause:
        raise InputError(f"landmarks must be numbers in a regular array: {cause}") from cause
    if points.shape != figure.points.shape or np.isinf(points).any():
        raise InputError(
            f"landmarks must have the model's shape, {figure.points.shape}, with NaN for unknown ones; "
            f"got {points.shape}."
        )
    sites = np.flatnonzero(~np.isnan(points).any(1))
    if not len(sites) or (len(sites) > 1 and not np.ptp(points[sites], axis=0).any()):
        raise InputError("landmarks must hold at least one known point, and they may not all coincide.")
    matrix = poses.size * reflection(figure.ndim, mirrored)
    usual = PosePrior(
        Pose(points[sites[0]] - shape.mean[sites[0]] @ matrix, matrix), _UNBOUNDED, poses.growth, poses.turn
    )
    pose = similarity(shape.mean[sites], points[sites], mirrored) if len(sites) > 1 else usual.centre
    # Points that plainly contradict the examples' pose come from another frame or unit.
    solver = Solver(shape, usual, pose)
    if solver.prior_cost(solver.deviations)[0].sum() > 8 or (poses.turn > 1 or mirrored):
        solver = Solver(shape, PosePrior(pose, _UNBOUNDED, 0.5, 1.0))
    for loosened in (100, 10, 1, 1, 1, 1):
        size = size_of(solver.pose)
        spread = _EXACT if error is None else max(positive_per_axis(error, 1, "error")[0] / size, _EXACT)
        offsets = unposed(points[sites], solver.pose) - solver.points[sites]
        seen = Sightings.of_points(sites, offsets, max(spread, loosened * _EXACT))
        if shape.unexplained is not None:  # such a shape cannot pass through them all
            slack = np.hypot(seen.spreads, np.linalg.norm(shape.unexplained[sites], axis=2).ravel())
            seen = seen._replace(spreads=slack, tolerances=slack)
        solver.step(seen)
    return Located.of(figure, solver, seen, Quadratic())

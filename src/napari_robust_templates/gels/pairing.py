"""Match the spots of two gels."""

import numpy as np
from scipy.spatial import KDTree

from ..core.errors import Array, InputError
from ..matching.points import match_points
from ..matching.result import PointMatch
from .gel import MISSING
from .options import GelOptions
from .rough import rough_warp
from .spots import GelSpots, state_at

LEAST_SPOTS = 8
_MOST_MATCHED = 600  # the largest spots fix the warp; fainter ones seldom recur, and only slow it
_LEAST_LOG_ODDS = 30.0  # with the first warp to help them, unrelated gels reach about 20
_SNAP = 2.0  # spot widths


def pair_gels(
    source: GelSpots, target: GelSpots, pinned: Array, forbidden: Array, options: GelOptions
) -> PointMatch:
    """Landmarks are (k, 2, 2). The match's points are the largest spots, then any landmarks off them."""
    pinned, forbidden = (marks[np.isfinite(marks).all((1, 2))] for marks in (pinned, forbidden))
    marks = np.vstack([pinned, forbidden])
    points, features, rows = zip(
        *(_points(gel, marks[:, k]) for k, gel in enumerate((source, target))), strict=True
    )
    pairs = np.column_stack(rows)
    start = rough_warp(source, target, pinned)
    match = match_points(
        points[0],
        points[1],
        prior=options.prior,
        rho=options.rho,
        features=features,
        pinned=pairs[: len(pinned)],
        forbidden=pairs[len(pinned) :],
        start=start,
        seed=options.seed,
    )
    vars(match).update(unit=target.gel.grid.unit, source_unit=source.gel.grid.unit)  # arrays carry none
    return match


def related(match: PointMatch) -> bool:
    """Whether the gels share a pattern. They may, although the match's verdict doubts a part of it."""
    return match.log_odds > _LEAST_LOG_ODDS or (match.verdict.ok and len(match.extras.pinned) > 0)


def check_landmarks(spots: GelSpots, marks: Array, argument: str, name: str) -> None:
    marks = marks[np.isfinite(marks).all(1)]
    off = state_at(spots.gel, spots.gel.grid.to_index(marks).clip(-2, 2**30)) == MISSING
    if off.any():
        raise InputError(f"{argument}: {marks[off][0].tolist()} does not lie on {name}.")


def _points(spots: GelSpots, marks: Array) -> tuple[Array, Array, Array]:
    """Positions and log volumes, and each landmark's row: the spot that it is on, or a new point."""
    positions, sizes = spots.positions[:_MOST_MATCHED], np.log(spots.volumes[:_MOST_MATCHED])
    rows = KDTree(positions).query(marks)[1]
    apart = np.linalg.norm((marks - positions[rows]) / spots.widths[rows], axis=1) > _SNAP
    extra, which = np.unique(marks[apart], axis=0, return_inverse=True)
    rows[apart] = len(positions) + which.ravel()
    return np.vstack([positions, extra]), np.append(sizes, np.full(len(extra), sizes[-1]))[:, None], rows

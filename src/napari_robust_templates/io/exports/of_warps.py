"""The warps that a result holds, each with the geometry of its fixed and its moving image."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import Array, InputError, whole_index
from ...core.grid import Grid
from ..marks.frames import Frame
from .contents import Offers, Registration
from .places import SPACE, Place, in_space

_NODES_ALONG = {2: 256, 3: 64}  # of a field round points that have no image
_MARGIN = 0.1  # of their extent


def has_members(thing: Any) -> bool:
    """Whether `item` names one of its images, and not a frame."""
    return type(thing).__name__ in ("Group", "GroupPosterior", "GelMatch")


def offers(thing: Any, like: Any, moving: Any, item: Any) -> Offers:
    kinds = {kind.__name__ for kind in type(thing).__mro__}
    if kinds & {"Group", "GroupPosterior"}:
        return {"warp": lambda: _group(getattr(thing, "group", thing), moving, item)}
    if "GelMatch" in kinds:
        return {"warp": lambda: _gels(thing, like, moving, item)}
    if "Drift" in kinds:
        return {"warp": lambda: _drift(thing, like, item)}
    if "AppearanceFit" in kinds:  # its warp runs from the common frame, which is thus the moving image
        return {"warp": lambda: [_pair(thing.warp, thing.member.grid, like, moving)]}
    holder = getattr(thing, "fit", thing)
    try:
        warp = thing if "Warp" in kinds else holder.warp if "Result" in kinds else None
    except AttributeError, InputError:  # a robust fit has one only if it is of an affine map
        return {}
    if warp is None or (warp.ndim == 1 and warp is not thing):
        return {}

    def pairs() -> list[Registration]:
        if warp.ndim == 1:
            raise InputError("ITK and BigWarp have no 1-D warps.")
        if item is not None:
            raise InputError("item: there is only one warp; leave item out.")
        if "Alignment" in kinds:
            return [_pair(warp, thing.grid, like, moving)]
        if like is not None:
            return [_pair(warp, None, like, moving)]
        if "Warp" in kinds:
            raise InputError("like is needed: the fixed image, over which the warp is sampled.")
        targets = holder.target if hasattr(holder, "target") else holder.points[:, warp.ndim :]
        return [_round_points(warp, targets, holder.unit)]

    return {"warp": pairs}


def _pair(
    warp: Any, grid: Grid | None, like: Any, moving: Any, moving_grid: Grid | None = None
) -> Registration:
    """Images that are given take the place of the grids that the result holds."""
    if like is None and grid is not None:
        fixed, shape = _flat(grid), grid.shape
    else:
        fixed = Place.of_image(like)
        shape = tuple(Frame.of(like).shape[fixed.axes[name]] for name in SPACE if name in fixed.axes)
    other = (
        Place.of_image(moving) if moving is not None else fixed if moving_grid is None else _flat(moving_grid)
    )
    for name, place in (("like", fixed), ("moving", other)):
        if place.ndim != warp.ndim:
            raise InputError(f"{name} has {place.ndim} spatial dimensions, but the warp has {warp.ndim}.")
    return Registration(warp, fixed, shape, other)


def _flat(grid: Grid) -> Place:
    """The grid as an image of its own, in the world in which its warps work."""
    basis = np.eye(3)
    basis[-grid.ndim :, -grid.ndim :] = grid.basis
    return replace(Place.plain(grid.ndim, grid.unit), basis=basis, origin=in_space(grid.origin))


def _round_points(warp: Any, points: Array, unit: str) -> Registration:
    extent = np.maximum(np.ptp(points, axis=0), _MARGIN * np.ptp(points, axis=0).max())
    count, ndim = _NODES_ALONG[warp.ndim], warp.ndim
    basis, corner = np.diag((1 + 2 * _MARGIN) * extent / (count - 1)), points.min(0) - _MARGIN * extent
    place = _flat(
        Grid((count,) * ndim, basis, corner, np.eye(ndim), unit, tuple(range(ndim)), (None,) * ndim)
    )
    return Registration(warp, place, (count,) * ndim, place, imaged=False)


def _group(group: Any, moving: Any, item: Any) -> list[Registration]:
    if moving is not None and item is None:
        raise InputError("moving is one of the group's images; say which, with item.")
    numbers = range(len(group.members)) if item is None else [group.number(item)]
    return [_pair(group.inverse_warps[k], group.grid, None, moving, group.members[k].grid) for k in numbers]


def _drift(drift: Any, like: Any, item: Any) -> list[Registration]:
    warps = drift.warps if item is None else [drift.warps[whole_index(item, len(drift.warps), "item")]]
    # A plain stack does not say which of its axes is time, and has no scanner to add.
    scan = like if like is not None and Frame.of(like).to_scanner is not None else None
    return [_pair(warp, drift.grid, scan, None) for warp in warps]


def _gels(gels: Any, like: Any, moving: Any, item: Any) -> list[Registration]:
    """From each other gel to the reference, whose own grid may be binned."""
    others = [k for k in range(len(gels.names)) if k != gels.reference] if item is None else [item]
    grid = gels.detections[gels.reference].gel.grid
    pairs = [_pair(gels.match_to(gel).warp.inverted, grid, like, moving) for gel in others]
    return [replace(pair, imaged=like is not None) for pair in pairs]

"""Where a group's images and stacks lie in the viewer."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.units import length_ratio
from ..groupwise.result import Group
from ..warps import AffineWarp, Warp
from .display import LayerData, Tag, tagged
from .overlay import CHANNEL_LABELS
from .world import frame_placement

_MOST_SAMPLES, _TAIL = 2**18, 0.001


def check_drawable(grid: Grid) -> None:
    if grid.ndim < 2:
        raise InputError(
            "napari shows no 1-D images. Plot the result's arrays instead, as in plt.plot(group.aligned.T)."
        )


def grid_placement(grid: Grid) -> dict[str, Any]:
    placement = frame_placement(grid.basis, grid.origin, (grid.unit,) * grid.ndim)
    if grid.placement is not None:
        placement["axis_labels"] = tuple(grid.placement["axis_labels"][axis] for axis in grid.axes)
    return placement


def stack_placement(group: Group, grid: Grid) -> dict[str, Any]:
    """With an axis of images first. That of a stack layer is kept, so that one slider moves both."""
    first, own = group.members[0].grid, grid_placement(grid)
    step, start, unit, label = 1.0, 0.0, "pixel", "image"
    stacked = first.position == (0, *[None] * first.ndim)
    if stacked and (source := first.placement) and source["axis_labels"][0].lower() not in CHANNEL_LABELS:
        step, start, unit, label = (source[key][0] for key in ("scale", "translate", "units", "axis_labels"))
    placement = frame_placement(
        block_diag(step, grid.basis), np.r_[start, grid.origin], (unit, *own["units"])
    )
    return placement | {"axis_labels": (label, *own["axis_labels"])}


def limits_of(values: Array) -> tuple[float, float]:
    """Contrast limits that a few extreme pixels do not set."""
    some = values.ravel()[:: values.size // _MOST_SAMPLES | 1]
    some = some[np.isfinite(some)]
    low, high = np.quantile(some, [_TAIL, 1 - _TAIL]).tolist() if len(some) else (0.0, 1.0)
    return low, high if high > low else low + (abs(low) or 1)


def image_layer(
    data: Any, tag: Tag, limits: tuple[float, float], placement: dict[str, Any], colormap: Any = "gray"
) -> LayerData:
    style = {"contrast_limits": limits, "colormap": colormap, "blending": "translucent_no_depth"}
    tag = replace(tag, follows=("contrast_limits",))
    return tagged(data, "image", tag, rgb=False, **style, **placement)


@dataclass(frozen=True)
class Originals:
    """The images before registration, as one stack.

    Images that share a grid keep it. Others are centred on one that holds them all, at the mean's spacing.
    """

    group: Group

    @cached_property
    def shared(self) -> bool:
        first, *others = (member.grid for member in self.group.members)
        return all(
            (grid.shape, grid.unit) == (first.shape, first.unit)
            and np.allclose(grid.basis @ first.inverse, np.eye(first.ndim), atol=1e-6)
            and np.allclose(first.to_index(grid.origin), 0, atol=1e-3)
            for grid in others
        )

    @cached_property
    def grid(self) -> Grid:
        common, grids = self.group.grid, [member.grid for member in self.group.members]
        if self.shared:
            return grids[0]
        corners = np.array(list(product((-0.5, 0.5), repeat=common.ndim)))
        extents = [
            np.ptp((corners * x.shape) @ x.basis, axis=0) * length_ratio(x.unit, common.unit) for x in grids
        ]
        shape = np.ceil(np.max(extents, 0) / common.spacing - 1e-6).astype(int)
        origin = self.group.frame.centre - (shape - 1) / 2 * common.spacing
        return replace(common, shape=tuple(shape.tolist()), origin=origin)

    def placing(self, number: int) -> Warp:
        """From an image's own world to this stack's."""
        member, identity = self.group.members[number], np.eye(self.grid.ndim)
        if self.shared:
            return AffineWarp(identity, np.zeros(len(identity)))
        ratio = length_ratio(member.grid.unit, self.grid.unit)
        return AffineWarp(ratio * identity, self.group.frame.centre - ratio * member.centre)

    def warp(self, number: int) -> Warp:
        """From the mean's world to this stack's."""
        return self.group.warps[number].then(self.placing(number))

    def image(self, number: int) -> Array:
        member = self.group.members[number]
        if self.shared:
            return member.values
        to_world = AffineWarp(member.grid.basis.T, member.grid.origin)
        return to_world.then(self.placing(number)).resample(member.values, self.grid, fill=np.nan)

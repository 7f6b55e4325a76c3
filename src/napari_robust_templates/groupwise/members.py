"""The group's images, checked; and the frame that they are to share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, claimed_shape, finite_array
from ..core.grid import Grid
from ..core.images import axis_role, is_layer, name_of, open_image, pixels_of
from ..core.running import Progress, Steps
from ..core.storage import Stored
from ..core.units import length_ratio

MOST_IMAGES, MOST_PIXELS = 5000, 2**28  # the latter in all
_FEWEST_PIXELS = 5  # along an axis
_LEAST_SPAN = 1 / 20  # of the frame's: a smaller image would be one sample at the coarsest level
_TAIL = 0.005  # of the pixels, at each end of an image's range


@dataclass(frozen=True, eq=False)
class Member(Stored):
    name: str
    pixels: Array  # float32 and (z, y, x): 0 and 1 are near the ends of its range, and NaN is missing
    zero: float  # the image's value at 0
    unit: float  # and its change from 0 to 1
    grid: Grid
    mask: Array | None  # where it counts

    @property
    def values(self) -> Array:
        """The image itself."""
        return np.asarray(self.zero + self.unit * self.pixels).reshape(self.grid.shape)

    @property
    def counted(self) -> Array:
        return self.pixels if self.mask is None else np.where(self.mask, self.pixels, np.float32(np.nan))

    @property
    def centre(self) -> Array:
        return self.grid.to_world((np.array(self.grid.shape) - 1) / 2)


@dataclass(frozen=True, eq=False)
class Frame(Stored):
    """The common grid. Lengths within this package are in its finest pixels, from its middle."""

    grid: Grid

    @property
    def ndim(self) -> int:
        return self.grid.ndim

    @cached_property
    def shape(self) -> Array:
        return np.array((1, 1, *self.grid.shape)[-3:])

    @cached_property
    def pixel(self) -> float:
        return float(self.grid.spacing.min())

    @cached_property
    def steps(self) -> Array:
        return np.append(np.ones(3 - self.ndim), (self.grid.spacing / self.pixel).round(9))

    @cached_property
    def extents(self) -> Array:
        return np.asarray(self.shape * self.steps)

    @cached_property
    def centre(self) -> Array:
        return self.grid.to_world((np.array(self.grid.shape) - 1) / 2)

    def scale_to(self, member: Member) -> float:
        """A length here, in the member's world."""
        return self.pixel * length_ratio(self.grid.unit, member.grid.unit)


def _lifted(array: Array) -> Array:
    return array.reshape((1, 1, *array.shape)[-3:])


def read_member(image: Any, name: str, spacing: Any, mask: Any, **axes: Any) -> Member:
    """Errors begin with its name."""
    try:
        channels = (
            axes.get("channel_axis"),
            axis_role(image, "channel_axis"),
            getattr(image, "rgb", None) or None,
        )
        ndim = (
            len(pixels_of(image).shape) - any(axis is not None for axis in channels) - bool(axes.get("plane"))
        )
        if not 1 <= ndim <= 3:
            raise InputError(f"it has {ndim} spatial dimensions, and 1 to 3 are needed.")
        source = open_image(image, ndim, spacing, **axes)
        if spacing is not None:  # a spacing of 1 among others is in their unit
            source = replace(source, grid=replace(source.grid, unit="unit"))
        return _member(source, name, mask)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_newcomer(
    grid: Grid, owner: str, image: Any, name: str, spacing: Any, mask: Any, **axes: Any
) -> Member:
    """One more image for a group or a model on `grid`. An array's `spacing` is in that grid's unit."""
    member = read_member(image, name, spacing, mask, **axes)
    if spacing is not None:
        member = replace(member, grid=replace(member.grid, unit=grid.unit))
    elif member.grid.ndim == grid.ndim and grid.unit != "pixel" and not is_layer(image):
        unit, own = "" if grid.unit == "unit" else f" {grid.unit}", tuple(grid.spacing.round(6).tolist())
        raise InputError(f"spacing is needed for {name}, because {owner} has one: {own}{unit}.")
    _check_alike(grid, owner, member)
    _check_span(grid, member)
    return member


def _member(source: Any, name: str, mask: Any) -> Member:
    grid = source.grid
    if min(grid.shape) < _FEWEST_PIXELS:
        raise InputError(
            f"it needs {_FEWEST_PIXELS} pixels along each axis, but is {grid.shape}. "
            "If an axis holds channels or colours, name it with channel_axis."
        )
    if np.prod(grid.shape, dtype=float) * len(source.channels) > MOST_PIXELS:
        raise InputError(f"it has over {MOST_PIXELS:.3g} pixels; bin or crop it.")
    raw = source.read(tuple(slice(0, size) for size in grid.shape)).mean(0, dtype=float)
    raw[np.isinf(raw)] = np.nan
    if mask is not None:
        if (shape := tuple(pixels_of(mask, "its mask").shape)) != raw.shape:
            raise InputError(f"its mask is {shape}, but it is {raw.shape}.")
        mask = np.nan_to_num(np.ascontiguousarray(pixels_of(mask))) != 0
    known = raw[np.isfinite(raw) & (True if mask is None else mask)]
    if not len(known):
        raise InputError("it has no data: every pixel is NaN or masked out.")
    low, high = np.quantile(known[:: len(known) // 2**16 | 1], [_TAIL, 1 - _TAIL])
    if low == high:  # a few pixels on an even ground
        low, high = known.min(), known.max()
    if low == high:
        raise InputError(f"it is constant (every pixel is {low:g}).")
    pixels = _lifted(((raw - low) / (high - low)).astype(np.float32))
    return Member(name, pixels, float(low), float(high - low), grid, None if mask is None else _lifted(mask))


def member_steps(
    images: Any,
    spacing: Any = None,
    masks: Any = None,
    names: Any = None,
    channel_axis: int | None = None,
    channel: int | None = None,
) -> Steps[list[Member]]:
    """From a list of arrays or layers; or from one, whose first axis runs over the group."""
    if isinstance(images, str | os.PathLike) and os.path.isdir(images):
        raise InputError(
            f"images must be arrays or layers, not a path; use rt.read_group({os.fspath(images)!r})."
        )
    stacked = not isinstance(images, list | tuple)
    count = (pixels_of(images, "images").shape or (0,))[0] if stacked else len(images)
    if not 2 <= count <= MOST_IMAGES:
        only = f" {name_of(images[0], 'image 0')} is the only one." if count == 1 and not stacked else ""
        raise InputError(f"images must hold from 2 to {MOST_IMAGES:,} images; got {count}.{only}")
    parts = [images] * count if stacked else images
    arrays = [pixels_of(x, f"images[{k}]") for k, x in enumerate(parts[: 1 if stacked else None])]
    if sum(np.prod(x.shape, dtype=float) for x in arrays) > MOST_PIXELS:
        raise InputError(f"images: the group has over {MOST_PIXELS:.3g} pixels; bin or crop them.")
    if names is None:
        names = [f"image {k}" if stacked else name_of(x, f"image {k}") for k, x in enumerate(parts)]
    if is_layer(masks):
        masks = pixels_of(masks, "masks")
    for argument, given in (("names", names), ("masks", masks)):
        if given is not None and (isinstance(given, str) or claimed_shape(given)[:1] != (count,)):
            raise InputError(f"{argument} must have one entry for each of the {count} images.")
    rows = finite_array(spacing, "spacing") if spacing is not None else None
    if rows is not None and rows.ndim == 2 and len(rows) != count:
        raise InputError(
            f"spacing must be one for all, or a row for each of the {count} images; got {len(rows)}."
        )
    members = []
    for k, (image, name) in enumerate(zip(parts, names, strict=True)):
        own = rows[k] if rows is not None and rows.ndim == 2 else spacing
        axes = {"channel_axis": channel_axis, "channels": channel, "plane": {0: k} if stacked else None}
        members.append(read_member(image, str(name), own, None if masks is None else masks[k], **axes))
        _check_alike(members[0].grid, members[0].name, members[-1])
        yield Progress("Reading", 0.0)
    return members


def _check_alike(grid: Grid, name: str, member: Member) -> None:
    if member.grid.ndim != grid.ndim:
        raise InputError(f"{member.name} is {member.grid.ndim}-D, but {name} is {grid.ndim}-D.")
    if member.grid.unit != grid.unit and {"pixel", "unit"} & {member.grid.unit, grid.unit}:
        raise InputError(
            f"{member.name} {_measured(member.grid)}, but {name} {_measured(grid)}. "
            "Give every image its scale and unit, or none."
        )


def _check_span(frame: Grid, member: Member) -> None:
    own, usual = ((grid.spacing * grid.shape).max() for grid in (member.grid, frame))
    if (share := own * length_ratio(member.grid.unit, frame.unit) / usual) < _LEAST_SPAN:
        raise InputError(f"{member.name} spans only {share:.2g} of the others' size; check its spacing.")


def _measured(grid: Grid) -> str:
    usual = {"pixel": "has no scale", "unit": "has a scale with no unit"}
    return usual.get(grid.unit, f"is measured in {grid.unit}")


def common_frame(members: Sequence[Member]) -> Frame:
    """Along the world's axes, with the median spacing and extent, at the mean of the images' middles."""
    first, spacings, extents, centres = members[0].grid, [], [], []
    corners = np.array(list(product((-0.5, 0.5), repeat=first.ndim)))
    for member in members:
        ratio = length_ratio(member.grid.unit, first.unit)
        basis = ratio * member.grid.basis
        spacings.append(1 / np.linalg.norm(np.linalg.inv(basis), axis=1))
        extents.append(np.ptp((corners * member.grid.shape) @ basis, axis=0))
        centres.append(ratio * member.centre)
    spacing = np.median(spacings, 0)
    shape = np.maximum(np.rint(np.median(extents, 0) / spacing), _FEWEST_PIXELS).astype(int)
    origin, ndim = np.mean(centres, 0) - (shape - 1) / 2 * spacing, first.ndim
    axes, placement = tuple(range(ndim)), None
    if first.placement is not None:
        labels = tuple(first.placement["axis_labels"][axis] for axis in first.axes)
        placement = {
            "scale": spacing,
            "translate": origin,
            "rotate": np.eye(ndim),
            "shear": np.zeros(ndim * (ndim - 1) // 2),
            "affine": np.eye(ndim + 1),
            "units": (first.unit,) * ndim,
            "axis_labels": labels,
        }
    sides, position = tuple(shape.tolist()), (None,) * ndim
    grid = Grid(sides, np.diag(spacing), origin, np.eye(ndim), first.unit, axes, position, placement)
    for member in members:
        _check_span(grid, member)
    return Frame(grid)

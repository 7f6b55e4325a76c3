"""Templates from Shapes, Points, Labels and Surface layers, which are known by duck typing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, whole_number
from ..core.images import MOST_CROP_VALUES, axis_role, is_layer, layer_frame, unit_ratios
from . import meshing
from .template import Pose, Template, template_on_steps

Box = tuple[slice, ...]
KINDS = ("outline", "superquadric", "curve", "tube", "landmarks")
_BOX_SQUARENESS = 8.0
_SLAB_VALUES = 2**24  # how much of a Labels layer is in memory at once
_CLOSING_GAP = 0.25  # a path is closed if its ends are nearer than this share of its width


def template_from_layer(
    layer: Any,
    item: int | None = None,
    *,
    kind: str = "outline",
    ends: Any = None,
    radius: Any = None,
    like: Any = None,
    plane: Mapping[int, int] | None = None,
) -> Template:
    """One object of a layer as a template, in world coordinates.

    layer: Shapes (an ellipse, rectangle, polygon or closed path), Points (a circle or sphere whose
        diameter is the point's size), Labels or Surface.
    item: the number of the shape or point, by default the selected or else the last one; the label,
        by default the selected or else the only one; or one connected piece of a surface, by default all.
    kind: "outline"; "superquadric", from a rectangle, an ellipse or a point; "curve", or
        "tube" with its `radius`, along a path or a line, or through all the points; or "landmarks", from
        all the points, named by their feature `name` if they have one.
    ends: of a curve or a tube; see `Template.open_curve` and `Template.tube`.
    like: the image layer to be fitted. The template takes its units, and leaves out its time and
        channel axes.
    plane: {axis: index} of `like`, or else of `layer`, for axes to leave out. Labels and surfaces are
        read there.
    """
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind must be one of {', '.join(map(repr, KINDS))}; got {kind!r}.")
    if (kind == "tube") != (radius is not None):
        raise InputError("radius: a tube needs one, in the image's unit, and no other kind takes one.")
    if kind != "outline" and is_layer(layer):
        return _of_kind(layer, item, _space(layer, like, plane), kind, ends, radius)
    for attribute, build in (
        ("shape_type", _from_shapes),
        ("selected_label", _from_labels),
        ("faces", _from_surface),
        ("symbol", _from_points),
    ):
        if is_layer(layer) and hasattr(layer, attribute):
            return build(layer, item, _space(layer, like, plane))
    raise InputError(
        "template must be a Shapes, Points, Labels or Surface layer, or a Template; "
        f"got {type(layer).__name__}. The image comes first: fit_template(image, template)."
    )


@dataclass(frozen=True)
class _Space:
    """A layer's axes: world = data @ basis + origin, in `units`."""

    basis: Array
    origin: Array
    units: tuple[Any, ...]
    free: list[int]  # the axes that a template may have
    fixed: dict[int, int]  # the layer's own index along the axes that `plane` names
    channel_axis: int | None
    middle: Array  # of that plane, in the layer's coordinates
    depth: Array  # likewise, of one of the image's slices

    def in_plane(self, data: Array) -> Array:
        """Which of (..., ndim) coordinates lie in it."""
        return np.asarray((abs(data - self.middle) <= self.depth / 2)[..., list(self.fixed)].all(-1))

    def to_world(self, data: Array, axes: list[int]) -> Array:
        return np.asarray(data @ self.basis + self.origin)[..., axes]


def _space(layer: Any, like: Any, plane: Mapping[int, int] | None) -> _Space:
    image = like[0] if isinstance(like, list | tuple) and like else like
    image = image if is_layer(image) else layer
    ratios, shift = unit_ratios(layer.units, image.units), layer.ndim - image.ndim
    basis, origin = (part * ratios for part in layer_frame(layer))
    if not isinstance(plane, Mapping | None):
        raise InputError(f"plane must map axes to indices, such as {{0: 12}}; got {plane!r}.")
    index, named = np.zeros(image.ndim), set()
    for axis, value in (plane or {}).items():
        if whole_number(axis, "plane's axis", -image.ndim) >= image.ndim:
            raise InputError(f"plane's axis must be less than {image.ndim}; got {axis}.")
        index[axis] = whole_number(value, "plane's index (the number of a slice)", 0)
        named.add(axis % image.ndim + shift)
    world, shared = origin.copy(), min(layer.ndim, image.ndim)
    world[-shared:] = np.asarray(image.data_to_world(index))[-shared:]
    middle, depth = (world - origin) @ np.linalg.pinv(basis), np.ones(layer.ndim)
    depth[-shared:] = (
        np.linalg.norm(layer_frame(image)[0], axis=1)[-shared:] / np.linalg.norm(basis, axis=1)[-shared:]
    )
    time, channel = (
        None if (found := axis_role(image, role)) is None else found % image.ndim + shift
        for role in ("time_axis", "channel_axis")
    )
    free = [axis for axis in range(layer.ndim - shared, layer.ndim) if axis not in {*named, time, channel}]
    if len(free) < 2:
        raise InputError(f"plane leaves {len(free)} of the layer's axes, but a template needs 2 or 3.")
    fixed = {axis: int(np.rint(middle[axis])) for axis in named if axis >= 0}
    units = (*layer.units[: layer.ndim - shared], *image.units[-shared:])
    return _Space(basis, origin, units, free, fixed, channel, middle, depth)


def templates_in_plane(layer: Any, like: Any, plane: Mapping[int, int]) -> list[Template]:
    """One for each shape or point of the layer that lies in `plane`."""
    space = _space(layer, like, plane)
    items = [k for k, own in enumerate(layer.data) if space.in_plane(np.atleast_2d(own)[0])]
    return [template_from_layer(layer, item=item, like=like, plane=plane) for item in items]


def chosen_item(layer: Any, item: int | None = None) -> int:
    """The number of the shape or point meant: `item`, or else the selected one, or else the last."""
    count = len(layer.data)
    if not count:
        raise InputError("template: the layer is empty; draw a shape or add a point in it first.")
    if item is None:
        return int(max(getattr(layer, "selected_data", ()), default=count - 1))
    if whole_number(item, "item", -count) >= count:
        raise InputError(f"item must be less than {count}, the number in the layer; got {item}.")
    return int(item) % count


def is_open(layer: Any, item: int) -> bool:
    """Whether that shape is a line, or a path that ends far from where it began."""
    data, kind = np.asarray(layer.data[item], float), str(layer.shape_type[item])
    gap = np.linalg.norm(data[-1] - data[0])
    return kind == "line" or (kind == "path" and bool(gap > _CLOSING_GAP * np.ptp(data, axis=0).max()))


def _of_kind(layer: Any, item: int | None, space: _Space, kind: str, ends: Any, radius: Any) -> Template:
    shapes, points = hasattr(layer, "shape_type"), hasattr(layer, "symbol")
    if not (points or (shapes and kind != "landmarks")):
        needed = "Points" if kind == "landmarks" else "Shapes or Points"
        raise InputError(f"template: kind={kind!r} needs a {needed} layer.")
    if kind == "superquadric":
        return _box_from_shapes(layer, item, space) if shapes else _box_like(_from_points(layer, item, space))
    rows = _rows_in_plane(layer, space) if points else None
    data = np.asarray(layer.data[rows] if points else layer.data[_path_item(layer, item)], float)
    axes = space.free[-3:]
    if np.ptp(np.delete(data, axes, 1), axis=0).max(initial=0) > 1:
        raise InputError("template: it spans several frames or slices; fit in 3-D, or choose one with plane.")
    world = space.to_world(data, axes)
    if kind == "landmarks":
        names = layer.features["name"].to_numpy()[rows] if "name" in layer.features else None
        return Template.from_landmarks(world, names)
    given = {} if ends is None else {"ends": ends}
    return Template.tube(world, radius, **given) if kind == "tube" else Template.open_curve(world, **given)


def _rows_in_plane(layer: Any, space: _Space) -> Array:
    if not len(rows := np.flatnonzero(space.in_plane(layer.data))):
        raise InputError(f"template: the layer has no points{' in this plane' * bool(space.fixed)}.")
    return rows


def _path_item(layer: Any, item: int | None) -> int:
    item = chosen_item(layer, item)
    if (kind := str(layer.shape_type[item])) not in ("path", "line"):
        raise InputError(
            f"template: a curve or a tube needs a path or a line; shape {item}'s type is {kind}."
        )
    return item


def _box_from_shapes(layer: Any, item: int | None, space: _Space) -> Template:
    item = chosen_item(layer, item)
    if (kind := str(layer.shape_type[item])) not in ("rectangle", "ellipse"):
        raise InputError(
            f"template: a superquadric needs a rectangle or an ellipse; shape {item}'s type is {kind}."
        )
    ellipse = _inscribed(_corners(layer, item, space), f"{kind} {item}")
    return _box_like(ellipse, squareness=_BOX_SQUARENESS) if kind == "rectangle" else _box_like(ellipse)


def _box_like(ellipse: Template, **form: float) -> Template:
    """With its axes, made square to each other if a layer has sheared them."""
    radii = np.linalg.norm(ellipse.pose.matrix, axis=1)
    left, _, right = np.linalg.svd(ellipse.pose.matrix / radii[:, None])
    return Template.superquadric(ellipse.centre, radii, rotation=(left @ right).T, **form)


def _corners(layer: Any, item: int, space: _Space) -> Array:
    """Of a shape that may enclose something."""
    data, kind = np.asarray(layer.data[item], float), str(layer.shape_type[item])
    spans = np.ptp(data, axis=0)
    axes = np.flatnonzero(spans > 1e-6 * spans.max()).tolist()
    if kind == "line" or len(axes) < 2:
        raise InputError(
            f"template: shape {item} is a line, which encloses nothing; use it as a curve or a tube."
        )
    if len(axes) > 2 or not set(axes) <= set(space.free):
        raise InputError(f"template: shape {item} does not lie in the plane to be fitted.")
    return space.to_world(data, axes)


def _inscribed(corners: Array, name: str) -> Template:
    """The ellipse within a rectangle."""
    matrix = (corners[[1, 3]] - corners[0]) / 2
    if abs(np.linalg.det(matrix)) <= 1e-8 * (matrix**2).sum():
        raise InputError(f"template: {name} is flat, and encloses nothing.")
    matrix[0] *= np.sign(np.linalg.det(matrix))  # a mirrored pose would face inwards
    return replace(Template.circle((0, 0), 1), pose=Pose(corners.mean(0), matrix))


def _from_shapes(layer: Any, item: int | None, space: _Space) -> Template:
    item = chosen_item(layer, item)
    if str(layer.shape_type[item]) == "path" and is_open(layer, item):
        raise InputError(
            f"template: path {item} is open; end it where it began, or use it as a curve or a tube."
        )
    corners = _corners(layer, item, space)
    if str(layer.shape_type[item]) == "ellipse":  # stored as the corners of its bounding rectangle
        return _inscribed(corners, f"ellipse {item}")
    return Template.from_polygon(corners)


def _from_points(layer: Any, item: int | None, space: _Space) -> Template:
    item, axes = chosen_item(layer, item), space.free[-3:]
    # napari draws a point round, whatever the voxel's shape, and sizes it by the last axis's scale.
    radius = float(layer.size[item]) * abs(layer.scale[-1]) / 2
    radii = radius * unit_ratios([layer.units[-1]] * layer.ndim, space.units)[axes]
    centre = space.to_world(np.asarray(layer.data[item], float), axes)
    return (Template.ellipse if len(axes) == 2 else Template.ellipsoid)(centre, radii)


def _from_surface(layer: Any, item: int | None, space: _Space) -> Template:
    vertices, faces, axes = np.asarray(layer.vertices, float), np.asarray(layer.faces), space.free[-3:]
    first = layer.ndim - vertices.shape[1]  # earlier axes belong to the vertex values
    if len(axes) < 3 or axes[0] < first:
        raise InputError("template: a surface can be fitted only in 3-D.")
    vertices = np.pad(vertices, [(0, 0), (first, 0)])
    for axis, index in space.fixed.items():
        if axis >= first:
            faces = faces[(abs(vertices[faces, axis] - index) <= 0.5).all(1)]
    if not len(faces):
        raise InputError("template: the surface has no triangles in the frame to be fitted.")
    if np.ptp(np.delete(vertices[faces.ravel()], axes, 1), axis=0).any():
        raise InputError("template: the surface spans several frames; choose one with plane={axis: index}.")
    points = space.to_world(vertices, axes)
    if item is not None:
        pieces = meshing.split(points, faces)
        if whole_number(item, "item", 0) >= len(pieces):
            raise InputError(f"item must be less than {len(pieces)}, the surface's pieces; got {item}.")
        points, faces = pieces[item]
    return Template.from_mesh(points, faces)


def _from_labels(layer: Any, item: int | None, space: _Space) -> Template:
    levels = list(layer.data) if getattr(layer, "multiscale", False) else [layer.data]
    label = int(layer.selected_label) if item is None else whole_number(item, "item", 1)
    box = _find(levels, space.fixed, label) if label else None
    if box is None and (box := _find(levels, space.fixed, None)):
        present = np.setdiff1d(_read(levels[0], box), [0])
        if len(present) > 1 or item is not None:
            raise InputError(f"template: label {label} is not there; choose another, such as {present[0]}.")
        label = int(present[0])
    if box is None:
        raise InputError(f"template: the layer has no labels{' in this plane' * bool(space.fixed)}.")
    axes = space.free[-3:]
    others = tuple(axis for axis in range(layer.ndim) if axis not in axes)
    if any(box[axis].stop - box[axis].start > 1 for axis in others if axis != space.channel_axis):
        raise InputError(
            f"template: label {label} is in several frames; choose one with plane={{axis: index}}."
        )
    mask = (_read(levels[0], box) == label).any(others)
    steps = space.basis[np.ix_(axes, axes)]
    corner = space.to_world(np.array([part.start for part in box]), axes)
    return template_on_steps(mask, corner, steps, np.linalg.norm(steps, axis=1))


def _read(data: Any, box: Box) -> Array:
    if np.prod([float(part.stop - part.start) for part in box]) > MOST_CROP_VALUES:
        raise InputError("template: the label spreads over too large a region; give one object.")
    return np.asarray(data[box])


def _find(levels: list[Any], fixed: dict[int, int], label: int | None) -> Box | None:
    """The box round a label (or round all, for None) in the finest level, sought in the coarsest first."""
    shape = np.array(levels[0].shape)
    low, high = np.zeros(len(shape), int), shape.copy()
    for axis, index in fixed.items():
        if not 0 <= index < shape[axis]:
            return None
        low[axis], high[axis] = index, index + 1
    for level in levels[:0:-1]:
        factor = shape / level.shape
        if rough := _bounds(level, (low / factor).astype(int), np.ceil(high / factor).astype(int), label):
            start, stop = (np.rint(end * factor).astype(int) for end in rough)
            margin = 2 * np.ceil(factor).astype(int)
            # Thin parts vanish from a coarse level, so widen the box until the label is clear of its sides.
            while True:
                start, stop = np.maximum(start - margin, low), np.minimum(stop + margin, high)
                if not (found := _bounds(levels[0], start, stop, label)):
                    break
                if ((found[0] > start) | (start == low)).all() and ((found[1] < stop) | (stop == high)).all():
                    return tuple(map(slice, *found, strict=True))
                margin *= 2
    found = _bounds(levels[0], low, high, label)
    return tuple(map(slice, *found, strict=True)) if found else None


def _bounds(data: Any, low: Array, high: Array, label: int | None) -> tuple[Array, Array] | None:
    """The first index and the one past the last, along each axis, of a label between `low` and `high`."""
    sizes = high - low
    along = int((sizes > 1).argmax())
    thickness = max(int(_SLAB_VALUES * sizes[along] / np.prod(sizes, dtype=float)), 1)
    ends = []
    for first in range(low[along], high[along], thickness):
        start, stop = low.copy(), high.copy()
        start[along], stop[along] = first, min(first + thickness, high[along])
        slab = np.asarray(data[tuple(map(slice, start.tolist(), stop.tolist(), strict=True))])
        hit = slab != 0 if label is None else slab == label
        if hit.any():
            spans = [np.flatnonzero(hit.any(tuple(set(range(hit.ndim)) - {a}))) for a in range(hit.ndim)]
            ends += [start + [span[end] for span in spans] for end in (0, -1)]
    return (np.min(ends, 0), np.max(ends, 0) + 1) if ends else None

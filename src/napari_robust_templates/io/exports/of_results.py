"""The outlines, points and images that each kind of result has."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.errors import Array, InputError
from ...core.grid import Grid
from .contents import Offers, Outline, Outlines, Pixels, Spots
from .curves import traced
from .places import SPACE, Place, in_space


@dataclass(frozen=True)
class _Site:
    """A result's grid within its source image."""

    grid: Grid
    like: Any = None
    time_axis: int | None = None  # if the result spans the frames
    gap: float | None = None  # between slices, which the grid of an array's plane does not hold

    @cached_property
    def place(self) -> Place:
        place = Place.of_grid(self.grid, self.like, self.time_axis)
        if self.gap is None or place.to_scanner is not None:
            return place
        return replace(place, basis=np.vstack([[self.gap, 0, 0], place.basis[1:]]))

    @property
    def frame(self) -> int | None:
        return self.place.along(self.grid, "t")

    def index(self, world: Array) -> Array:
        return self.place.on_grid(self.grid, self.grid.to_index(world))

    def pixels(self, values: Array, *spanned: int | None) -> Pixels:
        """`spanned` are the source's axes that `values` have, beyond the grid's and time."""
        names = {axis: name for name, axis in self.place.axes.items()}
        axes = sorted(axis for axis in (*self.grid.axes, self.time_axis, *spanned) if axis is not None)
        own = "".join(names[axis] for axis in axes)
        return Pixels.arranged(values, own, self.place.shifted(self._corner(own)))

    def traced(self, labels: Array) -> Outlines:
        pixels = self.pixels(labels)
        corner = self.place.on_grid(self.grid, np.zeros(self.grid.ndim))
        found = traced(pixels).outlines
        return Outlines(
            [o._replace(frame=self.frame, vertices=o.vertices + corner) for o in found], self.place
        )

    def spots(self, world: Array, names: Any = None, frames: Any = None) -> Spots:
        frames = self.frame if frames is None else frames
        return Spots(
            self.index(world),
            self.place,
            np.arange(1, len(world) + 1) if names is None else np.asarray(names),
            None if frames is None else np.broadcast_to(frames, len(world)),
        )

    def centroids(self, table: Any) -> Spots:
        columns = [f"centroid_{name}" for name in SPACE[-self.grid.ndim :]]
        frames = None if self.time_axis is None else table["frame"].to_numpy()
        return self.spots(table[columns].to_numpy(float), table["id"], frames)

    def _corner(self, spanned: str) -> Array:
        return np.array([0 if name in spanned else self.place.along(self.grid, name) or 0 for name in SPACE])


def offers(result: Any, like: Any, item: int | str | None) -> Offers:
    """By the name of its class, so that exporting one kind does not load the others."""
    kinds = (_KINDS[kind.__name__] for kind in type(result).__mro__ if kind.__name__ in _KINDS)
    found = next((own(result, like, item) for own in kinds), {})
    return found | {"mask": lambda: mask_of(found["labels"]())} if "labels" in found else found


def mask_of(labels: Pixels) -> Pixels:
    return replace(labels, values=labels.values != 0)


def _outline(result: Any, like: Any, item: Any) -> Offers:
    fit, site = getattr(result, "fit", result), _Site(result.grid, like)
    vertices = fit.vertices if fit is result else result.mean
    closed, parts = getattr(fit, "closed", True), getattr(fit, "labels", (1,))
    walls = {part: fit.part_cells(part) for part in parts} if len(parts) > 1 else {parts[0]: result.cells}

    def outlines() -> Outlines:
        found = []
        for part, cells in walls.items():
            used, own = np.unique(cells, return_inverse=True)
            found.append(
                Outline(str(part), part, site.frame, site.index(vertices[used]), own.reshape(cells.shape))
            )
        return Outlines(found, site.place)

    def labels() -> Pixels:
        if len(parts) == 1:
            return site.pixels(result.mask())
        image = np.zeros(site.grid.shape, np.min_scalar_type(max(parts)))
        for part, cells in walls.items():
            image[fit.window][fit.mask_of(vertices, cells)] = part
        return site.pixels(image)

    found: Offers = {"outlines": outlines} if len(result.cells) else {}
    found["points"] = lambda: site.spots(vertices)
    if closed:
        found["labels"] = labels
    if closed and fit is not result:
        found["probability"] = lambda: site.pixels(result.probability())
    return found


def _objects(result: Any, like: Any, item: Any) -> Offers:
    site = _Site(result.grid, like, result.time_axis)

    def outlines() -> Outlines:
        from ...shapes.meshing import join

        found = []
        for row in result.rows:
            holes = [(hole.vertices, hole.fit.cells[:, ::-1]) for piece in row for hole in piece.holes]
            vertices, cells = join([*((piece.vertices, piece.fit.cells) for piece in row), *holes])
            id, frame = int(row[0].fit.id), site.frame if result.time_axis is None else int(row[0].fit.frame)
            found.append(Outline(str(id), id, frame, site.index(vertices), cells))
        return Outlines(found, site.place)

    found: Offers = {
        "outlines": outlines,
        "points": lambda: site.centroids(result.table),
        "labels": lambda: site.pixels(result.labels),
    }
    return found | {"probability": lambda: site.pixels(result.probability())} if result.sampling else found


def _regions(result: Any, like: Any, item: Any) -> Offers:
    site, regions = _Site(result.grid, like), result.regions
    found: Offers = {
        "outlines": lambda: site.traced(regions.labels),
        "points": lambda: site.centroids(result.table),
        "labels": lambda: site.pixels(regions.labels),
    }
    return found if regions is result else found | {"probability": lambda: site.pixels(result.probability())}


def _census(result: Any, like: Any, item: Any) -> Offers:
    site = _Site(result.grid, like)
    return {
        "points": lambda: site.spots(result.centres[: len(result.existence)]),
        "labels": lambda: site.pixels(result.labels()),
    }


def _ventricle(result: Any, like: Any, item: Any) -> Offers:
    stack = result.stack
    stacked_array = stack.slice_axis is not None and result.grid.placement is None
    site = _Site(result.grid, like, stack.time_axis, stack.gap if stacked_array else None)

    def outlines() -> Outlines:
        from ...shapes.meshing import ring

        index, flat, solid = site.index(result.outlines), [], []
        if stack.slice_axis is not None:
            index[..., 0] = np.arange(index.shape[1])[:, None, None]
        for number, slices in enumerate(index):
            frame = site.frame if stack.time_axis is None else number
            slices = slices[np.isfinite(slices).all((1, 2, 3))]
            for wall, name in enumerate(("inner", "outer")):
                flat += [Outline(name, wall + 1, frame, *ring(own)) for own in slices[:, wall]]
                if len(slices) > 1:
                    solid.append(Outline(name, wall + 1, frame, *_skin(slices[:, wall], site.place)))
        return Outlines(flat, site.place, solid or None)

    return {"outlines": outlines, "labels": lambda: site.pixels(result.labels, stack.slice_axis)}


def _skin(rings: Array, place: Place) -> tuple[Array, Array]:
    """The closed surface through (slices, n, 3) rings whose vertices correspond, with flat ends."""
    from ...shapes.measures import moments

    number = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    beside, hubs = np.roll(number, -1, 1), np.full((2, rings.shape[1]), [[number.size], [number.size + 1]])
    triangles = (
        (number[:-1], beside[:-1], beside[1:]),
        (number[:-1], beside[1:], number[1:]),
        (hubs[0], beside[0], number[0]),
        (hubs[1], number[-1], beside[-1]),
    )
    cells = np.vstack([np.stack(corners, -1).reshape(-1, 3) for corners in triangles])
    vertices = np.vstack([rings.reshape(-1, 3), rings[[0, -1]].mean(1)])
    return vertices, cells if moments(place.to_world(vertices), cells).size > 0 else cells[:, ::-1]


def _tracks(result: Any, like: Any, item: Any) -> Offers:
    def points() -> Spots:
        slices = list(result.tracked.values()) if hasattr(result, "tracked") else [result]
        parts = []
        for own in slices:
            site, (frames, quads) = _Site(own.grid, like, own.tracks.time_axis), np.nonzero(own.alive)
            parts.append(site.spots(own.positions[frames, quads], quads, frames))
        index, names, frames = (
            np.concatenate([getattr(p, n) for p in parts]) for n in ("index", "names", "frames")
        )
        return Spots(index, parts[0].place, names, frames)

    return {"points": points}


def _alignment(result: Any, like: Any, item: Any) -> Offers:
    return {"image": lambda: _Site(result.grid, like).pixels(result.aligned)}


def _group(result: Any, like: Any, item: Any) -> Offers:
    group = getattr(result, "group", result)
    return {
        "image": lambda: _Site(group.grid).pixels(
            group.mean if item is None else group.aligned[group.number(item)]
        )
    }


def _gels(result: Any, like: Any, item: Any) -> Offers:
    def points() -> Spots:
        table = result.spots if item is None else result.pick_list(item)
        image = None if item is None else like  # the mean frame is no one gel's
        return _loose(table[["row", "col"]].to_numpy(float), result.grid.unit, image, table.index)

    return {
        "points": points,
        "image": lambda: _Site(result.grid).pixels(result.fused if item is None else result.aligned(item)),
    }


def _gel_spots(result: Any, like: Any, item: Any) -> Offers:
    return {"points": lambda: _loose(result.positions, result.gel.grid.unit, like, result.table.index)}


def _match(result: Any, like: Any, item: Any) -> Offers:
    match = getattr(result, "fit", result)
    if match.warp.ndim == 1:
        return {}
    return {"points": lambda: _loose(match.warp(match.source), match.unit, like, range(len(match.source)))}


def _robust_fits(result: Any, like: Any, item: Any) -> Offers:
    fits = getattr(result, "fits", None) or [getattr(result, "fit", result)]
    try:
        templates = [fit.template() for fit in fits if hasattr(fit, "template")]
    except InputError:  # only round shapes have an outline
        return {}

    def outlines() -> Outlines:
        meshes = [(own.vertices, own.cells) for own in templates]
        spots = [_loose(vertices, fits[0].unit, like, ()) for vertices, _ in meshes]
        found = [
            Outline(str(k), k, None, spots[k - 1].index, cells) for k, (_, cells) in enumerate(meshes, 1)
        ]
        return Outlines(found, spots[0].place)

    return {"outlines": outlines} if templates else {}


def _loose(world: Array, unit: str, like: Any, names: Any) -> Spots:
    """Of points that hold no image's geometry."""
    if like is None:
        return Spots(in_space(world), Place.plain(world.shape[1], unit), np.asarray(names))
    place = Place.of_image(like)
    return Spots(place.to_index(world, unit), place.across(world.shape[1]), np.asarray(names))


_KINDS: dict[str, Callable[[Any, Any, Any], Offers]] = {
    **dict.fromkeys(("OutlineFit", "OutlinePosterior"), _outline),
    "Objects": _objects,
    **dict.fromkeys(("Regions", "RegionPosterior"), _regions),
    "Census": _census,
    "Ventricle": _ventricle,
    **dict.fromkeys(("SliceResult", "TagStack"), _tracks),
    "Alignment": _alignment,
    **dict.fromkeys(("Group", "GroupPosterior"), _group),
    "GelMatch": _gels,
    "GelSpots": _gel_spots,
    **dict.fromkeys(("PointMatch", "MatchPosterior"), _match),
    **dict.fromkeys(("RobustFit", "RobustPosterior", "Structures"), _robust_fits),
}

"""Simulated fields of cells, with each one's true size and centre.

Cells are laid out and drawn in units of the finest pixel; only the results are physical.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from numbers import Real

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis, whole_number
from ..core.pixels import block_means
from .drawing import Canvas, cover

BACKGROUND, BRIGHTNESS = 0.2, 1.0  # light, before the camera
PRESSED = 0.85  # touching cells are this share of the distance apart at which they would just meet
_APART = 1.25  # likewise, for cells that should not touch
_WAVES, _WOBBLE = 4, 0.025  # of an outline; each wave's height is a share of the radius
_SAMPLES = 20  # to a radius, at least, when coverage is integrated
_GRAIN = 0.15  # the texture's length, in radii
_COUNTS, _OFFSET = 1000, 200  # the camera's, for a light of 1 and for none


@dataclass(frozen=True, eq=False, repr=False)
class NucleiField:
    """Row i of the truth is label i + 1. Coordinates are physical: index × `spacing`."""

    image: Array  # channels first, if there are several
    spacing: tuple[float, ...]
    labels: Array  # where cells cover over half of a pixel, the one that covers most
    rough: Array  # the same ids: shifted, shrunk or swollen, and ragged
    sizes: Array  # (count,) area or volume, with any part beyond the border; good to about 0.1%
    centres: Array  # (count, ndim) centroids, likewise
    whole: Array  # (count,) False where the border cuts the object
    levels: Array  # (count, channels) counts above the background, before texture, blur and shading

    def __repr__(self) -> str:
        return f"<NucleiField: {len(self.sizes)} objects in {' × '.join(map(str, self.labels.shape))}>"


def nuclei_field(
    count: int = 60,
    ndim: int = 2,
    seed: int = 0,
    *,
    radius: float = 10.0,
    crowding: float = 0.33,
    noise: float = 0.1,
    texture: float = 0.1,
    blur: float = 1.0,
    channels: int = 1,
    spacing: Sequence[float] | float | None = None,
    membranes: bool = False,
) -> NucleiField:
    """Wobbly ellipses or ellipsoids, of which about the share `crowding` are pressed against a neighbour.

    `radius` and `blur` (a standard deviation, doubled along z) are in the finest pixels. `spacing` is
    (1, 1) or (2, 1, 1) unless given. `noise` and `texture` are standard deviations inside a typical nucleus,
    as shares of its contrast. Only the first channel is textured and shaded. With `membranes`, cells fill
    the image and the first channel shows their walls, whose middles are the true boundaries.
    """
    count, channels = whole_number(count, "count", 1), whole_number(channels, "channels", 1)
    rng, physical = np.random.default_rng(whole_number(seed, "seed", 0)), checked_spacing(spacing, ndim)
    check_range(2, np.inf, radius=radius)
    check_range(0, 1, crowding=crowding)
    check_range(0, np.inf, noise=noise, texture=texture, blur=blur)
    unit = physical.min()
    canvas = canvas_for(count, radius, 1.0 if membranes else 0.5**ndim, physical / unit, rng)
    cells = Cells.random(count, radius, canvas)
    cells, pairs = _tissue(cells, radius, canvas) if membranes else _scattered(cells, crowding, canvas)
    levels = BRIGHTNESS * rng.lognormal(0, [0.2] + [0.5] * (channels - 1), (count, channels))
    grain, light = Grain.random(radius, canvas), np.full((channels, *canvas.shape), BACKGROUND, np.float32)
    truth, rough = Labelling(canvas), RoughLabelling(canvas, radius)
    sizes, centres, whole = np.empty(count), np.empty((count, ndim)), np.empty(count, bool)
    for index, walls in enumerate(cells.walls(pairs)):
        patch = cells.patch(index, walls, radius, canvas, tissue=membranes)
        sizes[index], centres[index], whole[index] = patch.size, patch.centre, patch.whole
        mottle = (1 + texture * grain.on(cells, index, patch, canvas)).clip(0)
        light[0][patch.box] += levels[index, 0] * patch.stain * mottle
        for channel in range(1, channels):
            light[channel][patch.box] += levels[index, channel] * patch.cover
        truth.add(index + 1, patch)
        rough.add(index + 1, patch)
    light[0] *= shading(canvas)
    image = np.array([photographed(plane, blur, noise, canvas) for plane in light])
    return NucleiField(
        image=image if channels > 1 else image[0],
        spacing=tuple(physical.tolist()),
        labels=truth.labels(),
        rough=rough.labels,
        sizes=sizes * unit**ndim,
        centres=centres * unit,
        whole=whole,
        levels=levels * _COUNTS,
    )


def checked_spacing(spacing: Sequence[float] | float | None, ndim: int) -> Array:
    if whole_number(ndim, "ndim", 2) > 3:
        raise InputError(f"ndim must be 2 or 3; got {ndim!r}.")
    return positive_per_axis((2, 1, 1)[-ndim:] if spacing is None else spacing, ndim, "spacing")


def check_range(least: float, most: float, **values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and np.isfinite(value) and least <= value <= most):
            limits = f"at least {least}" if np.isinf(most) else f"from {least} to {most}"
            raise InputError(f"{name} must be a finite number, {limits}; got {value!r}.")


def canvas_for(count: int, radius: float, fill: float, step: Array, rng: np.random.Generator) -> Canvas:
    """A square or cube, of which `count` cells take up the share `fill`."""
    side = radius * (count * np.pi * (1 if len(step) == 2 else 4 / 3) / fill) ** (1 / len(step))
    shape = np.ceil(side / step).astype(int)
    return Canvas(tuple(shape.tolist()), step, (shape - 1) * step / 2, rng)


@dataclass(frozen=True, eq=False)
class Patch:
    """One cell on the pixels of `box`. Its size and centre include what lies beyond the image."""

    box: tuple[slice, ...]
    cover: Array
    stain: Array  # the cover, or the cell's half of its walls
    distance: Array  # roughly, and negative inside
    size: float
    centre: Array
    whole: bool


@dataclass(frozen=True, eq=False)
class Cells:
    """Wobbly ellipsoids, one to a row."""

    centres: Array
    semiaxes: Array
    frames: Array  # (count, ndim, ndim) each row is the direction of a semi-axis
    waves: Array  # (count, _WAVES, ndim) over the directions from the centre
    phases: Array  # (count, _WAVES)
    grains: Array  # (count, ndim) where in the texture each cell lies, from 0 to 1

    @classmethod
    def random(cls, count: int, radius: float, canvas: Canvas) -> Cells:
        rng, ndim = canvas.rng, len(canvas.shape)
        stretch = 0.13 * canvas.modes(count * ndim).reshape(count, ndim)
        logs = stretch - stretch.mean(1, keepdims=True) + 0.12 * canvas.modes(count)[:, None]
        return cls(
            centres=rng.uniform(0, 2 * canvas.middle, (count, ndim)),
            semiaxes=radius * np.exp(np.sort(logs)[:, ::-1]),
            frames=np.linalg.qr(rng.standard_normal((count, ndim, ndim)))[0],
            waves=rng.normal(0, 2.2, (count, _WAVES, ndim)),
            phases=rng.uniform(0, 2 * np.pi, (count, _WAVES)),
            grains=rng.random((count, ndim)),
        )

    def take(self, rows: Array) -> Cells:
        return Cells(**{name: values[rows] for name, values in vars(self).items()})

    def near(self) -> Array:
        """The (k, 2) pairs that might meet."""
        from scipy.spatial import KDTree

        reach = _APART * self.semiaxes.max(1)
        pairs = KDTree(self.centres).query_pairs(2 * reach.max(initial=0), output_type="ndarray")
        gaps = np.linalg.norm(np.diff(self.centres[pairs], axis=1)[:, 0], axis=1)
        return np.asarray(pairs[gaps < reach[pairs].sum(1)])

    def contacts(self, pairs: Array) -> tuple[Array, Array, Array]:
        """Were both ellipsoids scaled until they just met: the normal, each one's unscaled reach along it,
        and the scale."""
        axes = self.semiaxes[pairs][..., None] * self.frames[pairs]
        spreads = axes.swapaxes(-1, -2) @ axes
        apart = self.centres[pairs[:, 1]] - self.centres[pairs[:, 0]] + 1e-9
        reach = self.semiaxes[pairs].mean(-1)
        for _ in range(2):
            normals = np.linalg.solve((spreads / reach[..., None, None]).sum(1), apart[..., None])[..., 0]
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
            reach = np.sqrt(np.einsum("ki,ksij,kj->ks", normals, spreads, normals))
        return normals, reach, (normals * apart).sum(1) / reach.sum(1)

    def pushes(self, pairs: Array, targets: float | Array, *, pull: bool = False) -> Array:
        """Each cell's step towards keeping the `targets` scales of contact with its partners."""
        normals, reach, scales = self.contacts(pairs)
        steps = 0.4 * normals * ((targets - scales).clip(-np.inf if pull else 0) * reach.sum(1))[:, None]
        moves = np.zeros_like(self.centres)
        np.add.at(moves, pairs, np.stack([-steps, steps], 1))
        return moves

    def walls(self, pairs: Array) -> list[list[tuple[Array, float]]]:
        """Each cell keeps to normal · x < offset. A pair shares one plane, so it cannot overlap."""
        normals, reach, scales = self.contacts(pairs)
        offsets = (normals * self.centres[pairs[:, 0]]).sum(1) + scales * reach[:, 0]
        walls: list[list[tuple[Array, float]]] = [[] for _ in self.centres]
        for (first, second), normal, offset in zip(pairs, normals, offsets, strict=True):
            walls[first].append((normal, offset))
            walls[second].append((-normal, -offset))
        return walls

    def own(self, index: int, places: Sequence[Array]) -> Array:
        """Coordinates along a cell's own axes, in its semi-axes, from an open grid of places."""
        offsets = [place - at for place, at in zip(places, self.centres[index], strict=True)]
        rows = self.frames[index] / self.semiaxes[index][:, None]
        return np.array([_dot(row, offsets) for row in rows], np.float32)

    def patch(
        self,
        index: int,
        walls: list[tuple[Array, float]],
        radius: float,
        canvas: Canvas,
        *,
        tissue: bool = False,
    ) -> Patch:
        """Integrated on a grid finer than the pixels, which is all that limits the truth's precision."""
        step, centre, semiaxes = canvas.spacing, self.centres[index], self.semiaxes[index]
        reach = np.linalg.norm(semiaxes[:, None] * self.frames[index], axis=0) * (1 + _WAVES * _WOBBLE)
        reach += 0.15 * radius  # room for the rough label to swell
        low, high = np.floor((centre - reach) / step).astype(int), np.ceil((centre + reach) / step) + 1
        shape, split = (high - low).astype(int), np.ceil(_SAMPLES * step / radius).astype(int)
        axes = [
            (start - 0.5 + (np.arange(size * parts) + 0.5) / parts) * pixel
            for start, size, parts, pixel in zip(low, shape, split, step, strict=True)
        ]
        places: Sequence[Array] = np.ix_(*axes)
        if tissue:  # one warp for all the cells bends their walls and leaves no gaps
            places = [at + 0.1 * radius * np.sin(2 * places[k - 1] / radius) for k, at in enumerate(places)]
        own = self.own(index, places)
        length = np.sqrt((own**2).sum(0)) + 1e-6
        angles = np.tensordot(self.waves[index].astype(np.float32), own / length, 1)
        wobble = np.sin(angles.T + self.phases[index].astype(np.float32)).T.sum(0)
        distance = (length - 1 - _WOBBLE * wobble) * float(semiaxes.mean())
        for normal, offset in walls:
            np.maximum(distance, _dot(normal, places) - offset, out=distance)
        # A ramp one sample wide, on both sides of a wall alike, so that two cells' covers add up to 1.
        inside = cover(distance / float((step / split).max()))
        total = inside.sum(dtype=float)
        others = list(combinations(range(len(axes)), len(axes) - 1))[::-1]
        centroid = np.array([inside.sum(rest) @ axis for rest, axis in zip(others, axes, strict=True)])
        start, stop = np.maximum(low, 0), np.minimum(low + shape, canvas.shape)
        seen = tuple(map(slice, start - low, stop - low, strict=True))
        covered = block_means(inside, split)
        return Patch(
            box=tuple(map(slice, start, stop, strict=True)),
            cover=covered[seen],
            stain=(block_means(inside * np.exp(-(distance**2) / 2), split) if tissue else covered)[seen],
            distance=block_means(distance, split)[seen],
            size=float(total * np.prod(step / split)),
            centre=centroid / total,
            whole=np.count_nonzero(covered[seen]) == np.count_nonzero(covered),
        )


@dataclass(frozen=True, eq=False)
class Grain:
    """A tile of texture with unit variance. Each cell carries a part of it along as it moves and turns."""

    tile: Array
    length: float  # in pixels, on a cell of the usual radius

    @classmethod
    def random(cls, radius: float, canvas: Canvas) -> Grain:
        ndim = len(canvas.shape)
        tile = Canvas((256 if ndim == 2 else 80,) * ndim, np.ones(ndim), np.zeros(ndim), canvas.rng)
        return cls(tile.field(3), _GRAIN * radius)

    def on(self, cells: Cells, index: int, patch: Patch, canvas: Canvas) -> Array:
        from scipy.ndimage import map_coordinates

        own = cells.own(index, np.ix_(*(at[part] for at, part in zip(canvas.axes, patch.box, strict=True))))
        places = own.T * 3 / _GRAIN + cells.grains[index] * len(self.tile)
        return np.asarray(map_coordinates(self.tile, places.T, order=1, mode="mirror"))


class Labelling:
    """True labels, built up a cell at a time."""

    def __init__(self, canvas: Canvas) -> None:
        self._ids = np.zeros(canvas.shape, np.int32)
        self._most, self._total = np.zeros((2, *canvas.shape), np.float32)

    def add(self, label: int, patch: Patch) -> None:
        self._ids[patch.box][patch.cover > self._most[patch.box]] = label
        np.maximum(self._most[patch.box], patch.cover, out=self._most[patch.box])
        self._total[patch.box] += patch.cover

    def labels(self) -> Array:
        return np.where(self._total > 0.5, self._ids, 0)


class RoughLabelling:
    """Labels as a threshold or a network might give them, built up a cell at a time."""

    def __init__(self, canvas: Canvas, radius: float) -> None:
        self.labels = np.zeros(canvas.shape, np.int32)
        self._depth = np.zeros(canvas.shape, np.float32)
        self._step, self._radius, self._rng = canvas.spacing, radius, canvas.rng.spawn(1)[0]

    def add(self, label: int, patch: Patch) -> None:
        from scipy.ndimage import gaussian_filter, shift

        rng, radius = self._rng, self._radius
        ragged = gaussian_filter(rng.standard_normal(patch.cover.shape), 0.12 * radius / self._step)
        offset = rng.normal(0, 0.08 * radius / self._step)
        distance = shift(patch.distance, offset, order=1, mode="nearest")
        distance += radius * (rng.uniform(-0.12, 0.18) + 0.04 * ragged / (ragged.std() + 1e-9))
        distance.flat[patch.distance.argmin()] = -np.inf  # so that no id is lost
        self.labels[patch.box][distance < self._depth[patch.box]] = label
        np.minimum(self._depth[patch.box], distance, out=self._depth[patch.box])


def shading(canvas: Canvas) -> Array:
    return np.asarray(np.exp(0.06 * canvas.field(0.3 * canvas.shape[-1] * canvas.spacing[-1])))


def photographed(light: Array, blur: float, noise: float, canvas: Canvas) -> Array:
    """At a typical cell's light, photons make four fifths of the variance and the readout the rest."""
    from scipy.ndimage import gaussian_filter

    light = gaussian_filter(light, blur * np.array([2, 1, 1])[-light.ndim :] / canvas.spacing)
    if noise > 1e-6:
        photon = 0.8 * noise**2 / (BACKGROUND + BRIGHTNESS)
        light = canvas.rng.normal(photon * canvas.rng.poisson(light / photon), np.sqrt(0.2) * noise)
    return np.asarray(np.rint(_OFFSET + _COUNTS * light).clip(0, 65_535), np.uint16)


def _scattered(cells: Cells, crowding: float, canvas: Canvas) -> tuple[Cells, Array]:
    """The first cells are bonded in twos and threes, and all others pushed apart."""
    count = len(cells.centres)
    followers = np.array([k for k in range(round(crowding * count)) if k % 7 not in (0, 2, 4)], int)
    bonds = np.column_stack([followers - 1, followers])
    for follower in followers:
        nudge = canvas.rng.normal(0, cells.semiaxes[follower])
        cells.centres[follower] = cells.centres[follower - 1] + nudge
    for _ in range(40):
        pairs = cells.near()
        pairs = pairs[(pairs[:, 1] - pairs[:, 0] > 1) | ~np.isin(pairs[:, 1], followers)]
        moves = cells.pushes(pairs, _APART) + cells.pushes(bonds, PRESSED, pull=True)
        cells.centres[:] = _reflected(cells.centres + moves, canvas)
    cells = cells.take(canvas.rng.permutation(count))  # an id should not tell whether it touches
    return cells, cells.near()


def _tissue(cells: Cells, radius: float, canvas: Canvas) -> tuple[Cells, Array]:
    """Equal balls, large enough to leave no gap, press each other into the cells of a Voronoi diagram."""
    from scipy.spatial import Delaunay, KDTree

    count, ndim = cells.centres.shape
    probes = np.stack(
        np.meshgrid(*(np.linspace(0, 2 * at, int(8 * at / radius) + 2) for at in canvas.middle))
    )
    probes = probes.reshape(ndim, -1).T
    for _ in range(4):  # a few of Lloyd's steps even the sizes out
        nearest = KDTree(cells.centres).query(probes)[1]
        sums = cells.centres.copy()
        np.add.at(sums, nearest, probes)
        cells.centres[:] = sums / (1 + np.bincount(nearest, minlength=count))[:, None]
    reach = KDTree(cells.centres).query(probes)[0].max() + 0.4 * radius + canvas.spacing.max() / 2
    groups = Delaunay(cells.centres).simplices if count > ndim + 1 else np.arange(count)[None]
    edges = np.array(list(combinations(range(groups.shape[1]), 2)), int).reshape(-1, 2)
    balls = replace(
        cells, semiaxes=np.full((count, ndim), reach), waves=0 * cells.waves, phases=0 * cells.phases
    )
    return balls, np.unique(np.sort(groups[:, edges].reshape(-1, 2)), axis=0)


def _reflected(centres: Array, canvas: Canvas) -> Array:
    """Back into the image; clipping would line cells up along the border."""
    far = 2 * canvas.middle
    return np.asarray((far - abs(far - abs(centres))).clip(0))


def _dot(vector: Array, places: Sequence[Array]) -> Array:
    return np.asarray(reduce(np.add, (part * place for part, place in zip(vector, places, strict=True))))

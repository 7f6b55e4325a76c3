"""Simulated cells: their shapes, their labels and their photograph. Lengths are in the finest pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from ..core.errors import Array
from ..core.pixels import block_means
from .drawing import Canvas, cover

BACKGROUND, BRIGHTNESS = 0.2, 1.0  # light, before the camera
APART = 1.25  # cells that should not touch lie this many times as far apart as when they just meet
_WAVES, _WOBBLE = 4, 0.025  # of an outline; each wave's height is a share of the radius
_SAMPLES = 20  # to a radius, at least, when coverage is integrated
_GRAIN = 0.15  # the texture's length, in radii
COUNTS, _OFFSET = 1000, 200  # the camera's, for a light of 1 and for none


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

        reach = APART * self.semiaxes.max(1)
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
    return np.asarray(np.rint(_OFFSET + COUNTS * light).clip(0, 65_535), np.uint16)


def _dot(vector: Array, places: Sequence[Array]) -> Array:
    return np.asarray(reduce(np.add, (part * place for part, place in zip(vector, places, strict=True))))

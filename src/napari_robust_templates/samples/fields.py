"""Simulated fields of cells, with each one's true size and centre.

Cells are laid out and drawn in units of the finest pixel; only the results are physical.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..core.errors import Array, whole_number
from .cells import (
    APART,
    BACKGROUND,
    BRIGHTNESS,
    COUNTS,
    Cells,
    Grain,
    Labelling,
    RoughLabelling,
    canvas_for,
    photographed,
    shading,
)
from .checks import check_range, checked_spacing
from .drawing import Canvas

PRESSED = 0.85  # touching cells are this share of the distance apart at which they would just meet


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
        levels=levels * COUNTS,
    )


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
        moves = cells.pushes(pairs, APART) + cells.pushes(bonds, PRESSED, pull=True)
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

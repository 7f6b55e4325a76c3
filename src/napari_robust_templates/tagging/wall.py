"""Find the moving wall, when no outline is given, from a first look at the early frames.

Blood loses its tags at once and other tissue hardly moves, so a short-axis ventricle is the ring of live
quads that shrinks. In a long-axis view it is the tissue round the widest pool of blood.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ..core.errors import Array, InputError
from ..core.pixels import all_indices
from ..core.running import kernel
from .cycle import Cycle
from .harmonics import harmonics_of
from .lattice import TagLattice

_EARLY = 0.22  # of the cine
_TAGGED = 1.5  # a quad's strength in the first frame, over the clutter
_LEAST_MOVE = 0.08  # cells
_MOST_SEARCHED = 40_000  # quads
_RADII = np.arange(2, 14.1, 0.5)  # cells


def find_wall(series: Sequence[Array], lattice: TagLattice, ring: bool) -> Generator[None, None, Array]:
    """A mask of the first frame, which is empty if nothing moves."""
    if not ring:
        return _round_the_cavity(series, lattice)
    frames, *shape = series[0].shape
    early = min(max(round(_EARLY * frames) + 1, 3), frames)
    harmonics = harmonics_of([images[:early] for images in series], lattice)
    everywhere = lattice.to_cells(np.moveaxis(np.indices(shape), 0, -1))
    low = np.floor(everywhere.min((0, 1)))
    cells = all_indices((np.ceil(everywhere.max((0, 1))) - low + 1).astype(int)) + low
    index = lattice.to_index(cells)
    centres = cells[((index > 0) & (index < np.subtract(shape, 1))).all(1)]
    if len(centres) > _MOST_SEARCHED:
        raise InputError(
            f"cine has over {_MOST_SEARCHED:,} quads, too many to search; outline the myocardium."
        )
    strengths = harmonics.strengths(centres)[0]
    cells = centres[strengths > max(_TAGGED * harmonics.clutter[0], 0.1 * np.quantile(strengths, 0.9))]
    if len(cells) < 4:
        return np.zeros(shape, bool)
    speed = max(0.7, 12 / frames)
    cycle = Cycle(harmonics, cells, np.ones(len(cells)), np.full((early, len(cells), 2), np.nan), speed)
    yield from cycle.forwards(one_wall=False)
    live = cycle.linked[1:].mean(0) ** 2
    moves = (cycle.places[early // 2 :] - cycle.places[0]).mean(0)
    bright, tagged = _bright_and_tagged(series, lattice)
    return np.asarray(_ring(centres, cells, moves, live, everywhere) & (tagged | ~bright))


@kernel
def _shrinking(centres: Array, cells: Array, moves: Array, live: Array) -> tuple[Array, Array]:
    """(n, radii): how far the ring round each centre moves inwards, and how like a ventricle it is."""
    inwards, scores = np.zeros((len(centres), len(_RADII))), np.zeros((len(centres), len(_RADII)))
    sums = np.zeros((2 * int(_RADII[-1]) + 4, 6))
    for i in range(len(centres)):
        sums[:] = 0
        for j in range(len(cells)):
            y, x = cells[j, 0] - centres[i, 0], cells[j, 1] - centres[i, 1]
            if not 0 < y * y + x * x < (_RADII[-1] + 1) ** 2:
                continue
            r = math.sqrt(y * y + x * x)
            u, v, y, x = moves[j, 0], moves[j, 1], y / r, x / r
            for k, term in enumerate((1.0, y, x, u, v, u * y + v * x)):
                sums[int(2 * r), k] += live[j] * term
        for k in range(len(_RADII)):
            first = int(2 * _RADII[k]) - 2
            ring = sums[first] + sums[first + 1] + sums[first + 2] + sums[first + 3]
            count = ring[0] + 1e-9
            lopsided = (ring[1] ** 2 + ring[2] ** 2) / count**2
            drift = (ring[1] * ring[3] + ring[2] * ring[4]) / count
            inwards[i, k] = (drift - ring[5]) / count / (1.01 - lopsided)
            closed = min(count / (4 * math.pi * _RADII[k]), 0.7) * (1 - math.sqrt(lopsided)) ** 2
            hollow = 1 - min(sums[:first, 0].sum() / (math.pi * (_RADII[k] - 1) ** 2), 0.7)
            # Both ventricles together shrink too, so a smaller ring is preferred.
            scores[i, k] = (inwards[i, k] + _LEAST_MOVE) * closed * hollow / math.sqrt(_RADII[k])
    return inwards, scores


def _ring(centres: Array, cells: Array, moves: Array, live: Array, everywhere: Array) -> Array:
    inwards, scores = _shrinking(centres, cells, moves, live)
    quad, k = np.unravel_index(scores.argmax(), scores.shape)
    if inwards[quad, k] < _LEAST_MOVE / 4:
        return np.zeros(everywhere.shape[:2], bool)

    def polar(places: Array) -> tuple[Array, Array]:
        y, x = np.moveaxis(places - centres[quad], -1, 0)
        radii = np.hypot(y, x) + 1e-9
        y, x = y / radii, x / radii
        return radii, np.stack([1 + 0 * y, y, x, y * x * 2, y * y - x * x], -1)

    radii, terms = polar(cells)
    first, half = np.append(_RADII[k], np.zeros(4)), max(0.22 * _RADII[k], 0.9)
    shape, stiffness = first, np.array([1, 1, 1, 3, 3]) * 0.1 * _RADII[k]
    # Still tissue beyond the wall is alive too, so the quads next to the blood count most.
    inside = cKDTree(cells).query(cells - 1.3 * terms[:, 1:3], distance_upper_bound=0.75)[1]
    live = live * (1.1 - np.append(live, 0)[inside])
    for _ in range(6):
        weights = live * np.exp(-(((radii - terms @ shape) / (1.5 * half)) ** 4))
        drift = weights @ moves / (weights.sum() + 1e-9)
        weights *= (np.vecdot(drift - moves, terms[:, 1:3]) / inwards[quad, k]).clip(0.1, 1)
        shape = np.linalg.solve(
            terms.T * weights @ terms + np.diag(stiffness), terms.T @ (weights * radii) + stiffness * first
        )
    radii, terms = polar(everywhere)
    return np.asarray(abs(radii - terms @ shape - 0.2 * half) < half)


def without_blood(series: Sequence[Array], lattice: TagLattice, wall: Array) -> Array:
    """An outline of the epicardium alone holds the cavity too; take that out."""
    if not wall[tuple(np.rint(np.argwhere(wall).mean(0)).astype(int))]:
        return wall
    bright, tagged = _bright_and_tagged(series, lattice)
    pools, count = ndimage.label(wall & bright & ~tagged)
    if not count:
        return wall
    cavity = ndimage.binary_fill_holes(pools == 1 + np.bincount(pools.ravel())[1:].argmax())
    if cavity.sum() < 2 * lattice.period**2:
        return wall
    if (wall & ~cavity).sum() < 0.2 * wall.sum():
        raise InputError("myocardium holds little but blood; outline the wall, or its outer side.")
    return np.asarray(wall & ~cavity)


def _bright_and_tagged(series: Sequence[Array], lattice: TagLattice) -> tuple[Array, Array]:
    """Two masks, of a frame in which blood has lost its tags and the wall has hardly moved."""
    frame = max(round(0.1 * len(series[0])), 1)
    image, harmonics = series[0][frame], harmonics_of([images[frame, None] for images in series], lattice)
    strengths = harmonics.strengths(lattice.to_cells(all_indices(image.shape))).reshape(image.shape)
    brightness = ndimage.uniform_filter(image, round(lattice.period))
    contrast, strong = strengths / (abs(brightness) + 1e-6), strengths >= np.quantile(strengths, 0.85)
    return brightness > 0.4 * np.median(brightness[strong]), contrast > 0.4 * np.median(contrast[strong])


def _round_the_cavity(series: Sequence[Array], lattice: TagLattice) -> Array:
    """The tagged tissue next to the widest pool of blood."""
    (bright, tagged), period = _bright_and_tagged(series, lattice), lattice.period
    depth = ndimage.distance_transform_edt(np.pad(bright & ~tagged, 1))[1:-1, 1:-1]
    if depth.max() < period:
        return np.zeros(bright.shape, bool)
    cores = ndimage.label(depth > 0.6 * depth.max())[0]
    pool = ndimage.distance_transform_edt(cores != cores.flat[depth.argmax()]) < 0.9 * depth.max()
    cavity = ndimage.label(pool & (depth > 0))[0]
    away = ndimage.distance_transform_edt(cavity != cavity.flat[depth.argmax()])
    return np.asarray(
        ndimage.binary_opening(bright & tagged & (away < max(0.35 * depth.max(), 1.2 * period)))
    )

"""The pixels near an outline, each with its patch and its signed distance."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..shapes.lattice import Lattice
from ..shapes.mesh import diffuse, vertex_geometry
from .scene import Placement


class Outline:
    """An outline in the working frame, with its local geometry."""

    def __init__(self, placement: Placement, coefficients: Array) -> None:
        self.placement, self.lattice = placement, placement.lattice
        self.points = placement.outline(coefficients)
        self.normals, areas, self.curvatures = vertex_geometry(self.points, placement.cells)
        means = self.lattice.on_patches(_tilts_and_gains(self.normals, placement.fibres))
        self.tilts = means[:, :3]  # squared components of each patch's normal
        self.gains = np.maximum(means[:, 3], 0.1 * placement.radius)  # pixels outwards for a move of 1
        self.vertex_size = float(areas.sum() / len(areas)) ** (1 / (self.lattice.ndim - 1))


@kernel
def _tilts_and_gains(normals: Array, fibres: Array) -> Array:
    columns = np.zeros((len(normals), 4))
    for v in range(len(normals)):
        for axis in range(3):
            columns[v, axis] = normals[v, axis] ** 2
            columns[v, 3] += normals[v, axis] * fibres[v, axis]
    return columns


class RoundBlur:
    """An outline in space squeezed until the blur, with its σ per axis, is as narrow every way as at best.

    There, intensity follows the distance to the outline, and blur pulls an edge inwards by σ²κ/2.
    """

    def __init__(self, outline: Outline, blur: Array) -> None:
        self.lattice, self.vertex_size, self.true_curvatures = (
            outline.lattice,
            outline.vertex_size,
            outline.curvatures,
        )
        self.sigma = min(blur.tolist()[-self.lattice.ndim :])
        self.scale = self.sigma / blur
        self.points, self._radius = outline.points * self.scale, outline.placement.radius
        self.normals, self.areas, self.curvatures = vertex_geometry(self.points, outline.placement.cells)

    def shift(self, widths: Array) -> Array:
        """How far inside each patch the image shows its edge, where `widths` is the blur across each."""
        lattice = self.lattice
        sums = lattice.on_patches(np.array([self.curvatures * self.areas, self.areas]).T.copy())
        spread = (widths.sum() / len(widths) / (lattice.patch_size * self._radius)) ** 2
        sums = diffuse(sums, lattice.patch_graph, min(round(3 * spread), 30) or 1)
        return np.asarray(widths * np.tanh(self.sigma * sums[:, 0] / sums[:, 1] / 2))


@dataclass(frozen=True)
class Band:
    """Patch i owns entries starts[i] to starts[i + 1]."""

    starts: Array
    index: Array  # into the flattened channel
    places: Array  # (k, 3) pixel indices
    vertex: Array  # the nearest one
    values: Array
    step: Array

    def distances(self, outline: RoundBlur, widths: Array) -> Array:
        """Scaled so that each patch's blur is `widths`."""
        ndim, size = outline.lattice.ndim, outline.vertex_size
        # The mesh's flat cells lie inside the smooth surface through its vertices, on average by this.
        sag = size**2 / (12 if ndim == 2 else 14)
        surface = (
            outline.points,
            outline.normals,
            outline.curvatures,
            outline.true_curvatures,
            0.5 / (ndim - 1),
            sag,
            size,
        )
        return _distances(
            self.starts, self.places, self.vertex, self.step * outline.scale, widths / outline.sigma, *surface
        )


@kernel
def _distances(
    starts: Array,
    places: Array,
    vertex: Array,
    scale: Array,
    stretches: Array,
    points: Array,
    normals: Array,
    curvatures: Array,
    true_curvatures: Array,
    bend: float,
    sag: float,
    size: float,
) -> Array:
    distances = np.zeros(len(places))
    for i in range(len(stretches)):
        for p in range(starts[i], starts[i + 1]):
            v, along, whole = vertex[p], 0.0, 0.0
            for axis in range(3):
                offset = places[p, axis] * scale[axis] - points[v, axis]
                along += offset * normals[v, axis]
                whole += offset * offset
            curvature = min(max(curvatures[v], -0.5 / size), 0.5 / size)
            distances[p] = stretches[i] * (along + curvature * bend * (whole - along * along))
            distances[p] += sag * min(max(true_curvatures[v], -0.5 / size), 0.5 / size)
    return distances


@kernel
def _gather(
    pixels: Array,
    step: Array,
    points: Array,
    normals: Array,
    hubs: Array,
    patch: Array,
    starts: Array,
    neighbours: Array,
    halves: Array,
    girth: float,
    nearest: Array,
    gaps: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    _, height, width = pixels.shape
    boxes, room = np.zeros((len(hubs), 6), np.int64), 0
    for i in range(len(hubs)):
        volume = 1
        for axis in range(3):
            tilt, middle = normals[hubs[i], axis], points[hubs[i], axis]
            extent = abs(tilt) * halves[i] + math.sqrt(max(1 - tilt * tilt, 0.0)) * girth
            boxes[i, axis] = max(math.ceil((middle - extent) / step[axis]), 0)
            boxes[i, 3 + axis] = min(math.floor((middle + extent) / step[axis]) + 1, pixels.shape[axis])
            volume *= max(boxes[i, 3 + axis] - boxes[i, axis], 0)
        room += volume
    # Give each pixel to the nearest hub whose box holds it.
    touched, count = np.empty((min(room, pixels.size), 4), np.int64), 0
    for i in range(len(hubs)):
        hub = hubs[i]
        for z in range(boxes[i, 0], boxes[i, 3]):
            for y in range(boxes[i, 1], boxes[i, 4]):
                across = (z * step[0] - points[hub, 0]) ** 2 + (y * step[1] - points[hub, 1]) ** 2
                for x in range(boxes[i, 2], boxes[i, 5]):
                    gap, flat = across + (x * step[2] - points[hub, 2]) ** 2, (z * height + y) * width + x
                    if nearest[flat] == 0:
                        touched[count, 0], touched[count, 1], touched[count, 2] = z, y, x
                        count += 1
                    elif gap >= gaps[flat]:
                        continue
                    nearest[flat], gaps[flat] = hub + 1, gap
    # Walk from the hub to the nearest vertex, and keep the pixel if it is close enough.
    firsts = np.zeros(len(hubs) + 2, np.int64)
    for p in range(count):
        z, y, x = touched[p, 0], touched[p, 1], touched[p, 2]
        flat, touched[p, 3] = (z * height + y) * width + x, -1
        best, gap, v = int(nearest[flat] - 1), np.float64(gaps[flat]), -1
        if gap > halves[patch[best]] ** 2 + girth**2 or math.isnan(pixels[z, y, x]):
            continue
        while v != best:
            v = best
            for link in range(starts[v], starts[v + 1]):
                u = neighbours[link]
                other = (z * step[0] - points[u, 0]) ** 2 + (y * step[1] - points[u, 1]) ** 2
                other += (x * step[2] - points[u, 2]) ** 2
                if other < gap:
                    best, gap = u, other
        if gap <= halves[patch[v]] ** 2 + girth**2 / 16:
            touched[p, 3] = v
            firsts[patch[v] + 2] += 1
    for i in range(len(hubs)):
        firsts[i + 2] += firsts[i + 1]
    kept = firsts[-1]
    index, vertex, places, values = (
        np.zeros(kept, np.int64),
        np.zeros(kept, np.int64),
        np.zeros((kept, 3)),
        np.zeros(kept),
    )
    for p in range(count):
        z, y, x, v = touched[p, 0], touched[p, 1], touched[p, 2], touched[p, 3]
        if v >= 0:
            at = firsts[patch[v] + 1]
            firsts[patch[v] + 1] += 1
            index[at], vertex[at], values[at] = (z * height + y) * width + x, v, pixels[z, y, x]
            places[at, 0], places[at, 1], places[at, 2] = z, y, x
    return firsts[:-1], index, places, vertex, values


def gather_band(pixels: Array, step: Array, outline: RoundBlur, halves: Array) -> Band:
    """The pixels of one channel that lie within `halves` (one for each patch) of the outline."""
    lattice: Lattice = outline.lattice
    scratch = np.zeros(pixels.size, np.int32), np.empty(pixels.size, np.float32)
    geometry = outline.points, outline.normals, lattice.hubs, lattice.patch, *lattice.graph[:2]
    girth = 2 * outline.vertex_size
    return Band(*_gather(pixels, step * outline.scale, *geometry, halves, girth, *scratch), step)

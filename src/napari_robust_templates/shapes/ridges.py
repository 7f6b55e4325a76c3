"""Ridges and valleys: where a principal curvature is extreme along its own direction.

With principal curvatures k₁ ≥ k₂, a ridge is a maximum of k₁ where k₁ > |k₂|, and a valley is a minimum
of k₂ where -k₂ > |k₁|. They are curves on a surface, and single points on a curve.

A point's strength is its prominence: how far the curvature falls towards zero along its line of curvature,
on the side where it falls less, divided by the shape's root mean square curvature. The line is followed
for a quarter of a circle of that curvature, so strength does not depend on the shape's size.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.running import kernel
from ..core.vectors import unit_vectors
from ..robust.labelling import Graph
from .curvature import Bending, CurvatureGauge, checked_mesh
from .mesh import between, cell_links, cross, dot, lift
from .meshing import path_length

LEAST_STRENGTH = 0.2
_SHORTEST = 4  # a curve's length, in scales
_DRIFT = 0.05  # a walk across a mesh strays along the ridge, where the curvature may be this much higher


@dataclass(frozen=True, eq=False)
class Ridges:
    """One row for each point, in order along each curve. A closed curve ends on its first point."""

    points: Array  # (p, ndim)
    curve: Array  # (p,) 0, 1, ..., from the most prominent
    sign: Array  # (p,) 1 on a ridge, -1 in a valley
    curvature: Array  # (p,) the one that is extreme
    strength: Array  # (p,)
    scale: float

    @property
    def curves(self) -> list[Array]:
        """Each curve as a polyline."""
        return np.split(self.points, np.flatnonzero(np.diff(self.curve)) + 1) if len(self.points) else []


class RidgeSpread(NamedTuple):
    ridges: Ridges
    sd: Array  # (p,) of the position, across the ridge, in the draws that have it; NaN if under two do
    share: Array  # (p,) of the draws that have it


def ridges(vertices: Any, cells: Any, scale: float | None = None, strength: float = LEAST_STRENGTH) -> Ridges:
    """Those of one (n, ndim) shape that are no weaker than `strength`. For `scale`, see `curvature`."""
    finder = _Finder(vertices, cells, scale, strength)
    return finder.linked(finder.own)[0]


def ridge_spread(
    vertices: Any, draws: Any, cells: Any, scale: float | None = None, strength: float = LEAST_STRENGTH
) -> RidgeSpread:
    """The ridges of `vertices`, each point looked for in each of the (draws, n, ndim) shapes round it.

    Ridges are matched in space and not by vertex, because vertices may slide along the shape.
    """
    from scipy.spatial import KDTree

    finder, draws = _Finder(vertices, cells, scale, strength), finite_array(draws, "draws")
    if draws.shape[1:] != finder.vertices.shape or not len(draws):
        raise InputError(f"draws must each have the shape {finder.vertices.shape}; got {draws.shape}.")
    own = finder.own
    found, rows = finder.linked(own)
    if not len(rows):
        return RidgeSpread(found, np.zeros(0), np.zeros(0))
    points, along = own.points[rows], _tangents(found)
    wander = np.sqrt(((draws - finder.vertices) ** 2).sum(2).mean(0))[own.edges[rows, 0]]
    reach = max(2 * found.scale, own.radius / 2) + 2 * wander

    def offsets_in(draw: Array, bending: Bending) -> Array:
        other, offsets = finder.crossings(draw, bending), np.full(points.shape, np.nan)
        for sign in np.intersect1d(found.sign, other.sign):
            mine, theirs = np.flatnonzero(found.sign == sign), np.flatnonzero(other.sign == sign)
            gaps, nearest = KDTree(other.points[theirs]).query(points[mine])
            moves = other.points[theirs[nearest]] - points[mine]
            slides = (moves * along[mine]).sum(1)
            parallel = abs((other.across[theirs[nearest]] * own.across[rows[mine]]).sum(1)) > 0.5
            # If the nearest point lies along the ridge, the draw's ridge has ended before this one.
            there = (gaps < reach[mine]) & parallel & (abs(slides) <= np.maximum(gaps / 2, finder.step))
            offsets[mine[there]] = (moves - slides[:, None] * along[mine])[there]
        return offsets

    offsets = np.array(finder.gauge.over(draws, offsets_in))
    counts = np.isfinite(offsets[..., 0]).sum(0)
    squares = np.nansum((offsets - np.nansum(offsets, 0) / np.maximum(counts, 1)[:, None]) ** 2, (0, 2))
    return RidgeSpread(
        found, np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan)), counts / len(draws)
    )


def _tangents(found: Ridges) -> Array:
    """Lifted unit vectors along each curve; zero at a lone point."""
    index = np.arange(len(found.curve))
    first, stop = (np.searchsorted(found.curve, found.curve, side) for side in ("left", "right"))
    chords = lift(found.points[np.minimum(index + 2, stop - 1)] - found.points[np.maximum(index - 2, first)])
    return unit_vectors(chords)


class _Crossings(NamedTuple):
    """Where ridges cross the mesh's edges."""

    edges: Array  # (p, 2)
    points: Array  # (p, 3)
    across: Array  # (p, 3) the principal direction
    sign: Array
    curvature: Array
    strength: Array
    links: Array  # (k, 2) pairs of crossings in one triangle
    radius: float  # the reciprocal of the root mean square curvature


class _Finder:
    def __init__(self, vertices: Any, cells: Any, scale: float | None, strength: float) -> None:
        self.vertices, self.cells = checked_mesh(vertices, cells)
        if self.vertices.ndim != 2:
            raise InputError(f"vertices must be one shape, (n, 2 or 3); got {self.vertices.shape}.")
        self.least = finite_array(strength, "strength")
        if self.least.ndim or self.least < 0:
            raise InputError(f"strength must be one number, at least 0; got {strength!r}.")
        self.gauge = CurvatureGauge(self.vertices[None], self.cells, scale)
        self.surface, links = self.cells.shape[1] == 3, cell_links(self.cells)
        self.graph = Graph.from_links(links, len(self.vertices))
        edge = np.linalg.norm(np.subtract(*self.vertices[links.T]), axis=1).mean()
        self.step = max(self.gauge.scale, float(edge))  # the finest detail that can be trusted
        self.own = self.crossings(self.vertices, self.gauge(self.vertices))

    def crossings(self, vertices: Array, bending: Bending) -> _Crossings:
        points, (values, directions) = lift(vertices), bending
        typical = math.sqrt(np.average(np.maximum(*abs(values.T[[0, -1]])) ** 2, weights=self.gauge.masses))
        # A straight line or a plane bends only by rounding, which must not be magnified into ridges.
        radius = 1 / max(typical, 1e-9 / self.step)
        ridge, valley = (
            self._crests(
                points, sign, sign * values[:, k], sign * values.sum(1) > 0, directions[:, k], radius
            )
            for sign, k in ((1, 0), (-1, -1))
        )
        valley = valley._replace(links=valley.links + len(ridge.points))
        return _Crossings._make([*map(np.concatenate, zip(ridge[:-1], valley[:-1], strict=True)), radius])

    def _crests(
        self, points: Array, sign: int, heights: Array, allowed: Array, across: Array, radius: float
    ) -> _Crossings:
        """The maxima of `heights` along `across`."""
        heights, across = np.ascontiguousarray(heights), np.ascontiguousarray(across)
        if self.surface:
            slopes = _slopes(points, self.cells, heights, across)
            edges, links = _crossed_edges(points, self.cells, slopes, across, allowed)
            first, second = abs(slopes[edges.T])
            share = first / (first + second)
        else:
            edges, share = _peaks(points, self.cells, heights, allowed)
            links = np.zeros((0, 2), np.int64)
        nearer = np.where(share < 0.5, edges[:, 0], edges[:, 1])
        ceilings = heights[edges].max(1) + self.surface * _DRIFT / radius
        reach = max(math.pi / 2 * radius, 3 * self.step)
        floors = _floors(
            points, self.graph.starts, self.graph.neighbours, heights, across, nearer, ceilings, reach
        )
        tops = heights[edges[:, 0]] * (1 - share) + heights[edges[:, 1]] * share
        tops = tops if self.surface else heights[nearer]
        strength = (tops - floors.clip(0)) * radius
        kept = strength >= self.least
        links = (np.cumsum(kept) - 1)[links[kept[links].all(1)]]
        places = points[edges[:, 0]] * (1 - share[:, None]) + points[edges[:, 1]] * share[:, None]
        rows = edges, places, across[nearer], np.full(len(edges), sign), sign * tops, strength
        return _Crossings._make([*(row[kept] for row in rows), links, radius])

    def linked(self, found: _Crossings) -> tuple[Ridges, Array]:
        """The curves, and which crossing each of their points is."""
        chains = _chains(found.links, len(found.points))
        if self.surface:
            chains = [chain for chain in chains if path_length(found.points[chain]) >= _SHORTEST * self.step]
        chains.sort(key=lambda chain: -found.strength[chain].sum())
        rows = np.array([row for chain in chains for row in chain], np.int64)
        curve = np.repeat(np.arange(len(chains)), [len(chain) for chain in chains])
        points = found.points[rows, -self.vertices.shape[1] :]
        columns = found.sign[rows], found.curvature[rows], found.strength[rows]
        return Ridges(points, curve, *columns, self.gauge.scale), rows


def _peaks(points: Array, cells: Array, heights: Array, allowed: Array) -> tuple[Array, Array]:
    """On a curve: the segment that holds each maximum, by a parabola, and how far along it that is."""
    before, after = np.tile(np.arange(len(points)), (2, 1))  # a free end is its own neighbour
    before[cells[:, 1]], after[cells[:, 0]] = cells.T
    inner = after != np.arange(len(points))
    peaks = np.flatnonzero(allowed & inner & (heights > heights[before]) & (heights >= heights[after]))
    sides = np.array([before[peaks], after[peaks]])
    lengths = np.linalg.norm(points[sides] - points[peaks], axis=-1) + 1e-300
    rise, fall = (heights[peaks] - heights[sides]) / lengths
    shift = (rise * lengths[1] - fall * lengths[0]) / (2 * (rise + fall))
    edges = np.stack([peaks, np.where(shift < 0, *sides)], 1)
    return edges, abs(shift) / np.where(shift < 0, *lengths)


def _crossed_edges(
    points: Array, cells: Array, slopes: Array, across: Array, allowed: Array
) -> tuple[Array, Array]:
    """On a surface: the edges on which `slopes` falls through zero, and the pairs that share a triangle."""
    # A principal direction has no sign, so each triangle turns its corners' to agree with its first's.
    flips = np.where(np.einsum("mck,mk->mc", across[cells], across[cells[:, 0]]) < 0, -1, 1)
    signed = slopes[cells] * flips
    rising = signed > 0
    crossed = rising != np.roll(rising, -1, 1)
    some = np.flatnonzero((crossed[:, 0] | crossed[:, 1]) & allowed[cells].all(1))
    cells, signed, crossed = cells[some], signed[some], crossed[some]

    a, b = points[cells[:, 1:].T] - points[cells[:, 0]]
    normal, change = np.cross(a, b), signed[:, 1:] - signed[:, :1]
    gradient = change[:, :1] * np.cross(b, normal) + change[:, 1:] * np.cross(normal, a)
    falling = (gradient * across[cells[:, 0]]).sum(1) < 0
    pairs = np.sort(cell_links(cells[falling])[crossed[falling].ravel()])
    keys, index = np.unique(pairs[:, 0] * len(points) + pairs[:, 1], return_inverse=True)
    return np.stack(np.divmod(keys, len(points)), 1), index.reshape(-1, 2)


@kernel
def _slopes(points: Array, cells: Array, heights: Array, across: Array) -> Array:
    """The derivative of `heights` along `across`, from the triangles round each vertex."""
    slopes, areas = np.zeros(len(points)), np.zeros(len(points))
    for m in range(len(cells)):
        i, j, h = cells[m, 0], cells[m, 1], cells[m, 2]
        a, b = between(points, i, j), between(points, i, h)
        normal = cross(a, b)
        size = math.sqrt(dot(normal, normal)) + 1e-300
        u, v = cross(b, normal), cross(normal, a)
        for vertex in (i, j, h):
            way = across[vertex, 0], across[vertex, 1], across[vertex, 2]
            rise = (heights[j] - heights[i]) * dot(u, way) + (heights[h] - heights[i]) * dot(v, way)
            slopes[vertex] += rise / size
            areas[vertex] += size
    for i in range(len(points)):
        slopes[i] /= areas[i]
    return slopes


@kernel
def _floors(
    points: Array,
    starts: Array,
    neighbours: Array,
    heights: Array,
    across: Array,
    tops: Array,
    ceilings: Array,
    reach: float,
) -> Array:
    """Walk both ways along `across` from each top, for `reach` or until over its ceiling.

    Returns the higher of the two walks' lowest heights.
    """
    floors = np.zeros(len(tops))
    for t in range(len(tops)):
        for side in range(2):
            i, facing, walked, low = tops[t], 1.0 - 2 * side, 0.0, heights[tops[t]]
            owed = 0.0, 0.0, 0.0  # the way back to the line, which edges follow only roughly
            for _ in range(len(points)):
                way = facing * across[i, 0], facing * across[i, 1], facing * across[i, 2]
                best, least = i, math.inf
                for link in range(starts[i], starts[i + 1]):
                    edge = between(points, i, neighbours[link])
                    ahead = dot(edge, way)
                    miss = dot(edge, edge) - ahead**2 - 2 * (dot(edge, owed) - ahead * dot(way, owed))
                    if ahead > 0.3 * math.sqrt(dot(edge, edge)) and miss < least:
                        best, least = neighbours[link], miss
                if best == i or walked >= reach or heights[best] > ceilings[t]:
                    break
                edge = between(points, i, best)
                ahead = dot(edge, way)
                owed = (
                    owed[0] + ahead * way[0] - edge[0],
                    owed[1] + ahead * way[1] - edge[1],
                    owed[2] + ahead * way[2] - edge[2],
                )
                facing = 1.0 if dot(edge, (across[best, 0], across[best, 1], across[best, 2])) > 0 else -1.0
                i, walked, low = best, walked + ahead, min(low, heights[best])
            floors[t] = low if side == 0 else max(low, floors[t])
    return floors


def _chains(links: Array, count: int) -> list[list[int]]:
    """Paths through `count` nodes that use each link once."""
    unused: list[list[int]] = [[] for _ in range(count)]
    for a, b in links.tolist():
        unused[a].append(b)
        unused[b].append(a)
    chains = [[node] for node in range(count) if not unused[node]]
    # Free ends come first, so that only loops are left to start in the middle.
    for start in sorted(range(count), key=lambda node: len(unused[node])):
        chain = [start]
        while unused[chain[-1]]:
            chain.append(unused[chain[-1]].pop())
            unused[chain[-1]].remove(chain[-2])
        if len(chain) > 1:
            chains.append(chain)
    return chains

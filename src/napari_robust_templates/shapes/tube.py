"""A generalised cylinder: round sections, square to a smooth centre line, with a half ball at each end.

The centre line and the log of the radius are cubic splines through their values at the path's points. The
parameters are each point's moves across the line, each point's log radius, and the two ends' moves along it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.errors import Array
from ..core.rotations import growth_of
from ..core.vectors import unit_vectors
from .crossing import crosses_itself
from .forms import Form
from .mesh import lift
from .meshing import Mesh, distances_along, oriented, path_length, remesh, ring

MOST_LENGTH = 200  # radii
KNOT_STEP = 2.0  # radii between the points of a fitted path
# Prior spreads from one point of a fitted path to the next: of the change in bend, and in log radius.
_BEND_SPREAD, _SWELL_SPREAD = 0.4, 0.1


class Sections(NamedTuple):
    centres: Array
    radii: Array
    tangents: Array

    @property
    def across(self) -> Array:
        """(sections, ndim - 1, ndim) unit vectors across the line, which twist as little as they can."""
        tangents = self.tangents
        if tangents.shape[1] == 2:
            return np.asarray(tangents[:, None, ::-1] * [-1, 1])
        normals, normal = [], np.eye(3)[abs(tangents[0]).round(6).argmin()]
        for tangent in tangents:
            normal = normal - tangent * (normal @ tangent)
            normals.append(normal := normal / (math.sqrt(normal @ normal) + 1e-300))
        return np.stack([np.array(normals), np.cross(tangents, normals)], 1)


def spline_weights(knots: Array) -> Any:
    """A function from places to the (places, knots) weights that interpolate values at the knots."""
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, np.eye(len(knots)))


@dataclass(frozen=True, eq=False)
class TubeForm(Form):
    path: Array
    radii: Array

    slender = True

    @cached_property
    def _knots(self) -> Array:
        chords = distances_along(self.path)
        return np.asarray(chords / chords[-1])

    @cached_property
    def _spline(self) -> Any:
        from scipy.interpolate import CubicSpline

        return CubicSpline(self._knots, np.column_stack([self.path, np.log(self.radii)]))

    def _at(self, places: Array) -> Sections:
        values, slopes = self._spline(places), self._spline(places, 1)[:, :-1]
        # Unevenly spaced points can make a spline overshoot without limit.
        radii = np.exp(values[:, -1].clip(math.log(self.radii.min() / 1.2), math.log(self.radii.max() * 1.2)))
        return Sections(values[:, :-1], radii, unit_vectors(slopes))

    @cached_property
    def _places(self) -> Array:
        radii = path_length(self.path) / self.radii.min()
        return np.linspace(0, 1, int(min(max(8 * radii, 8 * len(self.path)), 20_000)))

    @cached_property
    def _line(self) -> Sections:
        return self._at(self._places)

    @cached_property
    def _arc(self) -> Array:
        return distances_along(self._line.centres)

    @property
    def span(self) -> float:
        """The centre line's length, between the middles of the caps."""
        return float(self._arc[-1])

    @property
    def length(self) -> float:
        return self.span + float(self.radii[0] + self.radii[-1])

    @property
    def positions(self) -> Array:
        return np.asarray(self.radii[0] + np.interp(self._knots, self._places, self._arc))

    @property
    def middle(self) -> Array:
        return np.asarray(np.trapezoid(self._line.centres, self._arc, axis=0) / self.span)

    @cached_property
    def unit(self) -> float:
        return float(np.trapezoid(self._line.radii, self._arc) / self.span)

    def sections(self, along: Array) -> Sections:
        """At these distances along the centre line, which runs straight on beyond its ends."""
        within = self._at(np.interp(along, self._arc, self._places))
        beyond = along - along.clip(0, self.span)
        return within._replace(centres=within.centres + beyond[:, None] * within.tangents)

    @property
    def tips(self) -> list[tuple[Array, float, Array]]:
        """The first cap's centre, radius and outward direction; and the last's."""
        centres, radii, tangents = self.sections(np.array([0, self.span]))
        return list(zip(centres, radii, tangents * [[-1], [1]], strict=True))

    def mapped(self, matrix: Array, shift: Array) -> Self:
        return type(self)(self.path @ matrix + shift, self.radii * growth_of(matrix))

    def evened(self) -> Self:
        count = max(round(self.span / (KNOT_STEP * self.unit)), 1) + 1
        return type(self)(*self.sections(np.linspace(0, self.span, count))[:2])

    def fault(self) -> str | None:
        if self.span > MOST_LENGTH * self.unit:
            return f"is {self.span / self.unit:.0f} radii long, and at most {MOST_LENGTH} are allowed"
        centres, radii, tangents = self._line
        tightness = np.linalg.norm(np.diff(tangents, axis=0), axis=1) / (
            np.diff(self._arc) / radii[1:] + 1e-12
        )
        if not tightness.max() < 1:
            place = ", ".join(f"{value:.4g}" for value in centres[tightness.argmax()])
            return f"bends tighter than its radius near ({place})"
        vertices, cells = self.mesh()
        if crosses_itself(lift((vertices - vertices[0]) / self.unit), cells):
            return "crosses or touches itself"
        return None

    def mesh(self, step: float | None = None) -> Mesh:
        if self.path.shape[1] == 3:
            return self._drawing if step is None else self._surface(step)
        return self._drawing if step is None else remesh(*self._drawing, step)

    @cached_property
    def _drawing(self) -> Mesh:
        if self.path.shape[1] == 3:
            return self._surface(self.unit * max(0.2, math.sqrt(self.span / self.unit / 1500)))
        centres, radii, across = self._rings(self.unit / 16)
        side = radii[:, None] * across[:, 0]
        return oriented([ring(np.vstack([centres + side, (centres - side)[-2:0:-1]]))])

    def _rings(self, step: float) -> tuple[Array, Array, Array]:
        """The centres, radii and planes of circles `step` apart on the surface, from tip to tip."""
        first, last = self.radii[[0, -1]]
        wall = distances_along(np.column_stack([self._arc, self._line.radii]))
        total = wall[-1] + (first + last) * np.pi / 2
        over = np.linspace(0, total, max(round(total / step), 6) + 1) - first * np.pi / 2
        angles = np.minimum(over, 0) / first + np.maximum(over - wall[-1], 0) / last
        sections = self.sections(np.interp(over, wall, self._arc))
        centres = sections.centres + (sections.radii * np.sin(angles))[:, None] * sections.tangents
        return centres, sections.radii * np.cos(angles), sections.across

    def _surface(self, step: float) -> Mesh:
        centres, radii, across = self._rings(0.93 * step)  # the height of an equilateral triangle
        counts = np.maximum(np.round(2 * np.pi * radii / (1.07 * step)), 5).astype(int)
        counts[[0, -1]] = 1
        turns = [(np.arange(count) + k % 2 / 2) / count for k, count in enumerate(counts)]
        owner, angles = np.repeat(np.arange(len(counts)), counts), 2 * np.pi * np.concatenate(turns)[:, None]
        outward = np.cos(angles) * across[owner, 0] + np.sin(angles) * across[owner, 1]
        firsts = np.cumsum(counts) - counts
        cells = [_strip(*pair, first) for pair, first in zip(pairwise(turns), firsts, strict=False)]
        return centres[owner] + radii[owner, None] * outward, np.vstack(cells)

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._line.centres)

    @cached_property
    def _weights(self) -> Any:
        return spline_weights(self._knots)

    @cached_property
    def _frames(self) -> tuple[Array, Array]:
        """How the path's points move: (k, ndim - 1, ndim) across, and (2, k, ndim) with each end."""
        own = self._at(self._knots)
        return own.across, np.array([self._knots - 1, self._knots])[:, :, None] * own.tangents

    def linearised(self, points: Array) -> tuple[Array, Array]:
        line, nearest = self._line, self._tree.query(points)[1]
        along = self._arc[nearest] + ((points - line.centres[nearest]) * line.tangents[nearest]).sum(1)
        places = np.interp(along, self._arc, self._places)
        (centres, radii, _), weights = self._at(places), self._weights(places)
        reach = np.linalg.norm(points - centres, axis=1)
        outward, (across, slides) = (points - centres) / (reach[:, None] + 1e-300), self._frames
        columns = [weights * (outward @ way.T) for way in across.swapaxes(0, 1)]
        columns.append(weights * (radii / self.unit)[:, None])
        columns += [((weights @ slide) * outward).sum(1)[:, None] for slide in slides]
        return (reach - radii) / self.unit, np.hstack(columns)

    def stepped(self, change: Array) -> Self:
        (across, slides), own = self._frames, change[:-2].reshape(-1, len(self.path))
        ends = np.maximum(change[-2:], -0.25 * self.span / self.unit)  # they must not pass each other
        moves = np.einsum("ak,kad->kd", own[:-1], across) + np.tensordot(ends, slides, 1)
        return type(self)(self.path + self.unit * moves, self.radii * np.exp(own[-1]))

    def roughness(self) -> tuple[Array, Array]:
        (count, ndim), across = self.path.shape, self._frames[0]
        bends = np.diff(np.eye(count), 3, axis=0) / _BEND_SPREAD
        swells = np.diff(np.eye(count), 1, axis=0) / _SWELL_SPREAD
        design = np.zeros((ndim * len(bends) + len(swells), ndim * count + 2))
        design[: -len(swells), : -count - 2] = np.einsum("rk,kad->rdak", bends, across).reshape(
            -1, (ndim - 1) * count
        )
        design[-len(swells) :, -count - 2 : -2] = swells
        return np.append(bends @ self.path / self.unit, swells @ np.log(self.radii)), design


def _strip(lower: Array, upper: Array, first: int) -> Array:
    """Triangles between two rings of vertices, numbered from `first`, at these shares of a turn."""
    sides = np.concatenate([lower + 0.5 / len(lower), upper + 0.5 / len(upper)])
    on_upper: Array = np.argsort(sides.round(9), kind="stable") >= len(lower)
    i, j = np.cumsum(~on_upper) - ~on_upper, np.cumsum(on_upper) - on_upper
    third = np.where(on_upper, len(lower) + (j + 1) % len(upper), (i + 1) % len(lower))
    cells = first + np.column_stack([i % len(lower), third, len(lower) + j % len(upper)])
    return np.asarray(cells[np.where(on_upper, len(upper), len(lower)) > 1], np.int64)

"""A superellipse or superellipsoid (Barr), tapered along its first axis.

In its own axes, over its radii, with p the squareness of its profile and q that of its cross-section,

    |z|^p + (|y / w|^q + |x / w|^q)^(p / q) = 1,    w = 1 + taper · z.

In 2-D there is no x, and so no q. The parameters are the centre, the turns, the log radii, each
1 / squareness (in which the outline moves almost evenly, right up to a box) and the taper.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations
from math import gamma
from typing import Self

import numpy as np

from ..core.errors import Array, InputError
from ..core.rotations import cayley_rotation
from .crossing import crosses_itself
from .forms import Form
from .mesh import ball_radius, lift
from .meshing import Mesh, remesh, unit_circle, unit_sphere

SQUARENESS_RANGE = (1.0, 50.0)
MOST_TAPER = 0.8
_POINTED = 1.6
_NUDGE = 1e-6


@dataclass(frozen=True, eq=False)
class SuperquadricForm(Form):
    centre: Array
    rotation: Array  # its columns are the axes
    radii: Array
    squareness: Array  # (ndim - 1,)
    taper: float

    @property
    def middle(self) -> Array:
        return self.centre

    @cached_property
    def unit(self) -> float:
        """The radius of the disc or ball of the same size, taper apart."""
        size = 2.0
        for axis, power in enumerate(self.squareness[::-1], 1):  # Dirichlet's integral, one axis at a time
            size *= 2 * gamma(1 + 1 / power) * gamma(1 + axis / power) / gamma(1 + (axis + 1) / power)
        return float(np.exp(np.log(self.radii).mean())) * ball_radius(size, len(self.radii))

    def mapped(self, matrix: Array, shift: Array) -> Self:
        axes = matrix.T @ self.rotation
        growth = np.linalg.norm(axes, axis=0)
        axes = axes / growth
        if not np.allclose(axes.T @ axes, np.eye(len(shift)), atol=1e-2):
            raise InputError("scale would shear this superquadric; give one number, or make a new one.")
        return replace(self, centre=self.centre @ matrix + shift, rotation=axes, radii=self.radii * growth)

    def _gauge(self, points: Array) -> Array:
        """1 on the surface, and in proportion along each ray from the centre (but for the taper)."""
        own = (points - self.centre) @ (self.rotation / self.radii)
        own[:, 1:] /= 1 + self.taper * own[:, :1].clip(-1.1, 1.1)
        return _nested_norm(own, self.squareness)

    def _slopes(self, points: Array) -> tuple[Array, Array]:
        """The gauge and its gradient."""
        gauge, nudges = self._gauge(points), _NUDGE * self.unit * np.eye(len(self.centre))
        rises = np.column_stack([self._gauge(points + nudge) - gauge for nudge in nudges])
        return gauge, rises / (_NUDGE * self.unit)

    def mesh(self, step: float | None = None) -> Mesh:
        rays, cells = unit_circle(1024) if len(self.centre) == 2 else unit_sphere(4)
        own = rays / _nested_norm(rays, self.squareness)[:, None]
        own[:, 1:] *= 1 + self.taper * own[:, :1]
        vertices = (own * self.radii) @ self.rotation.T + self.centre
        if step is not None:
            vertices, cells = remesh(vertices, cells, step)
            exact = vertices
            for _ in range(3):  # remeshing rounds the corners; Newton's steps go back to the surface
                gauge, slopes = self._slopes(exact)
                exact = exact - slopes * ((gauge - 1) / (slopes**2).sum(1))[:, None]
            if not crosses_itself(lift(exact), cells):  # as it may at a knife's edge
                vertices = exact
        return vertices, cells

    def linearised(self, points: Array) -> tuple[Array, Array]:
        (gauge, slopes), ndim = self._slopes(points), len(self.centre)
        steepness = self.unit * np.linalg.norm(slopes, axis=1) + 1e-9
        # Nudged towards rounder and less tapered, where no limit is in the way.
        nudges = np.full(5 * ndim - 3, _NUDGE)
        nudges[-ndim:] *= np.where(np.append(self.squareness < 2, self.taper > 0), -1, 1)
        falls = [gauge - self.stepped(change)._gauge(points) for change in np.diag(nudges)]
        return (gauge - 1) / steepness, np.column_stack(falls) / nudges / steepness[:, None]

    def stepped(self, change: Array) -> Self:
        ndim = len(self.centre)
        least, most = SQUARENESS_RANGE
        return type(self)(
            self.centre + self.unit * change[:ndim],
            self.rotation @ cayley_rotation(change[ndim : 3 * ndim - 3]),
            self.radii * np.exp(change[-2 * ndim : -ndim]),
            1 / (1 / self.squareness + change[-ndim:-1]).clip(1 / most, 1 / least),
            min(max(self.taper + float(change[-1]), -MOST_TAPER), MOST_TAPER),
        )

    def resembles(self, other: Self) -> bool:
        """A square is nearly a diamond, turned; and without taper, the axes can change places."""
        in_order = abs(self.rotation[:, 0] @ other.rotation).argmax() == 0
        return bool(in_order and (self.squareness.min() < _POINTED) == (other.squareness.min() < _POINTED))

    def starts(self, points: Array) -> list[Self]:
        """Itself first. A square half a corner out, or a cylinder on its side, is a mode of its own."""
        ndim = len(self.centre)
        principal = np.linalg.eigh(np.cov(points.T))[1]
        nearest = max(
            (principal[:, order] for order in permutations(range(ndim))),
            key=lambda axes: abs(axes.T @ self.rotation).trace(),
        )
        nearest = nearest * np.where((nearest * self.rotation).sum(0) < 0, -1, 1)
        nearest[:, -1] *= np.sign(np.linalg.det(nearest))
        rotations = [np.roll(nearest, k, 1) for k in range(2 * ndim - 3)]
        for a, b in combinations(range(ndim), 2):
            turn = np.eye(ndim)
            turn[np.ix_([a, b], [a, b])] = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
            rotations.append(self.rotation @ turn)
        if ndim == 2:  # the taper may run along the other axis
            rotations.append(nearest @ [[0, -1], [1, 0]])
        centre, squareness = points.mean(0), np.full(ndim - 1, 3.0)
        return [self] + [
            type(self)(centre, axes, np.quantile(abs((points - centre) @ axes), 0.95, 0), squareness, 0.0)
            for axes in rotations
        ]


def _nested_norm(points: Array, squareness: Array) -> Array:
    norm = abs(points[:, -1])
    for axis in reversed(range(len(squareness))):
        other, power = abs(points[:, axis]), squareness[axis]
        larger = np.maximum(norm, other) + 1e-300  # taken out, so that a high power cannot overflow
        norm = larger * (1 + (np.minimum(norm, other) / larger) ** power) ** (1 / power)
    return np.asarray(norm)

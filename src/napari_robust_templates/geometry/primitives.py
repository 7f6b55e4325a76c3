"""Flat and round shapes. Residuals are orthogonal; an ellipsoid's are so to first order, as Sampson's are."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from .model import Named, RobustModel, Units, by_axis, like_the_first, null_spaces, spread_of, unit, with_ones

_CELLS = {2: 40, 3: 14}  # along each side of a grid of centres
_FLATTEST = 12.0  # an ellipsoid's longest radius over its shortest
_WIDEST = 20.0  # radius, in the data's spread: beyond it a round shape is a flat one


@cache
def directions(ndim: int, count: int) -> Array:
    """Evenly spread over half of the circle or the sphere."""
    shares = (np.arange(count) + 0.5) / count
    if ndim == 2:
        return np.column_stack([np.sin(np.pi * shares), np.cos(np.pi * shares)])
    turns, across = np.pi * (1 + 5**0.5) * np.arange(count), np.sqrt(1 - shares**2)
    return np.column_stack([shares, across * np.sin(turns), across * np.cos(turns)])


def _angle(ways: Array) -> Array:
    """From the column axis towards the row axis, near the first's, which is from 0 to 180."""
    angles = np.degrees(np.arctan2(ways[:, 0], ways[:, 1])) % 180
    return np.asarray(angles[0] + (angles - angles[0] + 90) % 180 - 90)


def _across(ways: Array) -> Array:
    """(models, ndim - 1, ndim) unit vectors across each way."""
    if ways.shape[1] == 2:
        return np.asarray(ways[:, None, ::-1] * [1, -1])
    first = unit(np.cross(ways, [0.5377, 0.6221, -0.5691]))  # any way that data are unlikely to have
    return np.stack([first, np.cross(ways, first)], 1)


@dataclass(frozen=True)
class Plane(RobustModel):
    """Parameters are a unit normal and an offset."""

    name, dimensions = "plane", (3,)

    def freedom(self, columns: int) -> int:
        return columns

    def propose(self, samples: Array) -> Array:
        return self.tidied(null_spaces(with_ones(samples))[:, 0])

    def tidied(self, parameters: Array) -> Array:
        return np.asarray(parameters / np.linalg.norm(parameters[:, :-1], axis=1, keepdims=True))

    def residuals(self, parameters: Array, data: Array) -> Array:
        return np.asarray(parameters[:, :-1] @ data.T + parameters[:, -1:])[:, None]

    def named(self, parameters: Array, units: Units) -> Named:
        own = parameters * like_the_first(parameters[:, :-1])
        offsets = own[:, :-1] @ units.centre - units.length * own[:, -1]
        return [*by_axis("normal", own[:, :-1], 0), ("offset", offsets, 1)]

    def grid(self, data: Array) -> tuple[Array, float] | None:
        normals, reach = (
            directions(data.shape[1], 180 if data.shape[1] == 2 else 900),
            np.quantile(np.linalg.norm(data, axis=1), 0.98),
        )
        offsets, step = np.linspace(-reach, reach, 120 if data.shape[1] == 2 else 30, retstep=True)
        return np.column_stack([np.repeat(normals, len(offsets), 0), np.tile(offsets, len(normals))]), float(
            step
        )


@dataclass(frozen=True)
class Line(RobustModel):
    """Parameters are its point nearest to the data's middle, and a unit direction."""

    name = "line"

    def freedom(self, columns: int) -> int:
        return 2 * (columns - 1)

    def codimension(self, columns: int) -> int:
        return columns - 1

    def propose(self, samples: Array) -> Array:
        return self.tidied(np.hstack([samples[:, 0], samples[:, 1] - samples[:, 0]]))

    def tidied(self, parameters: Array) -> Array:
        ndim = parameters.shape[1] // 2
        points, ways = parameters[:, :ndim], unit(parameters[:, ndim : 2 * ndim])
        return np.hstack(
            [points - ways * (points * ways).sum(1, keepdims=True), ways, parameters[:, 2 * ndim :]]
        )

    def residuals(self, parameters: Array, data: Array) -> Array:
        across = _across(parameters[:, data.shape[1] :])
        return np.asarray(across @ data.T - across @ parameters[:, : data.shape[1], None])

    def named(self, parameters: Array, units: Units) -> Named:
        ndim = len(units.centre)
        points, ways = units.centre + units.length * parameters[:, :ndim], parameters[:, ndim : 2 * ndim]
        angle: Named = [("angle", _angle(ways), -1)] if ndim == 2 else []
        return [*by_axis("point", points, 1), *by_axis("direction", ways * like_the_first(ways), 0), *angle]

    def grid(self, data: Array) -> tuple[Array, float] | None:
        if data.shape[1] != 2 or (planes := Plane().grid(data)) is None:
            return None
        normals, offsets = planes[0][:, :2], planes[0][:, 2:]
        return np.hstack([-offsets * normals, _across(normals)[:, 0]]), planes[1]


@kernel
def _distances(centres: Array, matrices: Array, points: Array) -> Array:
    """From the surfaces ‖A (x - c)‖ = 1, for symmetric A.

    Everything has three coordinates; `points` are columns.
    """
    out, zs, ys, xs = np.empty((len(centres), 1, points.shape[1])), points[0], points[1], points[2]
    for number in range(len(centres)):
        (a, b, c), (_, d, e), (_, _, f) = matrices[number]
        (z0, y0, x0), row = centres[number], out[number, 0]
        for k in range(len(row)):
            z, y, x = zs[k] - z0, ys[k] - y0, xs[k] - x0 + 1e-30
            u, v, w = a * z + b * y + c * x, b * z + d * y + e * x, c * z + e * y + f * x
            size = math.sqrt(u * u + v * v + w * w)
            z, y, x = a * u + b * v + c * w, b * u + d * v + e * w, c * u + e * v + f * w
            row[k] = (size - 1) * size / math.sqrt(z * z + y * y + x * x)
    return out


@dataclass(frozen=True)
class Round(RobustModel):
    """The points x with ‖A (x - c)‖ = 1."""

    @abstractmethod
    def form(self, parameters: Array, ndim: int) -> tuple[Array, Array]:
        """Each model's c and A."""

    def extents(self, parameters: Array, columns: int) -> Array:
        radii = np.sqrt(columns / (self.form(parameters, columns)[1] ** 2).sum((1, 2)))
        return np.asarray(np.clip((2 * columns - 1) * radii ** (columns - 1), 0.15, 2))

    def residuals(self, parameters: Array, data: Array) -> Array:
        count, ndim = len(parameters), data.shape[1]
        centres, matrices, points = np.zeros((count, 3)), np.zeros((count, 3, 3)), np.zeros((3, len(data)))
        (centres[:, -ndim:], matrices[:, -ndim:, -ndim:]), points[-ndim:] = (
            self.form(parameters, ndim),
            data.T,
        )
        return _distances(centres, matrices, points)


def _spheres(coefficients: Array) -> Array:
    """From those of (‖x‖², x, 1)."""
    centres = -coefficients[:, 1:-1] / (2 * coefficients[:, :1])
    radii = np.sqrt((centres**2).sum(1) - coefficients[:, -1] / coefficients[:, 0])
    return np.column_stack([centres, np.where(radii < _WIDEST, radii, np.nan)])


@dataclass(frozen=True)
class Circle(Round):
    name, dimensions = "circle", (2,)

    def freedom(self, columns: int) -> int:
        return columns + 1

    def propose(self, samples: Array) -> Array:
        return _spheres(
            null_spaces(with_ones(np.concatenate([(samples**2).sum(-1, keepdims=True), samples], -1)))[:, 0]
        )

    def form(self, parameters: Array, ndim: int) -> tuple[Array, Array]:
        return parameters[:, :-1], np.eye(ndim) / parameters[:, -1, None, None]

    def named(self, parameters: Array, units: Units) -> Named:
        return [
            *by_axis("centre", units.centre + units.length * parameters[:, :-1], 1),
            ("radius", units.length * abs(parameters[:, -1]), 1),
        ]

    def grid(self, data: Array) -> tuple[Array, float] | None:
        (low, high), count = np.quantile(data, [0.01, 0.99], 0), _CELLS[data.shape[1]]
        step = float((high - low).max()) / count
        axes = [
            *(np.arange(a, b + step, step) for a, b in zip(low, high, strict=True)),
            step * np.arange(2, 0.6 * count),
        ]
        return np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes)), step


@dataclass(frozen=True)
class Sphere(Circle):
    name, dimensions = "sphere", (3,)


@dataclass(frozen=True)
class Ellipse(Round):
    """Parameters are c and the upper triangle of A."""

    name, dimensions = "ellipse", (2,)

    def freedom(self, columns: int) -> int:
        return columns * (columns + 3) // 2

    def propose(self, samples: Array) -> Array:
        ndim = samples.shape[2]
        rows, columns = _triangle(ndim)
        found = null_spaces(
            with_ones(np.concatenate([samples[..., rows] * samples[..., columns], samples], -1))
        )[:, 0]
        found = found[np.isfinite(found).all(1)]
        values, axes = np.linalg.eigh(
            _symmetric(found[:, : len(rows)] / np.where(rows == columns, 1, 2), ndim)
        )
        along = (found[:, None, len(rows) : -1] @ axes)[:, 0] / (-2 * values)
        inverse = np.sqrt(
            values / ((values * along**2).sum(1) - found[:, -1])[:, None]
        )  # NaN for a hyperbola
        inverse[(inverse.max(1) > _FLATTEST * inverse.min(1)) | (inverse.min(1) < 1 / _WIDEST)] = np.nan
        return np.hstack(
            [(axes @ along[..., None])[..., 0], ((axes * inverse[:, None]) @ axes.mT)[:, rows, columns]]
        )

    def form(self, parameters: Array, ndim: int) -> tuple[Array, Array]:
        return parameters[:, :ndim], _symmetric(parameters[:, ndim:], ndim)

    def ranges(self, parameters: Array, columns: int) -> Array:
        radius = max(abs(np.linalg.det(self.form(parameters[None], columns)[1][0])), 1) ** (-1 / columns)
        return np.where(np.arange(len(parameters)) < columns, radius, 1 / radius)

    def named(self, parameters: Array, units: Units) -> Named:
        centres, matrices = self.form(parameters, ndim := len(units.centre))
        values, axes = np.linalg.eigh(matrices @ matrices)
        radii, longest = units.length / np.sqrt(values), axes[..., 0]
        named = by_axis("centre", units.centre + units.length * centres, 1)
        named += [(f"radius_{k + 1}", own, 1) for k, own in enumerate(radii.T)]
        if ndim == 2:
            return [*named, ("angle", _angle(longest), -1), ("area", np.pi * radii.prod(1), 2)]
        return [
            *named,
            *by_axis("direction", longest * like_the_first(longest), 0),
            ("volume", 4 / 3 * np.pi * radii.prod(1), 3),
        ]


@cache
def _triangle(ndim: int) -> tuple[Array, ...]:
    return np.triu_indices(ndim)


def _symmetric(triangles: Array, ndim: int) -> Array:
    matrices, (rows, columns) = np.zeros((len(triangles), ndim, ndim)), _triangle(ndim)
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


@dataclass(frozen=True)
class Ellipsoid(Ellipse):
    name, dimensions = "ellipsoid", (3,)


@dataclass(frozen=True)
class Cylinder(Round):
    """Parameters are those of its axis, as a line's; and its radius."""

    name, dimensions = "cylinder", (3,)

    def freedom(self, columns: int) -> int:
        return 5

    def sample_size(self, columns: int) -> int:
        return 8  # five fix it, but in several ways

    def propose(self, samples: Array) -> Array:
        """Of many ways, that along which the sample looks most like a circle."""
        ways = directions(3, 200)
        across, middles = _across(ways), samples.mean(1)
        u, v = np.moveaxis(
            np.einsum("wij,bsj->bwsi", across, samples - middles[:, None], optimize=True), -1, 0
        )
        squares = u**2 + v**2
        uu, uv, vv, us, vs = (
            (a * b).sum(-1) for a, b in ((u, u), (u, v), (v, v), (u, squares), (v, squares))
        )
        a, b = np.array([vv * us - uv * vs, uu * vs - uv * us]) / (2 * (uu * vv - uv**2))
        radii = np.hypot(u - a[..., None], v - b[..., None])
        best = np.arange(len(samples)), np.nan_to_num(radii.std(-1), nan=np.inf).argmin(1)
        points = middles + a[best][:, None] * across[best[1], 0] + b[best][:, None] * across[best[1], 1]
        radius = radii[best].mean(-1)
        return self.tidied(
            np.column_stack([points, ways[best[1]], np.where(radius < _WIDEST, radius, np.nan)])
        )

    def tidied(self, parameters: Array) -> Array:
        return Line().tidied(parameters)

    def form(self, parameters: Array, ndim: int) -> tuple[Array, Array]:
        ways = parameters[:, 3:6]
        return parameters[:, :3], (np.eye(3) - ways[:, :, None] * ways[:, None]) / parameters[
            :, 6, None, None
        ]

    def named(self, parameters: Array, units: Units) -> Named:
        return [*Line().named(parameters, units), ("radius", units.length * abs(parameters[:, 6]), 1)]


@dataclass(frozen=True)
class Regression(RobustModel):
    """A row is its predictors and then its response, along which residuals are measured.

    It has no `name`, so that it is not among the kinds of shape.
    """

    @property
    def title(self) -> str:
        return "regression"

    def freedom(self, columns: int) -> int:
        return columns

    def propose(self, samples: Array) -> Array:
        found = null_spaces(np.concatenate([np.ones((*samples.shape[:2], 1)), samples], -1))[:, 0]
        return np.asarray(-found[:, :-1] / np.where(abs(found[:, -1:]) > 1e-10, found[:, -1:], np.nan))

    def residuals(self, parameters: Array, data: Array) -> Array:
        return np.asarray(data[:, -1] - parameters[:, :1] - parameters[:, 1:] @ data[:, :-1].T)[:, None]

    def slopes(self, parameters: Array, data: Array) -> tuple[Array, Array]:
        return self.residuals(parameters[None], data)[0], -np.vstack([np.ones(len(data)), data[:, :-1].T])[
            :, None
        ]

    def units(self, data: Array) -> Units:
        centre = np.median(data, 0)
        return Units(centre, np.array([spread_of(own[:, None]) for own in (data - centre).T]))

    def named(self, parameters: Array, units: Units) -> Named:
        slopes = parameters[:, 1:] * units.length / units.scales[:-1]
        intercepts = units.centre[-1] + units.length * parameters[:, 0] - slopes @ units.centre[:-1]
        return [("intercept", intercepts, 0), *((f"x{k + 1}", own, 0) for k, own in enumerate(slopes.T))]

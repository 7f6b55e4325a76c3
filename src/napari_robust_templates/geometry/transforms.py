"""Maps between matched points. Residuals are Sampson's: both ends of a match have errors."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..core.errors import Array
from ..core.rotations import unmirrored_svd
from ..core.running import kernel
from .model import Named, RobustModel, Units, by_axis, like_the_first, null_spaces, spread_of, unit, with_ones

_SAME_UNIT = 3.0  # if the two sets' spreads are within this ratio, their errors are taken to be alike


@dataclass(frozen=True)
class Transform(RobustModel):
    pairs = True

    @abstractmethod
    def matrices(self, parameters: Array, units: Units) -> Array:
        """In the user's coordinates."""

    def units(self, data: Array) -> Units:
        centre = np.median(data, 0)
        spreads = np.array([spread_of(part) for part in np.hsplit(data - centre, 2)])
        if isinstance(self, RigidMap) or spreads.max() < _SAME_UNIT * spreads.min():
            spreads[:] = spreads.mean()
        return Units(centre, np.repeat(spreads, data.shape[1] // 2))

    def chance(self, data: Array, count: int, shake: float, rng: np.random.Generator) -> Array:
        """Each source with another's target."""
        first, half = rng.integers(len(data), size=count), data.shape[1] // 2
        return np.hstack(
            [data[first, :half], data[(first + rng.integers(1, len(data), count)) % len(data), half:]]
        )

    def named(self, parameters: Array, units: Units) -> Named:
        matrices = self.matrices(parameters, units)
        return [(f"m{i}{j}", matrices[:, i, j], 0) for i, j in np.ndindex(matrices.shape[1:])]


def to_models(units: Units) -> tuple[Array, Array]:
    """The homogeneous matrices that take the user's sources, and targets, to a model's."""
    sides = []
    for centre, scales in zip(np.split(units.centre, 2), np.split(units.scales, 2), strict=True):
        sides.append(np.diag(np.append(1 / scales, 1)))
        sides[-1][:-1, -1] = -centre / scales
    return sides[0], sides[1]


@kernel
def _whitened(maps: Array, terms: Array, targets: Array) -> Array:
    """Residuals of y = (P φ) / (q φ), where a map's last row is q. `terms` are φ, and then its slopes."""
    count, ndim = targets.shape
    out, sums, root = (
        np.empty((len(maps), ndim, count)),
        np.empty((ndim + 1, ndim + 1)),
        np.empty((ndim, ndim)),
    )
    for number in range(len(maps)):
        for k in range(count):
            for i in range(ndim + 1):
                for j in range(ndim + 1):
                    total = 0.0
                    for m in range(maps.shape[2]):
                        total += maps[number, i, m] * terms[k, j, m]
                    sums[i, j] = total
            inverse = 1 / sums[ndim, 0]
            for i in range(ndim):  # the map and its Jacobian J; and Cholesky's factor of I + J Jᵀ, row by row
                sums[i, 0] *= inverse
                for j in range(1, ndim + 1):
                    sums[i, j] = (sums[i, j] - sums[i, 0] * sums[ndim, j]) * inverse
                error = sums[i, 0] - targets[k, i]
                for j in range(i + 1):
                    total = 1.0 * (i == j)
                    for m in range(1, ndim + 1):
                        total += sums[i, m] * sums[j, m]
                    for m in range(j):
                        total -= root[i, m] * root[j, m]
                    if j < i:
                        root[i, j] = total / root[j, j]
                        error -= root[i, j] * out[number, j, k]
                    else:
                        root[i, i] = math.sqrt(total)
                out[number, i, k] = error / root[i, i]
    return out


@dataclass(frozen=True)
class PointMap(Transform):
    """Parameters are a homogeneous matrix, row by row, that acts on `terms`."""

    def codimension(self, columns: int) -> int:
        return columns // 2

    def terms(self, points: Array) -> Array:
        """(..., 1 + ndim, terms): each point's, and their derivatives."""
        terms = np.zeros((*points.shape[:-1], points.shape[-1] + 1, points.shape[-1] + 1))
        terms[..., 0, :], terms[..., 1:, :-1] = with_ones(points), np.eye(points.shape[-1])
        return terms

    def maps(self, parameters: Array, ndim: int) -> Array:
        return parameters.reshape(len(parameters), ndim + 1, parameters.shape[1] // (ndim + 1))

    def residuals(self, parameters: Array, data: Array) -> Array:
        ndim = data.shape[1] // 2
        maps = np.ascontiguousarray(self.maps(parameters, ndim))
        return _whitened(maps, self.terms(data[:, :ndim]), np.ascontiguousarray(data[:, ndim:]))

    def matrices(self, parameters: Array, units: Units) -> Array:
        source, target = to_models(units)
        matrices = np.linalg.inv(target) @ self.maps(parameters, len(source) - 1) @ source
        return np.asarray(matrices / matrices[:, -1:, -1:])

    def moved(self, parameters: Array, units: Units, points: Array) -> Array:
        ndim = points.shape[-1]
        terms = self.terms((points - units.centre[:ndim]) / units.scales[:ndim])[..., 0, :]
        images = terms @ self.maps(parameters[None], ndim)[0].T
        return np.asarray(units.centre[ndim:] + units.length * images[..., :-1] / images[..., -1:])


@dataclass(frozen=True)
class Homography(PointMap):
    name, dimensions = "homography", (2,)

    def freedom(self, columns: int) -> int:
        return 8

    def propose(self, samples: Array) -> Array:
        sources, rows = with_ones(samples[..., :2]), np.zeros((len(samples), 2, 4, 3, 3))
        for axis in range(2):
            rows[:, axis, :, axis], rows[:, axis, :, 2] = sources, -samples[..., 2 + axis, None] * sources
        found = null_spaces(rows.reshape(-1, 8, 9))[:, 0]
        sides = (sources @ found[:, 6:, None])[..., 0] > 0  # a plane lies on one side of its horizon
        return self.tidied(found[sides.all(1) | ~sides.any(1)])

    def tidied(self, parameters: Array) -> Array:
        return unit(parameters)


@dataclass(frozen=True)
class AffineMap(PointMap):
    """Parameters are the matrix without its last row."""

    name = "affine"

    def freedom(self, columns: int) -> int:
        return columns // 2 * self.terms(np.zeros(columns // 2)).shape[1]

    def maps(self, parameters: Array, ndim: int) -> Array:
        maps = np.zeros((len(parameters), ndim + 1, parameters.shape[1] // ndim))
        maps[:, :-1], maps[:, -1, -1] = parameters.reshape(maps[:, :-1].shape), 1
        return maps

    def propose(self, samples: Array) -> Array:
        ndim = samples.shape[2] // 2
        terms = self.terms(samples[..., :ndim])[:, :, 0]
        sound = abs(np.linalg.det(terms)) > 1e-12
        return np.linalg.solve(terms[sound], samples[sound, :, ndim:]).mT.reshape(-1, ndim * terms.shape[2])

    def named(self, parameters: Array, units: Units) -> Named:
        return [own for own in super().named(parameters, units) if own[0][1] != str(len(units.centre) // 2)]


@dataclass(frozen=True)
class QuadraticMap(AffineMap):
    """Each coordinate is a polynomial of the second degree.

    Its terms are the products, the coordinates, and 1.
    """

    name = "quadratic"

    def terms(self, points: Array) -> Array:
        linear, (rows, columns) = super().terms(points), np.triu_indices(points.shape[-1])
        products = linear[..., :1, rows] * linear[..., columns] + linear[..., rows] * linear[..., :1, columns]
        products[..., 0, :] /= 2
        return np.concatenate([products, linear], -1)

    def matrices(self, parameters: Array, units: Units) -> Array:
        (source, target), ndim = to_models(units), len(units.centre) // 2
        # A model's terms are linear in the user's; so many points as there are terms show how.
        points = np.random.default_rng(0).normal(size=(parameters.shape[1] // ndim, ndim))
        given, seen = (self.terms(own)[:, 0] for own in (points, (with_ones(points) @ source.T)[:, :-1]))
        return np.asarray(
            np.linalg.inv(target) @ self.maps(parameters, ndim) @ np.linalg.solve(given, seen).T
        )


@dataclass(frozen=True)
class SimilarityMap(AffineMap):
    name = "similarity"
    scaled: ClassVar[bool] = True

    def freedom(self, columns: int) -> int:
        return columns // 2 * (columns // 2 + 1) // 2 + self.scaled

    def sample_size(self, columns: int) -> int:
        return columns // 2

    def _turns(self, matrices: Array) -> tuple[Array, Array]:
        """The nearest rotation to each, and the sum of its singular values along that."""
        matrices = np.nan_to_num(matrices)
        left, values, right = unmirrored_svd(matrices)
        rank = np.where(values[:, -2] > 1e-9 * values[:, 0] + 1e-300, 1, np.nan)
        turns = left @ right
        return turns * rank[:, None, None], (turns * matrices).sum((1, 2))

    def propose(self, samples: Array) -> Array:
        ndim, middles = samples.shape[2] // 2, samples.mean(1, keepdims=True)
        sources, targets = np.split(samples - middles, 2, 2)
        turns, sizes = self._turns(targets.mT @ sources)
        if self.scaled:
            turns = turns * (sizes / (sources**2).sum((1, 2)))[:, None, None]
        shifts = middles.mT[:, ndim:] - turns @ middles.mT[:, :ndim]
        return np.concatenate([turns, shifts], 2).reshape(len(samples), -1)

    def tidied(self, parameters: Array) -> Array:
        ndim = 2 if parameters.shape[1] == 6 else 3
        maps = parameters.reshape(-1, ndim, ndim + 1).copy()
        turns, sizes = self._turns(maps[..., :-1])
        maps[..., :-1] = turns * (sizes[:, None, None] / ndim if self.scaled else 1)
        return maps.reshape(parameters.shape)

    def named(self, parameters: Array, units: Units) -> Named:
        matrices, ndim = self.matrices(parameters, units), len(units.centre) // 2
        sizes = np.linalg.det(matrices[:, :-1, :-1]) ** (1 / ndim)
        if ndim == 2:
            angles = np.degrees(np.arctan2(matrices[:, 0, 1], matrices[:, 0, 0]))
            angles = angles[0] + (angles - angles[0] + 180) % 360 - 180
        else:
            angles = np.degrees(np.arccos(((np.trace(matrices, 0, 1, 2) - 1) / sizes / 2 - 0.5).clip(-1, 1)))
        named: Named = [("angle", angles, -1), *by_axis("shift", matrices[:, :-1, -1], 1)]
        return [*named, ("scale", sizes, 0)] if self.scaled else named


@dataclass(frozen=True)
class RigidMap(SimilarityMap):
    name, scaled = "rigid", False


@kernel
def _sampson(matrices: Array, columns: Array) -> Array:
    out = np.empty((len(matrices), 1, columns.shape[1]))
    rows, cols, to_rows, to_cols = columns[0], columns[1], columns[2], columns[3]
    for number in range(len(matrices)):
        (a, b, c, d, e, f, g, h, i), own = matrices[number], out[number, 0]
        for k in range(len(own)):
            y, x, v, u = rows[k], cols[k], to_rows[k], to_cols[k]
            p, q, r, s = a * y + b * x + c, d * y + e * x + f, a * v + d * u + g, b * v + e * u + h
            own[k] = (p * v + q * u + g * y + h * x + i) / math.sqrt(p * p + q * q + r * r + s * s + 1e-300)
    return out


@kernel
def _determinant(first: Array, second: Array, share: float) -> float:
    a, b, c = first[0] + share * second[0], first[1] + share * second[1], first[2] + share * second[2]
    d, e, f = first[3] + share * second[3], first[4] + share * second[4], first[5] + share * second[5]
    g, h, i = first[6] + share * second[6], first[7] + share * second[7], first[8] + share * second[8]
    return float(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))


@kernel
def _singular(pencils: Array) -> Array:
    """The one or three matrices of rank 2 in each pencil, by the roots of a cubic."""
    found, count = np.empty((3 * len(pencils), 9)), 0
    for number in range(len(pencils)):
        first, second = pencils[number, 0], pencils[number, 1]
        cubic, constant = _determinant(second, second, 0.0), _determinant(first, second, 0.0)
        ahead, behind = _determinant(first, second, 1.0), _determinant(first, second, -1.0)
        a, b = ((ahead + behind) / 2 - constant) / cubic, ((ahead - behind) / 2 - cubic) / cubic
        q, r = (a * a - 3 * b) / 9, (2 * a**3 - 9 * a * b + 27 * constant / cubic) / 54
        three = r * r < q**3
        for k in range(3 if three else 1):
            if three:
                root = -2 * math.sqrt(q) * math.cos((math.acos(r / q**1.5) + 2 * math.pi * k) / 3)
            else:
                root = -math.copysign((abs(r) + math.sqrt(r * r - q**3)) ** (1 / 3), r)
                root += q / root
            if math.isfinite(root):
                for j in range(9):
                    found[count, j] = first[j] + (root - a / 3) * second[j]
                count += 1
    return found[:count]


@kernel
def _rank_two(matrices: Array) -> Array:
    """Singular matrices of norm 1 nearby, by Newton's steps on the determinant; a batch of SVDs is
    far slower.
    """
    out, cofactors = matrices.copy(), np.empty(9)
    for own in out:
        for _ in range(8):
            norm = determinant = 0.0
            for k in range(9):
                a, b, c, d = 3 * ((k // 3 + 1) % 3), 3 * ((k // 3 + 2) % 3), (k + 1) % 3, (k + 2) % 3
                cofactors[k] = own[a + c] * own[b + d] - own[a + d] * own[b + c]
                norm, determinant = norm + cofactors[k] ** 2, determinant + cofactors[k] * own[k] / 3
            for k in range(9):
                own[k] -= determinant * cofactors[k] / (norm + 1e-300)
        own /= math.sqrt((own * own).sum())
    return out


@dataclass(frozen=True)
class Fundamental(Transform):
    """targetᵀ F source = 0, for two views of a rigid scene."""

    name, dimensions = "fundamental", (2,)

    def freedom(self, columns: int) -> int:
        return 7

    def propose(self, samples: Array) -> Array:
        rows = with_ones(samples[..., 2:])[..., None] * with_ones(samples[..., :2])[..., None, :]
        return unit(_singular(null_spaces(rows.reshape(-1, 7, 9))))

    def tidied(self, parameters: Array) -> Array:
        return _rank_two(np.ascontiguousarray(parameters))

    def residuals(self, parameters: Array, data: Array) -> Array:
        return _sampson(np.ascontiguousarray(parameters), np.ascontiguousarray(data.T))

    def matrices(self, parameters: Array, units: Units) -> Array:
        source, target = to_models(units)
        flat = unit((target.T @ parameters.reshape(-1, 3, 3) @ source).reshape(-1, 9))
        return np.asarray(flat * like_the_first(flat)).reshape(-1, 3, 3)

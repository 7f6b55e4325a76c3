"""From a path that is about right to an open curve's mode and posterior. Lengths are true lengths."""

from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.vectors import unit_vectors
from ..robust.rho import Rho
from ..shapes.meshing import distances_along, evenly, path_length, points_at
from ..shapes.priors import Prior
from ..shapes.template import Pose
from ..shapes.unclosed import chain
from .curve_prior import Bending, bow_basis, bow_of, choose_bending
from .deformation import Deformation, stacked
from .features import STEP, Feature, Measured, Sites, amplitudes_at, measure, shape_of
from .figure import Figure
from .frames import untwisted_frames
from .located import Discrepancy, Located
from .picture import Picture
from .pinning import PIN_SPREAD
from .solver import PosePrior, Sightings, Solver

_POOLED = 5  # vertices that make one site, at least
_LEAST_SITES, _MOST_SITES, _MOST_VERTICES = 4, 120, 2400
_SHARE = 0.75  # interpolation and blur make neighbouring sites share some noise
_CLICK = 0.5  # pixels by which a fixed end or a pin usually misses the feature
_LEAST_SPREAD = 0.02  # pixels
_HOOK = 2.0  # sites over which the curve leaves the feature to reach such a point
_END_WINDOW = 8.0  # widths
_STILL = 1e-5  # the pose's spread: the bow holds every move


class _Reading(NamedTuple):
    """Sightings of the bow at some vertices."""

    rows: Array
    gaps: Array  # (rows, ndim - 1)
    spreads: Array


class Curve:
    """`ends` holds each fixed end's place, or None for a free one."""

    def __init__(
        self,
        picture: Picture,
        feature: Feature,
        path: Array,
        ends: list[Array | None],
        pins: Array,
        prior: Prior,
        rho: Rho,
    ) -> None:
        self.picture, self.feature, self.ends, self.pins = picture, feature, ends, pins
        self.prior, self.rho, self.pixel = prior, rho, float(picture.spacing.min())
        self.bending = Bending(np.zeros(0), 1.0)
        self.end_spreads = [self.pixel, self.pixel]
        self.follow(path)

    @property
    def size(self) -> float:
        return path_length(self.points) / 2

    def follow(self, path: Array) -> None:
        """Start again from a path, whose corners are rounded off."""
        from scipy.ndimage import gaussian_filter1d

        self._lay(path)
        padded = np.pad(self.points, ((12, 12), (0, 0)), "reflect", reflect_type="odd")
        self._lay(gaussian_filter1d(padded, 2.5, axis=0)[12:-12])

    def _lay(self, path: Array) -> None:
        """Put even vertices along the path, and read the image there."""
        from scipy.ndimage import uniform_filter1d

        wanted = path_length(path) / max(STEP * self.feature.width, 0.9 * self.pixel)
        sites = int(np.clip(round(wanted / _POOLED), _LEAST_SITES, _MOST_SITES))
        pooled = max(int(min(wanted, _MOST_VERTICES) / sites) // 2 * 2 + 1, _POOLED)  # odd, to have a middle
        self.points = evenly(path, sites * pooled, closed=False)
        self.frames = untwisted_frames(self.points)
        self.pooled, self.rows = pooled, np.arange(pooled // 2, sites * pooled, pooled)
        self.sites = Sites(self.points, self.frames, path.shape[1] - 1, pooled)
        self.measured: Measured = measure(
            self.picture, self.feature, self.sites, lambda a: uniform_filter1d(a, 3)
        )

    def refine(self, leeway: float, choose: bool) -> None:
        """One round. The ρ-function allows for the curve being `leeway` widths from its place."""
        self._choose(leeway, choose)
        basis, bow = self._basis(), bow_of(self.points, self.frames)
        moves = basis @ self._coefficients(basis, bow, self._reading(leeway)) - bow
        points = self.points + np.einsum("na,nad->nd", moves, self.frames[:, :-1])
        self.feature = self.feature._replace(width=float(np.sqrt(self.feature.width * self.measured.width)))
        for end, place in enumerate(self.ends):
            if place is not None:
                own = points[:: -1 if end == 0 else 1]
                points = _ended(own, float((place - own[-1]) @ _heading(own)))[:: -1 if end == 0 else 1]
        self._lay(points)

    def place_free_ends(self) -> None:
        """Each goes to where the amplitude falls to half."""
        for end, way in enumerate((-1, 1)):
            if self.ends[end] is None:
                own = self.points[::way]
                move, self.end_spreads[end] = self._half_way(own)
                self._lay(_ended(own, move)[::way])

    def _half_way(self, points: Array) -> tuple[float, float]:
        """How far beyond the last point the feature stops, and the standard deviation of that."""
        width, window = self.feature.width, min(_END_WINDOW * self.feature.width, self.size)
        longer = _ended(points, window)
        along = distances_along(longer) - 2 * self.size
        beyond = np.arange(-window, window, min(max(STEP * width, self.pixel), window / 4))
        centres = points_at(beyond, along, longer)
        sites = Sites(centres, untwisted_frames(centres), points.shape[1] - 1)
        found = amplitudes_at(self.picture, self.feature, sites)
        found *= np.sign(found.sum())  # an edge's polarity depends on the way it is walked
        stops = np.linspace(-0.6, 0.6, 193) * window
        shapes = 0.5 + shape_of("edge", (beyond - stops[:, None])[..., None] / width)
        misfits = found @ found - (shapes @ found) ** 2 / (shapes**2).sum(1)
        variance = max(misfits.min() / (len(found) - 2), self.pooled * self.measured.noise**2) / _SHARE
        chances = np.exp((misfits.min() - misfits) / (2 * variance))
        mean = float(np.average(stops, weights=chances))
        return mean, float(np.hypot(np.average((stops - mean) ** 2, weights=chances) ** 0.5, 0.1 * width))

    def _anchors(self) -> tuple[Array, Array]:
        """The vertices nearest to the fixed ends and the pins, and the offsets to those in their frames."""
        fixed = [
            (row, at) for row, at in zip((0, len(self.points) - 1), self.ends, strict=True) if at is not None
        ]
        fixed += [(int(((self.points - pin) ** 2).sum(1).argmin()), pin) for pin in self.pins]
        rows = np.array([row for row, _ in fixed], int)
        places = np.reshape([at for _, at in fixed], (len(rows), self.points.shape[1]))
        return rows, np.einsum("kad,kd->ka", self.frames[rows], places - self.points[rows])

    def _spreads(self, noise: float) -> Array:
        return np.asarray(np.hypot(noise * self.measured.spreads, _LEAST_SPREAD * self.pixel))

    def _reading(self, leeway: float, scaled: bool = True) -> _Reading:
        """What the image and the anchors say, with spreads that the ρ-function has widened."""
        gaps, noise = self.measured.gaps, self.bending.noise
        sizes = gaps / np.hypot(self._spreads(noise), leeway * self.feature.width)
        weights = np.minimum(self.rho.weight(sizes) / self.rho.weight(0.0).clip(0, 5), 1).min(1)
        kept = self.measured.shown & (weights > 0.02)
        spreads = self._spreads(noise)[kept] / np.sqrt(weights[kept, None]) / (1 if scaled else noise)
        rows, offsets = self._anchors()
        return _Reading(
            np.append(self.rows[kept], rows),
            np.vstack([gaps[kept], offsets[:, :-1]]),
            np.vstack([spreads, np.hypot(_CLICK * self.pixel, offsets[:, :-1])]),
        )

    def _choose(self, leeway: float, afresh: bool) -> None:
        if len(self.bending.variances) and not afresh:
            return
        rows, gaps, spreads = self._reading(leeway, scaled=False)
        bows = bow_of(self.points, self.frames)[rows] + gaps
        places, count = rows / (len(self.points) - 1), round(1.5 * len(self.rows))
        self.bending = choose_bending(self.prior, count, places, bows / self.size, spreads / self.size)

    def _basis(self) -> Array:
        return self.size * bow_basis(self.bending, len(self.points), len(self.rows))

    @staticmethod
    def _coefficients(basis: Array, bow: Array, reading: _Reading) -> Array:
        """(modes, ndim - 1) at the mode."""
        columns = []
        for target, spread in zip((bow[reading.rows] + reading.gaps).T, reading.spreads.T, strict=True):
            design = basis[reading.rows] / spread[:, None]
            hessian = design.T @ design + np.eye(basis.shape[1])
            columns.append(np.linalg.solve(hessian, design.T @ (target / spread)))
        return np.column_stack(columns)

    def located(self) -> Located:
        """The posterior about the present curve, which now goes through its fixed ends and pins."""
        (count, ndim), size, across = self.points.shape, self.size, self.frames[:, :-1]
        basis, bow = self._basis(), bow_of(self.points, self.frames)
        start = self._coefficients(basis, bow, self._reading(0.0)).ravel()
        rows, offsets = self._anchors()
        hooks = (1 - abs(np.arange(count)[:, None] - rows) / (_HOOK * self.pooled)).clip(0) ** 2
        hook_sizes = np.hypot(_CLICK * self.pixel, offsets[:, :-1])
        ramps = np.linspace([1, 0], [0, 1], count)
        moves = stacked(
            np.einsum("nm,nad->ndma", basis, across).reshape(count, ndim, -1),
            np.einsum("nk,ka,nad->ndka", hooks, hook_sizes, across).reshape(count, ndim, -1),
            10 * self.feature.width * self.frames[:, -1, :, None] * ramps[:, None],
        )
        pose = Pose(self.points.mean(0), size * np.eye(ndim))
        here = (self.points - pose.centre) / size
        straight = here - np.einsum("na,nad->nd", bow, across) / size
        flat = len(start) * bool(self.prior.flat_top)
        shape = Deformation(straight, moves / np.float32(size), flat, self.prior.flat_top)
        solver = Solver(shape, PosePrior(pose, _STILL, _STILL, _STILL))
        solver.move_to(np.pad(start, (0, shape.size - len(start))))

        overruled = hooks[self.rows][:, abs(offsets[:, :-1]).max(1, initial=0) > _CLICK * self.pixel].any(1)
        seen = self._image_sightings(self.measured.shown & ~overruled).joined(self._held(rows, offsets))
        moved = ((solver.points - here)[seen.sites] * seen.directions).sum(1)
        seen = seen._replace(
            gaps=seen.gaps / size - moved, spreads=seen.spreads / size, tolerances=seen.tolerances / size
        )
        solver.step(seen, self.rho, 3)
        figure = Figure(here, chain(count), np.zeros(count, int), False, False)
        return Located.of(
            figure, solver, seen, self.rho, self._shrinkage(figure, 1 - hooks.max(1, initial=0))
        )

    def _image_sightings(self, kept: Array) -> Sightings:
        rows, gaps, spreads = (
            self.rows[kept],
            self.measured.gaps[kept],
            self._spreads(self.bending.noise)[kept],
        )
        return Sightings.along(rows, self.frames[rows, :-1], gaps, spreads, _SHARE, 1.2 * spreads)

    def _held(self, rows: Array, offsets: Array) -> Sightings:
        """Each anchor across the curve, and each end along it."""
        ndim, spread = self.points.shape[1], PIN_SPREAD * self.pixel
        directions = self.frames[rows, :-1].reshape(-1, ndim)
        seen = Sightings.certain(np.repeat(rows, ndim - 1), directions, offsets[:, :-1].ravel(), spread)
        for row, place, doubt in zip((0, len(self.points) - 1), self.ends, self.end_spreads, strict=True):
            tangent = self.frames[[row], -1]
            gap = np.zeros(1) if place is None else tangent @ (place - self.points[row])
            own = Sightings.certain(np.array([row]), tangent, gap, doubt if place is None else spread)
            seen = seen.joined(own)
        return seen

    def _shrinkage(self, figure: Figure, freedom: Array) -> Discrepancy:
        """Blur draws a bend inwards by width² · curvature / 2; a line's own thickness does not."""
        from scipy.ndimage import gaussian_filter1d

        step = 2 * self.size / (len(self.points) - 1)
        bends = np.pad(np.diff(self.points, 2, axis=0), ((1, 1), (0, 0)), "edge") / step**2
        pulls = gaussian_filter1d(bends, self.pooled, axis=0) * self.feature.width**2 / 2
        none = Discrepancy.none(figure)
        return Discrepancy(none.bias, none.outwards, (0.7 * freedom[:, None] * pulls / self.size)[..., None])


def _heading(points: Array) -> Array:
    return unit_vectors(points[-1] - points[-2])


def _ended(points: Array, move: float) -> Array:
    """The path with its last end moved on by `move`, or cut back."""
    if move > 0:
        return np.vstack([points, points[-1] + move * _heading(points)])
    along = distances_along(points)
    stop = max(along[-1] + move, along[-1] / 2)
    return np.vstack([points[along < stop], points_at(stop, along, points)])

"""Where EM starts. Cheap starts come first, and the search ends at the first that leaves no doubt.

A start is a seed of pairs, from which the match spreads; or a pose of the whole source, from which the noise
is annealed down. Seeds need local patterns that survive the noise. Annealing needs a roughly right pose.
"""

import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, combinations, cycle, product

import numpy as np

from ..core.errors import Array
from ..core.rotations import plane_turn
from ..warps.base import Warp
from ..warps.linear import AffineWarp, fit_linear
from ..warps.spline_model import SplineModel
from .attributes import Attributes, Extras
from .cloud import Cloud
from .components import Component
from .em import Expected, Matcher, Sets
from .mixture import Mixture
from .seeds import find_seed

MOST_SEARCHED = 2500  # source points that take part
_COOLING = 0.85  # of the noise, in each round of annealing
_MIRROR_COST = 30  # log odds against a mirror image that the user did not ask for
_COARSE = 250  # points of each set that find a pose
_SMALL = 300  # with fewer points than this, a wrong match can look good, and every start is cheap

Start = tuple[Matcher, Iterable[None]]  # and its opening rounds


class Search:
    def __init__(
        self, sets: Sets, component: Component, start: Warp | None, rng: np.random.Generator
    ) -> None:
        self.sets, self.component, self.start = sets, component, start
        self.source, self.target, self.ndim = sets.source, sets.target, sets.source.ndim
        self.rng, self._large = rng, min(len(self.source), len(self.target)) > _SMALL
        self.tried: dict[Matcher, float] = {}

    def run(self) -> Generator[Matcher, None, Matcher]:
        """Yields the state after each round of each start."""
        for matcher, opening in chain(self._starts(), self._mirror_images()):
            for _ in chain(opening, matcher.rounds(80)):
                yield matcher
            matcher.expect(everyone=True)
            self.tried[matcher] = merit(matcher) - _MIRROR_COST * unasked_mirror(matcher, self.start)
            if self._convincing(*((2.0, 0.45) if self._large else (4.0, 0.9))):
                break
        if self._convincing(0.3, 0) or len(self.sets.attributes.extras.pinned):
            return self.best
        # No pair means much, so the best that can be had is to lay one set over the other.
        matcher, opening = self._insisting(self.best.fit.warp, 0.3)
        for _ in opening:
            yield matcher
        matcher.mixture = replace(self.best.mixture, noise=matcher.mixture.noise)
        matcher.expect(everyone=True)
        return matcher

    @property
    def best(self) -> Matcher:
        return max(self.tried, key=self.tried.__getitem__)

    def _convincing(self, odds: float, share: float) -> bool:
        """Whether the best match has these log odds for each pair, and this share of the possible pairs."""
        possible = len(self.best.rows) * min(len(self.target) / len(self.source), 1)
        return self.best.matched > share * possible and self.best.log_odds > odds * self.best.matched

    def _starts(self) -> Iterator[Start]:
        source, target, pinned = self.source, self.target, self.sets.attributes.extras.pinned
        centre, ratio = source.points.mean(0), target.spacing / source.spacing
        scales = [1.0] if abs(math.log(ratio)) < 0.2 else [ratio, 1.0][: 1 + (abs(math.log(ratio)) < 0.7)]
        poses: list[Warp] = [
            AffineWarp(s * np.eye(self.ndim), target.points.mean(0) - s * centre) for s in scales
        ]
        if np.linalg.norm(centre - target.points.mean(0)) < 2 * target.radius and scales[-1] == 1:
            near: list[Warp] = [AffineWarp.identity(self.ndim), *poses]
        else:
            near = poses
        if self.start is not None:
            near = poses = [self.start]
        if len(pinned) > self.ndim:
            yield self._grown(pinned, 0.15)
        places = source.points[
            np.resize(self.rng.choice(len(source), min(16, len(source)), replace=False), 16)
        ]
        places[0] = centre
        for start in self._seeded(
            places[: 8 if self._large else 16], near, 50 * 3 ** (self.ndim - 1), turned=False
        ):
            yield start
            if self._large and self._convincing(0.5, 0.45):
                break
        if self.start is not None:
            yield self._annealed(self.start, 0.3)
        yield self._annealed(near[0], 0.8)
        if not (self._large and self._convincing(0.5, 0.45)):
            yield from self._seeded(places[:4], poses, 3000, turned=False)
            yield from self._seeded(places[:6], poses, 1500, turned=True)
            for pose in near:
                yield self._annealed(self._coarsely(pose).fit.warp, 0.8)
        yield self._annealed(self.best.fit.warp, 0.5)
        if self._convincing(0.3, 0.45 if self._large else 0.9):
            return
        if not self._large:
            yield self._insisting(poses[-1], 0.5)
        yield from self._seeded(places[6:], poses, len(target), turned=True)
        # Places may be stretched far more than the set as a whole.
        for factor in () if self._large else (0.7, 1.4):
            stretch = AffineWarp(factor * np.eye(self.ndim), (1 - factor) * centre)
            yield from self._seeded(places, [stretch.then(poses[-1])], len(target), turned=False)
        turned = [self._coarsely(pose) for pose in self._turns()]
        for matcher in sorted(turned, key=lambda matcher: -matcher.log_odds)[:3]:
            yield self._annealed(matcher.fit.warp, 0.8)
        yield self._annealed(self.best.fit.warp, 0.5)

    def _mirror_images(self) -> Iterator[Start]:
        """A nearly symmetric set matches its mirror image fairly well, and wrongly; so try the mirrors."""
        if self.start is not None or self.best.fit.warp.orientation < 0:
            return
        points = self.source.points
        pose, centre = rough_pose(points[self.best.rows], self.best.fit.moved), points.mean(0)
        # The usual cause is a flipped axis, or two that were swapped.
        axes, middle = np.eye(self.ndim), self.target.points.mean(0)
        normals = [*axes, *((a - b) / math.sqrt(2) for a, b in combinations(axes, 2))]
        matrices = [pose.scale * (axes - 2 * np.outer(normal, normal)) for normal in normals]
        slips = [AffineWarp(matrix, middle - matrix @ centre) for matrix in matrices]
        slips.sort(key=lambda slip: self.target.nearest(slip(points[self.best.rows]), 1)[0].mean())
        for slip in slips[:3]:
            yield self._annealed(slip, 0.8)
        for normal in np.linalg.eigh(np.cov(points.T))[1].T:
            flip = AffineWarp(
                np.eye(self.ndim) - 2 * np.outer(normal, normal), 2 * (centre @ normal) * normal
            )
            yield from self._seeded(points[:: len(points) // 2 + 1], [flip.then(pose)], 500, turned=True)
            yield self._annealed(flip.then(pose), 0.8)

    def _seeded(self, places: Array, guesses: list[Warp], count: int, turned: bool) -> Iterator[Start]:
        """From seeds among the `count` target points nearest to where a guess puts each place."""
        if min(len(self.source), len(self.target)) < 12:
            return
        for place, guess in zip(places, cycle(guesses)):
            near = (
                self.target.nearest(guess(place)[None], count)[1][0]
                if count < len(self.target)
                else self.target.tree.indices
            )
            seed = find_seed(self.source, self.target, place, near, guess.jacobian(place), turned)
            if seed is not None:
                yield self._grown(seed, 0.07)

    def _turns(self) -> Iterator[AffineWarp]:
        """Poses that lay the source's centre, size and main axes on the target's, and turns between them."""
        clouds = self.source, self.target
        ours, theirs = (np.linalg.eigh(np.cov(cloud.points.T))[1] for cloud in clouds)
        theirs[:, 0] *= np.linalg.det(ours) * np.linalg.det(theirs)
        for eighths, flip in product(range(8), (1, -1)[: self.ndim - 1]):
            turn = np.diag([1.0, flip, flip][: self.ndim])
            turn[:2] = plane_turn(eighths * math.pi / 4).T @ turn[:2]
            matrix = self.target.radius / self.source.radius * theirs @ turn @ ours.T
            yield AffineWarp(matrix, self.target.points.mean(0) - matrix @ self.source.points.mean(0))

    def _matcher(self, sets: Sets, rows: Array, warp: Warp, noise: float) -> Matcher:
        points = sets.source.points[rows]
        places = warp(points)
        model = SplineModel(points, rough_pose(points, places))
        sets = sets._replace(attributes=copy(sets.attributes))
        return Matcher(
            sets,
            rows,
            model,
            Mixture(self.component, np.full(self.ndim, noise**2)),
            Expected(places, np.zeros(len(rows))),
        )

    def _annealed(self, warp: Warp, noise: float) -> Start:
        """`noise` is in spacings."""
        spacing = self.target.spacing
        matcher = self._matcher(self.sets, some_rows(self.sets, MOST_SEARCHED, self.rng), warp, spacing)
        return matcher, matcher.anneal(_cooling(noise, 0.2) * spacing)

    def _insisting(self, warp: Warp, noise: float) -> Start:
        """`noise` is in the target's radii."""
        noise = min(noise * self.target.radius, 3 * self.target.spacing)
        matcher = self._matcher(self.sets, some_rows(self.sets, MOST_SEARCHED, self.rng), warp, noise)
        return matcher, matcher.insist(40)

    def _coarsely(self, pose: Warp) -> Matcher:
        """Anneal from a noise of half the sets' size, on so few points that every pair is a candidate."""
        source, target = (Cloud(self.rng.permutation(c.points)[:_COARSE]) for c in (self.source, self.target))
        none = np.zeros((0, 2), np.intp)
        sets = Sets(
            source, target, Attributes(source.points, target.points, Extras(None, None, None, none, none))
        )
        matcher = self._matcher(sets, np.arange(len(source)), pose, target.radius)
        deque(
            matcher.anneal(_cooling(0.4 * target.radius, min(0.5 * target.spacing, 0.1 * target.radius))), 0
        )
        return matcher

    def _grown(self, seed: Array, noise: float) -> Start:
        """`noise` is in spacings."""
        here, there = self.source.points[seed[:, 0]], self.target.points[seed[:, 1]]
        rows = np.arange(len(self.source))
        if len(rows) > MOST_SEARCHED:  # all near the seed, and ever fewer farther out
            ranks = np.argsort(((self.source.points - here.mean(0)) ** 2).sum(1))
            near = ranks[np.geomspace(40, len(rows), 700).astype(int).clip(0, len(rows) - 1)]
            rows = np.unique(
                [*seed[:, 0], *ranks[:100], *near, *some_rows(self.sets, MOST_SEARCHED - 800, self.rng)]
            )
        noise *= self.target.spacing
        matcher = self._matcher(self.sets, rows, rough_pose(here, there), noise)
        destinations, precision, at = (
            matcher.expected.places.copy(),
            np.zeros(len(rows)),
            rows.searchsorted(seed[:, 0]),
        )
        destinations[at], precision[at] = there, noise**-2
        matcher.bend(destinations, precision)
        return matcher, ()


def unasked_mirror(matcher: Matcher, start: Warp | None) -> bool:
    told = start is not None or len(matcher.sets.attributes.extras.pinned) > matcher.sets.source.ndim
    return matcher.fit.warp.orientation < 0 and not told


def rough_pose(points: Array, places: Array) -> AffineWarp:
    """The similarity that takes points to their places; with a mirror, if that fits clearly better."""
    plain = fit_linear(points, places, kind="similarity")
    flip = AffineWarp(np.diag([-1.0, 1, 1][: points.shape[1]]), np.zeros(points.shape[1]))
    turned = fit_linear(flip(points), places, kind="similarity")
    mirrored = AffineWarp(turned.matrix @ flip.matrix, turned.offset)
    errors = [((pose(points) - places) ** 2).sum() for pose in (plain, mirrored)]
    return mirrored if 4 * errors[1] + 1e-3 * len(places) * places.var(0).sum() < errors[0] else plain


def merit(matcher: Matcher) -> float:
    """The log odds, with two weak beliefs: that the sets have much in common, and lie the same way up."""
    rotation = fit_linear(matcher.sets.source.points[matcher.rows], matcher.fit.moved, kind="rigid").matrix
    upright = 10 * max(rotation.trace() - len(rotation) + 1, 0)
    return float(matcher.log_odds + 25 * math.log(matcher.matched / len(matcher.rows) + 1e-9) + upright)


def _cooling(first: float, last: float) -> Array:
    return np.geomspace(first, last, 1 + math.ceil(math.log(last / first) / math.log(_COOLING)))


def some_rows(sets: Sets, count: int, rng: np.random.Generator) -> Array:
    """About `count` rows of the source: a random choice, the pinned ones, and the outermost."""
    points = sets.source.points
    if len(points) <= count:
        return np.arange(len(points))
    chosen = rng.choice(len(points), count, replace=False)
    return np.unique(
        np.concatenate([chosen, sets.attributes.extras.pinned[:, 0], points.argmin(0), points.argmax(0)])
    )

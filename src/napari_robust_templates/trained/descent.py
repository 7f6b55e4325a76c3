"""Follow the looks from coarse to fine, reading the image again after each move."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..shapes.mesh import diffuse
from ..shapes.template import Pose
from .appearance import Appearance, Traced
from .deformation import Deformation
from .figure import Figure
from .located import SUPPORTED
from .looks import Look
from .picture import Picture
from .pinning import pinned
from .search import promising_starts
from .solver import PosePrior, Sightings, Solver
from .starts import Start

_LEEWAYS = (0.8, 0.55, 0.4, 0.4, 0.4, 0.4, 0.4)  # of a lens's reach, round by round
_SETTLED = 0.15  # steps
_SEARCH_SHARE = 2.0  # how much the image counts against the prior, until the last step
_STIFF = 0.06
_RETRIES, _GROWTHS = 2, (0.7, 0.85, 1.2)
_SOUND_MATCH = 0.7
_WEAKEST_WORTH = 0.3
_TRIAL_LOOKS = 2  # how many looks each start gets before the best is chosen


@dataclass(eq=False)
class Descent:
    appearance: Appearance
    figure: Figure
    picture: Picture
    solver: Solver
    rho: Rho
    pins: Array

    def __post_init__(self) -> None:
        self.likeness: list[Array] = []  # for each look so far, each site's response where it ended
        self._seen: list[tuple[Sightings, Array]] = []

    def follow(self, look: Look) -> None:
        solver, last = self.solver, look is self.appearance.looks[-1]
        # The last two looks are the evidence, which should not hang on when a round counts as settled.
        fewest = 2 if look in self.appearance.looks[-2:] or not self.likeness else 1
        for count, leeway in enumerate(_LEEWAYS):
            reading = self.appearance.read(
                look, self.figure, Traced(self.picture, solver.pose, solver.points)
            )
            seen = look.sightings(reading, leeway)
            self._seen = [*self._seen[: -1 if count else None][-1:], (seen, solver.world[seen.sites])]
            # At first the shape is stiff, so that no end strays to clutter before the whole has its place.
            share = _SEARCH_SHARE * (1 if self.likeness else min(_STIFF * 4**count, 1))
            moved = solver.step(self.sightings(share, last), self.rho, 2, look.lens.step * (count == 0))
            if count >= fewest and moved < _SETTLED * look.lens.step * (0.5 if last else 1):
                break
        self.likeness.append(reading.likeness)

    def sightings(self, share: float, both: bool = True) -> Sightings:
        """What the last look or two said, and the pins; measured from where the vertices now are."""
        solver, parts = self.solver, []
        for seen, then in self._seen[-1 - both :]:
            moves = (solver.world[seen.sites] - then) @ np.linalg.inv(solver.pose.matrix)
            parts.append(
                seen._replace(gaps=seen.gaps - (moves * seen.directions).sum(1), shares=share * seen.shares)
            )
        if len(self.pins):
            parts.append(pinned(self.figure, solver, self.pins, self.picture.spacing.min()))
        return Sightings.joined(*parts)

    @property
    def merit(self) -> float:
        """The weakest stretch counts extra: a shape that slides along itself is wrong only at its ends."""
        looks = self.appearance.looks[: len(self.likeness)]
        worth = np.mean([look.strengths.sum() for look in looks])
        pairs = zip(looks, self.likeness, strict=True)
        evidence = np.mean([look.strengths @ np.nan_to_num(here) for look, here in pairs])
        cost = self.solver.prior_cost(self.solver.deviations)[0].sum() / 2
        return float(evidence + _WEAKEST_WORTH * worth * self.matches.min() - cost)

    @property
    def scores(self) -> Array:
        return scores_of(self.appearance.looks, self.likeness)

    @property
    def matches(self) -> Array:
        """(n,) how much the image round each vertex looks as it should, over all the looks."""
        sums, count = np.zeros((2, len(self.figure.points))), len(self.likeness)
        for look, here in list(zip(self.appearance.looks, self.likeness, strict=False))[count // 3 :]:
            sites, weights = look.lens.sites, look.strengths / look.strengths.mean()
            sums += [np.bincount(sites, weights * part, sums.shape[1]) for part in (np.nan_to_num(here), 1)]
        if not self.figure.labelled:
            sums = diffuse(sums.T, self.figure.graph, 12 if self.figure.ndim == 2 else 4).T
        return np.asarray(np.where(sums[1] > 0, sums[0] / (sums[1] + 1e-12), 1))

    @property
    def support(self) -> float:
        """The share of the shape that looks as it should."""
        return float((self.matches > SUPPORTED).mean())


def scores_of(looks: tuple[Look, ...], likeness: list[Array]) -> Array:
    """For each look: near 1 where the image looks like the examples, and 0 like their surroundings."""
    pairs = zip(looks, likeness, strict=True)
    return np.array(
        [
            np.average(np.nan_to_num(own), weights=look.strengths * ~np.isnan(own) + 1e-12)
            for look, own in pairs
        ]
    )


def descend(
    appearance: Appearance,
    figure: Figure,
    shape: Deformation,
    picture: Picture,
    priors: list[PosePrior],
    rho: Rho,
    pins: Array,
    reach: float,
    given: Array | None = None,
) -> Generator[None, None, Descent]:
    """`given` are the coefficients of a shape that the user placed, which is tried beside the search's."""
    starts = yield from promising_starts(appearance, figure, shape, picture, priors, reach)
    if given is not None:
        starts.append(Start(priors[0], priors[0].centre, given))
    trials: list[Descent] = []
    for _ in range(_RETRIES + 1):
        done = len(trials)
        for start in starts:
            yield
            solver = Solver(shape, start.prior, start.pose)
            solver.move_to(start.coefficients)
            trials.append(Descent(appearance, figure, picture, solver, rho, pins))
            for look in appearance.looks[:_TRIAL_LOOKS]:
                trials[-1].follow(look)
        best = max(trials, key=lambda trial: trial.merit)
        stiff = len(appearance.typical) == 1
        if stiff or trials.index(best) < done or best.matches.min() > _SOUND_MATCH:
            break
        starts = _resized(best)
    for look in appearance.looks[_TRIAL_LOOKS:]:
        yield
        best.follow(look)
    return best


def _resized(descent: Descent) -> list[Start]:
    """The weakest stretch is often an end that stops short or runs on; move it, and keep the other end."""
    solver, starts = descent.solver, []
    weakest = solver.points[descent.matches.argmin()]
    anchor = solver.points[np.linalg.norm(solver.points - weakest, axis=1).argmax()]
    for growth in _GROWTHS:
        matrix = growth * solver.pose.matrix
        starts.append(
            Start(solver.prior, Pose(solver.pose(anchor) - anchor @ matrix, matrix), solver.coefficients)
        )
    return starts

"""Searches for the model that most rows agree with, however few they are."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import Array
from ..robust.consensus import find_consensus, samples_needed
from ..robust.rho import Tukey
from . import gaussian, voting
from .estimators import MM, t_scale
from .methods import Estimate, Given, Method, degenerate, reweighted
from .mixture import TAILS, Structure, belongings, fitted, grown, is_exact_in_part, restored, savings, widened
from .problem import EXACT, Problem
from .proposing import THIN, Candidate, distinct, optimised, samples, scores
from .ties import distinct_rows, unrounded

SEARCH_ROWS, _THOROUGH = 1500, 1200
_FIRST, _PATIENCE, _MOST_SAMPLES, _MOST_WORK = 48, 90, 40_000, 3e7  # samples; and residuals
_CELL = 0.1  # of the data's spread: about the reach of a vote
_SURE = 1.5  # times a structure's cost, in savings


def estimate_of(problem: Problem, structure: Structure, belonging: Array, saved: float) -> Estimate:
    dimensions, tails = problem.codimension, TAILS
    ratio, inliers = t_scale(tails, dimensions), belonging > 0.5
    efficiency = gaussian.efficiency(lambda size: 1 / (tails + (size / ratio) ** 2), dimensions)
    squares = (structure.sizes / structure.scale) ** 2
    weights, fisher = belonging / (1 + squares / tails), (tails + dimensions) / (tails + dimensions + 2)
    # Louis's identity: not knowing which rows are inliers costs information.
    missing = (
        belonging * (1 - belonging) @ (((tails + dimensions) / (tails + squares)) ** 2 * squares) / dimensions
    )
    efficiency *= float(np.clip((belonging.sum() - missing / fisher) / max(inliers.sum(), 1), 0.1, 1))
    return Estimate(
        structure.parameters,
        structure.scale / ratio,
        weights,
        inliers,
        _breakdown(problem, inliers),
        efficiency,
        saved,
    )


def _breakdown(problem: Problem, inliers: Array) -> float:
    """The share of rows that would have to change sides for a rival to be as large."""
    return max(int(inliers.sum()) - problem.sample_size, 0) / (2 * len(problem))


@dataclass(frozen=True)
class AutoSearch(Method):
    """The scale is estimated with the model, by the shortest description of the rows.

    Outliers may be most of them.
    """

    name = "auto"

    def proposals(self, problem: Problem, given: Given) -> Array:
        """Many rough models, among which several structures may be."""
        return problem.proposals(samples(problem, _THOROUGH, given.rng, 0.7))

    def search(self, problem: Problem, given: Given) -> Candidate | None:
        """Random samples, half of them of neighbours, until a better model is unlikely."""
        sure = _SURE * (problem.sample_size + problem.data.shape[1]) * np.log(len(problem))
        best, record, drawn, since, batch, thin = None, -1.0, 0, 0, _FIRST, False
        while drawn < min(_MOST_SAMPLES, _MOST_WORK / len(problem)):
            proposed = problem.proposals(samples(problem, batch, given.rng, 0.5))
            drawn, since, batch = drawn + batch, since + batch, min(2 * batch, 768)
            if not len(proposed):
                continue
            thin = best is not None and (best.threshold > 3 * THIN or best.savings < sure) and not thin
            saved = scores(problem, proposed, THIN if thin else np.inf).savings
            if best is None or best.savings < sure or thin or saved.max() > record:
                own, record = (
                    optimised(problem, proposed[saved.argmax()], given.rng),
                    max(record, saved.max()),
                )
                if best is None or own.savings > best.savings:
                    best, since = own, since * (best is not None and own.savings < 1.15 * best.savings)
            if drawn >= samples_needed(best.share, problem.sample_size) or (
                best.savings > sure and since >= _PATIENCE * (1 + 7 * (best.share < 0.2))
            ):
                break
        return best

    def structure(self, problem: Problem, given: Given) -> Structure | None:
        """The best, if it is better than chance."""
        some = (
            problem
            if len(problem) <= SEARCH_ROWS
            else problem.some(given.rng.choice(len(problem), SEARCH_ROWS, False))
        )
        if not (start := self.search(some, given)):
            return None
        (best,) = fitted(problem, [grown(problem, start.parameters, start.threshold, 0)], 30)
        return best if savings([best], len(problem)) > 0 else None

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        firsts, places = distinct_rows(problem)
        if problem.sample_size <= len(firsts) < len(problem) and problem.model.title != "regression":
            once = self.estimate(problem.some(firsts), given)
            return replace(once, weights=once.weights[places], inliers=once.inliers[places])
        best = self.structure(problem, given)
        spread = unrounded(problem, given.rng) if best and is_exact_in_part([best]) else None
        if spread and (best := self.structure(spread, given)):
            (best,) = fitted(problem, restored([best], problem), 30)
        if best is None:
            # Too few rows to tell a structure from chance, or there is none.
            return replace(MM().estimate(problem, given._replace(rho=Tukey())), savings=0.0)
        saved, (best,) = savings([best], len(problem)), widened([best], problem)
        own = estimate_of(problem, best, belongings([best], len(problem))[1], saved)
        return (
            own
            if given.scale is None
            else replace(polished(problem, own.parameters, given.scale), savings=own.savings)
        )


@dataclass(frozen=True)
class _Voting(AutoSearch):
    def search(self, problem: Problem, given: Given) -> Candidate | None:
        starts = distinct(problem, self.proposals(problem, given), 4, _CELL)
        found = [optimised(problem, start, given.rng) for start, _ in starts]
        return max(found, key=lambda own: own.savings, default=None)


@dataclass(frozen=True)
class Hough(_Voting):
    """The same, from the peaks of a Hough transform in which each point votes as widely as it is unsure."""

    name = "hough"

    def proposals(self, problem: Problem, given: Given) -> Array:
        return voting.peaks(problem, given.scale or 0.0, given.rng)


@dataclass(frozen=True)
class ProgressiveHough(_Voting):
    """The same, from the progressive probabilistic Hough transform."""

    name = "ppht"

    def proposals(self, problem: Problem, given: Given) -> Array:
        return voting.progressive_lines(problem, given.rng)


def polished(problem: Problem, parameters: Array, scale: float) -> Estimate:
    """Least squares on the rows within the threshold."""
    limit = gaussian.cutoff(problem.codimension)
    parameters = reweighted(problem, parameters, lambda sizes: 1.0 * (sizes <= limit * scale), 20)
    inliers = problem.sizes(parameters) <= limit * scale
    efficiency = gaussian.efficiency(lambda size: 1.0 * (size <= limit), problem.codimension)
    return Estimate(parameters, scale, 1.0 * inliers, inliers, _breakdown(problem, inliers), efficiency)


@dataclass(frozen=True)
class Msac(Method):
    """Uniform samples, scored by truncated squares, with local optimisation.

    Without a scale, auto's is taken.
    """

    name = "msac"

    def loss(self, dimensions: int) -> Callable[[Array], Array]:
        """The root of ρ, from 0 to 1, for sizes in thresholds."""
        return lambda sizes: sizes

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        scale = given.scale or max(AutoSearch().estimate(problem, given).scale, EXACT)
        threshold, loss = scale * gaussian.cutoff(problem.codimension), self.loss(problem.codimension)

        def propose(rows: Array) -> Array:
            found = problem.model.propose(problem.data[rows])
            return found if len(found) else np.full((1, found.shape[1]), np.nan)

        found = find_consensus(
            len(problem),
            problem.sample_size,
            propose,
            lambda models: loss(problem.all_sizes(models) / threshold),
            given.rng,
            lambda model, inliers: problem.step(model, 1.0 * inliers),
            most_samples=int(min(_MOST_SAMPLES, 10 * _MOST_WORK / len(problem))),
        )
        if not found.inliers.any():
            raise degenerate(problem)
        return polished(problem, found.model, scale)


@dataclass(frozen=True)
class Ransac(Msac):
    """The same, scored by the count of inliers."""

    name = "ransac"

    def loss(self, dimensions: int) -> Callable[[Array], Array]:
        return lambda sizes: 1.0 * (sizes > 1)


@dataclass(frozen=True)
class Mlesac(Msac):
    """The same, scored by the likelihood of Gaussian inliers among uniform outliers, even at the
    threshold.
    """

    name = "mlesac"

    def loss(self, dimensions: int) -> Callable[[Array], Array]:
        edge = gaussian.cutoff(dimensions) ** 2 / 2

        def root(sizes: Array) -> Array:
            lost = np.logaddexp(0, edge) - np.logaddexp(0, edge * (1 - np.minimum(sizes, 1.5) ** 2))
            return np.where(sizes < 1.5, np.sqrt(lost / np.logaddexp(0, edge)), 1.0)

        return root

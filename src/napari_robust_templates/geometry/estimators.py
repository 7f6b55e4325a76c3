"""The estimators of robust statistics. Each is a ρ-function, a scale and a search."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import option
from ..core.running import kernel
from ..robust.consensus import samples_needed
from ..robust.rho import Rho
from . import gaussian
from .methods import Estimate, Given, Method, degenerate, reweighted
from .primitives import Regression
from .problem import EXACT, Problem
from .proposing import samples
from .scatter import trimmed_scatter

_SEARCH_ROWS, _MOST_SAMPLES = 1000, 4000


def _best_starts(
    problem: Problem, given: Given, cost: Callable[[Array], Array], count: int, tries: int = 0
) -> Array:
    """Of random samples' models, by the `cost` of (models, rows) sizes."""
    some = (
        problem
        if len(problem) <= _SEARCH_ROWS
        else problem.some(given.rng.choice(len(problem), _SEARCH_ROWS, False))
    )
    # Few rows are cheap to score, and have many local optima.
    tries = tries or int(
        min(max(samples_needed(0.5, problem.sample_size), 30_000 / len(some), 60), _MOST_SAMPLES)
    )
    proposed = some.proposals(samples(some, tries, given.rng))
    if not len(proposed):
        raise degenerate(problem)
    return np.asarray(proposed[np.argsort(cost(some.all_sizes(proposed)), kind="stable")[:count]])


def _median_scale(sizes: Array, problem: Problem) -> float:
    return max(float(np.median(sizes)) / gaussian.quantile(0.5, problem.codimension), EXACT)


def _stretch(dimensions: int) -> float:
    """A ρ-function is tuned for one component; the sizes of several are shrunk by this to suit it."""
    return gaussian.quantile(0.95, dimensions) / gaussian.quantile(0.95, 1)


def _weighing(rho: Rho, dimensions: int) -> Callable[[Array], Array]:
    return lambda sizes: np.minimum(rho.weight(sizes / _stretch(dimensions)), 1e6)


def _finished(
    problem: Problem, parameters: Array, scale: float, weight: Callable[[Array], Array], breakdown: float
) -> Estimate:
    sizes, dimensions = problem.sizes(parameters) / scale, problem.codimension
    weights, inliers = weight(sizes), sizes <= gaussian.cutoff(dimensions)
    return Estimate(
        parameters,
        scale,
        weights / (weights.max() or 1),
        inliers,
        breakdown,
        gaussian.efficiency(weight, dimensions),
    )


def _half(problem: Problem) -> float:
    """The highest breakdown point that so many rows allow."""
    return ((len(problem) - problem.sample_size) // 2 + 1) / len(problem)


def _squares(problem: Problem, given: Given) -> Array:
    start = _best_starts(problem, given, lambda sizes: (sizes**2).sum(1), 1, 60)[0]
    return reweighted(problem, start, np.ones_like)


@dataclass(frozen=True)
class LeastSquares(Method):
    """Every row counts in full, so that one outlier can ruin it."""

    name = "least_squares"

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        parameters, free = _squares(problem, given), len(problem) * problem.codimension - problem.freedom
        scale = given.scale or max(math.sqrt((problem.sizes(parameters) ** 2).sum() / max(free, 1)), EXACT)
        return Estimate(parameters, scale, np.ones(len(problem)), np.ones(len(problem), bool), 0.0, 1.0)


@dataclass(frozen=True)
class M(Method):
    """The ρ-function's minimum near least squares, with the scale given or estimated alongside."""

    name = "m"

    def trust(self, problem: Problem, given: Given) -> tuple[Array, float]:
        """A factor on each row's weight, and the breakdown point that this gives."""
        return np.ones(len(problem)), 0.0

    def weight(self, problem: Problem, given: Given) -> Callable[[Array], Array]:
        return _weighing(given.rho, problem.codimension)

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        (trust, breakdown), weight = self.trust(problem, given), self.weight(problem, given)
        start = reweighted(problem, _squares(problem, given), lambda sizes: trust / (sizes + 1e-4), 20)

        def scale_of(sizes: Array) -> float:
            return given.scale or _median_scale(sizes, problem)

        parameters = reweighted(problem, start, lambda sizes: trust * weight(sizes / scale_of(sizes)), 500)
        found = _finished(problem, parameters, scale_of(problem.sizes(parameters)), weight, breakdown)
        kept = trust.mean() ** 2 / (trust**2).mean()
        return Estimate(
            parameters, found.scale, found.weights * trust, found.inliers, breakdown, found.efficiency * kept
        )


@dataclass(frozen=True)
class GM(M):
    """The same, with less weight on rows whose predictors lie far from the rest."""

    name = "gm"

    def trust(self, problem: Problem, given: Given) -> tuple[Array, float]:
        columns = problem.data.shape[1]
        places = problem.data[
            :, : columns // 2 if problem.model.pairs else columns - isinstance(problem.model, Regression)
        ]
        distances = trimmed_scatter(places, given.rng).distances
        return np.minimum(gaussian.cutoff(places.shape[1]) / (distances + 1e-12), 1) ** 2, 1 / (
            problem.freedom + 1
        )


@dataclass(frozen=True)
class LeastAbsolute(M):
    """The least sum of the residuals' sizes."""

    name = "l1"

    def weight(self, problem: Problem, given: Given) -> Callable[[Array], Array]:
        return lambda sizes: 1 / np.maximum(sizes, 1e-6)


@dataclass(frozen=True)
class StudentEM(Method):
    """Maximum likelihood under Student's t, by EM."""

    name = "student_t"
    tails: float = option(4.0, "Degrees of freedom. Fewer allow for more outliers.", between=(0.5, 1000))

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        parameters, ratio = _squares(problem, given), t_scale(self.tails, problem.codimension)
        scale = ratio * (given.scale or _median_scale(problem.sizes(parameters), problem))

        def weight(sizes: Array) -> Array:
            return np.asarray((self.tails + problem.codimension) / (self.tails + sizes**2))

        def weigh(sizes: Array, rounds: int = 3) -> Array:
            nonlocal scale
            for _ in range(0 if given.scale else rounds):
                scale = max(
                    math.sqrt(weight(sizes / scale) @ sizes**2 / (len(sizes) * problem.codimension)), EXACT
                )
            return weight(sizes / scale)

        parameters = reweighted(problem, parameters, weigh, 500)
        weigh(problem.sizes(parameters), 60)  # the scale settles last
        return _finished(problem, parameters, scale / ratio, lambda sizes: weight(sizes / ratio), 0.0)


@cache
def t_scale(tails: float, dimensions: int) -> float:
    """The scale that Student's t finds in standard Gaussian noise."""

    def excess(scale: float) -> float:
        return (
            gaussian.expected(
                lambda size: (tails + dimensions) / (tails * (scale / size) ** 2 + 1), dimensions
            )
            - dimensions
        )

    return gaussian.root(excess)


@dataclass(frozen=True)
class LTS(Method):
    """Least trimmed squares: the half of the rows that fit best, by concentration steps from random
    samples.
    """

    name = "lts"

    def costs(self, sizes: Array, size: int) -> Array:
        kept = (sizes.shape[-1] + size + 1) // 2
        return np.asarray((np.partition(sizes, kept - 1)[..., :kept] ** 2).sum(-1))

    def improved(self, problem: Problem, start: Array, most: int) -> Array:
        kept = (len(problem) + problem.sample_size + 1) // 2
        return reweighted(problem, start, lambda sizes: _nearest(sizes, kept), most)

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        def cost(parameters: Array) -> float:
            return float(self.costs(problem.sizes(parameters), problem.sample_size))

        starts = _best_starts(
            problem, given, lambda sizes: self.costs(sizes, problem.sample_size), max(8000 // len(problem), 5)
        )
        best = sorted((self.improved(problem, start, 2) for start in starts), key=cost)[:10]
        parameters = min((self.improved(problem, start, 100) for start in best), key=cost)
        count, dimensions, sizes = len(problem), problem.codimension, problem.sizes(parameters)
        weights = _nearest(sizes, (count + problem.sample_size + 1) // 2)
        limit = gaussian.quantile(min(weights.mean(), 0.9999), dimensions)
        spread = gaussian.expected(lambda size: size**2 * (size < limit), dimensions)
        # The half that fits best is tighter than chance, the more so the fewer the rows.
        small = 1 + 2 * problem.sample_size / max(count - problem.sample_size, 1)
        scale = given.scale or max(small * math.sqrt(weights @ sizes**2 / count / spread), EXACT)
        efficiency = gaussian.efficiency(lambda size: 1.0 * (size < limit), dimensions)
        return Estimate(
            parameters,
            scale,
            weights,
            sizes <= gaussian.cutoff(dimensions) * scale,
            _half(problem),
            efficiency,
        )


@dataclass(frozen=True)
class LMedS(LTS):
    """The least median of squares. It converges more slowly than the rest, so its efficiency tends to 0."""

    name = "lmeds"

    def costs(self, sizes: Array, size: int) -> Array:
        kept = (sizes.shape[-1] + size + 1) // 2
        return np.asarray(np.partition(sizes, kept - 1)[..., kept - 1])

    def improved(self, problem: Problem, start: Array, most: int) -> Array:
        """Lawson's reweighting makes the largest residual of the best half as small as it can be."""
        best = [
            start,
            super().improved(problem, start, most * (len(problem) > 100)),
        ]  # many rows need a head start
        weights = _nearest(problem.sizes(best[-1]), (len(problem) + problem.sample_size + 1) // 2)
        for _ in range(min(most, 30)):
            best.append(problem.step(best[-1], weights))
            weights = weights * (problem.sizes(best[-1]) + EXACT)
            weights /= weights.max()
        return min(best, key=lambda own: float(self.costs(problem.sizes(own), problem.sample_size)))

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        own = super().estimate(problem, given)
        return Estimate(
            own.parameters, own.scale, own.weights, own.inliers, own.breakdown, 0.6 * len(problem) ** (-1 / 3)
        )


def _nearest(sizes: Array, count: int) -> Array:
    weights = np.zeros(len(sizes))
    weights[np.argpartition(sizes, count - 1)[:count]] = 1
    return weights


@kernel
def _bounded_scales(sizes: Array, table: Array, rate: float, total: float, rounds: int) -> Array:
    """For each row of sizes, the scale at which they sum to `total` under a ρ that is tabled from 0 to 1."""
    scales, scale, last = np.empty(len(sizes)), 0.0, len(table) - 1
    for number in range(len(sizes)):
        row = sizes[number]
        scale = max(np.median(row[:: len(row) // 64 + 1]), EXACT)
        for _ in range(rounds):
            mass = slope = 0.0
            for size in row:
                at = min(size * rate / scale, last - 1e-9)
                rise = table[int(at) + 1] - table[int(at)]
                mass, slope = mass + table[int(at)] + at % 1 * rise, slope + at * rise
            change = min(max((mass - total) / (slope + 1e-12), -1.0), 1.0)  # Newton's, in the logarithm
            scale = max(scale * math.exp(change), EXACT)
            if abs(change) < 1e-10:
                break
        scales[number] = scale
    return scales


class _Bounded:
    """A bounded ρ-function from 0 to 1, retuned so that its scale breaks down only at a half."""

    def __init__(self, rho: Rho, dimensions: int) -> None:
        self.rho, self.top, reach = rho, float(rho.rho(1e3)), 8 * rho.constant
        if rho.rho(1e6) > 1.01 * self.top:
            raise InputError(f"rho: this method needs a bounded one, such as 'tukey'; {rho.name!r} is not.")
        self.factor = gaussian.root(
            lambda by: 0.5 - gaussian.expected(lambda size: rho.rho(by * size), dimensions) / self.top
        )
        self._table, self._rate = (
            rho.rho(np.linspace(0, reach, 16385)) / self.top,
            self.factor * 16384 / reach,
        )

    def weight(self, sizes: Array) -> Array:
        return self.rho.weight(self.factor * sizes)

    def scales(self, sizes: Array, size: int, rounds: int = 60) -> Array:
        return _bounded_scales(
            np.atleast_2d(sizes), self._table, self._rate, max(sizes.shape[-1] - size, 1) / 2, rounds
        )


_bounded = cache(_Bounded)


@dataclass(frozen=True)
class S(Method):
    """The least robust scale."""

    name = "s"

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        bounded = _bounded(given.rho, problem.codimension)

        def scale_of(parameters: Array) -> float:
            return float(bounded.scales(problem.sizes(parameters), problem.sample_size)[0])

        def improved(start: Array, most: int) -> Array:
            return reweighted(
                problem,
                start,
                lambda sizes: bounded.weight(sizes / bounded.scales(sizes, problem.sample_size)),
                most,
                1e-7,
            )

        count = min(max(1000 // len(problem), 2), 25)
        starts = _best_starts(
            problem, given, lambda sizes: bounded.scales(sizes, problem.sample_size, 3), count
        )
        best = sorted((improved(start, 3) for start in starts), key=scale_of)[: 1 + count // 8]
        parameters = min((improved(start, 300) for start in best), key=scale_of)
        return _finished(problem, parameters, scale_of(parameters), bounded.weight, _half(problem))


@dataclass(frozen=True)
class _AfterS(Method):
    @abstractmethod
    def scale(self, sizes: Array, first: Estimate, problem: Problem, given: Given) -> float: ...

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        first, weight = S().estimate(problem, given), _weighing(given.rho, problem.codimension)
        parameters = reweighted(
            problem,
            first.parameters,
            lambda sizes: weight(sizes / self.scale(sizes, first, problem, given)),
            300,
            1e-8,
        )
        return _finished(
            problem,
            parameters,
            self.scale(problem.sizes(parameters), first, problem, given),
            weight,
            first.breakdown,
        )


@dataclass(frozen=True)
class MM(_AfterS):
    """An efficient M-step from the S-estimate, at its scale."""

    name = "mm"

    def scale(self, sizes: Array, first: Estimate, problem: Problem, given: Given) -> float:
        return given.scale or first.scale


@dataclass(frozen=True)
class CM(_AfterS):
    """Mendes and Tyler's: the least Σ ρ + n log scale, where the scale may not fall below the
    S-scale of the fit.
    """

    name = "cm"

    def scale(self, sizes: Array, first: Estimate, problem: Problem, given: Given) -> float:
        """Both bounds are put on the scale of Gaussian noise."""
        dimensions, weight = problem.codimension, _weighing(given.rho, problem.codimension)
        bounded = _bounded(given.rho, dimensions)
        least = float(bounded.scales(sizes, problem.sample_size)[0]) / (bounded.factor * _stretch(dimensions))
        scale, usual = first.scale, gaussian.expected(lambda size: weight(size) * size**2, dimensions)
        for _ in range(30):
            scale = max(math.sqrt(weight(sizes / scale) @ sizes**2 / len(sizes) / usual), least, EXACT)
        return given.scale or scale

    def estimate(self, problem: Problem, given: Given) -> Estimate:
        """Rejected rows shrink the scale that it minimises, so the noise is measured without them."""
        own = super().estimate(problem, given)
        scale = given.scale or _median_scale(problem.sizes(own.parameters)[own.weights > 1e-3], problem)
        return _finished(
            problem, own.parameters, scale, _weighing(given.rho, problem.codimension), own.breakdown
        )

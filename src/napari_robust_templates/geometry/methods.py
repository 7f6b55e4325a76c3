"""What every estimator and search is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import Choice
from ..core.storage import Stored
from ..robust.rho import Rho
from .problem import Problem


class Given(NamedTuple):
    rho: Rho
    scale: float | None  # of the inliers' noise, if it is known
    rng: np.random.Generator


@dataclass(frozen=True, eq=False)
class Estimate(Stored):
    """In the problem's units."""

    parameters: Array
    scale: float  # as the standard deviation of Gaussian noise
    weights: Array
    inliers: Array
    breakdown: float
    efficiency: float
    savings: float | None = None  # nats over chance, if a search measured that


@dataclass(frozen=True)
class Method(Choice, ABC):
    """Base of the estimators and the searches."""

    @abstractmethod
    def estimate(self, problem: Problem, given: Given) -> Estimate: ...


def degenerate(problem: Problem) -> InputError:
    name = problem.model.title
    cause = (
        "points lie in one place, or too nearly on a line or a plane"
        if name != "regression"
        else "predictors are constant, or depend on each other"
    )
    return InputError(f"The data are degenerate: no {name} can be fitted, as the {cause}.")


def reweighted(
    problem: Problem,
    parameters: Array,
    weigh: Callable[[Array], Array],
    most: int = 200,
    tolerance: float = 1e-9,
) -> Array:
    """Least squares, again and again, with the weights that `weigh` gives the residuals' sizes."""
    for _ in range(most):
        weights = weigh(problem.sizes(parameters))
        if not weights.any():
            break
        parameters, before = problem.step(parameters, weights), parameters
        if abs(parameters - before).max() < tolerance:
            break
    return parameters

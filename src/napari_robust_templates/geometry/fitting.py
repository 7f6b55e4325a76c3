"""The public calls."""

from collections.abc import Generator
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array
from ..core.points import read_points
from ..core.running import Progress, Steps, finish
from ..core.version import __version__
from ..robust.rho import Rho
from . import primitives, transforms  # noqa: F401  (they define the models)
from .inputs import problem_of
from .methods import Given, Method
from .mixture import (
    Structure,
    belongings,
    carried,
    fitted,
    is_exact_in_part,
    own_savings,
    restored,
    savings,
    widened,
)
from .model import RobustModel
from .options import RobustOptions
from .problem import Problem
from .result import RobustFit, Structures, fit_of
from .rings import rings
from .searches import SEARCH_ROWS, AutoSearch, estimate_of
from .structures import find
from .ties import unrounded
from .traces import joined


def _model(kind: RobustModel | str, pairs: bool | None) -> RobustModel:
    names = [name for name, model in RobustModel.members.items() if pairs in (None, model.pairs)]
    if not isinstance(kind, RobustModel) and str(kind).strip().lower() not in names:
        raise InputError(f"kind must be one of {', '.join(map(repr, names))}; got {kind!r}.")
    return RobustModel.resolve(kind, "kind")


def regress(
    X: Any,
    y: Any,
    method: Method | str = "mm",
    rho: Rho | str = RobustOptions.rho,
    *,
    scale: float | None = None,
    sigma: Any = None,
    seed: int = 0,
) -> RobustFit:
    """Linear regression of y on the columns of X, with an intercept.

    method: "mm", "s", "cm", "lts", "lmeds", "m", "gm", "l1", "student_t" or "least_squares"; or a search,
        such as "auto", where outliers may be most of the rows.
    sigma: each response's standard deviation, up to a common factor.
    """
    options = RobustOptions(method, rho, scale, seed)  # type: ignore[arg-type]
    predictors, responses = finite_array(X, "X"), finite_array(y, "y")
    predictors = predictors[:, None] if predictors.ndim == 1 else predictors
    if predictors.ndim != 2 or responses.shape not in ((len(predictors),), (len(predictors), 1)):
        raise InputError(f"X must be (n, k) and y (n,); got {predictors.shape} and {responses.shape}.")
    if sigma is not None and np.ndim(sigma) != 1:
        raise InputError("sigma must be one standard deviation for each response.")
    problem = problem_of(primitives.Regression(), np.column_stack([predictors, responses]), sigma, "X")
    return fit_of(problem, options, "", tuple(map(str, getattr(X, "columns", ()))))


def fit_primitive(
    points: Any,
    kind: RobustModel | str,
    method: Method | str = RobustOptions.method,
    rho: Rho | str = RobustOptions.rho,
    *,
    scale: float | None = None,
    sigma: Any = None,
    seed: int = 0,
) -> RobustFit:
    """The "line", "plane", "circle", "sphere", "ellipse", "ellipsoid" or "cylinder" that most points lie on.

    points: (n, 2) or (n, 3), or a Points layer.
    method: by default a search that needs no threshold; or "hough", "ppht", "ransac", "msac", "mlesac", or
        one of `regress`'s estimators.
    scale: the standard deviation of the inliers' noise, if known. A search's threshold is about 2.5 of it.
    sigma: each point's standard deviation, one for each axis, or its covariance; up to a common factor.
    """
    options = RobustOptions(method, rho, scale, seed)  # type: ignore[arg-type]
    rows, unit = read_points(points, "points")
    return fit_of(problem_of(_model(kind, False), rows, sigma, "points"), options, unit)


def matches(source: Any, target: Any) -> tuple[Array, str]:
    """Rows of source and then target, and the target's unit."""
    (sources, _), (targets, unit) = read_points(source, "source"), read_points(target, "target")
    if sources.shape != targets.shape:
        raise InputError(
            f"source and target must match row for row; got {sources.shape} and {targets.shape}. "
            "For points whose partners are unknown, use match_points."
        )
    return np.hstack([sources, targets]), unit


def fit_transform(
    source: Any,
    target: Any,
    kind: RobustModel | str = "affine",
    method: Method | str = RobustOptions.method,
    rho: Rho | str = RobustOptions.rho,
    *,
    scale: float | None = None,
    sigma: Any = None,
    seed: int = 0,
) -> RobustFit:
    """The map that most matches obey. Row k of `source` is matched with row k of `target`.

    kind: "rigid", "similarity", "affine", "quadratic", "homography" or "fundamental".
    The rest is as for `fit_primitive`; in `sigma`, a match has the source's coordinates, then the target's.
    """
    options = RobustOptions(method, rho, scale, seed)  # type: ignore[arg-type]
    rows, unit = matches(source, target)
    return fit_of(problem_of(_model(kind, True), rows, sigma, "source and target"), options, unit)


def find_structures(
    points: Any,
    kind: RobustModel | str,
    method: Method | str = RobustOptions.method,
    *,
    sigma: Any = None,
    seed: int = 0,
) -> Structures:
    """Every instance of a shape or a transform, and so their number. Pure noise has none.

    points: as for `fit_primitive`. For a transform, (source, target), or rows that hold both.
    method: "auto", "hough" or "ppht".
    """
    options = RobustOptions(method, seed=seed)  # type: ignore[arg-type]
    return finish(structure_steps(points, kind, options, sigma))


def structure_steps(
    points: Any, kind: RobustModel | str, options: RobustOptions, sigma: Any = None
) -> Steps[Structures]:
    """`find_structures` as a generator of progress."""
    model, method = _model(kind, None), options.method
    if not isinstance(method, AutoSearch):
        raise InputError(f"method must be 'auto', 'hough' or 'ppht' to find several; got {method.name!r}.")
    paired = model.pairs and isinstance(points, tuple | list) and len(points) == 2
    rows, unit = matches(*points) if paired else read_points(points, "points", (2, 3, 4, 6))
    problem, rng = problem_of(model, rows, sigma, "points"), np.random.default_rng(options.seed)
    # A row that is repeated would agree exactly with any model through its twin.
    firsts = np.unique(problem.data, axis=0, return_index=True)[1]
    chosen = rng.permutation(firsts)[:SEARCH_ROWS]
    some = problem.some(chosen)

    def propose(part: Problem, rng: np.random.Generator) -> Array:
        return method.proposals(part, Given(options.rho, None, rng))

    def search() -> Generator[None, None, list[Structure]]:
        found = yield from find(some, propose, rng)
        if is_exact_in_part(found) and (spread := unrounded(some, rng)):
            found = fitted(some, restored((yield from find(spread, propose, rng)), some), 30)
        found = widened(joined(problem, fitted(problem, carried(found, chosen, problem), 3)), problem)
        closed = yield from rings(problem, rng)
        # Arcs always save a little more than the shapes that they are parts of.
        return (
            closed if closed and savings(closed, len(problem)) > 0.8 * savings(found, len(problem)) else found
        )

    steps = search()
    while True:
        try:
            with np.errstate(all="ignore"):  # a degenerate sample gives NaN, which is dropped
                next(steps)
        except StopIteration as stop:
            found = stop.value
            break
        yield Progress("Searching", 0.5)
    with np.errstate(all="ignore"):
        shares, count = belongings(found, len(problem)), len(problem)
        gains = own_savings(found, count)
        estimates = [estimate_of(problem, *parts) for parts in zip(found, shares[1:], gains, strict=True)]
    return Structures(problem, tuple(estimates), shares.T, unit, options, __version__)

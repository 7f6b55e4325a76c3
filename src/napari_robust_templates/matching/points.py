"""`match_points`: from the user's arguments to a result."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from ..robust.rho import Rho
from ..warps.base import Warp
from ..warps.priors import WarpPrior
from .em import Matcher
from .inputs import checked_extras, point_set
from .labels import summarise
from .options import MatchOptions
from .result import PointMatch
from .solving import solve
from .verdict import judge


@dataclass(frozen=True)
class Preview:
    """EM as it stands, for some `rows` of the source."""

    rows: Array
    moved: Array  # where the warp takes them
    noise: float


def match_points(
    source: Any,
    target: Any,
    prior: WarpPrior | str = MatchOptions.prior,
    rho: Rho | str = MatchOptions.rho,
    *,
    features: Any = None,
    directions: Any = None,
    covariances: Any = None,
    pinned: Any = None,
    forbidden: Any = None,
    start: Warp | None = None,
    seed: int = MatchOptions.seed,
) -> PointMatch:
    """Pair the points of two unlabelled sets, and find the smooth warp between them.

    source, target: (n, 2) or (n, 3) points in any order, or Points layers, each in its own units.
    prior, rho: a name or an object; see `MatchOptions`.
    features: (the source's, the target's) values, such as intensity or size, that partners have alike.
    directions: (the source's, the target's) vectors along each point's line element; their sign is ignored.
    covariances: (the source's, the target's) variances or matrices of the points' own errors.
    pinned, forbidden: (k, 2) source and target rows that must, or must not, be paired.
    start: a warp that is roughly right, if one is known.
    """
    extras = {"features": features, "directions": directions, "covariances": covariances}
    rows = {"pinned": pinned, "forbidden": forbidden}
    return finish(match_steps(source, target, prior, rho, start=start, seed=seed, **extras, **rows))


def match_steps(
    source: Any,
    target: Any,
    prior: WarpPrior | str = MatchOptions.prior,
    rho: Rho | str = MatchOptions.rho,
    *,
    start: Warp | None = None,
    seed: int = MatchOptions.seed,
    **extras: Any,
) -> Steps[PointMatch]:
    """`match_points` as a generator of progress, whose previews are `Preview`s."""
    options = MatchOptions(prior, rho, seed)  # type: ignore[arg-type]
    return on_one_blas_thread(_steps(source, target, options, start, extras))


def _steps(
    source: Any, target: Any, options: MatchOptions, start: Warp | None, extras: dict[str, Any]
) -> Steps[PointMatch]:
    if hasattr(target, "columns") and set(getattr(source, "columns", ())) == set(target.columns):
        target = target[list(source.columns)]  # tables may list their axes in different orders
    (source, source_unit), (target, unit) = point_set(source, "source"), point_set(target, "target")
    known = checked_extras(source, target, **extras)
    if start is not None and not (isinstance(start, Warp) and start.ndim == source.shape[1]):
        raise InputError(f"start must be a {source.shape[1]}-D warp, such as an earlier match's.")
    yield Progress("Searching", 0.0)
    rounds = count(1)

    def report(state: Matcher) -> Progress:
        return Progress(
            "Matching", 1 - 0.96 ** next(rounds), Preview(state.rows, state.fit.moved, state.noise)
        )

    solved = yield from reported(solve(source, target, known, start, options), report)
    fitted, labelled, _ = solved
    labels = summarise(labelled.found.chances, labelled.offsets.columns, len(target))
    match = PointMatch(
        source=source,
        target=target,
        **labels._asdict(),
        warp=fitted.fit.warp,
        uncertainty=np.sqrt(labelled.expected.doubts if labelled is not fitted else fitted.fit.variances),
        noise=np.sqrt(fitted.mixture.noise),
        log_odds=float(fitted.log_odds),
        verdict=judge(solved, labels.probability, start),
        unit=unit,
        source_unit=source_unit,
        extras=known,
        start=start,
        options=options,
        version=__version__,
    )
    vars(match)["solved"] = solved
    return match

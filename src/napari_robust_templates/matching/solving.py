"""The stages of a match: find it, refit it under the user's prior, and label every point."""

from collections.abc import Generator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from ..robust.scale import robust_scale
from ..warps.base import Warp
from ..warps.priors import BSpline
from ..warps.spline_model import SplineModel
from .attributes import Attributes, Extras
from .cloud import Cloud
from .components import component
from .em import Expected, Matcher, Sets
from .options import MatchOptions
from .relabelling import settle_loops
from .search import Search, rough_pose, some_rows

MOST_FITTED = 10_000  # source points that the warp is fitted to


class Solved(NamedTuple):
    fitted: Matcher
    labelled: Matcher  # over every source point
    freest_log_odds: float  # under the B-spline prior, with which the match was found


def solve(
    source: Array, target: Array, extras: Extras, start: Warp | None, options: MatchOptions
) -> Generator[Matcher, None, Solved]:
    """Yields the state after each round."""
    sets = Sets(Cloud(source), Cloud(target), Attributes(source, target, extras))
    rng = np.random.default_rng(options.seed)
    fitted = yield from Search(sets, component(options.rho, source.shape[1]), start, rng).run()
    freest = fitted.log_odds
    if len(fitted.rows) < len(source) or not isinstance(options.prior, BSpline):
        searched, fitted = fitted.model, _widened(fitted, some_rows(sets, MOST_FITTED, rng))
        points = source[fitted.rows]
        fitted.model = options.prior.model(points, rough_pose(points, fitted.expected.places))
        if isinstance(fitted.model, SplineModel) and isinstance(searched, SplineModel):
            fitted.model.settings = searched.settings
        else:
            fitted.maximise()
            for _ in range(8):  # let the new model learn its smoothness and noise before it moves any label
                _refit(fitted)
                yield fitted
        for _ in fitted.rounds(30):
            yield fitted
        fitted.expect(everyone=True)
    labelled = fitted if len(fitted.rows) == len(source) else _widened(fitted, np.arange(len(source)))
    found = labelled.found
    labelled.found = found._replace(
        chances=settle_loops(found.odds, found.chances, labelled.offsets.columns, rng)
    )
    return Solved(fitted, labelled, freest)


def _refit(matcher: Matcher) -> None:
    paired, noise = matcher.precision > 0.2 * matcher.precision.max(), matcher.mixture.noise
    misses = (matcher.fit.moved - matcher.destinations)[paired]
    growth = max(robust_scale(misses) ** 2 / noise.mean(), 1) if len(misses) else 1
    matcher.mixture = replace(matcher.mixture, noise=growth * noise)
    matcher.bend(matcher.destinations, matcher.precision / growth)


def _widened(narrow: Matcher, rows: Array) -> Matcher:
    """The same warp's labels for other rows."""
    points, mixture = narrow.sets.source.points[rows], narrow.mixture
    expected = Expected(narrow.fit.warp(points), narrow.fit.variances_at(points))
    _, here, there = np.intersect1d(rows, narrow.rows, assume_unique=True, return_indices=True)
    expected.places[here], expected.doubts[here] = (
        narrow.expected.places[there],
        narrow.expected.doubts[there],
    )
    explained = min(mixture.share * len(rows) / len(narrow.sets.target), 0.995)
    wide = Matcher(narrow.sets, rows, narrow.model, replace(mixture, explained=explained), expected)
    wide.fit = narrow.fit
    wide.expect(everyone=True)
    return wide

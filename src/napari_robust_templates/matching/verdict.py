"""Whether a match can be trusted. The limits are in docs/matching.md."""

import numpy as np

from ..core.errors import Array
from ..core.results import Verdict
from ..warps.base import Warp
from .cloud import Cloud
from .search import unasked_mirror
from .solving import Solved

_LEAST_LOG_ODDS = 20.0  # the search takes the best of many starts, each with a pose of its own choosing
_LEAST_PROBABILITY = 0.6
_MOST_LOST, _MOST_FOLDED = 0.3, 0.01


def judge(solved: Solved, probability: Array, start: Warp | None) -> Verdict:
    matcher, reasons = solved.fitted, []
    # Evenly spaced points in similar outlines agree a little, even when they are unrelated.
    needed, pins = _LEAST_LOG_ODDS + 0.15 * matcher.matched, len(matcher.sets.attributes.extras.pinned)
    if solved.freest_log_odds > max(2 * matcher.log_odds, matcher.log_odds + 30, _LEAST_LOG_ODDS):
        reasons.append("The sets are more distorted than this prior allows; try the B-spline prior.")
    elif not len(probability) or (matcher.log_odds < needed and 2 * pins < len(probability)):
        return Verdict(("The sets match no better than unrelated ones might; pin a few pairs.",))
    if len(probability) and (right := probability.mean()) < _LEAST_PROBABILITY:
        reasons.append(f"The points are too close for their noise: about {right:.0%} of the pairs are right.")
    gaps, target = matcher.offsets.gaps, matcher.sets.target
    among = (np.vecdot(gaps, gaps) * target.density[matcher.offsets.columns] ** (2 / target.ndim)).min(
        1
    ) < 0.5
    if (lost := (among & ~matcher.in_good_company()).sum() / max(among.sum(), 1)) > _MOST_LOST:
        reasons.append(f"In {lost:.0%} of the overlap, few points find a partner; pin a pair there.")
    paired = matcher.sets.source.points[matcher.rows[matcher.found.chances.sum(1) > 0.5]]
    if len(paired) and (folded := matcher.fit.warp.folds(paired).mean()) > _MOST_FOLDED:
        reasons.append(f"The warp folds at {folded:.0%} of the pairs; try the fluid prior, or a stiffer one.")
    if unasked_mirror(matcher, start):
        reasons.append(
            "The sets match only as mirror images; check their axes' order, or give this as start."
        )
    if pins <= target.ndim and _is_lattice(target):
        reasons.append(f"The points form a lattice, so rows may have slipped; pin {target.ndim + 1} pairs.")
    return Verdict(tuple(reasons))


def _is_lattice(cloud: Cloud) -> bool:
    """Whether most neighbourhoods repeat themselves, along the nearest step and along one across it."""
    points = cloud.points[:: len(cloud) // 40 + 1]
    steps = cloud.stars(points, 6)
    lengths = np.linalg.norm(steps, axis=2)
    cosines = abs(np.vecdot(steps, steps[:, :1])) / (lengths * lengths[:, :1] + 1e-300)
    across = (cosines > 0.8).argmin(1)
    for pick in (0 * across, across):
        shifted = points[:, None] + steps + steps[np.arange(len(points)), pick, None]
        misses = cloud.nearest(shifted.reshape(-1, cloud.ndim), 1)[0].reshape(lengths.shape)
        if np.mean((misses < 0.25 * lengths[:, :1]) & (across[:, None] > 0)) < 0.5:
            return False
    return True

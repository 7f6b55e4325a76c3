"""Find an open curve from its ends, and say whether to believe it. Lengths are true lengths."""

from collections.abc import Generator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..shapes.meshing import distances_along, evenly, path_length
from ..shapes.priors import Prior
from .curve_refining import Curve
from .features import Feature, wider_likeness
from .finding import general_doubts
from .found import Found
from .growing import Grower, Guide
from .located import SUPPORTED
from .picture import Picture

_WIDTHS = 2 ** (np.arange(8) / 2)  # pixels
# A wide filter sees all of a narrow edge's contrast too, and that of any bolder thing nearby.
_WIDTH_HANDICAP = {"ridge": 0.15, "edge": 0.45}
_MOST_TRIED, _RIVAL = 3, 0.6
_SLACK, _FREE_SLACK = 2.0, 4.0  # pixels by which an end may miss the feature
_LEAST_ROOM = 12.0  # pixels
_LEAST_SUPPORT = 0.6
_LEAST_LIKENESS = 0.6
_MOST_END_MISS = 3.0  # pixels, or widths if those are larger


def find_curve(
    picture: Picture,
    sought: list[Feature],
    points: Array,
    free: list[bool],
    pins: Array,
    prior: Prior,
    rho: Rho,
    reach: float,
) -> Generator[None, None, Found]:
    """`reach` is how far the curve may stray from the line through `points`, in its longest segment."""
    pixel = float(picture.spacing.min())
    longest = float(np.diff(distances_along(points)).max())
    guide = Guide(points, reach * max(longest, _LEAST_ROOM * pixel))
    ends = [None if loose else point for loose, point in zip(free, points[[0, -1]], strict=True)]
    slacks = [pixel * (_FREE_SLACK if loose else _SLACK) for loose in free]

    def grown(grower: Grower) -> Curve:
        curve = Curve(picture, grower.feature, _path(grower, guide, pins, slacks), ends, pins, prior, rho)
        for leeway in (1.0, 0.5, 0.25):
            curve.refine(leeway, choose=False)
        return curve

    trials = []
    for grower in _promising(picture, sought, guide, slacks):
        yield
        trials.append(grown(grower))
    curve = max(trials, key=_merit)
    yield
    # The ends gave only a rough width and level, with which a tight bend may have been cut.
    if _is_clear(curve) and (_on_feature(curve) < SUPPORTED).any():
        curve = max(curve, grown(_grower_like(curve, slice(None))), key=_merit)
    stops = _is_clear(curve) and any(free)
    if stops:
        _slide_ends(curve)
    for count, leeway in enumerate((0.5, 0.25, 0.1, 0.0, 0.0, 0.0)):
        yield
        curve.refine(leeway, choose=count % 2 == 0)
        if stops and count > 0:
            curve.place_free_ends()
    located = curve.located()
    visible = np.repeat(_on_feature(curve), curve.pooled)
    reasons = (*_doubts(curve), *general_doubts(located, max(pixel, 2 * curve.feature.width)))
    located = replace(located, visible=visible)
    return Found(located, reasons, curve.feature.describe(picture), curve.feature.width)


def _promising(picture: Picture, sought: list[Feature], guide: Guide, slacks: list[float]) -> list[Grower]:
    """The features that show best at the ends, each at its best width."""
    pixel, length = float(picture.spacing.min()), path_length(guide.points)
    widths = pixel * _WIDTHS[: max(np.count_nonzero(pixel * _WIDTHS < length / 12), 1)]
    ranked = []
    for feature in sought:
        tried = []
        for width in widths[:: len(picture.spacing) - 1]:
            grower = Grower(picture, feature._replace(width=float(width)))
            weaker, stronger = sorted(
                grower.probe(end, max(slack, width), way)
                for end, slack, way in zip(guide.points[[0, -1]], slacks, (1, -1), strict=True)
            )
            grower.level = max(weaker, stronger / 2, 1e-6)
            # The best of many rays through noise alone has about twice its standard deviation.
            contrast = 0.6 * weaker + 0.4 * stronger - 2 * grower.noise(guide)
            tried.append((contrast / (width / pixel) ** _WIDTH_HANDICAP[feature.kind], grower))
        ranked.append(max(tried, key=lambda pair: pair[0]))
    ranked.sort(key=lambda pair: -pair[0])
    # A thick line's sides are sharper than its middle, so the best of each kind is always tried.
    best_of_kind = {grower.feature.kind: grower for _, grower in ranked[::-1]}
    rivals = [grower for score, grower in ranked[:_MOST_TRIED] if score > _RIVAL * ranked[0][0]]
    return list(dict.fromkeys([*rivals, *best_of_kind.values()]))


def _path(grower: Grower, guide: Guide, pins: Array, slacks: list[float]) -> Array:
    """Grown between each end or pin and the next."""
    line = evenly(guide.points, 400, closed=False) if len(pins) else guide.points
    rows = np.array([((line - pin) ** 2).sum(1).argmin() for pin in pins], int).clip(1, len(line) - 2)
    order = np.argsort(rows)
    stops = [
        (0, line[0], slacks[0]),
        *((rows[k], pins[k], 0.0) for k in order),
        (len(line) - 1, line[-1], slacks[1]),
    ]
    legs = []
    for (first, start, before), (last, stop, after) in pairwise(stops):
        own = line[first : last + 1] if last > first else line[[first, last]]
        own = own + np.linspace(start - own[0], stop - own[-1], len(own))
        legs.append(grower.between(guide._replace(points=own), (before, after)))
    return np.vstack(legs)


def _grower_like(curve: Curve, rows: Array | slice) -> Grower:
    """One that expects the feature as it looks at these vertices."""
    grower = Grower(curve.picture, curve.feature)
    headings = curve.frames[rows, -1]
    on_it = grower.responses(curve.points[rows] - grower.stride / 2 * headings, headings)
    grower.level = max(float(np.median(on_it)), 1e-6)
    return grower


def _slide_ends(curve: Curve) -> None:
    """Cut each free end back to the feature, or grow it on to where that stops."""
    for end, way in enumerate((-1, 1)):
        if curve.ends[end] is not None:
            continue
        measured, points = curve.measured, curve.points[::way]
        gains = np.cumsum(np.minimum(measured.amplitudes[::way] / measured.typical, 1) - 0.4)
        half = len(gains) // 2
        last = (half + int(gains[half:].argmax())) * curve.pooled  # a site short, to start on the feature
        rows = np.arange(len(points))[::way][: last + 1]
        grower = _grower_like(curve, rows[-12 * curve.pooled :])
        further = grower.onwards(points[last], way * curve.frames[::way][last, -1], way)
        curve.follow(np.vstack([points[: last + 1], further])[::way])


def _on_feature(curve: Curve) -> Array:
    """(sites,) from 0 to 1."""
    measured = curve.measured
    near = abs(measured.gaps).max(1) < np.maximum(3 * measured.spreads.max(1), 0.5 * curve.feature.width)
    return np.asarray((measured.amplitudes / (0.7 * measured.typical)).clip(0, 1) * (measured.shown & near))


def _is_clear(curve: Curve) -> bool:
    """Whether it stands out by more than the best path through noise does."""
    return curve.measured.stands_out(1.6)


def _end_misses(curve: Curve) -> Array:
    """How far each fixed end lies from the feature, in pixels or widths."""
    pairs = zip(curve.ends, curve.points[[0, -1]], strict=True)
    misses = [0.0 if place is None else np.linalg.norm(place - point) for place, point in pairs]
    return np.array(misses) / max(curve.pixel, curve.feature.width)


def _merit(curve: Curve) -> float:
    measured = curve.measured
    clearness = np.tanh(measured.typical / measured.noise / 5)
    missed = (_end_misses(curve) ** 2).sum() / _MOST_END_MISS**2
    likeness = measured.likeness * wider_likeness(curve.picture, curve.feature, curve.sites)
    return float(_on_feature(curve).mean() * likeness * clearness / (1 + missed))


def _doubts(curve: Curve) -> list[str]:
    what = "edge" if curve.feature.kind == "edge" else "line"
    if not _is_clear(curve):
        return [
            f"No {what} was found that stands out from the noise; check the ends, or add a point between."
        ]
    reasons = []
    if (share := float((_on_feature(curve) > SUPPORTED).mean())) < _LEAST_SUPPORT:
        reasons.append(
            f"Only {share:.0%} of the curve lies on the {what}; add a point or a pin between the ends."
        )
    if curve.measured.likeness < _LEAST_LIKENESS:
        reasons.append(f"Across the curve, the image is not like one {what}; try another likelihood.")
    misses, step = _end_misses(curve), 3 * curve.feature.width
    for end, (name, row, way) in enumerate((("first", 0, -1), ("last", -1, 1))):
        beyond = curve.points[[row]] + 2 * way * step * curve.frames[row, -1]
        if curve.ends[end] is not None and not curve.picture.shows(curve.points[[row]])[0]:
            reasons.append(f"The {name} end lies beyond the image, so the curve's way there is a guess.")
        elif misses[end] > _MOST_END_MISS:
            reasons.append(f"The {name} end lies beside the {what}; move it, or let it be free.")
        elif curve.ends[end] is None and not curve.picture.shows(beyond)[0]:
            reasons.append(
                f"The {what} leaves the image, or the reach, at the {name} end, "
                "so its length is a guess; fix that end."
            )
    return reasons

"""`match_gels`: align the gels, fuse them, detect once, and measure on every gel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import Array, InputError
from ..core.results import Verdict
from ..core.running import Progress, Steps, finish, in_parts, thread_count
from ..matching.result import PointMatch
from ..robust.rho import Rho
from ..warps.base import Warp
from ..warps.linear import AffineWarp
from ..warps.priors import WarpPrior
from .arguments import distinct_names, landmarks, listed_gels
from .catalogue import SpotCatalogue
from .comparing import design_of
from .finding import draft_spots, find_spots
from .fusing import fuse, mean_frame
from .gel import MISSING, open_gel
from .measuring import measure
from .options import GelOptions
from .pairing import LEAST_SPOTS, check_landmarks, pair_gels, related
from .result import GelMatch
from .sheets import read_sheet
from .spot_model import volumes_of
from .spots import GelSpots, spots_of, state_at

MOST_TOTAL_PIXELS = 2**28  # after binning


def match_gels(
    source: Any,
    target: Any = None,
    *,
    samples: Any = None,
    control: str | None = None,
    prior: str | WarpPrior = GelOptions.prior,
    rho: str | Rho = GelOptions.rho,
    pinned: Any = None,
    forbidden: Any = None,
    polarity: str = GelOptions.polarity,
    spacing: Any = None,
    seed: int = GelOptions.seed,
) -> GelMatch:
    """Match two gel images, or a list or dict of them, and measure every spot on every gel.

    Images are 2-D arrays or layers, grey or RGB. By keyword:

    - `samples`: a DataFrame or CSV path, with columns gel, group and optionally replicate and batch.
    - `control`: the group that the others are compared with; the sheet's first by default.
    - `pinned`, `forbidden`: (k, gels, 2) positions that are, or are not, the same protein.
    - `prior`, `rho`, `seed`: as for `match_points`. `polarity`, `spacing`: as for `detect_spots`.
    """
    known = {"samples": samples, "control": control, "pinned": pinned, "forbidden": forbidden}
    options = {"prior": prior, "rho": rho, "polarity": polarity, "spacing": spacing, "seed": seed}
    return finish(match_gels_steps(source, target, **known, **options))


def match_gels_steps(source: Any, target: Any = None, **arguments: Any) -> Steps[GelMatch]:
    """`match_gels`, a step at a time."""
    return on_one_blas_thread(_steps(source, target, **arguments))


def _steps(
    source: Any,
    target: Any,
    *,
    samples: Any = None,
    control: str | None = None,
    pinned: Any = None,
    forbidden: Any = None,
    spacing: Any = None,
    **settings: Any,
) -> Steps[GelMatch]:
    options = GelOptions(**settings)
    images, given = listed_gels(source, target)
    count = len(images)
    pins, bans = landmarks(pinned, count, "pinned"), landmarks(forbidden, count, "forbidden")
    if samples is None and control is not None:
        raise InputError("control names a group, so it needs samples.")
    sheet = None if samples is None else read_sheet(samples, given, control)
    if sheet is not None and not any(given) and not all(name.isdecimal() for name in sheet.gels):
        given = list(sheet.gels)
    names, sizes = distinct_names(given), []

    def drafted(k: int) -> GelSpots:
        gel = open_gel(images[k], options.polarity, spacing, names[k])
        sizes.append(gel.stain.size)
        if sum(sizes) > MOST_TOTAL_PIXELS:
            raise InputError(f"The gels hold more than {MOST_TOTAL_PIXELS:,} pixels in all. Bin them.")
        spots = spots_of(draft_spots(gel), options)
        if len(spots) < LEAST_SPOTS:
            raise InputError(
                f"{names[k]} has {len(spots)} {gel.polarity} spots; matching needs {LEAST_SPOTS}."
            )
        check_landmarks(spots, pins[:, k], "pinned", names[k])
        check_landmarks(spots, bans[:, k], "forbidden", names[k])
        return spots

    drafts = yield from _each(drafted, count, "Detecting spots", 0, 0.25)
    reference, matches = yield from _matches(drafts, pins, bans, options)
    onward = [matches[k].warp if k in matches else AffineWarp.identity(2) for k in range(count)]
    matched = np.array([k == reference or related(matches[k]) for k in range(count)])

    yield Progress("Fusing the gels", 0.7)
    used = np.flatnonzero(matched)
    to_reference = mean_frame(drafts[reference].gel.grid, [onward[k] for k in used])
    warps = tuple(to_reference.then(matches[k].warp) if k in matches else to_reference for k in range(count))
    catalogue = _catalogue([drafts[k] for k in used], [warps[k] for k in used], drafts[reference])
    measures = yield from _each(
        lambda k: measure(catalogue.parameters, catalogue.fused, drafts[k], warps[k]),
        count,
        "Measuring",
        0.8,
        1,
    )

    reasons = [
        f"{names[k]} matches {names[reference]} only in part. {' '.join(match.verdict.reasons)}"
        if matched[k]
        else f"{names[k]} does not match {names[reference]}, and is left out of the fused image and of fold "
        "changes. If it is of the same kind of sample, pin a few spots."
        for k, match in matches.items()
        if not (matched[k] and match.verdict.ok)
    ]
    reasons += design_of(sheet, matched).problems if sheet is not None else ()
    reasons += [] if catalogue.listed.any() else ["No spot lies in the part that all the gels show."]
    return GelMatch(
        names=names,
        detections=tuple(drafts),
        reference=reference,
        matches=tuple(matches.values()),
        matched=matched,
        warps=warps,
        catalogue=catalogue,
        measures=tuple(measures),
        sheet=sheet,
        pinned=pins,
        forbidden=bans,
        options=options,
        verdict=Verdict(tuple(reasons)),
    )


def _each[T](work: Callable[[int], T], count: int, stage: str, begin: float, end: float) -> Steps[list[T]]:
    """One gel on each thread, with a chance to cancel between rounds."""
    done: list[T] = []
    while todo := range(len(done), min(len(done) + thread_count(), count)):
        yield Progress(stage, begin + (end - begin) * len(done) / count)
        done += in_parts(lambda part: work(todo[part.start]), len(todo))
    return done


def _matches(
    drafts: Sequence[GelSpots], pins: Array, bans: Array, options: GelOptions
) -> Steps[tuple[int, dict[int, PointMatch]]]:
    """The reference gel, and its match to each other one. It is the first, unless that is an odd one out."""
    best: tuple[int, dict[int, PointMatch]] = (0, {})
    count, most, candidates = len(drafts), 0, [0]
    for attempt, reference in enumerate(candidates):
        matches = {}
        for k in range(count):
            if k != reference:
                yield Progress("Matching", 0.25 + 0.35 * k / count if not attempt else 0.6 + 0.1 * k / count)
                both = [reference, k]
                matches[k] = pair_gels(drafts[reference], drafts[k], pins[:, both], bans[:, both], options)
        failed = [k for k, match in matches.items() if not related(match)]
        if count - len(failed) > most:
            best, most = (reference, matches), count - len(failed)
        if not attempt and len(failed) > most and not len(pins) + len(bans):
            candidates.append(failed[0])
    return best


def _catalogue(gels: Sequence[GelSpots], warps: Sequence[Warp], reference: GelSpots) -> SpotCatalogue:
    """Only spots that lie on all the gels are listed, so that the table has no gaps."""
    fused = fuse(gels, warps, reference.gel)
    model = find_spots(fused)
    parameters = model.spots[np.argsort(-volumes_of(model.spots), kind="stable")]
    world = fused.grid.to_world(parameters[:, 1:3])
    states = [state_at(x.gel, x.gel.grid.to_index(warp(world))) for x, warp in zip(gels, warps, strict=True)]
    shared = (np.array(states) != MISSING).all(0)
    ids = shared.cumsum() * shared
    return SpotCatalogue(fused, model.background, model.noise, parameters, ids, int(shared.sum()))

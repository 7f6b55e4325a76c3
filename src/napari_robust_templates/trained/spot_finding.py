"""Find landmarks that are spots, and say whether to believe it. Lengths are true lengths."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..shapes.template import size_of
from .deformation import Deformation
from .features import Feature
from .figure import Figure
from .finding import general_doubts
from .found import Found
from .located import Discrepancy, Located
from .picture import Picture
from .pinning import PIN_SPREAD
from .procrustes import unposed
from .solver import PosePrior, Sightings, Solver
from .spot_matching import Leeway, Pairing, thin_plate
from .spot_poses import proposed_poses
from .spots import centred, detect

_FIRST_LEEWAY = Leeway(0.06, 0.015)
_LEAST_SHARE = 0.6
_LEAST_EVIDENCE, _LEAST_LEAD = 3.0, 3.0  # nats
_LEAST_LIKENESS = 0.5
_MOST_BEND = 0.14  # sizes


def find_spots(
    picture: Picture,
    sought: list[Feature],
    figure: Figure,
    shape: Deformation | None,
    priors: list[PosePrior],
    pins: Array,
    rho: Rho,
    reach: float,
) -> Generator[None, None, Found]:
    """With no trained `shape`, the landmarks bend as a thin plate. `reach` is in sizes."""
    deformation, pixel = shape or thin_plate(figure, _FIRST_LEEWAY), float(picture.spacing.min())
    widest = figure.gap * size_of(priors[0].centre) / 3
    trials: list[tuple[Pairing, Feature]] = []
    for feature, places, _ in detect(picture, sought, len(figure.points), widest):
        for prior in priors:
            poses = proposed_poses(figure, deformation.mean, prior, places, reach) if len(places) else [None]
            for pose in poses:
                yield
                solver = Solver(deformation, prior, pose)
                pairing = Pairing(figure, solver, places, pins, 0.35 * picture.spacing.max(), shape is None)
                pairing.settle()
                trials.append((pairing, feature))
    pairing, feature = max(trials, key=lambda trial: trial[0].evidence)
    sites, solver = pairing.paired, pairing.solver
    places, loose = pairing.places[pairing.partners[sites]], ~pairing.pinned[sites]
    spreads, width, likeness = np.full(places.shape, PIN_SPREAD * pixel), np.nan, 0.0
    if loose.any():
        places[loose], spreads[loose], measured = centred(picture, feature, places[loose])
        width, likeness = measured.width, measured.likeness
    if shape is not None:
        spreads[loose] = np.hypot(spreads[loose], pairing.leeway.jitter * size_of(solver.pose))
    for judge in (None, None, rho):
        seen = point_sightings(solver, sites, places, spreads, loose)
        solver.step(seen, judge)
    located = Located.of(figure, solver, seen, rho, _mistaken(figure, pairing.doubts))
    located = replace(located, visible=pairing.chances)
    reasons = _doubts(pairing, [other for other, _ in trials], likeness)
    return Found(located, (*reasons, *general_doubts(located, pixel)), feature.describe(picture), width)


def point_sightings(solver: Solver, sites: Array, places: Array, spreads: Array, loose: Array) -> Sightings:
    """Each site lies at its place, ± `spreads` along the world's axes; if not `loose`, for certain."""
    size = size_of(solver.pose)
    axes, own = np.tile(np.linalg.inv(solver.pose.matrix) * size, (len(sites), 1, 1)), spreads / size
    gaps = ((unposed(places, solver.pose) - solver.points[sites])[:, None] * axes).sum(2)
    return Sightings.along(sites, axes, gaps, own, 1.0, np.where(loose[:, None], 1.5 * own, np.inf))


def _mistaken(figure: Figure, doubts: Array) -> Discrepancy:
    """The spread of landmarks whose spot may be a stray."""
    unsure = np.flatnonzero(doubts.any((1, 2)))
    vectors = np.zeros((len(doubts), figure.ndim, len(unsure), figure.ndim))
    for number, row in enumerate(unsure):
        vectors[row, :, number] = np.linalg.cholesky(doubts[row] + 1e-14 * np.eye(figure.ndim))
    return replace(Discrepancy.none(figure), vectors=vectors.reshape(len(doubts), figure.ndim, -1))


def _doubts(best: Pairing, trials: list[Pairing], likeness: float) -> list[str]:
    count, found = len(best.partners), len(best.paired)
    if best.pinned.all():
        return []
    if found == best.pins or likeness < _LEAST_LIKENESS:
        return ["No spots were found near the landmarks; start closer, or try another channel."]
    if found < max(_LEAST_SHARE * count, min(count, 3)):
        return [f"Only {found} of the {count} landmarks found a spot; start closer, or pin some."]
    if best.evidence < _LEAST_EVIDENCE or best.leeway.jitter + best.bendable * best.leeway.bend > _MOST_BEND:
        return [
            "The spots are hardly more like the template than chance would make them; pin some landmarks."
        ]
    for other in trials:
        moved = np.linalg.norm(other.solver.world - best.solver.world, axis=1) / size_of(best.solver.pose)
        if other.evidence > best.evidence - _LEAST_LEAD and (moved > best.figure.gap / 2).mean() > 0.3:
            return ["The landmarks fit other spots almost as well; pin one."]
    return []

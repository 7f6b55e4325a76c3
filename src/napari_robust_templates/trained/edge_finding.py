"""Find a trained shape by a built-in likelihood, and say whether to believe it. Lengths are true lengths."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..core.errors import Array
from ..robust.rho import Rho
from ..shapes.measures import moments
from ..shapes.mesh import diffuse
from ..shapes.template import size_of
from .deformation import Deformation, along_axes
from .edge_descent import EdgeDescent
from .edge_votes import COARSEST, EdgeStart, voted_starts
from .features import Feature
from .figure import Figure
from .finding import general_doubts
from .found import Found
from .located import SUPPORTED, Discrepancy, Located
from .picture import Picture
from .solver import PosePrior, Sightings, Solver
from .spot_finding import point_sightings
from .spots import centred, detect

_APPROACHES = (1.3, 1.0, 1.0, 0.7, 0.7, 0.5)  # widths, as shares of the search's step
# In widths: how far shading and texture move the edge that the image shows, as a whole and locally.
_WALL_ERROR, _LOCAL_ERROR = 0.1, 0.12
_DRIFT = 0.4  # of the distance from the nearest vertex that is on an edge
_SLIDE = 0.04  # of the distance between landmarks
_MOST_ADRIFT = 0.3  # sizes
_LEAST_SUPPORT, _LEAST_LIKENESS = 0.7, 0.6
_MOST_SURPRISE = 3.0
_SPOT_GATE = 4.0  # standard deviations


def find_on_edges(
    picture: Picture,
    sought: list[Feature],
    figure: Figure,
    shape: Deformation,
    priors: list[PosePrior],
    given: Array | None,
    pins: Array,
    rho: Rho,
    reach: float,
) -> Generator[None, None, Found]:
    """`given` are the coefficients of a shape that the user placed, which is tried beside the search's."""
    pixel = float(picture.spacing.min())
    step, trials = max(COARSEST[figure.ndim] * size_of(priors[0].centre), pixel), []
    for kind, channel in dict.fromkeys((own.kind, own.channel) for own in sought if own.kind != "spot"):
        signs = [own.sign for own in sought if (own.kind, own.channel) == (kind, channel)]
        starts = [
            start
            for prior in priors
            for start in voted_starts(picture, kind, channel, signs, figure, shape, prior, reach)
        ]
        if given is not None:
            starts.append(EdgeStart(priors[0], priors[0].centre, given, starts[0].signs))
        for start in starts:
            yield
            solver = Solver(shape, start.prior, start.pose)
            solver.move_to(start.coefficients)
            descent = EdgeDescent(picture, Feature(kind, 1, channel), start.signs, figure, solver, rho, pins)
            for share in _APPROACHES:
                descent.approach(max(share * step, 1.2 * pixel))
            descent.refine()
            descent.read()
            trials.append(descent)
    descent = max(trials, key=lambda trial: trial.merit)
    for share in _APPROACHES[2:]:  # a limb that was far out may still be on its way
        descent.approach(max(share * step, 1.2 * pixel))
    for _ in range(6):
        yield
        descent.refine()
    seen, visible = descent.read(), descent.on_feature
    descent.solver.step(seen, rho, 2)
    if len(np.unique(figure.cells)) < len(figure.points):
        seen = _with_spots(descent, seen, [own for own in sought if own.kind == "spot"], visible)
    located = Located.of(figure, descent.solver, seen, rho, _discrepancy(descent, visible))
    located = replace(located, visible=visible)
    names = dict.fromkeys(_name(feature, figure, picture) for feature in descent.features)
    reasons = (*_doubts(descent, located), *general_doubts(located, pixel))
    return Found(
        located, reasons, " and ".join(names), float(np.mean([own.width for own in descent.features]))
    )


def _name(feature: Feature, figure: Figure, picture: Picture) -> str:
    name = feature.describe(picture)
    return (
        name.replace("edge", "bright levels" if feature.sign > 0 else "dark levels")
        if figure.closed
        else name
    )


def _with_spots(descent: EdgeDescent, seen: Sightings, sought: list[Feature], visible: Array) -> Sightings:
    """Step again, with each landmark that is not joined on the spot where the rest expect it."""
    from scipy.optimize import linear_sum_assignment

    figure, solver, picture = descent.figure, descent.solver, descent.picture
    loose = np.setdiff1d(np.arange(len(figure.points)), np.append(figure.cells, seen.sites))
    located, best = Located.of(figure, solver, seen, descent.rho), None
    allowed = _SPOT_GATE * np.hypot(located.size * located.spreads[loose], picture.spacing.max())
    for feature, places, _ in (
        detect(picture, sought, len(loose), figure.gap * located.size / 2) if len(loose) else ()
    ):
        apart = np.linalg.norm(places - solver.world[loose, None], axis=2) / allowed[:, None]
        rows, columns = linear_sum_assignment(np.minimum(apart, 1))
        near = apart[rows, columns] < 1
        if near.sum() > (0 if best is None else len(best[1])):
            best = feature, loose[rows[near]], places[columns[near]]
    if best is None:
        return seen
    feature, sites, places = best
    places, spreads, _ = centred(picture, feature, places)
    spots = point_sightings(solver, sites, places, spreads, np.ones(len(sites), bool))
    seen = seen._replace(gaps=solver.misses).joined(spots)
    solver.step(seen, descent.rho, 5, float(abs(spots.gaps).max()))
    visible[sites] = 1
    return seen


def _adrift(descent: EdgeDescent, visible: Array) -> Array:
    """(n,) sizes from each vertex of an outline to the nearest that is on an edge."""
    from scipy.spatial import KDTree

    points = descent.solver.points
    apart = KDTree(points[visible > SUPPORTED]).query(points)[0].clip(0, 1)
    return np.asarray(apart * (not descent.figure.labelled))


def _discrepancy(descent: EdgeDescent, visible: Array) -> Discrepancy:
    """With nothing to calibrate on: errors in proportion to the blur, larger where the edge is weak."""
    figure, size = descent.figure, size_of(descent.solver.pose)
    values, waves = figure.waves
    whole, local = np.zeros((len(waves), len(descent.walls))), np.zeros(len(waves))
    weak = 1 - visible if figure.labelled else diffuse(1 - visible, figure.graph, 4)
    # Where no edge shows, the shape may have lost its object, and not merely be hidden.
    adrift = _adrift(descent, visible)
    for number, own in enumerate(descent.walls):
        width = descent.features[number].width / size
        whole[own, number] = _WALL_ERROR * width
        if figure.closed:  # blur draws a curved edge inwards
            found = moments(descent.solver.points, figure.cells_of(own))
            bend = float(found.boundary / (figure.ndim * abs(found.size) + 1e-9))
            whole[own, number] = np.hypot(_WALL_ERROR * width, (figure.ndim - 1) * width**2 * bend / 2)
        misses = abs(descent.measured[number].gaps).max(1) / size
        local[own] = _DRIFT * adrift[own] + np.hypot(
            width * (_LOCAL_ERROR + weak[own]), 0.5 * descent.smoothed(own, misses)
        )
    energies = 1 / (1 + values * (2 * figure.gap) ** 2)
    smooth = local[:, None] * waves * np.sqrt(energies / energies.sum())
    none = replace(Discrepancy.none(figure), freedom=8.0)
    if figure.labelled:  # a few joins say little about which way the edge runs at a landmark
        joined = np.isin(np.arange(len(waves)), figure.cells)[:, None]
        own = _SLIDE * figure.gap * joined * waves / np.sqrt(waves.shape[1])
        none = replace(none, vectors=along_axes(own, figure.ndim))
    if descent.across > 1:
        return replace(none, vectors=np.dstack([none.vectors, along_axes(smooth, figure.ndim)]))
    return replace(none, outwards=np.hstack([whole, smooth]))


def _doubts(descent: EdgeDescent, located: Located) -> list[str]:
    what, reasons = descent.features[0].kind, []
    if not all(measured.stands_out(1.2) for measured in descent.measured):
        return [f"No {what} of this shape was found that stands out; start closer, or train with images."]
    share = min(float((located.visible[own] > SUPPORTED).mean()) for own in descent.walls)
    width = descent.features[0].width / located.size
    if share < _LEAST_SUPPORT:
        reasons.append(
            f"Only {share:.0%} of an outline lies on the {what}; pin it, or train the model with images."
        )
    elif _adrift(descent, located.visible).max() > max(_MOST_ADRIFT, 8 * width):
        reasons.append(f"A long stretch lies on no {what}, and so is a guess; put a pin there.")
    if min(measured.likeness for measured in descent.measured) < _LEAST_LIKENESS:
        reasons.append(f"Across the outline, the image is not like one {what}; train the model with images.")
    # What the image says about each parameter, it should say about as loudly as the prior expects.
    solver = descent.solver
    precision = np.append(solver.pose_precision, np.ones(solver.deformation.size))
    informed = len(precision) - (located.root.astype(float) ** 2).sum(0) @ precision
    if 2 * solver.prior_cost(solver.deviations)[0].sum() > _MOST_SURPRISE * informed + 15:
        reasons.append("The shape found is unlike the examples; check the click, and the image's spacing.")
    return reasons

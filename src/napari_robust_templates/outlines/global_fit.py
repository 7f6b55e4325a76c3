"""Fit a superquadric's or a tube's own parameters, before the outline's local deformation.

The search and the parameters' fit to what it saw take turns until they agree. The parameters are then fitted
to an outline that was refined on the pixels, which blur does not bias. They stay free in the outline's own
fit (see `Lattice.freedoms`), so its posterior carries their uncertainty.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.results import Verdict
from ..core.running import Progress, Steps, reported
from ..robust.rho import Cauchy
from ..shapes.forms import Form, on_cells
from ..shapes.parametric import ParametricTemplate, Tube
from ..shapes.template import Template
from .centre_line import find_tube
from .cutting import cut_at_ends, with_fixed_ends
from .options import FitOptions
from .problem import Problem
from .refine import Refinement
from .scene import window_for
from .smoothing import draft_outline
from .verdict import support

_RHO = Cauchy()  # never gives a point up for good, as a start that is far out needs
_FITTING = Progress("Fitting the shape", 0.05)
_MOST_SEARCHES = 6
_OTHER_SIZES, _MORE_SEEN = (1.35, 0.75), 0.08
_GUESS_WEIGHT = 0.03  # where no edge was seen; it keeps that side from running off
_LEAST_RADIUS = 1.8  # blur widths
_ENOUGH_POINTS = 400  # to choose among starts
_TUBE_ROOM = 5.0  # radii read round a tube, beyond the reach
_AGREED, _MOST_MISFIT = 0.04, 0.1  # root-mean-square distances, in radii
_NEGLIGIBLE = 0.01  # radii
_BETTER_START = 0.7  # of the misfit; short of that, the user's choice of axes stands

Parametric = ParametricTemplate[Any]


class _ImpossibleError(Exception):
    """No object has the shape that was found."""


def fit_parameters(
    read: Callable[[tuple[slice, ...]], Array],
    grid: Grid,
    start: Parametric,
    options: FitOptions,
    pins: Array,
) -> Steps[tuple[Parametric, tuple[str, ...]]]:
    """The fitted template, and reasons to doubt it. With no object in sight, it is `start`."""
    window = window_for(grid, start, pins, options.reach + (_TUBE_ROOM if isinstance(start, Tube) else 0.7))
    crop = read(window)

    def problem(template: Template) -> Problem:
        return Problem(cut_at_ends(crop, grid, window, template), grid, window, template, options, pins)

    first = Problem(crop, grid, window, start, options, pins)
    try:
        rough = yield from _searched(problem, first, start)
        if fitted := (yield from _refined(problem(rough), rough, start)):
            window_for(grid, fitted, pins, options.reach)
            problem(fitted)
            return fitted, ()
    except _ImpossibleError as error:
        return start, (f"The shape that was found {error}, so the template's own was kept; start closer.",)
    except InputError:  # no fault of the user's: it grew too thin to mesh, or left the image or the pins
        pass
    return start, ("The template's parameters could not be fitted, so they are still those given.",)


def _searched(problem: Callable[[Template], Problem], first: Problem, start: Parametric) -> Steps[Parametric]:
    if isinstance(start, Tube):
        found = find_tube(first.scene, start.form, start.ends, first.options.likelihood, first.options.reach)
        return (yield from _settled(problem, _possible(start, found), start))[0]
    best, share = yield from _settled(problem, start, start)
    for scale in _OTHER_SIZES:  # a side that lay out of reach leaves the others a good fit
        if share < 1 - _MORE_SEEN:
            other, seen = yield from _settled(problem, start.moved(scale=scale), start)
            best, share = (other, seen) if seen > share + _MORE_SEEN else (best, share)
    return best


def _settled(
    problem: Callable[[Template], Problem], template: Parametric, start: Parametric
) -> Steps[tuple[Parametric, float]]:
    """Also the share of it on which the last search saw an edge."""
    share = 0.0
    for _ in range(_MOST_SEARCHES):
        yield _FITTING
        current = problem(template)
        sighting, hubs = current.search(), current.lattice.hubs
        weights = sighting.precision * sighting.seen * draft_outline(sighting, current.spectra).visible
        if np.count_nonzero(weights) < 8:
            break
        points = sighting.placement.base[hubs] + sighting.moves[:, None] * sighting.placement.fibres[hubs]
        weights = np.minimum(weights / np.quantile(weights[weights > 0], 0.75), 1)
        share, weights = float(np.mean(weights > 0.2)), np.maximum(weights, _GUESS_WEIGHT)
        before = template.form
        template = _possible(
            start, _best(before.evened(), current.scene.to_world(points), weights, start.form)
        )
        if _misfit(before, template.vertices[::4]) < _AGREED:
            break
    return template, share


def _refined(problem: Problem, template: Parametric, start: Parametric) -> Steps[Parametric | None]:
    state = yield from reported(problem.solve(), lambda _: _FITTING)
    if not support(state).found:
        return None
    points = problem.scene.to_world(state.placement.outline(state.coefficients))
    weights = np.maximum(state.weights * state.informed, _GUESS_WEIGHT)[problem.lattice.patch]
    return _possible(start, _best(template.form, on_cells(points), weights, start.form))


def _best(form: Form, points: Array, weights: Array, given: Form) -> Form:
    """The fit to the points. Of those about as good, the one that keeps to the user's choice."""
    few = slice(None, None, len(points) // _ENOUGH_POINTS + 1)
    if len(starts := form.starts(points)) > 1:
        forms = [start.fitted(points[few], weights[few], _RHO) for start in starts]
        forms.sort(key=lambda found: not found.resembles(given))
        gaps = [np.minimum(abs(f.linearised(points)[0]) * f.unit / form.unit, _MOST_MISFIT) for f in forms]
        misfits = (np.array(gaps) + _NEGLIGIBLE) @ weights
        form = forms[int(np.argmax(misfits <= misfits.min() / _BETTER_START))]
    return form.fitted(points, weights, _RHO)


def _misfit(form: Form, points: Array) -> float:
    return float(np.sqrt(np.mean(form.linearised(points)[0] ** 2)))


def _possible(template: Parametric, form: Any) -> Parametric:
    """A tube that just touches itself, or kinks, is thinned; the outline can make up the rest."""
    if isinstance(template, Tube):
        form = with_fixed_ends(form, template)
    for _ in range(5):
        if (fault := form.fault()) is None:
            return template.with_form(form)
        form = replace(form, radii=0.92 * form.radii)
    raise _ImpossibleError(fault.partition(" near ")[0])


def doubted(
    verdict: Verdict, doubts: tuple[str, ...], template: Parametric, problem: Problem, state: Refinement
) -> Verdict:
    """The outline's verdict, with the reasons not to trust the template's parameters."""
    seen = support(state)
    if not seen.found:
        return verdict
    points = problem.scene.to_world(state.placement.outline(state.coefficients))
    if not doubts and (misfit := _misfit(template.form, points)) > _MOST_MISFIT:
        doubts += (
            f"The outline departs from the fitted {type(template).__name__.lower()} by {misfit:.0%} of its "
            "radius, so the parameters describe it poorly.",
        )
    if isinstance(template, Tube):
        if state.placement.radius < _LEAST_RADIUS * state.widest_blur:
            doubts += ("The tube is hardly wider than the blur, so its radius is likely to be too large.",)
        on_edge = (state.visible & (seen.contrast > 0.4 * seen.typical))[problem.lattice.patch]
        known = ~np.isnan(seen.contrast)[problem.lattice.patch]
        named = zip(("first", "last"), template.ends, template.form.tips, strict=True)
        for name, end, (centre, radius, outwards) in named:
            gaps = np.linalg.norm(points - centre - radius * outwards, axis=1)
            tip = on_edge[known & (gaps < gaps.min() + 0.7 * radius)]
            beyond = problem.scene.from_world(centre[None] + 1.2 * radius * outwards)
            unseen = np.isnan(problem.scene.profiles(beyond, 0 * beyond, 1, np.zeros(1, int), 1)).all()
            if end == "free" and (unseen or 2 * tip.sum() <= len(tip)):
                doubts += (f"The tube's {name} end lies on no edge, so its length is a guess; fix that end.",)
    return Verdict(verdict.reasons + doubts)

"""Find a trained structure in an image, and say whether to believe it."""

import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from ..core.errors import Array, InputError
from ..robust.rho import Rho
from ..shapes.raster import count_inside
from ..shapes.template import Pose, size_of
from .calibration import settled
from .descent import descend
from .located import Located
from .model import ModelTemplate
from .picture import Picture

_PLACED_TURN = 0.25  # radians


def find(
    template: ModelTemplate, pose: Pose, picture: Picture, rho: Rho, pins: Array, reach: float
) -> Generator[None, None, tuple[Located, tuple[str, ...]]]:
    """The fit, and any reasons to doubt it. `pose` is the template's in true lengths; `reach` is in sizes."""
    model, given = template.model, template.coefficients
    appearance, calibration = model.appearance, model.calibration
    assert appearance is not None and calibration is not None
    if picture.given != appearance.channels:
        raise InputError(
            f"image has {picture.given} channels, but the model was trained on {appearance.channels}."
        )
    priors = model.poses.priors(pose)
    if given is not None:
        priors = [priors[0]._replace(turn=min(priors[0].turn, _PLACED_TURN))]
    steps = descend(appearance, model.figure, model.deformation, picture, priors, rho, pins, reach, given)
    descent = yield from steps
    located = settled(descent, calibration.share, calibration.discrepancy, calibration.usual_miss)
    stretch = located.stretch * calibration.limits.widening(descent)
    located = replace(located, stretch=stretch, visible=descent.matches.clip(0, 1))

    reasons = [*calibration.limits.doubts(descent, located), *calibration.warnings]
    if abs(growth := math.log(located.size / size_of(pose))) > 4 * model.poses.growth:
        reasons.append(
            f"The shape found is {math.exp(growth):.2g} times the size expected; check the image's spacing."
        )
    if len(pins) and not model.figure.labelled:  # the solver knows only the tangents at the pins
        miss = located.distances(pins, np.ones(len(model.figure.points))).max() * located.size
        if miss > 0.7 * picture.spacing.min():
            reasons.append("The outline could not be bent through every pin; move them closer to it.")
    return located, (*reasons, *general_doubts(located, picture.spacing.min()))


def general_doubts(located: Located, pixel: float) -> tuple[str, ...]:
    """Those that hold for any freely moving shape."""
    reasons, seen = [], located.sightings
    miss = abs(seen.gaps[np.isinf(seen.tolerances)]).max(initial=0) * located.size / pixel
    if miss > 0.5:
        reasons.append(
            f"The fit misses a pin by {miss:.1f} pixels; the pins may contradict each other, or the model."
        )
    if located.figure.closed and _tangled(located):
        reasons.append("The outline crosses itself; pin it, or start closer.")
    return tuple(reasons)


def _tangled(located: Located) -> bool:
    """By more than the touching of two fingers."""
    figure, points = located.figure, located.solver.points
    side = 128 if figure.ndim == 2 else 40
    index = (points - points.min(0)) / np.ptp(points, axis=0) * (side - 1)
    for own in figure.members(figure.parts):
        windings = count_inside(index[None], figure.cells_of(own), (side,) * figure.ndim)
        if ((windings < 0) | (windings > 1)).sum() > 0.03 * (windings == 1).sum():
            return True
    return False

"""What Fit Template says before a fit, and about one."""

from typing import Any

from ..outlines.result import OutlineFit
from ..shapes.parametric import ParametricTemplate

BALL, MODEL = "Placed circle or sphere", "The model, placed by a click"
DRAG, CLICK = "Drag from the object's centre to its edge.", "Click near the structure's centre."

_FROM_LAYER = {
    "curve": "Draw a path, or add points, from one end to the other; then press Fit.",
    "tube": "Draw a path, or add points, from one end to the other; set the radius, then press Fit.",
    "landmarks": "Put a point near each landmark, then press Fit.",
    "cloud": "Press Fit, to fit the model to all of the layer's points.",
}


def next_step(layer: Any, kind: str, gesture: str) -> str:
    """`gesture` places a template that comes from no layer."""
    if layer is None:
        return f"Press Place, then {gesture[0].lower()}{gesture[1:]}"
    return _FROM_LAYER.get(kind, "Select one object, then press Fit.")


def evidence(fit: OutlineFit) -> str:
    likelihood, share = "; ".join(fit.likelihood), f"{fit.supported:.0%}"
    if not len(fit.crop):
        return f"Fitted to a {likelihood}, with no image."
    if hasattr(fit, "figure"):  # it need not lie on any edge
        return f"Likelihood: {likelihood}. The image supports {share} of the shape."
    form = f"{repr(fit.template)[1:-1]}.\n" if isinstance(fit.template, ParametricTemplate) else ""
    return f"{form}Likelihood: {likelihood}. {share} of the outline is on an edge."

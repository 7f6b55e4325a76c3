"""What Fit Template says before a fit, and about one."""

from typing import Any

from ..outlines.result import OutlineFit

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
    return f"Likelihood: {likelihood}. {share} of the outline is on an edge."

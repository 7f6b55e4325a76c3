"""Draws from a fit's prior, laid where its template was put."""

from typing import Any

import numpy as np

from ..core.errors import Array
from ..core.running import Progress, Steps
from ..layers.display import LayerData
from ..layers.outlines import prior_layer
from ..layers.overlay import Overlay
from ..outlines.prior_draws import draw_from_prior
from ..shapes.template import Template

_DRAWS = 16
_DRAWS_TO_REGRESS = 400


def prior_steps(start: Template, fit: Any, overlay: Overlay) -> Steps[LayerData]:
    yield Progress("Drawing from the prior", 0.0)
    if not start.free:
        return prior_layer(overlay, *draw_from_prior(start, fit.options.prior, _DRAWS))
    # A shape that moves freely carries its prior in its fit, in true lengths.
    located, rng = fit.located, np.random.default_rng(0)
    if hasattr(start, "ends"):
        shapes = _between_ends(located.deformation.draw(_DRAWS_TO_REGRESS, rng), located.deformation.mean)
    else:
        shapes = located.deformation.draw(_DRAWS, rng)
    return prior_layer(overlay, located.prior[0](shapes[:_DRAWS]) @ np.linalg.inv(fit.grid.metric), fit.cells)


def _between_ends(curves: Array, mean: Array) -> Array:
    """The draws, given that both ends stay put. Left alone, they would swing far off the image."""
    moves, ends = (part.reshape(len(curves), -1) for part in (curves - mean, (curves - mean)[:, [0, -1]]))
    return np.asarray(curves - (ends @ np.linalg.lstsq(ends, moves)[0]).reshape(curves.shape))

"""Draws from a fit's prior, laid where its template was put."""

from typing import Any

import numpy as np

from ..core.running import Progress, Steps
from ..layers.display import LayerData
from ..layers.outlines import prior_layer
from ..layers.overlay import Overlay
from ..outlines.prior_draws import draw_from_prior
from ..shapes.template import Template

_DRAWS = 16


def prior_steps(start: Template, fit: Any, overlay: Overlay) -> Steps[LayerData]:
    yield Progress("Drawing from the prior", 0.0)
    if not start.free:
        return prior_layer(overlay, *draw_from_prior(start, fit.options.prior, _DRAWS))
    # A shape that moves freely carries its prior in its fit, whose `template` is the prior's mean.
    shapes = fit.located.deformation.draw(_DRAWS, np.random.default_rng(0))
    return prior_layer(overlay, fit.template.pose(shapes), fit.cells)

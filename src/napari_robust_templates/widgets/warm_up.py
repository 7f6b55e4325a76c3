"""Compile the kernels, or load them from their cache, while the user is still choosing."""

import numpy as np
from napari.utils import DirectLabelColormap

from ..core.running import Steps
from ..layers.results import layer_data
from ..outlines.fitting import fit_steps
from ..outlines.options import FitOptions
from ..samples.simulations import ball
from ..shapes.template import Template

_warm: set[int] = set()


def warm_up(ndim: int) -> Steps[None]:
    """A tiny fit, its posterior and their summaries, once in each process."""
    if ndim not in _warm:
        template = (Template.circle if ndim == 2 else Template.sphere)((12,) * ndim, 6)
        fit = yield from fit_steps(ball(ndim), template, FitOptions())
        _ = fit.table
        layer_data((yield from fit.sample_steps(20, chains=2, temperatures=1)))
        # napari compiles a kernel for the first Labels layer with set colours, on the UI thread.
        DirectLabelColormap(color_dict={None: "transparent", 1: "white"}).map(np.zeros((2, 2), np.uint8))
        _warm.add(ndim)

"""Compile the kernels, or load them from their cache, while the user is still choosing."""

from contextlib import suppress
from typing import Any

import numpy as np
from napari.utils import DirectLabelColormap

from ..core.errors import InputError
from ..core.running import Steps
from ..layers.results import layer_data
from ..outlines.fitting import fit_steps
from ..outlines.options import FitOptions
from ..samples.simulations import ball
from ..shapes.template import Template

_warm: set[int | str] = set()


def warm_up(ndim: int) -> Steps[None]:
    """A tiny fit, its posterior and their summaries, once in each process."""
    if ndim not in _warm:
        template = (Template.circle if ndim == 2 else Template.sphere)((12,) * ndim, 6)
        fit = yield from fit_steps(ball(ndim), template, FitOptions())
        _ = fit.table
        layer_data((yield from fit.sample_steps(20, chains=2, temperatures=1)))
        warm_labels()
        _warm.add(ndim)


def warm_up_tags() -> Steps[None]:
    """The same, for a tiny tagged cine."""
    if "tags" not in _warm:
        from ..samples.tagged import tagged_heart
        from ..tagging.tracks import track_steps

        warm_labels()
        heart = tagged_heart(frames=6, side=72, radius=18, period=6, cycle=0.4)
        with suppress(InputError):  # whether it finds so small a wall does not matter
            yield from track_steps(heart.cine)
        tracks = yield from track_steps(heart.cine, heart.myocardium)
        yield from tracks.sample_steps(20, chains=2)
        _warm.add("tags")


def warm_up_training() -> Steps[None]:
    """The same, for a model of a few small masks."""
    if "training" not in _warm:
        from ..samples.traced import traced_examples
        from ..trained.options import TrainOptions
        from ..trained.training import train_steps

        hearts = traced_examples("heart", 3)
        yield from train_steps(hearts.masks, hearts.images, TrainOptions())
        _warm.add("training")


def warm_up_objects(ndim: int) -> Steps[None]:
    """The same, for a field of two objects."""
    if (key := f"objects {ndim}") not in _warm:
        from ..objects.refining import refine_steps
        from ..samples.fields import nuclei_field

        field = nuclei_field(2, ndim, radius=6)
        layer_data((yield from refine_steps(field.image, field.rough, FitOptions())))
        warm_labels(np.int32)
        _warm.add(key)


def warm_up_regions() -> Steps[None]:
    """The same, for the regions of a disc. A volume uses the same kernels."""
    if "regions" not in _warm:
        from ..core.images import open_image
        from ..regions.options import RegionOptions
        from ..regions.segmenting import segment_steps

        warm_labels()
        regions = yield from segment_steps(open_image(ball(2), 2), RegionOptions())
        layer_data((yield from regions.sample_steps(20, chains=2)))
        _warm.add("regions")


def warm_labels(dtype: Any = np.uint8) -> None:
    """napari compiles a kernel for the first Labels layer with set colours, on the UI thread."""
    DirectLabelColormap(color_dict={None: "transparent", 1: "white"}).map(np.zeros((2, 2), dtype))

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


def warm_up_matching(gels: bool) -> Steps[None]:
    """The same, for two small sets of points, or two small gels."""
    if (key := "gels" if gels else "points") not in _warm:
        from ..gels.experiment import match_gels_steps
        from ..matching.points import match_steps
        from ..samples.gels import gel_experiment
        from ..samples.point_sets import point_sets

        if gels:
            yield from match_gels_steps(list(gel_experiment(0, 1, 30, (112, 128)).gels))
        else:
            sets = point_sets(count=60)
            yield from match_steps(sets.source, sets.target)
        _warm.add(key)


def warm_up_group() -> Steps[None]:
    """The same, for three small images."""
    if "group" not in _warm:
        from ..groupwise.options import GroupOptions
        from ..groupwise.registering import group_steps
        from ..samples.groups import deformed_cells

        yield from group_steps(list(deformed_cells(3, shape=(32, 32)).images), GroupOptions(sweeps=4))
        _warm.add("group")


def warm_up_geometry() -> Steps[None]:
    """The same, for a few circles."""
    if "geometry" not in _warm:
        from ..geometry.fitting import structure_steps
        from ..geometry.options import RobustOptions
        from ..samples.geometry import points_on_circles

        yield from structure_steps(points_on_circles()[:100], "circle", RobustOptions())
        _warm.add("geometry")


def warm_labels(dtype: Any = np.uint8) -> None:
    """napari compiles a kernel for the first Labels layer with set colours, on the UI thread."""
    DirectLabelColormap(color_dict={None: "transparent", 1: "white"}).map(np.zeros((2, 2), dtype))

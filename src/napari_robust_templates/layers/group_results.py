"""The layers of a registered group, and of its mean so far."""

from dataclasses import replace

import numpy as np

from ..groupwise.posterior import GroupPosterior
from ..groupwise.result import Group
from ..groupwise.schedule import Preview
from .display import Display, LayerData, Tag
from .group_grids import grid_layer
from .group_stacks import Originals, check_drawable, grid_placement, image_layer, limits_of, stack_placement
from .lazy_stack import LazyStack

USUAL_NAME = "group"
MEAN, ALIGNED, ORIGINALS, GRIDS = "mean", "aligned", "originals", "grids"  # roles
VARIANCE, JACOBIANS, UNCERTAINTY = "variance", "Jacobians", "uncertainty"

_JACOBIAN_COLOURS = {"name": "jacobian", "colors": [[0.1, 0.4, 1, 1], [1, 1, 1, 1], [1, 0.25, 0.1, 1]]}


def group_of(result: Group | GroupPosterior) -> Group:
    return result if isinstance(result, Group) else result.group


def result_layers(result: Group | GroupPosterior, display: Display) -> list[LayerData]:
    group = group_of(result)
    grid, count, originals = group.grid, len(group.members), Originals(group)
    check_drawable(grid)
    _ = result.verdict  # cached, so that the UI thread need not compute it
    given = LazyStack(originals.image, count, originals.grid.shape)
    errors = LazyStack(result.uncertainty, count, grid.shape)
    values, reach = limits_of(group.aligned), min(max(abs(np.subtract(limits_of(group.jacobians), 1))), 1)
    reach = max(float(reach), 0.01)  # no change of size is white

    def stack(data: object, role: str, limits: tuple[float, float], colours: object = "gray") -> LayerData:
        placement = stack_placement(group, originals.grid if role == ORIGINALS else grid)
        return image_layer(data, Tag(role, hidden=role != ALIGNED), limits, placement, colours)

    spread = (0, limits_of(group.variance)[1])
    return [
        stack(group.aligned, ALIGNED, values),
        stack(given, ORIGINALS, values),
        stack(group.jacobians, JACOBIANS, (1 - reach, 1 + reach), _JACOBIAN_COLOURS),
        stack(errors, UNCERTAINTY, (0, 1.2 * limits_of(errors[0])[1]), "viridis"),
        grid_layer(originals, Tag(GRIDS, hidden=True)),
        image_layer(group.variance, Tag(VARIANCE, hidden=True), spread, grid_placement(grid), "magma"),
        image_layer(group.mean, Tag(MEAN, main=True), limits_of(group.mean), grid_placement(grid)),
    ]


def preview_layer(preview: Preview) -> LayerData:
    """Its samples are blocks of pixels, centred on the frame."""
    grid = preview.frame.grid
    basis = grid.basis * preview.stride[:, None]
    origin = preview.frame.centre - (np.array(preview.mean.shape) - 1) / 2 @ basis
    placement = grid_placement(replace(grid, basis=basis, origin=origin))
    return image_layer(preview.mean, Tag(MEAN), limits_of(preview.mean), placement)

"""Carry labels or points that were drawn on a group's mean to each of its images."""

from typing import Any

import numpy as np

from ..core.errors import Array, InputError
from ..core.images import layer_frame, pixels_of
from ..core.running import Progress, Steps
from ..core.units import length_ratio
from ..groupwise.result import Group
from ..warps import AffineWarp
from .display import LayerData
from .group_stacks import Originals, limits_of, stack_placement


def is_points(layer: Any) -> bool:
    return hasattr(layer, "symbol")


def on_mean(group: Group, layer: Any) -> Array:
    """A Points layer as `group.carry_points` takes it, or a Labels layer as `group.carry_labels` does.

    napari gives a new layer the axis of images too. That is dropped.
    """
    grid, ndim = group.grid, group.grid.ndim
    if layer.ndim < ndim:
        raise InputError(f"{layer.name!r} is {layer.ndim}-D, but the mean is {ndim}-D.")
    basis, origin = layer_frame(layer)
    ratios = np.array([length_ratio(str(unit), grid.unit) for unit in layer.units[-ndim:]])
    to_world = AffineWarp((basis[-ndim:, -ndim:] * ratios).T, origin[-ndim:] * ratios)
    if is_points(layer):
        if not len(layer.data):
            raise InputError(f"{layer.name!r} is empty. Add points on the mean first.")
        return to_world(layer.data[:, -ndim:])
    data = np.asarray(pixels_of(layer, "labels"))
    drawn = [image for image in data.reshape(-1, *data.shape[-ndim:]) if image.any()]
    if len(drawn) > 1:
        raise InputError(
            f"{layer.name!r} is painted on {len(drawn)} images of the stack. Paint on one only, or press "
            "New labels for a layer that has the mean's shape."
        )
    if not drawn or not (labels := to_world.resample(drawn[0], grid, labels=True)).any():
        raise InputError(f"{layer.name!r} has no labels on the mean. Paint some first.")
    return labels


def carrying_steps(group: Group, layer: Any) -> Steps[LayerData]:
    """An ordinary layer over the stack of originals, which Train Model takes as its tracings."""
    yield Progress("Carrying", 0.0)
    drawn, originals, count, parts = on_mean(group, layer), Originals(group), len(group.members), []
    from_index = AffineWarp(group.grid.basis.T, group.grid.origin)
    for number in range(count):
        yield Progress("Carrying", number / count)
        warp = originals.warp(number)
        if is_points(layer):
            parts.append(np.insert(originals.grid.to_index(warp(drawn)), 0, number, 1))
        else:
            parts.append(from_index.then(warp).resample(drawn, originals.grid, labels=True))
    settings = {"name": f"{layer.name} carried"} | stack_placement(group, originals.grid)
    if not is_points(layer):
        return np.array(parts), settings | {"opacity": 0.45}, "labels"
    features = layer.features.iloc[np.tile(np.arange(len(drawn)), count)].reset_index(drop=True)
    style = {"size": marker_size(originals.grid.shape), "border_color": "transparent", "features": features}
    return (
        np.concatenate(parts),
        settings | style | {"face_color": np.tile(layer.face_color, (count, 1))},
        "points",
    )


def originals_layer(group: Group, name: str) -> LayerData:
    """An ordinary Image layer, for a group that came from no stack in the viewer."""
    originals = Originals(group)
    stack = np.array([originals.image(number) for number in range(len(group.members))], np.float32)
    style = {"name": name, "rgb": False, "contrast_limits": limits_of(stack)}
    return stack, style | stack_placement(group, originals.grid), "image"


def marker_size(shape: tuple[int, ...]) -> float:
    return max(max(shape) / 40, 2)

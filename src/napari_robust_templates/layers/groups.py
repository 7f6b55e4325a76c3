"""Keep one result's layers together in a viewer: update them in place, and touch no other layer."""

from dataclasses import replace
from importlib import import_module
from inspect import unwrap
from itertools import count
from typing import Any

import numpy as np

from ..core.running import Progress, Steps, finish
from .display import CURRENT, RESULT, TAG, LayerData, Tag, named, tag_of
from .following import cut_for, fill, follow_view, show_slice

_TRANSFORM = ("scale", "translate", "rotate", "shear", "affine")
_DRAWING = Progress("Drawing", 1.0)


def members(viewer: Any, group: str) -> dict[str, Any]:
    """The group's layers, by role."""
    tags = ((layer, tag_of(layer)) for layer in viewer.layers)
    return {tag.role: x for x, tag in tags if tag and tag.group == group and tag.owner == x.unique_id}


def main_layer(viewer: Any, group: str = CURRENT) -> Any:
    """The layer that stands for the group's result, or None."""
    return next((layer for layer in members(viewer, group).values() if layer.metadata[TAG].main), None)


def update_group(viewer: Any, group: str, layers: list[LayerData], prune: bool = True) -> list[Any]:
    """Make the group show `layers`. With `prune`, its other layers are removed."""
    return finish(group_steps(viewer, group, layers, prune))


def group_steps(viewer: Any, group: str, layers: list[LayerData], prune: bool = True) -> Steps[list[Any]]:
    """`update_group`, for the UI thread, with a pause after each layer that napari has to build.

    The layers that were there already, and the main one, change together in the last step.
    """
    viewer, layers = unwrap(viewer), named(layers, group)
    roles, added = [settings["metadata"][TAG].role for _, settings, _ in layers], {}
    for number, role in enumerate(roles[:-1]):
        if role not in members(viewer, group):
            added[role] = _put(viewer, layers[number], roles[number:])
            yield _DRAWING
    old = members(viewer, group)
    done = {role: layer for role, layer in added.items() if old.get(role) is layer}
    shown = [
        done[role] if role in done else _put(viewer, layers[k], roles[k:]) for k, role in enumerate(roles)
    ]
    if prune:
        remove_roles(viewer, group, *(set(old) - set(roles)))
    follow_view(viewer)
    show_slice(viewer)
    return shown


def _put(viewer: Any, made: LayerData, upwards: list[str]) -> Any:
    """Update a group's layer, or add it. `upwards` are its role and those that lie over it."""
    from napari.layers import Layer

    data, settings, kind = cut_for(viewer, made)
    tag = settings["metadata"][TAG]
    old = members(viewer, tag.group)
    if (layer := old.get(tag.role)) is not None and is_painted(layer):
        data = _spare_paint(viewer, layer, data, tag)
    if layer is not None and _can_become(layer, settings, kind):
        _update(layer, data, settings, kind)
        return layer
    if kind in ("image", "labels"):
        import_module("xarray")  # napari looks into it, and fails if a worker has it half imported
    visible = tag.ndisplay in (None, viewer.dims.ndisplay) and not tag.hidden
    fresh = Layer.create(data, settings | {"visible": visible}, kind)
    _own(fresh)
    above = (viewer.layers.index(old[role]) for role in upwards if role in old)
    _insert(viewer, min(above, default=len(viewer.layers)), fresh)
    if layer is not None:
        viewer.layers.remove(layer)
        fresh.name = settings["name"]
    return fresh


def _insert(viewer: Any, index: int, layer: Any) -> None:
    # napari's status bar fails on labels with features until the mouse has moved in the 3-D view.
    over, viewer.mouse_over_canvas = viewer.mouse_over_canvas, False
    selection, tag = viewer.layers.selection, tag_of(layer)
    try:
        if tag and tag.main and not selection:
            viewer.layers.insert(index, layer)
        else:
            # Adding a layer selects it. That would take away the tool that the user is drawing with, and
            # showing its controls takes as long again as adding it.
            with selection.events.blocker_all():
                before = list(selection)
                viewer.layers.insert(index, layer)
                viewer.layers.selection = before
    finally:
        viewer.mouse_over_canvas = over


def remove_roles(viewer: Any, group: str, *roles: str) -> None:
    if unwanted := [layer for role, layer in members(viewer, group).items() if role in roles]:
        with viewer.layers.batched_update():  # so that napari collects garbage once, not for each
            for layer in unwanted:
                viewer.layers.remove(layer)


def keep(viewer: Any, name: str | None = None, group: str = CURRENT) -> str:
    """Rename a group's layers, so that the next result leaves them. Returns their new name."""
    viewer = unwrap(viewer)
    name = unused_group(viewer, name)
    for role, layer in members(viewer, group).items():
        _own(layer, group=name)
        layer.name = f"{name} {role}"
    return name


def claim(viewer: Any, layer: Any) -> str:
    """The group of a result's layer. Layers opened from a file, or duplicated, become a new group."""
    tag = layer.metadata[TAG]
    if tag.owner == layer.unique_id:
        return str(tag.group)
    group = unused_group(viewer, tag.group)
    for other in viewer.layers:
        opened = (found := tag_of(other)) and found.owner is None
        if other is layer or (opened and other.metadata.get(RESULT) is layer.metadata[RESULT]):
            _own(other, group=group)
    follow_view(viewer)
    return group


def bring_to_front(viewer: Any, layers: list[Any]) -> None:
    """Put these of the plugin's layers above its others, in this order."""
    ours = [layer for layer in viewer.layers if tag_of(layer)]
    if ours[-len(layers) :] != layers:
        viewer.layers.move_multiple(list(map(viewer.layers.index, layers)), viewer.layers.index(ours[-1]) + 1)


def uncover(viewer: Any, layer: Any, image: Any) -> None:
    """Lift the result that `layer` shows, and its `image` if that is given, over any image that hides it."""
    from napari.layers import Image

    group, result = layer.metadata[TAG].group, layer.metadata[RESULT]
    own = [x for x in viewer.layers if (tag := tag_of(x)) and tag.group == group]
    own = [x for x in own if x.metadata.get(RESULT) is result]
    for lifted in ([] if image is None else [image], own):
        images = (
            k for k, x in enumerate(viewer.layers) if isinstance(x, Image) and x.visible and not tag_of(x)
        )
        top = max(images, default=0)
        if hidden := [index for index in map(viewer.layers.index, lifted) if index < top]:
            viewer.layers.move_multiple(hidden, top + 1)


def is_painted(layer: Any) -> bool:
    """Whether the user has changed a result's mask."""
    marked = layer.metadata[TAG].marked
    return marked is not None and not np.array_equal(np.flatnonzero(layer.data), marked)


def _spare_paint(viewer: Any, layer: Any, data: Any, tag: Tag) -> Any:
    """The data that a painted mask should hold next. Paint that they would erase gets a layer of its own."""
    from napari.layers import Labels

    if data.shape == layer.data.shape and np.array_equal(layer.metadata[TAG].marked, np.flatnonzero(data)):
        return layer.data
    if not np.array_equal(layer.data != 0, data != 0):
        placement = {name: getattr(layer, name) for name in (*_TRANSFORM, "units", "axis_labels")}
        copy = Labels(layer.data.copy(), name=f"painted {tag.role}", **placement)
        _insert(viewer, viewer.layers.index(layer), copy)
    return data


def _can_become(layer: Any, settings: dict[str, Any], kind: str) -> bool:
    now = type(layer).__name__.lower(), layer.ndim, layer.metadata[TAG].ndisplay
    return now == (kind, len(settings["scale"]), settings["metadata"][TAG].ndisplay)


def unused_group(viewer: Any, name: str | None) -> str:
    taken = {CURRENT} | {tag.group for x in viewer.layers if (tag := tag_of(x)) and tag.owner == x.unique_id}
    if name and name not in taken:
        return name
    return next(free for n in count(2 if name else 1) if (free := f"{name or 'object'} {n}") not in taken)


def _own(layer: Any, **changes: Any) -> None:
    tag = replace(layer.metadata[TAG], owner=layer.unique_id, **changes)
    layer.metadata = layer.metadata | {TAG: tag}


def _update(layer: Any, data: Any, settings: dict[str, Any], kind: str) -> None:
    # Each of these redraws the viewer, so only those that differ are set.
    for name in _TRANSFORM:
        now = layer.affine.affine_matrix if name == "affine" else getattr(layer, name)
        if not np.array_equal(now, settings[name]):
            setattr(layer, name, settings[name])
    for name in ("units", "axis_labels"):
        if tuple(map(str, getattr(layer, name))) != settings[name]:
            setattr(layer, name, settings[name])
    fill(layer, data, settings, kind)
    tag = replace(settings["metadata"][TAG], owner=layer.unique_id)
    layer.metadata = layer.metadata | settings["metadata"] | {TAG: tag}

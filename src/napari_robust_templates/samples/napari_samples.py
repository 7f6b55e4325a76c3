"""The samples that napari.yaml offers under File > Open Sample."""

import numpy as np

from ..core.errors import Array
from ..io.napari_readers import LayerData, layer_data
from ..io.scan import Axis, Scan
from ..layers.matches import SOURCE_COLOUR, TARGET_COLOUR
from . import colonies, fibres, fields, geometry, groups, photographs, puncta, simulations, tagged
from .gels import gel_experiment
from .point_sets import point_sets
from .traced import traced_examples

_TRACED, _UNTRACED = 20, 4
_GROUPED = 16
_PIXEL = 0.5
_PLANE = [Axis(label, _PIXEL, "micrometer") for label in "yx"]
_FINE_PIXEL = 0.1
_FINE_PLANE = [Axis(label, _FINE_PIXEL, "micrometer") for label in "yx"]


def cell() -> list[LayerData]:
    return [layer_data(photographs.cell())]


def coins() -> list[LayerData]:
    return [layer_data(photographs.coins())]


def nuclei_3d() -> list[LayerData]:
    return [layer_data(simulations.nuclei_3d())]


def crawling_cell() -> list[LayerData]:
    return [layer_data(simulations.crawling_cell())]


def nuclei_field() -> list[LayerData]:
    field = fields.nuclei_field(spacing=_PIXEL)
    return _with_rough_labels(Scan.from_axes(field.image, "field of nuclei", _PLANE), field.rough)


def growing_colony() -> list[LayerData]:
    """Only the first frame is labelled."""
    colony = colonies.growing_colony(spacing=_PIXEL)
    rough = np.zeros_like(colony.labels)
    rough[0] = colony.rough
    axes = [Axis("t", 300.0, "second"), *_PLANE]
    return _with_rough_labels(Scan.from_axes(colony.image, "colony", axes), rough)


def blurred_fibres() -> list[LayerData]:
    image = fibres.blurred_fibres(psf_sigma=0.15, spacing=_FINE_PIXEL).image
    return [layer_data(Scan.from_axes(image, "fibres", _FINE_PLANE))]


def blurred_fibres_3d() -> list[LayerData]:
    axes = [Axis("z", 2 * _FINE_PIXEL, "micrometer"), *_FINE_PLANE]
    spacing = [axis.step for axis in axes]
    image = fibres.blurred_fibres(3, snr=4, psf_sigma=(0.3, 0.15, 0.15), spacing=spacing).image
    return [layer_data(Scan.from_axes(image, "fibres in 3-D", axes))]


def two_channel_puncta() -> list[LayerData]:
    """A layer for each channel, so that both show at once."""
    channels = puncta.two_channel_puncta(psf_sigma=0.12, spacing=_FINE_PIXEL).image
    layers = []
    for channel, colour in zip(channels, ("green", "magenta"), strict=True):
        data, settings, kind = layer_data(Scan.from_axes(channel, f"{colour} puncta", _FINE_PLANE))
        layers.append((data, settings | {"colormap": colour, "blending": "additive"}, kind))
    return layers


def deformed_cells() -> list[LayerData]:
    """A stack to register; and one more cell, partly covered, to add to the group or fit its model to."""
    images = groups.deformed_cells(_GROUPED + 1).images
    covered = images[-1].copy()
    covered[52:74, 60:88] = covered.max()
    data, settings, kind = layer_data(Scan.from_axes(covered, "covered cell", _PLANE))
    stack = Scan.from_axes(images[:-1], "cells", [Axis("image"), *_PLANE])
    return [(data, settings | {"visible": False}, kind), layer_data(stack)]


def tagged_cine() -> list[LayerData]:
    return [layer_data(tagged.tagged_cine())]


def points_2d() -> list[LayerData]:
    return _point_layers(2)


def points_3d() -> list[LayerData]:
    return _point_layers(3)


def points_on_circles() -> list[LayerData]:
    style = {"name": "points on circles", "size": 3, "face_color": "white", "border_color": "transparent"}
    return [(geometry.points_on_circles(), style, "points")]


def drifting_stack() -> list[LayerData]:
    axes = [Axis("t", 60.0, "second"), *_PLANE]
    return [layer_data(Scan.from_axes(geometry.drifting_stack().stack, "drifting spots", axes))]


def gels() -> list[LayerData]:
    """Each carries the sample sheet, which Match Gels finds there."""
    experiment = gel_experiment()
    layers = [layer_data(gel) for gel in experiment.gels]
    for _, settings, _ in layers:
        settings["metadata"] = settings.get("metadata", {}) | {"samples": experiment.samples}
    return layers


def traced_hands() -> list[LayerData]:
    """The last few slices are untraced, to try a trained model on."""
    hands = traced_examples("hand", _TRACED + _UNTRACED)
    labels = _stacked(hands.masks or [])
    labels[_TRACED:] = 0
    return [(_stacked(hands.images), {"name": "hands"}, "image"), (labels, {"name": "tracings"}, "labels")]


def traced_leaves() -> list[LayerData]:
    """Points are (slice, row, column), in the same order on each slice. The last few slices have none."""
    leaves = traced_examples("leaf", _TRACED + _UNTRACED)
    marks = np.asarray(leaves.landmarks)[:_TRACED]
    points = np.column_stack([np.repeat(np.arange(_TRACED), marks.shape[1]), marks.reshape(-1, 2)])
    style = {"name": "landmarks", "size": 3, "face_color": SOURCE_COLOUR, "border_color": "transparent"}
    return [(_stacked(leaves.images), {"name": "leaves"}, "image"), (points, style, "points")]


def _with_rough_labels(scan: Scan, rough: Array) -> list[LayerData]:
    placing = {key: getattr(scan, key) for key in ("axis_labels", "scale", "units")}
    return [layer_data(scan), (rough, {"name": "rough labels"} | placing, "labels")]


def _stacked(arrays: list[Array]) -> Array:
    """Padded at the far sides, so that coordinates hold; with the border's values, to add no edge."""
    shape: Array = np.max([array.shape for array in arrays], 0)
    return np.array(
        [np.pad(array, [(0, extra) for extra in shape - array.shape], "edge") for array in arrays]
    )


def _point_layers(ndim: int) -> list[LayerData]:
    sets, style = point_sets(ndim), {"size": 5, "border_color": "transparent"}
    sides = (("source", sets.source, SOURCE_COLOUR), ("target", sets.target, TARGET_COLOUR))
    return [
        (points, {"name": name, "face_color": colour, "features": {"size": sizes}} | style, "points")
        for (name, points, colour), sizes in zip(sides, sets.sizes, strict=True)
    ]

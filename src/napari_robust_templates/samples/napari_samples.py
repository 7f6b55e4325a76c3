"""The samples that napari.yaml offers under File > Open Sample."""

import numpy as np

from ..core.errors import Array
from ..io.napari_readers import LayerData, layer_data
from ..layers.matches import SOURCE_COLOUR, TARGET_COLOUR
from . import photographs, simulations, tagged
from .gels import gel_experiment
from .point_sets import point_sets
from .traced import traced_examples

_TRACED, _UNTRACED = 20, 4


def cell() -> list[LayerData]:
    return [layer_data(photographs.cell())]


def coins() -> list[LayerData]:
    return [layer_data(photographs.coins())]


def nuclei_3d() -> list[LayerData]:
    return [layer_data(simulations.nuclei_3d())]


def crawling_cell() -> list[LayerData]:
    return [layer_data(simulations.crawling_cell())]


def tagged_cine() -> list[LayerData]:
    return [layer_data(tagged.tagged_cine())]


def points_2d() -> list[LayerData]:
    return _point_layers(2)


def points_3d() -> list[LayerData]:
    return _point_layers(3)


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


def _stacked(arrays: list[Array]) -> Array:
    """Padded at the far sides, so that coordinates hold; with the border's values, to add no edge."""
    shape = np.max([array.shape for array in arrays], 0)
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

"""The samples that napari.yaml offers under File > Open Sample."""

from ..io.napari_readers import LayerData, layer_data
from ..layers.matches import SOURCE_COLOUR, TARGET_COLOUR
from . import photographs, simulations, tagged
from .gels import gel_experiment
from .point_sets import point_sets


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


def _point_layers(ndim: int) -> list[LayerData]:
    sets, style = point_sets(ndim), {"size": 5, "border_color": "transparent"}
    sides = (("source", sets.source, SOURCE_COLOUR), ("target", sets.target, TARGET_COLOUR))
    return [
        (points, {"name": name, "face_color": colour, "features": {"size": sizes}} | style, "points")
        for (name, points, colour), sizes in zip(sides, sets.sizes, strict=True)
    ]

"""The samples that napari.yaml offers under File > Open Sample."""

from ..io.napari_readers import LayerData, layer_data
from . import photographs, simulations


def cell() -> list[LayerData]:
    return [layer_data(photographs.cell())]


def coins() -> list[LayerData]:
    return [layer_data(photographs.coins())]


def nuclei_3d() -> list[LayerData]:
    return [layer_data(simulations.nuclei_3d())]


def crawling_cell() -> list[LayerData]:
    return [layer_data(simulations.crawling_cell())]

"""The reader that napari.yaml offers to napari."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from napari_robust_templates.core.errors import Array
from napari_robust_templates.io.dicom import dicom_files
from napari_robust_templates.io.images import Paths, read_images
from napari_robust_templates.io.scan import Scan

LayerData = tuple[Array, dict[str, Any], str]

_LAYER_ARGUMENTS = (
    "name",
    "rgb",
    "multiscale",
    "scale",
    "translate",
    "rotate",
    "shear",
    "units",
    "axis_labels",
)


def get_image_reader(path: str | list[str]) -> Callable[[Paths], list[LayerData]] | None:
    """Declines only a folder with no DICOM in it: a bad file is accepted, so that its error is shown."""
    if isinstance(path, str) and Path(path).is_dir() and not any(dicom_files(Path(path))):
        return None
    return read_layers


def read_layers(path: Paths) -> list[LayerData]:
    return [layer_data(scan) for scan in read_images(path)]


def layer_data(scan: Scan) -> LayerData:
    """`scan` as napari's (data, keyword arguments, layer type)."""
    return scan.data, {key: getattr(scan, key) for key in (*_LAYER_ARGUMENTS, "metadata")}, "image"

"""The reader that napari.yaml offers to napari."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_robust_templates.io.images import Paths, read_images
from napari_robust_templates.io.ome_zarr import is_zarr
from napari_robust_templates.io.scan import Axis, Scan

LayerData = tuple[Any, dict[str, Any], str]

_LAYER_ARGUMENTS = (
    "name",
    "rgb",
    "scale",
    "translate",
    "rotate",
    "shear",
    "units",
    "axis_labels",
)


def get_image_reader(path: str | list[str]) -> Callable[[Paths], list[LayerData]] | None:
    """Declines only a folder of neither Zarr nor DICOM. A bad file is accepted, to show its error."""
    if not isinstance(path, str) or not Path(path).is_dir() or is_zarr(Path(path)):
        return read_layers
    from napari_robust_templates.io.dicom import dicom_files

    return read_layers if any(dicom_files(Path(path))) else None


def read_layers(path: Paths) -> list[LayerData]:
    scans = read_images(path)
    return [layer_data(_in_every_channel(scan, scans[0]) if scan.is_labels else scan) for scan in scans]


def _in_every_channel(labels: Scan, image: Scan) -> Scan:
    """napari pairs axes from the last, so it would put the labels' frames on the image's channel slider."""
    if labels.axis_labels[0] != "t" or image.axis_labels != ("t", "c", *labels.axis_labels[1:]):
        return labels
    import dask.array as da

    levels = [
        da.from_array(own, chunks=getattr(own, "chunks", "auto"), name=False, fancy=False)[:, None]
        for own in (labels.data, *labels.coarser)
    ]
    levels = [da.repeat(own, image.data.shape[1], axis=1) for own in levels]
    axes = list(map(Axis, labels.axis_labels, labels.scale, labels.units, labels.translate, strict=True))
    axes.insert(1, Axis("c"))
    scan = Scan.from_axes(levels[0], labels.name, axes, frame_times=labels.frame_times)
    return replace(scan, coarser=tuple(levels[1:]), is_labels=True)


def layer_data(scan: Scan) -> LayerData:
    """`scan` as napari's (data, keyword arguments, layer type)."""
    arguments = {key: getattr(scan, key) for key in (*_LAYER_ARGUMENTS, "metadata")}
    arguments["multiscale"] = bool(scan.coarser)
    if scan.is_labels:
        del arguments["rgb"]
    data = [scan.data, *scan.coarser] if scan.coarser else scan.data
    return data, arguments, "labels" if scan.is_labels else "image"

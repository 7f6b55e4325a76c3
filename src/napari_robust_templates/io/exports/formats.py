"""The formats: what each holds, and its writer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from ...core.errors import InputError
from ...core.storage import atomic_file
from ..tables import write_table
from . import images, meshes, points, rois, warps

type Writer = Callable[[Any, Path], object]

RASTERS = ("labels", "image", "probability", "mask")


@dataclass(frozen=True)
class Format:
    name: str
    suffixes: tuple[str, ...]
    holds: tuple[str, ...]
    write: Writer


def _streamed(write: Callable[[Any, BinaryIO], None]) -> Writer:
    def to_file(content: Any, path: Path) -> None:
        with atomic_file(path) as stream:
            if path.suffix.lower() != ".gz":
                return write(content, stream)
            with images.packed(stream) as packing:
                return write(content, packing)

    return to_file


def _tabled(spots: Any, path: Path) -> Path:
    return write_table(points.point_table(spots), path)


def _of_one(write: Callable[[Any, BinaryIO], None]) -> Writer:
    def only(pairs: list[Any], stream: BinaryIO) -> None:
        if len(pairs) != 1:
            raise InputError(
                f"There are {len(pairs)} warps. Choose one, as in item=0, or write them all as .zip."
            )
        write(pairs[0], stream)

    return _streamed(only)


_NIFTI = (".nii.gz", ".nii")
# Where several share a suffix, the first that has something to write is the default.
FORMATS = (
    Format("CSV", (".csv",), ("table",), write_table),
    Format("Excel", (".xlsx",), ("table",), write_table),
    Format("ImageJ RoiSet", (".zip",), ("outlines", "points"), _streamed(rois.write_roi_set)),
    Format("ImageJ ROI", (".roi",), ("outlines", "points"), _streamed(rois.write_roi)),
    Format("VTK mesh", (".vtk",), ("outlines",), _streamed(meshes.write_vtk)),
    Format("PLY mesh", (".ply",), ("outlines",), _streamed(meshes.write_ply)),
    Format("STL mesh", (".stl",), ("outlines",), _streamed(meshes.write_stl)),
    Format("CSV", (".csv",), ("points",), _tabled),
    Format("Excel", (".xlsx",), ("points",), _tabled),
    Format("Slicer markups", (".mrk.json", ".json"), ("points",), _streamed(points.write_markups)),
    Format("Slicer FCSV", (".fcsv",), ("points",), _streamed(points.write_fcsv)),
    Format("TPS", (".tps",), ("points",), _streamed(points.write_tps)),
    Format("PTS", (".pts",), ("points",), _streamed(points.write_pts)),
    Format("ITK displacement field", _NIFTI, ("warp",), _of_one(warps.write_field)),
    Format("ITK displacement fields", (".zip",), ("warp",), _streamed(warps.write_fields)),
    Format("BigWarp landmarks", (".csv",), ("warp",), _of_one(warps.write_bigwarp)),
    Format("ImageJ TIFF", (".tif", ".tiff"), RASTERS, _streamed(images.write_imagej)),
    Format("OME-TIFF", (".ome.tif", ".ome.tiff"), RASTERS, _streamed(images.write_ome)),
    Format("NIfTI", _NIFTI, RASTERS, _streamed(images.write_nifti)),
)
SUFFIXES = tuple(dict.fromkeys(suffix for format in FORMATS for suffix in format.suffixes))


def suffix_of(path: Path) -> str | None:
    return max((own for own in SUFFIXES if path.name.lower().endswith(own)), key=len, default=None)

"""`read_marks`: choose a parser by the file's ending, and place what it finds."""

import os
import warnings
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from ...core.errors import InputError
from ..guards import reading
from . import imagej, meshes, morphometrics, slicer, tables
from .found import Found
from .frames import Frame
from .kinds import Marks
from .placing import placed

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_PARSERS = {
    **dict.fromkeys(TABLE_SUFFIXES, tables.read_table),
    **dict.fromkeys((".roi", ".zip"), imagej.read_rois),
    ".tps": morphometrics.read_tps,
    ".pts": morphometrics.read_pts,
    ".asf": morphometrics.read_asf,
    ".fcsv": slicer.read_fcsv,
    ".json": slicer.read_markups,
    **dict.fromkeys((".ply", ".stl", ".vtk"), meshes.read_mesh),
}
SUFFIXES = tuple(_PARSERS)
COORDINATES = ("pixel", "world", "LPS", "RAS")
_FIXED_BY_FORMAT = (".roi", ".zip", ".tps", ".asf")


def read_marks(
    path: str | os.PathLike[str], image: Any = None, *, moving: Any = None, coordinates: str | None = None
) -> list[Marks]:
    """The sets of points, outlines or meshes in a file, as stand-ins for napari layers.

    image: the Scan, layer or array that they were drawn on. They come in its world coordinates. Of a file
        that names several images, only this one's marks are read. For what comes with no image, see
        docs/reading-marks.md.
    moving: for BigWarp's landmarks, the moving image; `image` is the fixed one, and by default both.
    coordinates: what the numbers of a table, a mesh or a Slicer file are, if not what is usual there:
        "pixel" indices, the image's "world", or a scanner's "LPS" or "RAS". For TPS, "pixel" leaves
        out the SCALE.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be that of one file; got {type(path).__name__}.")
    if coordinates is not None and (not isinstance(coordinates, str) or coordinates not in COORDINATES):
        raise InputError(f"coordinates must be one of {', '.join(COORDINATES)}; got {coordinates!r}.")
    frame = None if image is None else Frame.of(image)
    moving_frame = frame if moving is None else Frame.of(moving)
    file = Path(path).expanduser()
    with reading(file):
        sets = _parsed(file, frame)
        if coordinates is not None:
            sets = [_measured_in(coordinates, found, file) for found in sets]
        if frame is not None:
            sets = _drawn_on(frame, sets, file)
        return [placed(own, moving_frame if own.metadata.get("side") == "moving" else frame) for own in sets]


def _parsed(path: Path, frame: Frame | None) -> list[Found]:
    if not path.is_file():
        raise InputError("it is not a file." if path.exists() else "there is no such file.")
    if (parse := _PARSERS.get(path.suffix.lower())) is None:
        raise InputError(f"marks are read from files that end in {', '.join(SUFFIXES)}.")
    if not path.stat().st_size:
        raise InputError("the file is empty.")
    if not (sets := [found for found in parse(path, frame) if len(found.points)]):
        raise InputError("it holds no points.")
    return sets


def _measured_in(coordinates: Any, found: Found, path: Path) -> Found:
    if found.format == "TPS" and coordinates == "pixel":  # without its SCALE
        scale = found.metadata["scale"] if found.space == "world" else None
        return replace(found, points=found.points / (scale or 1), space="pixel", unit=None)
    if path.suffix.lower() in _FIXED_BY_FORMAT:
        raise InputError(f"coordinates cannot be chosen for {found.format} files; leave it out.")
    if coordinates in ("LPS", "RAS"):
        if found.points.shape[1] != 3:
            raise InputError(f"coordinates={coordinates!r} needs x, y and z.")
        return replace(found, space=coordinates, unit=found.unit or "mm")
    if coordinates == "pixel":
        return found if found.space == "axes" else replace(found, space="pixel", unit=None)
    return replace(found, space="world", unit=None if found.space in ("LPS", "RAS") else found.unit)


def _drawn_on(frame: Frame, sets: list[Found], path: Path) -> list[Found]:
    if len({found.image for found in sets} - {None}) < 2:
        return sets
    if own := [found for found in sets if _spellings(found.image or "") & _spellings(frame.name)]:
        return own
    warnings.warn(f"{path.name} names several images, but not {frame.name}; all are put on it.", stacklevel=3)
    return sets


def _spellings(name: str) -> set[str]:
    """With and without its ending, which a layer's name lacks."""
    file = PureWindowsPath(name.casefold())
    bare = file.stem.removesuffix(".nii").removesuffix(".ome") if file.suffix[1:2].isalpha() else file.name
    return {file.name, bare}

"""TIFF files: plain, ImageJ hyperstacks and OME-TIFF."""

import math
import struct
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.guards import MEMORY_MAP_BYTES, check_claimed_size, check_fits_memory, reading
from napari_robust_templates.io.scan import Axis, Scan, time_axis
from napari_robust_templates.io.tiff_calibration import read_calibration

_MOST_PLANES = 2**23
_AXIS_ORDER = ["t", "c", "z", "y", "x", "rgb"]
_CALIBRATION_TAGS = (270, 282, 283)  # ImageDescription, XResolution, YResolution
# The Orientation tag's values, as maps from stored (row, column) to shown (row, column).
_TURNS = {
    2: [[1, 0], [0, -1]],
    3: [[-1, 0], [0, -1]],
    4: [[-1, 0], [0, 1]],
    5: [[0, 1], [1, 0]],
    6: [[0, 1], [-1, 0]],
    7: [[0, -1], [-1, 0]],
    8: [[0, -1], [1, 0]],
}


def find_tiff_series(path: Path) -> list[Callable[[], Scan]]:
    """One function for each image in the file, which reads it. Thumbnails are left out."""
    with reading(path), tifffile.TiffFile(path) as tiff:
        _check_page_chain(tiff)
        _check_calibration_tags(tiff)
        _check_ome_planes(tiff)
        indices = [k for k, series in enumerate(tiff.series) if k == 0 or not series.keyframe.is_reduced]
    stem = path.stem.removesuffix(".ome")
    return [partial(_read_series, path, k, f"{stem} [{k}]" if len(indices) > 1 else stem) for k in indices]


def _read_series(path: Path, index: int, name: str) -> Scan:
    with reading(path), tifffile.TiffFile(path) as tiff:
        series = tiff.series[index]
        _check_complete(tiff, series)
        labels = _axis_labels(series)
        calibration = read_calibration(tiff, index)
        orientation = series.keyframe.tags.valueof("Orientation")
        mapped = series.dataoffset is not None and series.nbytes >= MEMORY_MAP_BYTES
        check_fits_memory(0 if mapped else series.nbytes)
        pixels = tifffile.memmap(path, series=index, mode="c") if mapped else series.asarray()

        order = sorted(range(len(labels)), key=lambda axis: _rank(labels[axis]))
        pixels = pixels.reshape(series.shape).transpose(order)
        known = calibration.axes | {"t": time_axis(calibration.times)}
        axes = [known.get(labels[axis], Axis(labels[axis])) for axis in order if labels[axis] != "rgb"]
        turn = np.array(_TURNS[orientation], dtype=float) if orientation in _TURNS else None
        if turn is not None:
            axes[-2:] = _kept_in_view(axes[-2:], pixels.shape[len(axes) - 2 : len(axes)], turn)
        return Scan.from_axes(pixels, name, axes, turn=turn, frame_times=calibration.times)


def _axis_labels(series: tifffile.TiffPageSeries) -> list[str]:
    codes, page = series.axes, series.keyframe
    if "Y" not in codes or "X" not in codes:
        raise InputError(f"its axes are {codes}; an image needs rows and columns.")
    labels = [code.lower() if code in "TCZYX" else f"axis {k}" for k, code in enumerate(codes)]
    if "S" in codes:
        colour = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
        if colour and series.shape[codes.index("S")] in (3, 4):
            labels[codes.index("S")] = "rgb"
        elif "C" not in codes:
            labels[codes.index("S")] = "c"
    unnamed = [k for k, code in enumerate(codes) if code in "IQ"]
    if unnamed and "Z" not in codes:
        labels[unnamed[-1]] = "z"
    return labels


def _rank(label: str) -> int:
    return _AXIS_ORDER.index(label) if label in _AXIS_ORDER else -1


def _kept_in_view(plane: list[Axis], shape: tuple[int, ...], turn: Array) -> list[Axis]:
    """The axes, moved so that the turned image starts where the stored one did."""
    extent = (np.array(shape) - 1) * [axis.step for axis in plane]
    shifts = np.maximum(-turn @ extent, 0)
    return [replace(axis, start=axis.start + shift) for axis, shift in zip(plane, shifts, strict=True)]


def _check_page_chain(tiff: tifffile.TiffFile) -> None:
    # tifffile only logs a link to a page that is not there, and returns the pages before it.
    last_link = tiff.pages.next_page_offset
    if len(tiff.pages) == 0 or last_link is None:
        raise InputError("it has no pages. The file is truncated or damaged.")
    tiff.filehandle.seek(last_link)
    (link,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    if link:
        raise InputError(f"it breaks off after page {len(tiff.pages)}. The file is truncated or damaged.")


def _check_calibration_tags(tiff: tifffile.TiffFile) -> None:
    # tifffile drops a tag whose value lies past the end of the file, where OME-XML is usually put.
    page, layout, file = tiff.pages.first, tiff.tiff, tiff.filehandle
    file.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    listed = {struct.unpack_from(f"{tiff.byteorder}H", file.read(layout.tagsize))[0] for _ in range(count)}
    if any(code in listed and code not in page.tags for code in _CALIBRATION_TAGS):
        raise InputError("its description or resolution is cut off. The file is truncated or damaged.")


def _check_ome_planes(tiff: tifffile.TiffFile) -> None:
    # tifffile makes a list as long as the XML says; and it only logs XML that it cannot parse.
    if not tiff.ome_metadata:
        return
    try:
        root = ElementTree.fromstring(tiff.ome_metadata)
    except ElementTree.ParseError:
        warnings.warn(f"The OME-XML of {tiff.filename} is damaged, so its pages are read as z.", stacklevel=2)
        return
    images, runs = root.findall(".//{*}Pixels"), root.findall(".//{*}TiffData")
    page = max(tiff.pages.first.imagelength * tiff.pages.first.imagewidth, 1)

    def extent(image: ElementTree.Element, axes: str) -> int:
        return math.prod(abs(int(image.get(f"Size{axis}", 1))) for axis in axes)

    planes = sum(extent(own, "TZC") * max(extent(own, "YX") // page, 1) for own in images)
    listed = sum(abs(int(own.get(key, 0))) for own in runs for key in ("PlaneCount", "NumPlanes"))
    if max(planes, listed) > _MOST_PLANES:
        raise InputError(f"its OME-XML lists {max(planes, listed):,} planes; the limit is {_MOST_PLANES:,}.")


def _check_complete(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    """tifffile fills in missing planes and strips with zeros, which would pass for data."""
    claimed = math.prod(series.shape) * series.keyframe.bitspersample // 8
    if (
        series.kind != "ome"
        and (tiff.imagej_metadata or {}).get("images", 1) > series.size // series.keyframe.size
    ):
        raise InputError("it has fewer planes than its ImageJ header lists. The file is truncated.")
    if series.dataoffset is not None:
        check_claimed_size(
            claimed, series.keyframe.parent.filehandle.size - series.dataoffset, compressed=False
        )
        return
    stored = 0
    for page in series:
        if page is None:
            raise InputError("some of its planes are missing. The file, or a set of files, is incomplete.")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if len(ends) < math.prod(series.keyframe.chunked) or ends.max() > page.parent.filehandle.size:
            raise InputError("its header claims more pixels than it holds. The file is truncated or damaged.")
        stored += sum(page.databytecounts)
    tile = math.prod(series.keyframe.tile or (0,)) * series.keyframe.bitspersample // 8  # unpacked whole
    compressed = series.keyframe.compression != tifffile.COMPRESSION.NONE
    check_claimed_size(max(claimed, tile), stored, compressed=compressed)

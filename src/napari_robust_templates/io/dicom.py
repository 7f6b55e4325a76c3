"""DICOM files and folders as scans."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pydicom
from pydicom.misc import is_dicom
from pydicom.pixels import apply_color_lut

from napari_robust_templates.core.errors import Array
from napari_robust_templates.io.dicom_cines import join_cines
from napari_robust_templates.io.dicom_frames import Frame, read_frames
from napari_robust_templates.io.dicom_order import Stack, split_series, stack_frames
from napari_robust_templates.io.guards import check_fits_memory, reading
from napari_robust_templates.io.scan import Axis, Scan, time_axis
from napari_robust_templates.io.slice_frame import slice_frame
from napari_robust_templates.io.suffixes import DICOM

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def dicom_files(folder: Path) -> Iterator[Path]:
    """The DICOM files in and below `folder`. One named as such counts even if damaged, to be reported."""
    for path in folder.rglob("*"):
        if path.is_file() and not path.name.startswith("."):
            with reading(path):
                if path.suffix.lower() in DICOM or is_dicom(path):
                    yield path


def find_dicom_series(paths: list[Path]) -> list[Callable[[], Scan]]:
    """One function for each image in the files, which reads it."""
    frames = [frame for path in paths for frame in read_frames(path)]
    return [partial(_read_series, series) for series in join_cines(split_series(frames))]


def _read_series(frames: list[Frame]) -> Scan:
    numbers = sorted({int(frame.series_number) for frame in frames if frame.series_number is not None})
    # Not the file's or folder's name: those are often a UID or the patient's name.
    name = f"DICOM series {'-'.join(map(str, numbers[:1] + numbers[1:][-1:]))}".strip()
    source = os.path.commonpath([frame.path.absolute() for frame in frames])
    with reading(f"{name} in {source}"):
        stack = stack_frames(frames)
        phases, slices = len(stack.frames), len(stack.frames[0])
        pixels = _pixels([frame for volume in stack.frames for frame in volume])
        pixels = pixels.reshape(*(count for count in (phases, slices) if count > 1), *pixels.shape[1:])
        leading = [time_axis(stack.times)] * (phases > 1)
        to_scanner = _to_scanner(stack)
        if to_scanner is None:
            return Scan.from_axes(pixels, name, leading + _unplaced_axes(stack), frame_times=stack.times)
        frame = slice_frame(to_scanner, 3 if slices > 1 else 2, name, upright=False)
        return Scan.from_axes(
            pixels,
            name,
            leading + frame.axes,
            skew=frame.skew,
            to_scanner=to_scanner,
            frame_times=stack.times,
        )


def _to_scanner(stack: Stack) -> Array | None:
    first = stack.frames[0][0]
    if stack.slice_step is None or first.spacing is None or first.directions is None:
        return None
    matrix = np.eye(4)
    matrix[:3] = np.array([stack.slice_step, *(first.directions * first.spacing[:, None]), first.position]).T
    return _LPS_TO_RAS @ matrix


def _unplaced_axes(stack: Stack) -> list[Axis]:
    spacing = stack.frames[0][0].spacing
    if spacing is not None:
        return [Axis("y", spacing[0], "mm"), Axis("x", spacing[1], "mm")]
    return [Axis("z")] * (len(stack.frames[0]) > 1) + [Axis("y"), Axis("x")]


def _pixels(frames: list[Frame]) -> Array:
    """The frames' values, rescaled, with each file decoded once."""
    check_fits_memory(2 * sum(frame.pixel_bytes for frame in frames))  # as planes, and then as one array
    indices_by_file = defaultdict(list)
    for frame in frames:
        indices_by_file[frame.path].append(frame.index)
    planes: dict[tuple[Path, int], Array] = {}
    for path, indices in indices_by_file.items():
        decoded = _decode(path)
        planes |= {(path, index): decoded[index] for index in indices}
    pixels = np.stack([planes[frame.path, frame.index] for frame in frames])
    if any((frame.slope, frame.intercept) != (1, 0) for frame in frames):
        pixels = pixels.astype(np.result_type(pixels, np.float32))
        for plane, frame in zip(pixels, frames, strict=True):
            plane *= frame.slope
            plane += frame.intercept
    return pixels


def _decode(path: Path) -> Array:
    """`(frames, rows, columns)`, with a last axis for colour."""
    with reading(path), pydicom.config.disable_value_validation():
        dataset = pydicom.dcmread(path)
        pixels = dataset.pixel_array
        pixels = pixels.reshape(-1, dataset.Rows, dataset.Columns, *[3] * (dataset.SamplesPerPixel == 3))
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dataset)
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)

"""What DICOM headers say about each 2-D frame, whether a file holds one or many."""

import math
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset
from pydicom.filereader import read_file_meta_info
from pydicom.misc import is_dicom
from pydicom.uid import DeflatedExplicitVRLittleEndian
from pydicom.valuerep import DT

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.guards import check_claimed_size, reading

_MOST_INFLATED_BYTES = 2**29
_PREAMBLE_BYTES = 144  # with the length of the file's own header
# The functional groups in which an enhanced file keeps what a classic one has at its top level.
_GROUPS = (
    "CardiacSynchronizationSequence",
    "FrameContentSequence",
    "MREchoSequence",
    "MRImageFrameTypeSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "PlaneOrientationSequence",
    "PlanePositionSequence",
)


@dataclass(frozen=True, eq=False)
class Frame:
    """Lengths are in millimetres, in DICOM's LPS axes; times are in seconds. None means not given."""

    path: Path
    index: int
    series_number: int | None
    kind: tuple[Any, ...]  # frames that differ here never belong to one image, unless as slices of a cine
    protocol: str | None  # what the series of one cine share; None if the study is not identified
    spacing: Array | None  # between rows, between columns
    directions: Array | None  # (2, 3): in which the row index and the column index grow
    position: Array | None
    thickness: float
    trigger_time: float | None
    temporal_index: float | None
    acquired: datetime | None
    slope: float
    intercept: float
    pixel_bytes: int


def read_frames(path: Path) -> list[Frame]:
    """The frames of one file, without their pixels. A report or an index file has none."""
    # pydicom's complaints about malformed values would quote them, UIDs included.
    with reading(path), pydicom.config.disable_value_validation():
        if not is_dicom(path):
            raise InputError("it is not a DICOM file.")
        _check_inflated_size(path)
        dataset = pydicom.dcmread(path, defer_size="64 KB")
        if not any(key in dataset for key in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
            if len(dataset) == 0 or "Image Storage" in dataset.file_meta.MediaStorageSOPClassUID.name:
                raise InputError("it ends before its pixels. The file is truncated.")
            return []
        if "MOSAIC" in (dataset.get("ImageType") or ()):
            raise InputError(
                "it is a Siemens mosaic of slices. Convert it to NIfTI, with dcm2niix for example."
            )
        count = int(dataset.get("NumberOfFrames") or 1)
        if not 0 < count <= path.stat().st_size // 8:
            raise InputError(f"its header claims {count:,} frames. The file is truncated or damaged.")
        _check_pixel_bytes(path, dataset, count)
        return [_frame(path, dataset, index, count) for index in range(count)]


def _check_inflated_size(path: Path) -> None:
    """pydicom unpacks the whole of a deflated file before it reads any tag."""
    header = read_file_meta_info(path)
    if header.get("TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    with path.open("rb") as stream:
        stream.seek(_PREAMBLE_BYTES + header.FileMetaInformationGroupLength)
        while not inflater.eof and (piece := stream.read(2**12)):
            if (size := size + len(inflater.decompress(piece))) > _MOST_INFLATED_BYTES:
                raise InputError(f"it unpacks to more than the limit of {_MOST_INFLATED_BYTES >> 20} MiB.")


def _check_pixel_bytes(path: Path, dataset: Dataset, count: int) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    # One sample a pixel is a lower bound that also holds for subsampled colour.
    bits = count * dataset.Rows * dataset.Columns * dataset.BitsAllocated
    compressed = syntax.is_compressed or syntax.is_deflated
    check_claimed_size(math.ceil(bits / 8), path.stat().st_size, compressed=compressed)


def _frame(path: Path, dataset: Dataset, index: int, count: int) -> Frame:
    sources = [*_functional_groups(dataset, index), dataset]

    def value(*keywords: str) -> Any:
        found = (source.get(keyword) for keyword in keywords for source in sources)
        return next((item for item in found if item is not None and item != ""), None)

    def numbers(keyword: str, length: int) -> Array | None:
        if (found := value(keyword)) is None:
            return None
        array = np.atleast_1d(np.array(found, dtype=float))
        if len(array) != length or not np.isfinite(array).all():
            raise InputError(f"its {keyword} must be {length} finite numbers.")
        return array

    def number(keyword: str, default: float) -> float:
        found = numbers(keyword, 1)
        return default if found is None else float(found[0]) or default

    orientation = numbers("ImageOrientationPatient", 6)
    directions = None if orientation is None else _unit_directions(orientation)
    position = None if directions is None else numbers("ImagePositionPatient", 3)
    if count > 1 and position is not None and directions is not None:
        offsets = numbers("GridFrameOffsetVector", count)
        if offsets is not None:
            position = position + (offsets[index] - offsets[0]) * np.cross(directions[1], directions[0])

    spacing = numbers("PixelSpacing", 2)
    if spacing is not None and spacing.min() <= 0:
        raise InputError("its pixel spacing is not greater than zero.")

    milliseconds = value("TriggerTime", "NominalCardiacTriggerDelayTime")
    temporal_index = value("TemporalPositionIdentifier", "TemporalPositionIndex")
    if count > 1 and "PerFrameFunctionalGroupsSequence" not in dataset:
        temporal_index = index
        if (intervals := numbers("FrameTimeVector", count)) is not None:
            milliseconds = intervals[: index + 1].sum()
        elif value("FrameTime"):
            milliseconds = index * value("FrameTime")

    stackable = position is not None or (count == 1 and milliseconds is not None)
    look = (
        *(value(key) for key in ("Rows", "Columns", "PhotometricInterpretation", "ComplexImageComponent")),
        value("EchoNumbers", "EffectiveEchoTime"),
        value("FrameType", "ImageType"),
    )
    # Not the frame of reference: de-identification may give each file its own.
    study = value("StudyInstanceUID")
    # Scanners number the slices in their descriptions: SAX_b1, SAX_b2.
    names = [re.sub(r"\d+", "", str(value(key))) for key in ("SeriesDescription", "SequenceName")]
    return Frame(
        path=path,
        index=index,
        series_number=own if isinstance(own := value("SeriesNumber"), int) else None,
        kind=(
            *(value(key) for key in ("SeriesInstanceUID", "SeriesNumber")),
            *look,
            # A classic file's StackID may name each slice of one stack.
            value("StackID") if count > 1 else None,
            position is None,
            None if stackable else path,
        ),
        protocol=repr((study, names, look)) if study else None,
        spacing=spacing,
        directions=directions,
        position=position,
        thickness=abs(float(value("SpacingBetweenSlices") or value("SliceThickness") or 1)),
        trigger_time=None if milliseconds is None else float(milliseconds) / 1000,
        temporal_index=None if temporal_index is None else float(temporal_index),
        acquired=_moment(
            value("FrameAcquisitionDateTime"), value("AcquisitionDate"), value("AcquisitionTime")
        ),
        slope=number("RescaleSlope", 1.0),
        intercept=number("RescaleIntercept", 0.0),
        pixel_bytes=dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8,
    )


def _functional_groups(dataset: Dataset, index: int) -> list[Dataset]:
    """The frame's own groups, then the shared ones."""
    own = dataset.get("PerFrameFunctionalGroupsSequence")
    holders = ([own[index]] if own else []) + list(dataset.get("SharedFunctionalGroupsSequence") or ())
    return [item for holder in holders for group in _GROUPS for item in holder.get(group) or ()]


def _unit_directions(orientation: Array) -> Array:
    directions = orientation.reshape(2, 3)[::-1]
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    if np.abs(lengths - 1).max() > 0.05 or abs(directions[0] @ directions[1]) > 0.05:
        raise InputError("its ImageOrientationPatient is not two perpendicular unit vectors.")
    return directions / lengths


def _moment(stamp: str | None, date: str | None, time: str | None) -> datetime | None:
    # De-identification leaves impossible dates and times, which must not stop the image from opening.
    texts = [stamp, date and time and f"{date}{time}", time and f"20000101{time}"]
    for text in filter(None, texts):
        with suppress(ValueError):
            return DT(text)
    return None

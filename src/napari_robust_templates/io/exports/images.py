"""TIFF and NIfTI."""

import gzip
import uuid
from typing import Any, BinaryIO

import numpy as np

from ...core.errors import Array, InputError
from ...core.units import length_ratio
from .contents import Pixels

_MOST_NIFTI_SIDE = 2**15 - 1
_MOST_EXACT_FLOAT32 = 2**24


def write_imagej(pixels: Pixels, stream: BinaryIO) -> None:
    import tifffile

    place, values = pixels.place, _in_type(pixels.values, (np.uint8, np.uint16))
    if values.dtype not in (np.uint8, np.uint16, np.float32):
        if values.dtype.kind != "f" and max(-int(values.min()), int(values.max())) > _MOST_EXACT_FLOAT32:
            raise InputError("ImageJ's TIFF cannot hold whole numbers beyond 16,777,216; write .ome.tif.")
        values = values.astype(np.float32)
    depth, height, width = place.spacing.tolist()
    notes: dict[str, Any] = {"axes": "TZCYX", "unit": place.unit}
    if "z" in place.axes:
        notes["spacing"] = depth
    if place.interval:
        notes["finterval"] = place.interval
    if place.to_scanner is None and np.array_equal(place.basis, np.diag(place.spacing)):
        starts = zip("zyx", (-place.origin / place.spacing).tolist(), strict=True)
        notes |= {f"{name}origin": start for name, start in starts if start}
    if values.dtype == np.uint8:  # Fiji would show a mask of ones as black
        notes |= {"min": 0, "max": max(1, int(values.max()))}
    resolution = (1 / width, 1 / height)
    tifffile.imwrite(stream, values.swapaxes(1, 2), imagej=True, resolution=resolution, metadata=notes)


def write_ome(pixels: Pixels, stream: BinaryIO) -> None:
    import tifffile

    place, values = pixels.place, _in_type(pixels.values, (np.uint8, np.uint16, np.uint32, np.int32))
    if values.dtype.kind != "f" and values.itemsize > 4:
        raise InputError("OME-TIFF cannot hold whole numbers of more than 32 bits; write NIfTI.")
    # tifffile's own UUID would be made from this computer's network address.
    notes: dict[str, Any] = {"axes": "TCZYX", "UUID": str(uuid.uuid4())}
    if place.calibrated:
        unit, symbol = ("mm", "mm") if length_ratio(place.unit, "mm") >= 1 else ("um", "µm")
        sizes = zip("XYZ"[: place.ndim], place.spacing[::-1] * length_ratio(place.unit, unit), strict=False)
        for name, size in sizes:
            notes |= {f"PhysicalSize{name}": float(size), f"PhysicalSize{name}Unit": symbol}
    if place.interval:
        notes |= {"TimeIncrement": place.interval, "TimeIncrementUnit": "s"}
    tifffile.imwrite(stream, values, ome=True, photometric="minisblack", compression="zlib", metadata=notes)


def write_nifti(pixels: Pixels, stream: BinaryIO, intent: str = "none") -> None:
    import nibabel as nib

    place, values = pixels.place, _in_type(pixels.values, (np.uint8, np.int16, np.int32))
    if max(values.shape) > _MOST_NIFTI_SIDE:
        raise InputError(f"NIfTI holds at most {_MOST_NIFTI_SIDE:,} pixels along an axis; write TIFF.")
    voxels = values.transpose(4, 3, 2, 0, 1)
    # ITK keeps only part of a 2-D file's orientation, so a slice of a scan stays 3-D.
    least = 3 if place.to_scanner is not None or "z" in place.axes else 2
    while voxels.ndim > least and voxels.shape[-1] == 1:
        voxels = voxels[..., 0]
    affine = place.to_ras[:, [2, 1, 0, 3]]
    image = nib.Nifti1Image(voxels, affine, dtype=voxels.dtype)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_intent(intent)
    timed = place.interval is not None and len(values) > 1
    lengths = "mm" if place.calibrated or place.to_scanner is not None else "unknown"
    image.header.set_xyzt_units(lengths, "sec" if timed else "unknown")
    if timed:
        image.header["pixdim"][4] = place.interval
    image.to_stream(stream)  # type: ignore[arg-type]


def packed(stream: BinaryIO) -> Any:
    """gzip, with neither the file's name nor the time in its header."""
    return gzip.GzipFile("", "wb", compresslevel=1, fileobj=stream, mtime=0)


def _in_type(values: Array, whole_types: tuple[type, ...]) -> Array:
    """Whole numbers in the first of these types that holds them, if any does."""
    if values.dtype.kind == "f":
        return values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    if values.dtype in whole_types:
        return values
    low, high = int(values.min()), int(values.max())
    fitting = (own for own in whole_types if np.iinfo(own).min <= low and high <= np.iinfo(own).max)
    return values.astype(next(fitting, values.dtype), copy=False)

"""NIfTI-1 and NIfTI-2 files, plain or gzipped."""

import gzip
import math
import os
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.openers import ImageOpener
from numpy.lib.recfunctions import structured_to_unstructured

from napari_robust_templates.core.errors import Array, InputError
from napari_robust_templates.io.guards import MEMORY_MAP_BYTES, check_claimed_size, check_fits_memory, reading
from napari_robust_templates.io.scan import Axis, Scan, time_axis
from napari_robust_templates.io.slice_frame import slice_frame

_MOST_SPARE_BYTES = 2**24

# A file with no length unit is in millimetres by universal custom.
_UNIT_AND_MILLIMETRES = {
    "meter": ("m", 1e3),
    "mm": ("mm", 1.0),
    "micron": ("um", 1e-3),
    "unknown": ("mm", 1.0),
}
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}


def read_nifti(path: Path) -> Scan:
    """The file's (i, j, k, time, component) array as (t, c, z, y, x), less axes of length one."""
    with reading(path):
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.Nifti1Image):
            raise InputError("it holds surface data, not an image.")
        if image.ndim < 2 or math.prod(image.shape[5:]) > 1:
            raise InputError(f"its shape is {image.shape}; an image has two to five axes.")
        columns, rows, slices, frames, channels = (*image.shape, 1, 1, 1)[:5]
        voxels = _voxels(path, image)
        colours = voxels.shape[image.ndim :]
        voxels = voxels.reshape(columns, rows, slices, frames, channels, *colours)
        voxels = np.moveaxis(voxels, (3, 4, 2, 1, 0), range(5))
        voxels = voxels.squeeze(tuple(axis for axis in range(3) if voxels.shape[axis] == 1))

        name = path.name[: path.name.lower().rindex(".nii")]
        ndim = 3 if slices > 1 else 2
        times = _frame_times(image.header, frames)
        leading = [time_axis(times)] * (frames > 1) + [Axis("c")] * (channels > 1)
        unit, millimetres = _UNIT_AND_MILLIMETRES[image.header.get_xyzt_units()[0]]
        if not image.header["sform_code"]:
            _check_voxel_size(path, image, ndim)
        if not (image.header["sform_code"] or image.header["qform_code"]):
            sizes = zip("xyz"[:ndim], image.header.get_zooms(), strict=False)
            spatial = [Axis(label, size, unit) for label, size in sizes][::-1]
            return Scan.from_axes(voxels, name, leading + spatial, frame_times=times)

        to_scanner = image.affine[:, [2, 1, 0, 3]]
        frame = slice_frame(to_scanner, ndim, name, unit=unit, upright=True)
        return Scan.from_axes(
            voxels,
            name,
            leading + frame.axes,
            turn=frame.flips,
            skew=frame.skew,
            to_scanner=np.diag([millimetres] * 3 + [1]) @ to_scanner,
            frame_times=times,
        )


def _voxels(path: Path, image: nib.Nifti1Image) -> Array:
    claimed = math.prod(image.shape) * image.get_data_dtype().itemsize
    compressed = path.suffix.lower() == ".gz"
    check_claimed_size(claimed, path.stat().st_size, compressed=compressed)
    stored: Any = image.dataobj
    if (stored.slope, stored.inter) != (1, 0):
        check_fits_memory(8 * math.prod(image.shape))
    if claimed >= MEMORY_MAP_BYTES and not compressed:
        voxels = np.asanyarray(type(image).from_filename(path, mmap="c").dataobj)
    else:
        check_fits_memory(claimed)
        if compressed:
            _check_unpacked_length(path, stored.offset + claimed)
        with ImageOpener(str(path)) as stream:
            files = image.make_file_map({"image": stream.fobj})
            voxels = np.asanyarray(type(image).from_file_map(files, mmap=False).dataobj)
            # gzip verifies its checksum only on reaching the end.
            if compressed and len(stream.read(_MOST_SPARE_BYTES + 1)) > _MOST_SPARE_BYTES:
                raise InputError("it holds far more than its header describes. The file is damaged.")
        voxels = voxels.astype(voxels.dtype.newbyteorder("="), copy=False)
    return structured_to_unstructured(voxels) if voxels.dtype.names else voxels


def _check_unpacked_length(path: Path, wanted: int) -> None:
    """nibabel would fill the memory before it found that the file ends early."""
    with path.open("rb") as file:
        file.seek(-4, os.SEEK_END)
        if int.from_bytes(file.read(), "little") == wanted % 2**32:  # gzip's own record, if it has one part
            return
    with gzip.open(path) as stream:
        if stream.seek(wanted) < wanted:
            raise InputError("its header claims more pixels than it holds. The file is truncated or damaged.")


def _check_voxel_size(path: Path, image: nib.Nifti1Image, ndim: int) -> None:
    # On loading, nibabel replaces a voxel size of zero by one.
    with ImageOpener(str(path)) as stream:
        header = type(image.header)(stream.read(image.header.sizeof_hdr), check=False)
    if not header["pixdim"][1 : ndim + 1].all():
        raise InputError("its voxel spacing is zero.")


def _frame_times(header: nib.Nifti1Header, frames: int) -> Array | None:
    seconds = _SECONDS.get(header.get_xyzt_units()[1])
    interval = float(header["pixdim"][4])
    if frames == 1 or seconds is None or not 0 < interval < np.inf:
        return None
    return (float(header["toffset"]) + interval * np.arange(frames)) * seconds

"""Read the images at a path, whatever their format."""

import os
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from napari_robust_templates.core.errors import InputError, whole_number
from napari_robust_templates.io import ome_zarr, pictures, suffixes
from napari_robust_templates.io.guards import reading
from napari_robust_templates.io.scan import Scan
from napari_robust_templates.io.sliders import with_whole_steps

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def read_image(path: Paths, index: int | None = None) -> Scan:
    """The image in a NIfTI, TIFF, DICOM, PNG, JPEG, BMP or GIF file, a Zarr or DICOM folder, or DICOM files.

    Where there are several, `index` picks one, counting from 0; without it they are an `InputError`.
    An OME-Zarr image's labels come after it, and need no `index` to tell them from it.
    """
    paths = _listed(path)
    readers = _find_images(paths, labels=index is not None)
    if index is None and len(readers) > 1:
        raise InputError(
            f"{_described(paths)} holds several series ({len(readers)} images). "
            "Pick one with index=, or read them all with read_images."
        )
    index = whole_number(0 if index is None else index, "index", 0)
    if index >= len(readers):
        raise InputError(
            f"index must be below {len(readers)}, the images in {_described(paths)}; got {index}."
        )
    return with_whole_steps(readers[index]())


def read_images(path: Paths) -> list[Scan]:
    """Every image at `path`. A series that cannot be read is a warning, or an `InputError` if none can."""
    scans, errors = [], []
    for read in _find_images(_listed(path), labels=True):
        try:
            scans.append(with_whole_steps(read()))
        except InputError as error:
            errors.append(error)
    if not scans:
        raise errors[0]
    for skipped in errors:
        warnings.warn(f"Left out one image. {skipped}", stacklevel=2)
    return scans


def _find_images(paths: list[Path], *, labels: bool) -> list[Callable[[], Scan]]:
    """Each format's library is loaded only when a file needs it."""
    readers: list[Callable[[], Scan]] = []
    dicom_files: list[Path] = []
    for path in paths:
        name = path.name.lower()
        with reading(path):
            if not path.exists():
                raise InputError("there is no such file or folder.")
            if ome_zarr.is_zarr(path):
                readers += ome_zarr.find_zarr_images(path, labels=labels)
            elif path.is_dir():
                from napari_robust_templates.io import dicom

                dicom_files += sorted(dicom.dicom_files(path))
            elif path.stat().st_size == 0:
                raise InputError("the file is empty.")
            elif name.endswith(suffixes.NIFTI):
                from napari_robust_templates.io import nifti

                readers.append(partial(nifti.read_nifti, path))
            elif name.endswith(suffixes.TIFF):
                from napari_robust_templates.io import tiff

                readers += tiff.find_tiff_series(path)
            elif name.endswith(suffixes.PICTURES):
                readers.append(partial(pictures.read_picture, path))
            else:
                from pydicom.misc import is_dicom

                if not is_dicom(path):
                    raise InputError("it is not a NIfTI, TIFF or DICOM file, nor a PNG, JPEG, BMP or GIF.")
                dicom_files.append(path)
    if dicom_files:
        from napari_robust_templates.io import dicom

        readers += dicom.find_dicom_series(dicom_files)
    if not readers:
        raise InputError(f"Cannot read {_described(paths)}: it holds no DICOM image.")
    return readers


def _listed(path: Paths) -> list[Path]:
    try:
        paths = [Path(item) for item in ([path] if isinstance(path, str | os.PathLike) else path)]
    except TypeError as error:
        raise InputError(
            f"path must be a file, a folder or a list of files; got {type(path).__name__}."
        ) from error
    if not paths:
        raise InputError("path is an empty list.")
    return [item.expanduser() for item in paths]


def _described(paths: list[Path]) -> str:
    return str(paths[0]) if len(paths) == 1 else f"the list of {len(paths)} files from {paths[0]}"

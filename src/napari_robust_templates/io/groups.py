"""`read_group`: a folder's images, to be registered together."""

import os
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from ..core.running import Progress, Steps, finish
from ..groupwise.members import MOST_IMAGES
from ..trained.pairing import Named, paired, tracing_signs
from .folders import is_image, listed_files, read_mask
from .images import read_image
from .scan import Scan

_READING = Progress("Reading the files", 0.0)


def read_group(folder: str | os.PathLike[str]) -> list[Scan]:
    """A folder's images, for `rt.register_group`: one for each file, named after it, with 2 before 10.

    Masks and labels beside them (img_01_mask.tif, or masks/img_01.tif) are left out.
    """
    return finish(read_group_steps(folder))


def read_group_masks(folder: str | os.PathLike[str]) -> list[Scan]:
    """The mask of each image of `read_group`, for the `masks` of `rt.register_group`."""
    return finish(mask_steps(folder))


def read_group_steps(folder: str | os.PathLike[str]) -> Steps[list[Scan]]:
    """`read_group` as a generator of progress."""
    scans: list[Scan] = []
    members = _members(_image_files(folder), folder)
    for file in members:
        yield _READING
        scan = replace(read_image(file.item), name=file.name)
        if scan.time_axis is not None:
            raise InputError(
                f"folder: {file.name} is a movie, but each file must be one 2-D or 3-D image. To register "
                "its frames, give that image itself as the stack."
            )
        if scans and _dimensions(scan) != _dimensions(scans[0]):
            raise InputError(
                f"folder: {file.name} is {_dimensions(scan)}-D, but {scans[0].name} is "
                f"{_dimensions(scans[0])}-D. Move one out."
            )
        scans.append(scan)
    return scans


def mask_steps(folder: str | os.PathLike[str]) -> Steps[list[Scan]]:
    """`read_group_masks` as a generator of progress."""
    files, masks = _image_files(folder), []
    members = _members(files, folder)
    own = dict(paired(files, "folder", "mask")) if len(members) < len(files) else {}
    for file in members:
        if file not in own:
            raise InputError(f"folder: {file.name} has no mask, such as {file.stem}_mask.tif.")
        yield _READING
        masks.append(read_mask(own[file].item))
    return masks


def _image_files(folder: str | os.PathLike[str]) -> list[Named]:
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise InputError(f"folder must be the path of a folder of images; got {folder!r}.")
    if not (path := Path(folder).expanduser()).is_dir():
        raise InputError(f"folder: {path} {'is not a folder' if path.exists() else 'does not exist'}.")
    return [file for file in listed_files(path) if is_image(file)]


def _members(files: list[Named], folder: str | os.PathLike[str]) -> list[Named]:
    # A word such as "labels" that is in every name marks none of them as a mask.
    fewest = min(map(tracing_signs, files), default=0)
    members = [file for file in files if tracing_signs(file) == fewest]
    if len(members) < 2:
        found = f"only the image {members[0].name}" if members else "no NIfTI, TIFF, DICOM or picture files"
        raise InputError(f"folder: {os.fspath(folder)} holds {found}; a group needs at least 2.")
    if len(members) > MOST_IMAGES:
        raise InputError(f"folder: at most {MOST_IMAGES:,} images are allowed; it holds {len(members):,}.")
    return members


def _dimensions(scan: Scan) -> int:
    return scan.ndim - (scan.channel_axis is not None)

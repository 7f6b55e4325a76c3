"""Warps as ITK's displacement fields and as BigWarp's landmarks. Both run from fixed to moving."""

import csv
import io
import warnings
import zipfile
from typing import BinaryIO

import numpy as np

from ...core.errors import Array, InputError
from .contents import Pixels, Registration
from .images import packed, write_nifti
from .places import Place, in_space

_PIECE = 2**20  # pixels mapped at once
_LANDMARKS_ALONG = {2: 20, 3: 8}  # BigWarp's time grows with the cube of their number


def write_field(pair: Registration, stream: BinaryIO) -> None:
    """LPS vectors under the intent "vector", as ANTs writes them. No version of ITK converts those."""
    ndim, count = len(pair.shape), int(np.prod(pair.shape))
    if ndim == 2 and any(abs(own.to_ras[2, 1:3]).max() > 1e-6 for own in (pair.fixed, pair.moving)):
        raise InputError(
            "ITK's 2-D fields lie in the axial plane, and this slice does not; write BigWarp's .csv."
        )
    field = np.empty((ndim, count), np.float32)
    for start in range(0, count, _PIECE):
        index = in_space(
            np.stack(np.unravel_index(np.arange(start, min(start + _PIECE, count)), pair.shape), 1)
        )
        moves = pair.moving.to_lps(_pulled(pair, index)) - pair.fixed.to_lps(index)
        field[:, start : start + _PIECE] = moves.T[:ndim]
    field = field.reshape(ndim, *pair.shape)
    if (lost := np.isnan(field).any(0)).any():
        _fill(field, lost)
    write_nifti(Pixels.arranged(field, "c" + "zyx"[-ndim:], pair.fixed), stream, "vector")


def write_fields(pairs: list[Registration], stream: BinaryIO) -> None:
    """Members are numbered, since an image's name may be a patient's."""
    with zipfile.ZipFile(stream, "w") as archive:
        for number, pair in enumerate(pairs):
            with packed(content := io.BytesIO()) as packing:
                write_field(pair, packing)
            archive.writestr(f"warp_{number:03}.nii.gz", content.getvalue())


def write_bigwarp(pair: Registration, stream: BinaryIO) -> None:
    """A lattice of pairs, through which BigWarp's thin-plate spline follows the warp."""
    ndim = len(pair.shape)
    sides = [np.linspace(0, size - 1, _LANDMARKS_ALONG[ndim]) for size in pair.shape]
    fixed = in_space(np.stack(np.meshgrid(*sides, indexing="ij"), -1).reshape(-1, ndim))
    moving = _pulled(pair, fixed)

    def calibrated(index: Array, place: Place) -> Array:
        points = index * place.spacing if pair.imaged else place.to_world(index)
        return np.asarray(points[:, ::-1][:, :ndim])

    rows = np.c_[calibrated(moving, pair.moving), calibrated(fixed, pair.fixed)]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        [f"Pt-{number}", "true", *row] for number, row in enumerate(rows[np.isfinite(rows).all(1)].tolist())
    )
    stream.write(text.getvalue().encode())


def _pulled(pair: Registration, index: Array) -> Array:
    """The moving image's indices for the fixed one's."""
    return pair.moving.to_index(pair.warp.inverse(pair.fixed.to_world(index)[:, -len(pair.shape) :]))


def _fill(field: Array, lost: Array) -> None:
    """ITK has no mark for a missing vector, and would spread NaN."""
    from scipy.ndimage import distance_transform_edt

    if lost.all():
        raise InputError("The warp has no inverse anywhere on this image.")
    warnings.warn(
        f"The warp has no inverse at {lost.sum():,} pixels, which move as their neighbours do.", stacklevel=2
    )
    nearest = distance_transform_edt(lost, return_distances=False, return_indices=True)
    field[:] = field[:, *nearest]

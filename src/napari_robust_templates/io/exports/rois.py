"""ImageJ's ROI files and RoiSet archives."""

import zipfile
from collections import Counter, defaultdict
from typing import Any, BinaryIO

import numpy as np

from ...core.errors import Array, InputError
from ..marks.frames import IMAGEJ_AREA_OFFSET, IMAGEJ_LINE_OFFSET
from .contents import Outlines, Spots
from .curves import curves
from .places import Place

_MOVE, _LINE, _CLOSE = 0, 1, 4  # java.awt.geom.PathIterator's kinds of segment


def write_roi(marks: Outlines | Spots, stream: BinaryIO) -> None:
    if len(rois := _rois(marks)) != 1:
        raise InputError(f"A .roi file holds one ROI, and this is {len(rois)}; write a RoiSet, as .zip.")
    stream.write(rois[0].tobytes())


def write_roi_set(marks: Outlines | Spots, stream: BinaryIO) -> None:
    used: Counter[str] = Counter()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for roi in _rois(marks):
            used[roi.name] += 1
            roi.name += f"-{used[roi.name]}" * (used[roi.name] > 1)
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def _rois(marks: Outlines | Spots) -> list[Any]:
    if isinstance(marks, Spots):
        return [roi for still in marks.placed().by_frame() for roi in _point_rois(still)]
    rois = []
    for outline in marks.outlines:
        rings: dict[int, list[Array]] = defaultdict(list)
        for vertices, closed in curves(outline):
            if np.ptp(vertices[:, 0]) > 1e-6:
                raise InputError(
                    "An ImageJ ROI lies in one slice, and this outline crosses them; write .vtk."
                )
            z, flat = round(vertices[0, 0]), vertices[:, :0:-1]
            if closed:
                rings[z].append(flat + IMAGEJ_AREA_OFFSET)
            else:
                line = _roi("POLYLINE", flat + IMAGEJ_LINE_OFFSET)
                rois.append(_positioned(line, outline.name, outline.frame, z, marks.place))
        rois += [
            _positioned(_area(own), outline.name, outline.frame, z, marks.place) for z, own in rings.items()
        ]
    return rois


def _point_rois(spots: Spots) -> list[Any]:
    frame = None if spots.frames is None else int(spots.frames[0])
    slices = np.rint(spots.index[:, 0]).astype(int)
    planes = {z: spots.index[slices == z, :0:-1] + IMAGEJ_LINE_OFFSET for z in np.unique(slices).tolist()}
    return [_positioned(_roi("POINT", own), "points", frame, z, spots.place) for z, own in planes.items()]


def _roi(kind: str, points: Array) -> Any:
    from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi

    roi = ImagejRoi.frompoints(points, name="")
    roi.roitype, roi.options = ROI_TYPE[kind], ROI_OPTIONS.SUB_PIXEL_RESOLUTION
    return roi


def _area(rings: list[Array]) -> Any:
    """An object with holes or several pieces is one composite ROI, so that ImageJ measures it whole."""
    from roifile import ImagejRoi

    if len(rings) == 1:
        return _roi("POLYGON", rings[0])
    steps = (np.c_[np.r_[_MOVE, np.full(len(ring) - 1, _LINE)], ring] for ring in rings)
    path = np.concatenate([np.append(own, _CLOSE) for own in steps]).astype(np.float32)
    box = _roi("RECT", np.vstack(rings))
    edges = {name: getattr(box, name) for name in ("left", "top", "right", "bottom")}
    return ImagejRoi(roitype=box.roitype, multi_coordinates=path, shape_roi_size=len(path), **edges)


def _positioned(roi: Any, name: str, frame: int | None, z: int, place: Place) -> Any:
    """ImageJ counts from 1. A hyperstack has a position along each axis, and a plain stack has just one."""
    at = {axis: own + 1 for axis, own in (("t", frame), ("z", z)) if own is not None and axis in place.axes}
    if min(at.values(), default=1) < 1:
        raise InputError(f"{name} lies before the image's first slice or frame, where ImageJ has no place.")
    roi.name = name + "".join(f"-{axis}{own}" for axis, own in at.items())
    if len(place.axes) == 3 and at:
        (roi.position,) = at.values()
    else:
        roi.t_position, roi.z_position = at.get("t", 0), at.get("z", 0)
    return roi

"""ImageJ's ROI files and RoiSet archives."""

import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from ...core.archives import check_members, unpacked
from ...core.errors import Array, InputError
from .found import Found, check_size
from .frames import IMAGEJ_AREA_OFFSET, IMAGEJ_LINE_OFFSET, Frame

MOST_ROI_BYTES = 2**28
_SECOND_HEADER_BYTES = 52  # ImageJ reserves 64, and fills these

_KINDS = {
    "POINT": "points",
    "LINE": "line",
    **dict.fromkeys(("POLYLINE", "FREELINE", "ANGLE"), "path"),
    **dict.fromkeys(("POLYGON", "FREEHAND", "TRACED"), "polygon"),
    "RECT": "rectangle",
    "OVAL": "ellipse",
}


class _Part(NamedTuple):
    roi: str
    group: int
    kind: str
    points: Array
    stack: dict[str, Array]


def read_rois(path: Path, frame: Frame | None) -> list[Found]:
    """Areas, lines and points are sets of their own, since no job takes a mixture of them.

    So are the ROIs that lie on every slice, since they have fewer axes.
    """
    groups: dict[tuple[str, tuple[str, ...]], list[_Part]] = defaultdict(list)
    for roi in _rois(path):
        for kind, points in _outlines(roi, path):
            if not np.isfinite(points).all():
                raise InputError(f"{roi.name} has coordinates that are not numbers.")
            family = {"points": "points", "line": "lines", "path": "lines"}.get(kind, "areas")
            offset = IMAGEJ_AREA_OFFSET if family == "areas" else IMAGEJ_LINE_OFFSET
            stack = _stack(roi, len(points), frame)
            part = _Part(roi.name, roi.group, kind, points[:, ::-1].astype(float) - offset, stack)
            groups[family, tuple(stack)].append(part)
    return [
        _joined(path.stem + f" {family}" * (len(groups) > 1), parts)
        for (family, _), parts in sorted(groups.items())
    ]


def _rois(path: Path) -> Iterator[Any]:
    check_size(path.stat().st_size, MOST_ROI_BYTES)
    if path.suffix.lower() == ".roi":
        yield _roi(path.read_bytes(), path.stem)
        return
    # roifile would take the "._" files that macOS adds to an archive for ROIs, and drop the members' names.
    with zipfile.ZipFile(path) as archive:
        if not (members := roi_members(archive)):
            raise InputError("the archive holds no .roi files.")
        check_members(members, MOST_ROI_BYTES, "it")
        for member in members:
            yield _roi(unpacked(archive, member), PurePosixPath(member.filename).stem)


def _roi(content: bytes, name: str) -> Any:
    from roifile import ImagejRoi

    roi = ImagejRoi.frombytes(content)
    # roifile does without a second header that is cut off, and so without the ROI's place in its stack.
    second_header = int.from_bytes(content[60:64])
    if second_header and second_header + _SECOND_HEADER_BYTES > len(content):
        raise InputError(f"the ROI {name} is truncated.")
    roi.name = roi.name or name
    return roi


def roi_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = ((member, PurePosixPath(member.filename.lower())) for member in archive.infolist())
    return [member for member, file in files if file.suffix == ".roi" and not file.name.startswith("._")]


def _outlines(roi: Any, path: Path) -> list[tuple[str, Array]]:
    """Each piece's type, and its (x, y) vertices."""
    kind = _KINDS.get(roi.roitype.name)
    if kind is None or roi.subtype.name in ("TEXT", "IMAGE"):
        warnings.warn(f"{path.name}: left out {roi.name}, which is not an outline or points.", stacklevel=2)
        return []
    if roi.composite:
        return [("polygon", ring) for ring in _outer(roi.coordinates(multi=True), f"{path.name}: {roi.name}")]
    if kind in ("rectangle", "ellipse"):
        left, top, right, bottom = roi.left, roi.top, roi.right, roi.bottom
        if roi.subpixelrect:
            left, top, right, bottom = roi.xd, roi.yd, roi.xd + roi.widthd, roi.yd + roi.heightd
        return [(kind, np.array([[left, top], [right, top], [right, bottom], [left, bottom]]))]
    points = roi.coordinates()
    if len(points) < {"points": 1, "polygon": 3}.get(kind, 2):
        warnings.warn(f"{path.name}: left out {roi.name}, which has too few points.", stacklevel=2)
        return []
    return [(kind, points)]


def _outer(rings: list[Array], name: str) -> list[Array]:
    """A shape cannot have a hole, and a hole must not pass for an object."""
    from skimage.measure import points_in_poly

    rings = [ring[:-1] if (ring[0] == ring[-1]).all() else ring for ring in rings if len(ring) > 3]
    low, high = (np.array([end(ring, axis=0) for ring in rings]) for end in (np.min, np.max))
    outer = []
    for own, ring in enumerate(rings):
        around = np.flatnonzero(((low <= low[own]) & (high >= high[own])).all(1))
        if not sum(points_in_poly(ring, rings[k]).all() for k in around if k != own) % 2:
            outer.append(ring)
    if len(outer) < len(rings):
        warnings.warn(f"{name} has holes, which are filled.", stacklevel=2)
    return outer


def _stack(roi: Any, count: int, frame: Frame | None) -> dict[str, Array]:
    """ImageJ counts positions from 1, and means all by 0."""
    if roi.counter_positions is not None and roi.counter_positions.all():
        return _unravelled(roi.counter_positions.astype(int) - 1, frame)
    stated = {"t": roi.t_position, "z": roi.z_position, "c": roi.c_position}
    if any(at > 0 for at in stated.values()):
        return {role: np.full(count, at - 1) for role, at in stated.items() if at > 0}
    return _unravelled(np.full(count, roi.position - 1), frame) if roi.position > 0 else {}


def _unravelled(planes: Array, frame: Frame | None) -> dict[str, Array]:
    """From the numbers of planes in a stack, in which channels run fastest and frames slowest."""
    if frame is None:
        return {"z": planes}
    planes, channels = np.divmod(planes, 1 if frame.channel_axis is None else frame.shape[frame.channel_axis])
    frames, slices = np.divmod(planes, frame.shape[frame.spatial[0]] if len(frame.spatial) == 3 else 1)
    return {"t": frames, "z": slices, "c": channels}


def _joined(name: str, parts: list[_Part]) -> Found:
    are_points = parts[0].kind == "points"
    owners = [part for part in parts for _ in range(len(part.points) if are_points else 1)]
    return Found(
        name,
        "ImageJ ROI",
        np.vstack([part.points for part in parts]),
        "pixel",
        stack={role: np.concatenate([part.stack[role] for part in parts]) for role in parts[0].stack},
        features={"roi": [part.roi for part in owners], "group": [part.group for part in owners]},
        shapes=None if are_points else [(part.kind, len(part.points)) for part in parts],
    )

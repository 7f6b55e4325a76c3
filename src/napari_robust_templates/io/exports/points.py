"""Points as a table, as 3D Slicer's markups, and in the text formats of shape analysis."""

import csv
import io
import json
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ...core.errors import Array, InputError
from ..marks.frames import PTS_OFFSET
from .contents import Spots

if TYPE_CHECKING:
    import pandas as pd

_FCSV_HEADER = """\
# Markups fiducial file version = 4.11
# CoordinateSystem = LPS
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
"""
# Slicer knows the format by this name. Nothing is fetched from it.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)


def point_table(spots: Spots) -> "pd.DataFrame":
    """World coordinates where they have a unit of length, and otherwise pixel indices."""
    import pandas as pd

    place = spots.place
    points, unit = (place.to_world(spots.index), place.unit) if place.calibrated else (spots.index, "pixel")
    columns = {} if spots.frames is None else {"frame": spots.frames}
    columns |= {
        f"{name} ({unit})": own for name, own in zip("xyz"[: place.ndim], points.T[::-1], strict=False)
    }
    taken = {"name", *columns, *"xyz"}
    columns |= {name + "_" * (name in taken): values for name, values in spots.features.items()}
    return pd.DataFrame(columns, pd.Index(spots.names, name="name"))


def write_fcsv(spots: Spots, stream: BinaryIO) -> None:
    spots = spots.still().placed()
    text = io.StringIO()
    rows = enumerate(zip(spots.place.to_lps(spots.index).tolist(), spots.names, strict=True), 1)
    csv.writer(text, lineterminator="\n").writerows(
        [number, *point, 0, 0, 0, 1, 1, 1, 0, " ".join(str(name).split()), "", ""]
        for number, (point, name) in rows
    )
    stream.write((_FCSV_HEADER + text.getvalue()).encode())


def write_markups(spots: Spots, stream: BinaryIO) -> None:
    controls: list[dict[str, Any]] = []
    for point, name in zip(spots.still().place.to_lps(spots.index), spots.names, strict=True):
        own = {"position": point.tolist(), "positionStatus": "defined"}
        state = own if np.isfinite(point).all() else {"positionStatus": "undefined"}
        controls.append({"id": str(len(controls) + 1), "label": str(name), **state})
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": controls,
    }
    stream.write(json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=1).encode())


def write_tps(spots: Spots, stream: BinaryIO) -> None:
    """A specimen for each frame. In 2-D, as tpsDig writes: pixels, with y up from the image's bottom."""
    place, lines = spots.place, []
    for number, still in enumerate(spots.by_frame()):
        index, scale = still.index, []
        if _is_flat(spots):
            height, width = place.spacing[1:]
            if not np.isclose(height, width, rtol=1e-4):
                raise InputError("TPS has one SCALE, but these pixels are not square; write CSV.")
            key, points = "LM", np.c_[index[:, 2], place.height - index[:, 1]]
            scale = [f"SCALE={width:.10g}"] * bool(place.calibrated or width != 1)
        else:
            key, points = "LM3", place.to_world(index)[:, ::-1]
        points[np.isnan(points).any(1)] = -1  # tpsDig's mark for a missing landmark
        frame = number if still.frames is None else still.frames[0]
        lines += [f"{key}={len(points)}", *_lines(points), f"ID={frame}", *scale]
    stream.write("".join(f"{line}\n" for line in lines).encode())


def write_pts(spots: Spots, stream: BinaryIO) -> None:
    if np.isnan(spots.still().index).any():
        raise InputError("PTS has no mark for a missing landmark; write TPS or CSV.")
    points = spots.index[:, ::-1][:, : 2 if _is_flat(spots) else 3] + PTS_OFFSET
    lines = ["version: 1", f"n_points: {len(points)}", "{", *_lines(points), "}"]
    stream.write("".join(f"{line}\n" for line in lines).encode())


def _is_flat(spots: Spots) -> bool:
    return spots.place.ndim == 2 or len(np.unique(spots.placed().index[:, 0])) == 1


def _lines(points: Array) -> list[str]:
    return [" ".join(f"{value:.10g}" for value in point) for point in points]

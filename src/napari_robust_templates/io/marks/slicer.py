"""3D Slicer's markups: the JSON format, and the older FCSV."""

import csv
import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ...core.delimited import numbers, split_lines
from ...core.errors import InputError, finite_array
from ...core.units import MICRONS, unit_name
from .found import Found, Space, text_of
from .frames import Frame

_SYSTEMS: dict[str, Space] = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}
_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"


def read_fcsv(path: Path, frame: Frame | None) -> list[Found]:
    text = text_of(path)
    # Slicer lets a carriage return into the middle of a row, from a node's name.
    lines = text.replace("\r", "").split("\n") if "\n" in text.strip() else text.split("\r")
    settings, rows = {}, []
    try:
        for where, cells in split_lines(lines, ","):
            if cells[0].lstrip().startswith("#"):
                key, _, value = ",".join(cells).partition("=")
                settings[key.strip("# \t").lower()] = value.strip(", \t")
            else:
                rows.append((where, [cell.strip() for cell in cells]))
    except csv.Error as error:
        raise InputError(str(error)) from error
    if not settings.keys() & {"coordinatesystem", "columns"}:
        raise InputError("it lacks FCSV's header, which says whether the points are RAS or LPS.")
    columns = [column.strip() for column in settings.get("columns", _COLUMNS).lower().split(",")]
    if not set("xyz") <= set(columns):
        raise InputError("its columns must include x, y and z, separated by commas.")
    records = [(where, dict(zip(columns, cells, strict=False))) for where, cells in rows]
    if short := [where for where, record in records if not all(record.get(axis) for axis in "xyz")]:
        raise InputError(f"{short[0]} lacks x, y or z, or its cells are not separated by commas.")
    # With decimal commas, the orientation's place is taken by the end of the position.
    if shifted := [where for where, record in records if record.get("vis", "0") not in ("0", "1")]:
        raise InputError(f"{shifted[0]} does not fit the columns. Has it decimal commas?")
    coordinates = [(where, record[axis]) for where, record in records for axis in "zyx"]
    points = numbers(coordinates, "coordinates", 3, grouped=False)
    features = _features([own for _, own in records], "desc")
    system = _system(settings.get("coordinatesystem", "RAS"))
    return [Found(path.stem, "Slicer FCSV", points, system, "mm", features=features)]


def read_markups(path: Path, frame: Frame | None) -> list[Found]:
    """The control points of each markup. A curve's lie in no one slice, so they too come as points."""
    try:
        content = json.loads(text_of(path))
    except json.JSONDecodeError as error:
        raise InputError(f"it is not JSON: {error}.") from error
    if not isinstance(content, dict) or not isinstance(markups := content.get("markups"), list):
        raise InputError('it has no list of "markups", as 3D Slicer writes.')
    stem = re.sub(r"\.mrk$", "", path.stem, flags=re.IGNORECASE)
    sets = [_markup(own, stem + f" {k}" * (len(markups) > 1)) for k, own in enumerate(markups, 1)]
    if any(np.isnan(found.points).any() for found in sets):
        warnings.warn(f"{path.name} has points that were never placed, which are NaN.", stacklevel=2)
    return sets


def _markup(markup: dict[str, Any], fallback: str) -> Found:
    controls = markup.get("controlPoints", [])
    points = np.full((len(controls), 3), np.nan)
    for row, control in enumerate(controls):
        if control.get("positionStatus") not in ("undefined", "preview", "missing"):
            position = finite_array(control.get("position"), f"the position of point {row + 1}")
            if position.shape != (3,):
                raise InputError(f"the position of point {row + 1} must be 3 numbers.")
            points[row] = position[::-1]
    stated = markup.get("coordinateUnits", "mm")  # or a code: [value, scheme, meaning]
    if (unit := unit_name(stated[0] if isinstance(stated, list) else stated)) not in MICRONS:
        raise InputError(f"its coordinateUnits, {stated!r}, are not a known length.")
    return Found(
        str(markup.get("name") or fallback),
        "Slicer markups",
        points,
        _system(markup.get("coordinateSystem", "LPS")),
        unit,
        features=_features(controls, "description"),
        metadata={"type": markup.get("type")},
    )


def _system(stated: Any) -> Space:
    if (system := _SYSTEMS.get(str(stated).upper())) is None:
        raise InputError(f"its coordinate system is {stated!r}; only RAS and LPS can be read.")
    return system


def _features(records: list[dict[str, Any]], description: str) -> dict[str, Any]:
    labels = [str(record.get("label", "")) for record in records]
    features = {"label": labels, "description": [str(record.get(description, "")) for record in records]}
    # A template's landmarks take their names from this feature.
    return features | {"name": labels} if all(labels) and len(set(labels)) == len(labels) else features

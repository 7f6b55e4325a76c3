"""The text formats of shape analysis: TPS, PTS and ASF."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path, PureWindowsPath

import numpy as np

from ...core.delimited import numbers
from ...core.errors import Array, InputError
from .found import Found, filled_lines
from .frames import PTS_OFFSET, Frame

Lines = list[tuple[str, str]]

_TPS_KEY = re.compile(r"([A-Za-z]\w*)\s*=\s*(.*)")
_TPS_MISSING = ("na", "nan")


def read_tps(path: Path, frame: Frame | None) -> list[Found]:
    """Each specimen's landmarks, and then the points of its curves and outlines."""
    lines = filled_lines(path)
    starts = [k for k, (_, text) in enumerate(lines) if re.match(r"LM3?\s*=", text, re.IGNORECASE)]
    if not starts:
        raise InputError("it has no line such as LM=12, with which each specimen of a TPS file begins.")
    sets = [
        _specimen(lines[start:stop], f"{path.stem} {number}", frame)
        for number, (start, stop) in enumerate(pairwise([*starts, len(lines)]), 1)
    ]
    if frame is None and len({found.metadata["scale"] is None for found in sets}) > 1:
        warnings.warn(
            f"Only some specimens of {path.name} have a SCALE; the rest are in pixels.", stacklevel=2
        )
    if missing := [found.name for found in sets if np.isnan(found.points).any()]:
        warnings.warn(f"{path.name}: {missing[0]} has missing landmarks, which are NaN.", stacklevel=2)
    return sets


def _tps_blocks(lines: Lines) -> Iterator[tuple[str, str, str, Lines]]:
    """Each keyword's place, name and value, and the lines up to the next."""
    keys = [(k, found) for k, (_, text) in enumerate(lines) if (found := _TPS_KEY.fullmatch(text))]
    for (start, found), stop in zip(keys, [*(k for k, _ in keys[1:]), len(lines)], strict=True):
        yield lines[start][0], found[1].upper(), found[2], lines[start + 1 : stop]


def _specimen(lines: Lines, fallback: str, frame: Frame | None) -> Found:
    ndim = 3 if lines[0][1].upper().startswith("LM3") else 2
    parts, notes, scale, curves = [], {}, None, 0
    for where, key, value, below in _tps_blocks(lines):
        if key in ("LM", "LM3", "POINTS"):
            _check_count(where, value, len(below))
            parts.append(_coordinates(below, ndim, _TPS_MISSING))
        elif key in ("CURVES", "OUTLINES"):
            curves += _count(where, value)
        elif key == "SCALE" and value and (scale := numbers([(where, value)], "SCALE", 1).item()) <= 0:
            raise InputError(f"{where} has SCALE={value}; it must be greater than zero.")
        elif below and key != "COMMENT":
            raise InputError(f"{below[0][0]} follows {key}=, where no coordinates belong.")
        notes[key] = value
    if curves != len(parts) - 1:
        raise InputError(f"the specimen at {lines[0][0]} announces {curves} curves but has {len(parts) - 1}.")
    points = np.vstack(parts)
    points[(points == -1).all(1)] = np.nan  # tpsDig's mark for a missing landmark
    image = notes.get("IMAGE") or None
    found = Found(
        PureWindowsPath(image).stem if image else notes.get("ID") or fallback,
        "TPS",
        points[:, ::-1],
        "world",
        features={"curve": np.repeat(np.arange(len(parts)), [len(part) for part in parts])},
        image=image,
        metadata={"scale": scale} | {key.lower(): notes.get(key) for key in ("ID", "COMMENT", "VARIABLES")},
    )
    if ndim == 2 and frame is not None:
        return replace(found, points=found.points * (-1, 1) + (frame.shape[-2], 0), space="pixel")
    upright = found.points * (-1, 1) if ndim == 2 else found.points
    return replace(found, points=upright * (scale or 1), unit="unit" if scale else None)


def read_pts(path: Path, frame: Frame | None) -> list[Found]:
    lines = filled_lines(path)
    texts = [text for _, text in lines]
    if "{" not in texts or "}" not in texts[texts.index("{") :]:
        raise InputError("a PTS file has its points between a line with { and a line with }.")
    start = texts.index("{")
    rows = lines[start + 1 : texts.index("}", start)]
    for where, text in lines[:start]:
        if text.lower().startswith("n_points"):
            _check_count(where, text.partition(":")[2].strip(), len(rows))
    ndim = 3 if rows and len(rows[0][1].split()) == 3 else 2
    return [Found(path.stem, "PTS", _coordinates(rows, ndim)[:, ::-1] - PTS_OFFSET, "pixel")]


def read_asf(path: Path, frame: Frame | None) -> list[Found]:
    """The paths of an AAM-API shape file."""
    lines = [line for line in filled_lines(path) if not line[1].startswith("#")]
    if not lines:
        return []
    rows = lines[1 : 1 + _count(*lines[0])]
    _check_count(*lines[0], len(rows))
    host = lines[-1][1] if len(lines) > len(rows) + 1 else None
    # path, type, x, y, point, from, to; later versions add three columns for the user
    table = _coordinates([(where, " ".join(text.split()[:7])) for where, text in rows], 7)
    if (abs(table[:, 2:4] - 0.5) > 1.5).any():
        raise InputError("its coordinates are not fractions of the image's size, as those of ASF are.")
    if frame is None:
        raise InputError(
            f"its coordinates are fractions of the size of {host or 'an image'}. Give that image, or open it "
            "first in napari."
        )
    paths = [np.array(list(own)) for _, own in groupby(table, lambda row: row[0])]
    closed = [len(own) > 2 and own[-1, 6] == own[0, 4] for own in paths]
    shapes = [("polygon" if ring else "path", len(own)) for ring, own in zip(closed, paths, strict=True)]
    found = Found(path.stem, "ASF", table[:, [3, 2]] * frame.shape[-2:], "pixel", image=host)
    if any(count < 2 for _, count in shapes):  # a lone landmark is no shape
        return [replace(found, features={"path": table[:, 0].astype(int)})]
    return [replace(found, shapes=shapes, features={"path": [int(own[0, 0]) for own in paths]})]


def _count(where: str, text: str) -> int:
    if not text.isdecimal():
        raise InputError(f"{where} has {text[:40]!r} where a count belongs.")
    return int(text)


def _check_count(where: str, text: str, present: int) -> None:
    if _count(where, text) != present:
        raise InputError(f"{where} announces {text} points, but {present} lines follow.")


def _coordinates(lines: Lines, width: int, missing: tuple[str, ...] = ()) -> Array:
    cells = []
    for where, text in lines:
        if len(row := text.split()) != width:
            raise InputError(f"{where} must be {width} numbers with spaces between; it is {text[:60]!r}.")
        cells += [(where, "" if cell.lower() in missing else cell) for cell in row]
    return numbers(cells, "coordinates", width, grouped=False)

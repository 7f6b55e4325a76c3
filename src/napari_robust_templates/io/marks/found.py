"""What a format's parser hands over: coordinates in array-axis order, and what they are measured in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ...core.errors import Array, InputError

MOST_TEXT_BYTES = 2**25

type Space = Literal[
    "pixel",  # indices along the spatial axes
    "axes",  # indices along the last axes, spatial or not
    "calibrated",  # index × spacing
    "world",
    "LPS",  # a scanner's (z, y, x)
    "RAS",
]


@dataclass(frozen=True, eq=False)
class Found:
    """Points; or, with `shapes`, their vertices in turn; or, with `faces`, a surface."""

    name: str
    format: str
    points: Array
    space: Space
    unit: str | None = None  # where the file states it
    stack: dict[str, Array] = field(default_factory=dict)  # each point's index along "t", "c" or "z"
    features: dict[str, Any] = field(default_factory=dict)
    shapes: list[tuple[str, int]] | None = None  # the type of each, and its number of vertices
    faces: Array | None = None
    image: str | None = None  # the name of the image that it was drawn on
    metadata: dict[str, Any] = field(default_factory=dict)


def check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(f"its contents are larger than the limit of {most >> 20} MiB.")


def text_of(path: Path) -> str:
    """Only names and comments can be other than ASCII, so a byte that is not UTF-8 does no harm."""
    check_size(path.stat().st_size, MOST_TEXT_BYTES)
    text = path.read_bytes().decode("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save it as UTF-8.")
    return text


def filled_lines(path: Path) -> list[tuple[str, str]]:
    """Where each is, for messages, and its text."""
    lines = enumerate(text_of(path).splitlines(), 1)
    return [(f"line {number}", line.strip()) for number, line in lines if line.strip()]

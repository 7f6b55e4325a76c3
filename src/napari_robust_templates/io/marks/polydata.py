"""Legacy VTK POLYDATA, which 3D Slicer and ParaView write for surfaces and meshio does not read."""

import re

import numpy as np

from ...core.errors import Array, InputError

_TYPES = {b"float": ">f4", b"double": ">f8", b"int": ">i4", b"vtktypeint32": ">i4", b"vtktypeint64": ">i8"}


def read_polydata(content: bytes) -> tuple[Array, list[Array]]:
    """(n, 3) points, and the faces in blocks with the same number of corners."""
    reader = _Reader(content)
    if not (found := reader.seek(rb"POINTS +(\d+) +(\w+)")):
        raise InputError("it has no POINTS.")
    points = reader.values(3 * int(found[1]), found[2]).reshape(-1, 3)
    blocks, end_of_points = [], reader.at
    for heading in (b"POLYGONS", b"TRIANGLE_STRIPS"):
        reader.at = end_of_points
        if not (found := reader.seek(heading + rb" +(\d+) +(\d+)")):
            continue
        corners, starts, sizes = reader.cells(int(found[1]), int(found[2]))
        for size in np.unique(sizes[sizes > 2]):
            block = corners[starts[sizes == size, None] + np.arange(size)]
            if heading == b"POLYGONS":
                blocks.append(block)
            else:  # every other triangle of a strip is wound backwards
                blocks += [block[:, k : k + 3][:, :: (-1) ** k] for k in range(size - 2)]
    return points, blocks


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.at = content, 0
        self.binary = content[:1024].split(b"\n")[2].strip().upper() == b"BINARY"

    def seek(self, heading: bytes, *, next_only: bool = False) -> re.Match[bytes] | None:
        """Move past the next line with this heading."""
        pattern = re.compile((rb"\s*" if next_only else rb"\b") + heading + rb"[ \t\r]*\n", re.IGNORECASE)
        if found := (pattern.match if next_only else pattern.search)(self.content, self.at):
            self.at = found.end()
        return found

    def values(self, count: int, kind: bytes) -> Array:
        if kind.lower() not in _TYPES:
            raise InputError(f"its numbers are of type {kind.decode()}, which cannot be read.")
        dtype, rest = np.dtype(_TYPES[kind.lower()]), self.content[self.at :]
        if self.binary and len(rest) >= count * dtype.itemsize:
            self.at += count * dtype.itemsize
            return np.frombuffer(rest, dtype, count)
        if not self.binary and len(words := rest.split(None, min(count, len(rest)))) >= count:
            self.at = len(self.content) - sum(map(len, words[count:]))
            return np.array(words[:count], float if dtype.kind == "f" else np.int64)
        raise InputError(f"it ends before the {count:,} numbers that it announces.")

    def cells(self, count: int, size: int) -> tuple[Array, Array, Array]:
        """All the corners, with each cell's first and its number of them."""
        if found := self.seek(rb"OFFSETS +(\w+)", next_only=True):  # since version 5
            offsets = self.values(count, found[1])
            if not (found := self.seek(rb"CONNECTIVITY +(\w+)")):
                raise InputError("it has OFFSETS but no CONNECTIVITY.")
            corners = self.values(size, found[1])
            if (offsets < 0).any() or (offsets > size).any() or (np.diff(offsets) < 0).any():
                raise InputError("its OFFSETS do not fit its CONNECTIVITY.")
            return corners, offsets[:-1], np.diff(offsets)
        corners = self.values(size, b"int")
        listed, starts, at = corners.tolist(), [], 0
        while at < size and 0 <= listed[at] < size - at:
            starts.append(at + 1)
            at += listed[at] + 1
        if at != size or len(starts) != count:
            raise InputError(f"its faces are not the {count:,} that it announces.")
        firsts = np.array(starts, np.intp)
        return corners, firsts, corners[firsts - 1]

"""PLY, STL and VTK meshes."""

import io
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import Array, InputError, finite_array
from .found import Found, Space, check_size
from .frames import Frame, stated_system
from .polydata import read_polydata

MOST_MESH_BYTES = 2**28
_HEADER_BYTES = 2**16


def read_mesh(path: Path, frame: Frame | None) -> list[Found]:
    """A surface, or the points of a file that has no faces."""
    check_size(path.stat().st_size, MOST_MESH_BYTES)
    with path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    kind = path.suffix.lower()[1:]
    values: dict[str, Array] = {}
    if kind == "vtk" and b"DATASET POLYDATA" in header.upper():
        points, polygons = read_polydata(path.read_bytes())
    else:
        points, polygons, values = _with_meshio(path, kind)
    if not len(points):
        return []
    points = finite_array(points, "its vertices")
    faces = _triangles(polygons, len(points)) if polygons else None
    # As in 3D Slicer, a scan's mesh is LPS unless it says otherwise.
    stated, scanned = stated_system(header), frame is not None and frame.to_scanner is not None
    space: Space = "RAS" if stated == "RAS" else "LPS" if stated or scanned else "world"
    unit = None if space == "world" else "mm"
    return [Found(path.stem, kind.upper(), points[:, ::-1], space, unit, features=values, faces=faces)]


def _with_meshio(path: Path, kind: str) -> tuple[Array, list[Array], dict[str, Array]]:
    # Not meshio.read, which would exit the process on an error.
    mesh = {"ply": _read_ply, "stl": _read_stl, "vtk": _read_vtk}[kind](path)
    polygons = [block.data for block in mesh.cells if block.type in ("triangle", "quad", "polygon")]
    if not polygons and any(block.dim == 3 for block in mesh.cells):
        raise InputError("it is a mesh of solid cells. Extract its surface first.")
    values = {name: own.astype(own.dtype.newbyteorder("=")) for name, own in mesh.point_data.items()}
    return mesh.points, polygons, {name: own for name, own in values.items() if own.ndim == 1}


def _read_stl(path: Path) -> Any:
    """meshio takes what there is of a text file, and takes a binary file of the wrong length for text."""
    from meshio import stl

    content = path.read_bytes()
    is_binary = len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    if not is_binary and b"endsolid" not in content[-_HEADER_BYTES:].rpartition(b"endfacet")[2]:
        raise InputError(
            "it is truncated, or not STL: it lacks endsolid, or the triangles that it announces."
        )
    with np.errstate(over="ignore"):  # from meshio's own test of whether it is binary
        return stl.read(str(path))


def _read_vtk(path: Path) -> Any:
    """meshio believes a file's counts, and drops the cells whose types are cut off."""
    from meshio import vtk

    content, counts = path.read_bytes(), {}
    for heading, listed in re.findall(rb"\n(POINTS|CELLS|CELL_TYPES|DIMENSIONS)((?: +\d+){1,3})", content):
        counts[heading] = (math.prod if heading == b"DIMENSIONS" else max)(map(int, listed.split()))
        if counts[heading] > len(content):
            raise InputError(f"its {heading.decode()} line announces more than the file can hold.")
    mesh = vtk.read(str(path))
    if sum(map(len, mesh.cells)) < counts.get(b"CELL_TYPES", 0):
        raise InputError("some of its cells are cut off, or of a type that cannot be read.")
    return mesh


def _read_ply(path: Path) -> Any:
    """meshio waits for ever for the end of a header, believes its counts, and knows one name for faces."""
    from meshio import ply

    content = path.read_bytes()
    if not content.startswith(b"ply") or not (end := re.search(rb"\nend_header\r?\n", content)):
        raise InputError("it is not PLY, or its header is truncated.")
    header, body = content[: end.start()], content[end.start() :]
    header = re.sub(rb"\ncomment.*", b"", header).replace(b" uchar ", b" uint8 ")
    header = re.sub(rb" vertex_index\b", b" vertex_indices", header)
    counts = {name: int(count) for name, count in re.findall(rb"element (vertex|face) (\d+)", header)}
    if sum(counts.values()) < len(body):
        mesh = ply.read(io.BytesIO(header + body))
        if (len(mesh.points), sum(map(len, mesh.cells))) == (counts.get(b"vertex"), counts.get(b"face", 0)):
            return mesh
    raise InputError("it holds fewer vertices or faces than its header announces.")


def _triangles(polygons: list[Array], vertices: int) -> Array:
    """Fans, wound the other way, since (z, y, x) is the mirror image of (x, y, z)."""
    fans = [block[:, [k + 1, k, 0]] for block in polygons for k in range(1, block.shape[1] - 1)]
    faces = np.vstack(fans).astype(np.intp)
    if faces.min() < 0 or faces.max() >= vertices:
        raise InputError(f"a face names a vertex that is not among its {vertices}.")
    return faces

"""PLY, STL and VTK meshes: a scan's in LPS millimetres, and any other in the world's (x, y, z)."""

from typing import Any, BinaryIO

import numpy as np

from ...core.errors import InputError
from .contents import Outlines


def write_vtk(outlines: Outlines, stream: BinaryIO) -> None:
    from meshio import vtk

    vtk.write(stream, _mesh(outlines), fmt_version="4.2")  # version 5.1 needs VTK 9


def write_ply(outlines: Outlines, stream: BinaryIO) -> None:
    from meshio import ply

    ply.write(stream, _surface(outlines))


def write_stl(outlines: Outlines, stream: BinaryIO) -> None:
    from meshio import stl

    mesh = _surface(outlines)
    if np.ptp(mesh.point_data.get("frame", 0)):
        raise InputError("STL cannot tell frames apart. Choose one, as in item=0, or write .vtk or .ply.")
    with np.errstate(invalid="ignore"):  # a triangle with no area has no normal
        stl.write(stream, mesh, binary=True)


def _surface(outlines: Outlines) -> Any:
    mesh = _mesh(outlines)
    if mesh.cells[0].type != "triangle":
        raise InputError(
            "PLY and STL hold surfaces, and these outlines are curves; write .vtk or ImageJ ROIs."
        )
    return mesh


def _mesh(outlines: Outlines) -> Any:
    from meshio import Mesh

    from ...shapes.meshing import join

    place, parts = outlines.place, outlines.surfaces or outlines.outlines
    if not parts:
        raise InputError("There are no outlines to make a mesh of.")
    index, cells = join([(own.vertices, own.cells) for own in parts])
    # (x, y, z) is the mirror image of (z, y, x); a scanner's axes may mirror the world again.
    points, mirrored = place.to_world(index)[:, ::-1], True
    if place.to_scanner is not None:
        points = place.to_lps(index)
        mirrored = np.linalg.det(place.to_scanner) * np.linalg.det(place.basis) < 0
    columns = {"id": [own.id for own in parts]}
    if parts[0].frame is not None:
        columns["frame"] = [own.frame or 0 for own in parts]
    if max(map(abs, columns["id"])) >= 2**31:
        raise InputError("A mesh cannot hold ids of more than 31 bits; renumber the labels.")
    counts = [len(own.vertices) for own in parts]
    values = {name: np.repeat(np.array(own, np.int32), counts) for name, own in columns.items()}
    kind = "line" if cells.shape[1] == 2 else "triangle"
    cells = cells[:, ::-1] if mirrored and kind == "triangle" else cells
    return Mesh(np.ascontiguousarray(points), [(kind, cells.astype(np.int32))], point_data=values)

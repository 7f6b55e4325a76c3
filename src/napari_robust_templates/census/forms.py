"""A template and a range of radii, in the form that the kernels read."""

from typing import cast

import numpy as np
from scipy import ndimage

from ..core.errors import Array
from ..shapes.raster import rasterise
from ..shapes.template import Shape
from .footprints import (
    COLUMNS,
    HIGH,
    INVERSE,
    LOW,
    SIZE,
    STRETCH,
    TURN,
    Form,
    Matrix,
    depths,
    shared_box,
    table_step,
)

# Spreads of the log stretch. A ball stands for any blob; a template's shape is meant.
BALL_STRETCH, TEMPLATE_STRETCH = 0.15, 0.06
_LEAST_RANGE = 0.05  # of the log radius, either way
# A range of radii is a guess. Its ends lie this many standard deviations out, and the prior goes on for a
# further factor: with a hard end, an object a little too large would be tiled with several.
_RANGE_END, BEYOND = 1.5, 1.5


def in_3d(matrix: Array) -> Array:
    lifted = np.eye(3)
    lifted[-len(matrix) :, -len(matrix) :] = matrix
    return lifted


def depth_table(shape: Shape | None) -> tuple[Array, float]:
    """The plane that touches the signed distance in each cell of a grid, and the shape's extent."""
    if shape is None:
        return np.zeros((0, 0, 0, 4)), 1.0
    ndim, extent = shape.vertices.shape[1], float(np.linalg.norm(shape.vertices, axis=1).max())
    side = 192 if ndim == 2 else 64
    step = table_step(extent, side)
    mask = rasterise(shape.vertices / step + (side - 1) / 2, shape.cells, (side,) * ndim)
    depth = np.where(
        mask, ndimage.distance_transform_edt(mask) - 0.5, 0.5 - ndimage.distance_transform_edt(~mask)
    )
    depth = ndimage.gaussian_filter(depth, 0.7, mode="nearest") * step
    normals = np.stack(np.gradient(depth), -1)
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-12)
    places = (np.moveaxis(np.indices(depth.shape), 0, -1) - (side - 1) / 2) * step
    table = np.zeros((*depth.shape, 4))
    table[..., 0], table[..., -ndim:] = depth - (normals * places).sum(-1), normals
    return table.reshape(-1, side, side, 4), extent


def make_form(shape: Shape | None, radii: tuple[float, float], to_index: Array) -> Form:
    """`to_index` turns true lengths into pixels, and is lower triangular."""
    spread = max(np.log(radii[1] / radii[0]) / 2, _LEAST_RANGE) / _RANGE_END
    return Form(
        len(to_index),
        *depth_table(shape),
        float(np.sqrt(radii[0] * radii[1])),
        float(spread),
        float(_RANGE_END + np.log(BEYOND) / spread),
        BALL_STRETCH if shape is None else TEMPLATE_STRETCH,
        cast(Matrix, tuple(in_3d(to_index).ravel().tolist())),
    )


def free_marks(form: Form) -> Array:
    """The columns of the marks that matter: a plane has fewer, and a ball needs no turning."""
    stretches, turns = (2, 2) if form.ndim == 2 else (5, 4)
    return np.array(
        [SIZE, *range(STRETCH, STRETCH + stretches), *range(TURN, TURN + turns * bool(form.table.size))]
    )


def footprint(
    table: Array, extent: float, centre: Array, matrix: Array, shape: tuple[int, ...]
) -> tuple[tuple[slice, ...], Array]:
    """A window of an image of `shape`, and how deep its pixels lie in an object posed in indices."""
    ndim, row = len(shape), np.zeros((1, COLUMNS))
    row[0, 3 - ndim : 3], matrix = centre, in_3d(matrix)
    row[0, INVERSE : INVERSE + 9] = np.linalg.inv(matrix).ravel()
    width = extent * np.linalg.norm(matrix, axis=0) + 1
    row[0, LOW : LOW + 3], row[0, HIGH : HIGH + 3] = row[0, :3] - width, row[0, :3] + width
    box = shared_box(row, 0, 0, cast(tuple[int, int, int], (1, *shape)[-3:]))
    window = tuple(slice(box[axis], max(box[axis], box[axis + 3])) for axis in range(3 - ndim, 3))
    depth = np.empty([part.stop - part.start for part in window])
    depths(table, extent, row, 0, box, depth.reshape(-1))
    return window, depth

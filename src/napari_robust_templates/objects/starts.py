"""From a rough mask to where its fit starts.

Most masks are stars: an ellipse whose radius swells and shrinks with direction. All stars of a size share one
lattice, which makes a thousand of them cheap. Any other mask gets a template of its own.
"""

import math
from functools import lru_cache

import numpy as np

from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.rays import sample_rays
from ..shapes.lattice import Lattice
from ..shapes.mesh import ball_radius, diffuse, lift
from ..shapes.template import Pose, Template, traced_template
from .blobs import Blob

LEAST_RADIUS = 1.5  # pixels
_MOST_ELONGATION = 5.0
_RAY = np.arange(0.02, 2.2, 0.04)  # radii
_KEPT_WAVES = 5  # round a star; finer detail of a rough mask is its noise
_BEYOND_BORDER = 0.25  # radii that a mask is taken to go on for, where the image cuts it
_LEAST_STAR_SHARE = 0.88


def ellipse_of(blob: Blob, grid: Grid) -> Pose:
    """With the mask's centre, size and second moments."""
    index, ndim, to_true = np.array(blob.mask.nonzero(), float), grid.ndim, grid.basis @ grid.metric
    count = index.shape[1]
    centre = index.sum(1) / count
    offsets = index - centre[:, None]
    spread = offsets @ offsets.T / count + np.eye(ndim) / 12
    variances, axes = np.linalg.eigh(to_true.T @ spread @ to_true)
    radii = np.sqrt(np.maximum(variances, variances[-1] / _MOST_ELONGATION**2))
    radii *= ball_radius(count * abs(np.linalg.det(to_true)) / radii.prod(), ndim)
    matrix = (axes * np.maximum(radii, LEAST_RADIUS * grid.spacing.min())) @ axes.T
    return Pose(grid.to_world(centre + blob.corner), matrix @ grid.inverse_metric)


def true_radius(pose: Pose, grid: Grid) -> float:
    return float(abs(np.linalg.det(pose.matrix @ grid.metric)) ** (1 / grid.ndim))


def enlarged(pose: Pose, grid: Grid, factor: float, margin: float) -> Pose:
    """Each radius times `factor`, plus the true length `margin`; never under half of what it was."""
    margin = (
        max(margin, -0.5 * float(np.linalg.eigvalsh(pose.matrix @ grid.metric)[0])) if margin < 0 else margin
    )
    return Pose(pose.centre, factor * pose.matrix + margin * grid.inverse_metric)


@lru_cache(maxsize=24)
def _smoother(lattice: Lattice, waves: float) -> tuple[Array, Array]:
    modes = lattice.modes[:, lattice.eigenvalues < (1.8 * waves) ** 2]
    gains = 1 / (1 + (lattice.eigenvalues[: modes.shape[1]] / waves**2) ** 3)
    return modes * gains, np.linalg.pinv(modes)


def _is_thick(blob: Blob) -> bool:
    """Whether it has enough pixels for a shape of its own."""
    return min(blob.mask.shape[-2:]) >= 4 and np.count_nonzero(blob.mask) > 8**blob.mask.ndim


def _is_at_most_elongation(matrix: Array) -> bool:
    (a, b), (c, d) = matrix.tolist()
    ratio = 0.99 * _MOST_ELONGATION
    return bool(a * a + b * b + c * c + d * d > (ratio + 1 / ratio) * abs(a * d - b * c))


def swell_of(blob: Blob, pose: Pose, grid: Grid, lattice: Lattice, exact: bool) -> Array | None:
    """(n, 1) the mask's radius along each of a round lattice's directions; None if it is no star."""
    if grid.ndim == 2 and _is_at_most_elongation(pose.matrix @ grid.metric) and _is_thick(blob):
        return None
    steps = lift(lattice.points[:, -grid.ndim :] @ pose.matrix @ grid.inverse)
    centre, count = grid.to_index(pose.centre), len(steps)
    stride = _RAY[1] - _RAY[0]
    rim = math.ceil(stride * abs(steps).max()) + 1  # a ray that leaves the array repeats its last value
    padded = np.zeros(np.add(blob.mask.shape, 2 * rim), np.float32)
    padded[(slice(rim, -rim),) * grid.ndim] = blob.mask
    starts = lift(centre - blob.corner + rim) + _RAY[0] * steps
    pixels = padded.reshape((1, *padded.shape)[-3:])
    inside = np.fmax(sample_rays(pixels, starts, stride * steps, len(_RAY), np.arange(count), count), 0)
    # Holes, such as a threshold leaves in a dim centre, are not part of the outline.
    filled = np.maximum.accumulate(inside[:, ::-1], 1)[:, ::-1]
    radii = stride * filled.sum(1)
    smooth, project = _smoother(lattice, _KEPT_WAVES)

    def tidied(values: Array) -> Array:
        return np.asarray(
            (diffuse(values, lattice.graph, 1) if exact else smooth @ (project @ values)).clip(0.2, None)
        )

    kept, weights = tidied(radii) ** grid.ndim, _RAY ** (grid.ndim - 1)
    share = np.minimum(radii**grid.ndim, kept).sum() / np.maximum(radii**grid.ndim, kept).sum()
    solid = (inside @ weights).sum() / ((filled @ weights).sum() + 1e-12)
    if min(share + 0.1, solid) < _LEAST_STAR_SHARE and _is_thick(blob):
        return None
    ends = centre + radii[:, None] * steps[:, -grid.ndim :]
    cut = ((abs(ends + 0.5) < 0.75) | (abs(ends + 0.5 - grid.shape) < 0.75)).any(1)
    return tidied(radii + _BEYOND_BORDER * cut * blob.lies_within(grid.shape))[:, None]


def own_template(blob: Blob, grid: Grid) -> Template | None:
    """The mask's outer wall, if it is thick enough to have one."""
    from scipy.ndimage import binary_fill_holes

    try:
        return traced_template(binary_fill_holes(blob.mask), blob.corner, grid)
    except InputError:
        return None

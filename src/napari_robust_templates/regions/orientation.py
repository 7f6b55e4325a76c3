"""Local orientation, from planes fitted robustly round each pixel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.errors import Array
from ..core.running import in_parts, kernel
from ..core.storage import Stored
from ..robust.rho import TABLE_STEPS, Rho
from .psf import GaussianPsf, smoothed
from .scales import binned, some

_REWEIGHTINGS = 2
_NEAR, _FAR = 2.0, 6.0  # windows over which slopes are pooled, in widths of the planes' own
_FAINT = 0.02  # of the strong slopes' energy: below it there is no direction


@kernel
def _fit_planes(
    image: Array, seen: Array, window: Array, table: Array, noise: float, rows: Array, slopes: Array
) -> None:
    """By IRLS. An edge is no plane, so the scale of the residuals grows with the slope."""
    depth, height, width = image.shape
    sums = np.zeros(14)
    for number in rows:
        z, y = number // height, number % height
        for x in range(width):
            level = sz = sy = sx = scale = 0.0
            for turn in range(1 + _REWEIGHTINGS):
                sums[:] = 0
                worst = 0.0
                for k in range(len(window)):
                    dz, dy, dx = window[k, 0], window[k, 1], window[k, 2]
                    at_z, at_y, at_x = z + int(dz), y + int(dy), x + int(dx)
                    if not (0 <= at_z < depth and 0 <= at_y < height and 0 <= at_x < width):
                        continue
                    value, weight = image[at_z, at_y, at_x], window[k, 3] * seen[at_z, at_y, at_x]
                    if turn and weight > 0:
                        size = abs(value - level - sz * dz - sy * dy - sx * dx) / scale
                        worst = max(worst, size)
                        weight *= table[min(int(size * TABLE_STEPS), len(table) - 1), 2] + 1e-6
                    wz, wy, wx = weight * dz, weight * dy, weight * dx
                    for j, term in enumerate(
                        (weight, wz, wy, wx, wz * dz, wz * dy, wz * dx, wy * dy, wy * dx, wx * dx)
                    ):
                        sums[j] += term
                    sums[10] += weight * value
                    sums[11] += wz * value
                    sums[12] += wy * value
                    sums[13] += wx * value
                level, sz, sy, sx = _plane(sums)
                scale = np.sqrt(noise * noise + 0.1 * (sz * sz + sy * sy + sx * sx))
                if turn and worst < 3:
                    break
            slopes[0, z, y, x], slopes[1, z, y, x], slopes[2, z, y, x] = sz, sy, sx


@kernel
def _plane(sums: Array) -> tuple[float, float, float, float]:
    """The level and the three slopes, from the normal equations."""
    total = sums[0] + 1e-30
    z, y, x, mean = sums[1] / total, sums[2] / total, sums[3] / total, sums[10] / total
    a, b, c = sums[4] / total - z * z + 1e-3, sums[5] / total - z * y, sums[6] / total - z * x
    d, e, f = sums[7] / total - y * y + 1e-3, sums[8] / total - y * x, sums[9] / total - x * x + 1e-3
    u, v, w = sums[11] / total - z * mean, sums[12] / total - y * mean, sums[13] / total - x * mean
    aa, ab, ac = d * f - e * e, c * e - b * f, b * e - c * d
    bb, bc, cc, det = a * f - c * c, b * c - a * e, a * d - b * b, a * aa + b * ab + c * ac
    sz, sy = (aa * u + ab * v + ac * w) / det, (ab * u + bb * v + bc * w) / det
    sx = (ac * u + bc * v + cc * w) / det
    return mean - sz * z - sy * y - sx * x, sz, sy, sx


@dataclass(frozen=True, eq=False)
class Tensors(Stored):
    """The pooled squares of the slopes, on every `stride`th pixel. Each has a trace of 1."""

    values: Array  # (ndim, ndim, z, y, x), along the array's axes in true lengths
    trust: Array  # from 0 to 1: whether one orientation holds over a long way
    stride: Array

    def on(self, coarse: Array, box: tuple[slice, ...]) -> Array:
        """Values on this grid, (..., z, y, x), at each pixel of a box."""
        for axis, (part, stride) in enumerate(zip(box, self.stride.tolist(), strict=True), -3):
            coarse = coarse.take(np.arange(part.start, part.stop) // stride, axis)
        return coarse

    @cached_property
    def matrices(self) -> Array:
        return np.moveaxis(self.values, (0, 1), (-2, -1))

    @property
    def coherence(self) -> Array:
        return coherence_of(self.values)


def coherence_of(tensors: Array) -> Array:
    """0 with no direction; 1 on a straight edge or a sheet, and on a tube in a volume."""
    ndim = len(tensors)
    excess = np.maximum((tensors**2).sum((0, 1)) - 1 / ndim, 0)
    return np.asarray(np.sqrt(np.minimum(excess * ndim * (ndim - 1), 1)))


def stride_for(widths: Array) -> Array:
    return np.maximum(np.rint(widths / 1.1), 1).astype(np.int64)


def robust_slopes(image: Array, seen: Array, widths: Array, noise: float, rho: Rho) -> Array:
    """(3, z, y, x) for each pixel, on every `stride_for(widths)`th. `noise` is that of one pixel."""
    stride = stride_for(widths)
    counts = binned(seen.astype(np.float32), stride)
    means = binned(np.where(seen, image, np.float32(0)), stride) / np.maximum(counts, np.float32(1))
    heights = GaussianPsf.of(widths / stride).image
    offsets = np.argwhere(heights > 0.05 * heights.max())
    window = np.column_stack([offsets - np.array(heights.shape) // 2, heights[tuple(offsets.T)]])
    slopes, rows = np.zeros((3, *means.shape), np.float32), np.arange(means.shape[0] * means.shape[1])
    arguments = means, counts, window, rho.table().rows, noise / float(stride.prod()) ** 0.5
    in_parts(lambda part: _fit_planes(*arguments, rows[part], slopes), len(rows))
    for axis in np.flatnonzero(np.greater(means.shape, 4)).tolist():
        np.moveaxis(slopes, 1 + axis, 0)[[0, -1]] = 0  # a one-sided fit is far noisier across the border
    return np.asarray(slopes / stride.astype(np.float32)[:, None, None, None])


def clean_slopes(image: Array, widths: Array) -> Array:
    """As `robust_slopes`, for an image that has no noise."""
    stride = stride_for(widths)
    image = smoothed(image, widths / 2)
    slopes = np.zeros((3, *binned(image, stride).shape), np.float32)
    for axis in np.flatnonzero(np.greater(image.shape, 1)).tolist():
        slopes[axis] = binned(np.gradient(image, axis=axis), stride)
    return slopes


def pooled(slopes: Array, widths: Array, steps: Array, ndim: int) -> Tensors:
    """Over a wide window where that is coherent, as along fibres; elsewhere a narrow one keeps corners
    apart.
    """
    stride = stride_for(widths)
    slopes = (slopes / steps.astype(np.float32)[:, None, None, None])[-ndim:]
    near, far = (_tensors(slopes, reach * widths / stride) for reach in (_NEAR, _FAR))
    far -= near
    trust = ((coherence_of(far + near) - np.float32(0.45)) / np.float32(0.35)).clip(0, 1)
    return Tensors(near + trust * far, trust, stride)


def _tensors(slopes: Array, widths: Array) -> Array:
    ndim, window = len(slopes), GaussianPsf.of(widths)
    tensors = np.empty((ndim, *slopes.shape), np.float32)
    for i, j in zip(*np.triu_indices(ndim), strict=True):
        tensors[i, j] = tensors[j, i] = window.blur(slopes[i] * slopes[j])
    energy = np.trace(tensors)
    floor = np.float32(_FAINT * np.quantile(some(energy), 0.9) + 1e-6 * energy.max() + 1e-30)
    for axis in range(ndim):
        tensors[axis, axis] += floor / ndim
    tensors /= energy + floor
    return tensors

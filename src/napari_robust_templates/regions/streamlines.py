"""Pool faint evidence along fibres.

On a grid, a very narrow Wulff ellipse leaks its cost into the cheap direction, and so cannot average over a
long stretch of an oblique fibre. A mean along the orientation's streamlines can.
"""

import math

import numpy as np

from ..core.errors import Array
from ..core.running import in_parts, kernel
from .orientation import Tensors
from .psf import GaussianPsf
from .scales import binned, enlarged

_SAMPLES, _REACH = 14, 2.2  # each way; standard deviations
_HONEST, _SMEARED = 2.0, 4.0  # noise variances by which a mean may differ from the pixels


@kernel
def _means(
    data: Array, weights: Array, ways: Array, stride: Array, shares: Array, rows: Array, out: Array
) -> None:
    """`ways` is (z, y, x, 3): one step along the streamline, in pixels, for each block of `stride`."""
    depth, height, width = data.shape
    heights = np.exp(-0.5 * (np.arange(_SAMPLES + 1) * _REACH / _SAMPLES) ** 2)
    per_z, per_y, per_x = 1 / stride[0], 1 / stride[1], 1 / stride[2]
    for number in rows:
        z0, y0 = number // height, number % height
        for x0 in range(width):
            if not shares[z0 // stride[0], y0 // stride[1], x0 // stride[2]] > 0:
                continue
            total, mass = data[z0, y0, x0] * weights[z0, y0, x0] + 0.0, weights[z0, y0, x0] + 1e-30
            for sign in (-1.0, 1.0):
                z, y, x = z0 + 0.5, y0 + 0.5, x0 + 0.5
                first = ways[z0 // stride[0], y0 // stride[1], x0 // stride[2]]
                dz, dy, dx = sign * first[0], sign * first[1], sign * first[2]
                for k in range(1, _SAMPLES + 1):
                    if not (0 <= z + dz / 2 < depth and 0 <= y + dy / 2 < height and 0 <= x + dx / 2 < width):
                        break
                    a, b, c = int((z + dz / 2) * per_z), int((y + dy / 2) * per_y), int((x + dx / 2) * per_x)
                    a, b, c = min(a, ways.shape[0] - 1), min(b, ways.shape[1] - 1), min(c, ways.shape[2] - 1)
                    wz, wy, wx = ways[a, b, c, 0], ways[a, b, c, 1], ways[a, b, c, 2]
                    onward = math.copysign(1.0, wz * dz + wy * dy + wx * dx)
                    dz, dy, dx = onward * wz, onward * wy, onward * wx
                    z, y, x = z + dz, y + dy, x + dx
                    if not (0 <= z < depth and 0 <= y < height and 0 <= x < width):
                        break
                    weight = heights[k] * weights[int(z), int(y), int(x)]
                    total, mass = total + weight * data[int(z), int(y), int(x)], mass + weight
            out[z0, y0, x0] = total / mass


def pooled_along(
    data: Array, weights: Array, tensors: Tensors, length: float, widths: Array, steps: Array
) -> Array:
    """Mix means over `length` into the data, in place. Returns their share, on the tensors' grid.

    It is none where there is no orientation, or where the mean departs from the pixels, as at a fibre's end.
    """
    stride, shares = tensors.stride, tensors.trust
    ways = np.zeros((*tensors.trust.shape, 3), np.float32)
    ways[..., -len(tensors.values) :] = np.linalg.eigh(tensors.matrices)[1][..., 0]
    ways *= length * _REACH / _SAMPLES / steps
    means, rows = data.copy(), np.arange(data.shape[0] * data.shape[1])
    in_parts(lambda part: _means(data, weights, ways, stride, shares, rows[part], means), len(rows))
    means -= data
    window = GaussianPsf.of(widths / stride)
    departures = binned(means * np.sqrt(weights), stride) / np.float32(stride.prod()) ** 0.5
    misfit = window.seen(window.blur(departures) ** 2) / np.float32((window.image**2).sum())
    shares = shares * ((_SMEARED - misfit) / np.float32(_SMEARED - _HONEST)).clip(0, 1)
    means *= enlarged(shares, stride, data.shape)
    data += means
    return shares

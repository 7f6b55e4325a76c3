"""Read an image along rays."""

import math

import numpy as np

from .errors import Array
from .running import kernel


@kernel
def sample_rays(
    pixels: Array, starts: Array, strides: Array, length: int, groups: Array, count: int
) -> Array:
    """(count, length) means, over each group of rays, of `pixels` at start + k · stride.

    `pixels` is (z, y, x) and is interpolated linearly. Missing pixels take no part. A sample with
    nothing to go on repeats the nearest one on its ray, so that a gap or the border makes no edge;
    a group with no data at all is NaN.
    """
    depth, height, width = pixels.shape
    sums, mass = np.zeros((count, length)), np.zeros((count, length))
    for ray in range(len(starts)):
        group = groups[ray]
        for k in range(length):
            z = starts[ray, 0] + k * strides[ray, 0]
            y = starts[ray, 1] + k * strides[ray, 1]
            x = starts[ray, 2] + k * strides[ray, 2]
            if not (0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1):
                continue
            top, row, column = int(z), min(int(y), height - 2), min(int(x), width - 2)
            down, right = y - row, x - column
            for plane in range(top, top + 1 + (z > top)):
                share = 1 - abs(z - plane)
                a, b = pixels[plane, row, column], pixels[plane, row, column + 1]
                c, d = pixels[plane, row + 1, column], pixels[plane, row + 1, column + 1]
                upper, lower = a + right * (b - a), c + right * (d - c)
                value = upper + down * (lower - upper)
                if math.isnan(value):
                    value = pixels[plane, row + (down > 0.5), column + (right > 0.5)]
                if not math.isnan(value):
                    sums[group, k] += share * value
                    mass[group, k] += share
    for group in range(count):
        latest = np.nan
        for k in range(length):
            if mass[group, k] > 0:
                latest = sums[group, k] / mass[group, k]
            sums[group, k] = latest
        for k in range(length - 2, -1, -1):
            if math.isnan(sums[group, k]):
                sums[group, k] = sums[group, k + 1]
    return sums

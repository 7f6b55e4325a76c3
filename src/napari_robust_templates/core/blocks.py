"""Read an image on evenly spaced blocks of points, many times quicker than SciPy does."""

from .errors import Array
from .running import kernel


@kernel
def sample_blocks(pixels: Array, corners: Array, strides: Array, out: Array) -> None:
    """out[s, i, j, k] = pixels at corners[s] + (i, j, k) @ strides[s]. The border's pixels go on for ever."""
    depth, height, width = pixels.shape
    for s in range(len(corners)):
        for i in range(out.shape[1]):
            for j in range(out.shape[2]):
                z0 = corners[s, 0] + i * strides[s, 0, 0] + j * strides[s, 1, 0]
                y0 = corners[s, 1] + i * strides[s, 0, 1] + j * strides[s, 1, 1]
                x0 = corners[s, 2] + i * strides[s, 0, 2] + j * strides[s, 1, 2]
                for k in range(out.shape[3]):
                    z, y, x = z0 + k * strides[s, 2, 0], y0 + k * strides[s, 2, 1], x0 + k * strides[s, 2, 2]
                    z = min(z, depth - 1.0) if z > 0 else 0.0
                    y = min(y, height - 1.0) if y > 0 else 0.0
                    x = min(x, width - 1.0) if x > 0 else 0.0
                    top, row, column = int(z), min(int(y), height - 2), min(int(x), width - 2)
                    down, right, value = y - row, x - column, 0.0
                    for plane in range(top, top + 1 + (z > top)):
                        a, b = pixels[plane, row, column], pixels[plane, row, column + 1]
                        c, d = pixels[plane, row + 1, column], pixels[plane, row + 1, column + 1]
                        upper, lower = a + right * (b - a), c + right * (d - c)
                        value += (1 - abs(z - plane)) * (upper + down * (lower - upper))
                    out[s, i, j, k] = value

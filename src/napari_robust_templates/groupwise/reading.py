"""Read a member through a warp, at one level of detail."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.pixels import smoothed_and_thinned
from ..core.running import kernel
from ..robust.rho import TABLE_STEPS
from .lattice import Sampling
from .members import Frame, Member

_MOST_GAIN = 5.0
_BLUR = 0.35  # of the sampling's steps
_RANGE = (-0.5, 1.5)  # beyond which a pixel is hot or dead, and is clipped


class Reduced(NamedTuple):
    """A smoothed and thinned copy. A point u of the frame lies at the index matrix @ u + offset."""

    pixels: Array
    matrix: Array  # 3 × 3
    offset: Array


def reduced(pixels: Array, matrix: Array, offset: Array, sampling: Sampling) -> Reduced:
    spans = np.sqrt((matrix**2) @ (sampling.steps**2 * np.greater(sampling.shape, 1))) * np.greater(
        pixels.shape, 1
    )
    strides = np.maximum((spans / 1.5).astype(int), 1)
    firsts = (np.array(pixels.shape) - 1) % strides // 2
    widths = np.maximum(_BLUR * spans, 0.3) * (spans > 0)
    picks = [slice(first, None, stride) for first, stride in zip(firsts, strides, strict=True)]
    image = smoothed_and_thinned(pixels.clip(*_RANGE), widths, picks, 0.5, mode="nearest", truncate=3)
    return Reduced(
        np.ascontiguousarray(image, np.float32), matrix / strides[:, None], (offset - firsts) / strides
    )


def placed(member: Member, frame: Frame) -> tuple[Array, Array]:
    """The matrix and the offset that put the frame's middle on the member's."""
    ndim, matrix = member.grid.ndim, np.zeros((3, 3))
    matrix[-ndim:, -ndim:] = frame.scale_to(member) * member.grid.inverse.T
    return matrix, (np.array(member.pixels.shape) - 1) / 2


@kernel
def _read(
    pixels: Array, matrix: Array, offset: Array, steps: Array, field: Array, values: Array, slopes: Array
) -> None:
    ndim, depth, height, width = field.shape
    deep, high, wide = pixels.shape
    flat, lost = pixels.ravel(), np.float32(np.nan)
    (a, b, c), (d, e, f), (g, h, i) = matrix.astype(np.float32)
    to_z, to_y, to_x = offset.astype(np.float32)
    plane, row = np.uint64(high * wide * (deep > 1)), np.uint64(wide * (high > 1))
    one, zero, half = np.uint64(1), np.float32(0), np.float32(0.5)
    for z0 in range(depth):
        for y0 in range(height):
            moves_z, moves_y, moves_x = (
                field[0, z0, y0],
                field[max(ndim - 2, 0), z0, y0],
                field[ndim - 1, z0, y0],
            )
            for x0 in range(width):
                u = np.float32((z0 - (depth - 1) / 2) * steps[0]) + moves_z[x0]
                v = np.float32((y0 - (height - 1) / 2) * steps[1]) + moves_y[x0]
                w = np.float32((x0 - (width - 1) / 2) * steps[2]) + moves_x[x0]
                z, y = a * u + b * v + c * w + to_z, d * u + e * v + f * w + to_y
                x = g * u + h * v + i * w + to_x
                if not (-1 < z < deep and -1 < y < high and -1 < x < wide):
                    values[z0, y0, x0] = lost
                    for axis in range(len(slopes)):
                        slopes[axis, z0, y0, x0] = 0
                    continue
                p, q, r = min(int(z), max(deep - 2, 0)), min(int(y), max(high - 2, 0)), min(int(x), wide - 2)
                # Just beyond the border the last pixel holds, and has no slope.
                tz, ty, tx = z - np.float32(p), y - np.float32(q), x - np.float32(r)
                inside_z, inside_y = np.float32(abs(tz - half) <= half), np.float32(abs(ty - half) <= half)
                inside_x = np.float32(abs(tx - half) <= half)
                tz, ty, tx = (
                    min(max(tz, zero), half + half),
                    min(max(ty, zero), half + half),
                    min(max(tx, zero), half + half),
                )
                at = np.uint64((p * high + q) * wide + r)
                value, dy, dx = _bilinear(
                    flat[at], flat[at + one], flat[at + row], flat[at + row + one], ty, tx
                )
                dz = zero
                if deep > 1:
                    at += plane
                    far, far_dy, far_dx = _bilinear(
                        flat[at], flat[at + one], flat[at + row], flat[at + row + one], ty, tx
                    )
                    dz = far - value
                    value, dy, dx = value + tz * dz, dy + tz * (far_dy - dy), dx + tz * (far_dx - dx)
                values[z0, y0, x0] = value
                if len(slopes):
                    dz, dy, dx = (
                        (zero, zero, zero)
                        if math.isnan(value)
                        else (dz * inside_z, dy * inside_y, dx * inside_x)
                    )
                    # An axis that the frame lacks is overwritten by the next.
                    slopes[0, z0, y0, x0] = a * dz + d * dy + g * dx
                    slopes[max(ndim - 2, 0), z0, y0, x0] = b * dz + e * dy + h * dx
                    slopes[ndim - 1, z0, y0, x0] = c * dz + f * dy + i * dx


@kernel
def _bilinear(a: Any, b: Any, c: Any, d: Any, down: Any, right: Any) -> tuple[Any, Any, Any]:
    """In single precision: the value, and its slopes down and to the right."""
    upper, lower = a + right * (b - a), c + right * (d - c)
    return upper + down * (lower - upper), lower - upper, b - a + down * (d - c - b + a)


def read(image: Reduced, sampling: Sampling, field: Array, with_slopes: bool = True) -> tuple[Array, Array]:
    """Its values at the displaced samples, NaN where it has none; and their derivatives by the
    displacement.
    """
    values = np.empty(sampling.shape, np.float32)
    slopes = np.empty((len(field) * with_slopes, *sampling.shape), np.float32)
    _read(*image, sampling.steps, np.ascontiguousarray(field, np.float32), values, slopes)
    return values, slopes


@kernel
def level(values: Array, target: Array, trust: Array) -> tuple[float, float]:
    """Give the values, in place, the target's mean and spread where both are trusted, and its values in gaps.

    Returns the gain and the offset.
    """
    mass = own = theirs = own_squares = their_squares = 0.0
    for k in range(len(values)):
        if not math.isnan(values[k]):
            a, b, weight = values[k], target[k], trust[k]
            mass, own, theirs = mass + weight, own + weight * a, theirs + weight * b
            own_squares, their_squares = own_squares + weight * a * a, their_squares + weight * b * b
    mass += 1e-12
    ratio = (their_squares - theirs * theirs / mass + 1e-9) / (own_squares - own * own / mass + 1e-9)
    gain = min(max(math.sqrt(max(ratio, 0.0)), 1 / _MOST_GAIN), _MOST_GAIN)
    offset = (theirs - gain * own) / mass
    for k in range(len(values)):
        values[k] = target[k] if math.isnan(values[k]) else gain * values[k] + offset
    return gain, offset


@kernel
def forces(
    gradient: Array, curvature: Array, gain: float, table: Array, slopes: Array, trust: Array
) -> Array:
    """A cost's derivatives by each sample's displacement: the gradient, then the curvature's upper triangle.

    `gradient` and `curvature` are by the sample's value. `trust` is set to its weight from the `table`.
    """
    ndim, count = slopes.shape
    out, number = np.empty((ndim * (ndim + 3) // 2, count), np.float32), ndim
    last, single = np.float32(len(table) - 1), np.float32(gain)
    for k in range(count):
        row = abs(gradient[k]) * np.float32(TABLE_STEPS) / np.sqrt(curvature[k])
        trust[k] = table[np.uint32(row if row < last else last)]
    for i in range(ndim):
        pulls, first = out[i], slopes[i]
        for k in range(count):
            pulls[k] = single * trust[k] * gradient[k] * first[k]
        for j in range(i, ndim):
            curves, second, number = out[number], slopes[j], number + 1
            for k in range(count):
                curves[k] = single * single * trust[k] * curvature[k] * first[k] * second[k]
    return out

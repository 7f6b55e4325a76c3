"""Point-spread functions, in pixels. Arrays here are float32 and (z, y, x); a plane has one slice."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from ..core.errors import Array
from ..core.running import kernel
from ..core.storage import Stored

_TRUNCATE = 3.0  # standard deviations


@kernel
def _across(image: Array, taps: Array, out: Array) -> None:
    """Along the middle axis, a whole row at a time."""
    reach, length = len(taps) // 2, image.shape[1]
    for outer in range(image.shape[0]):
        for at in range(length):
            row, middle = out[outer, at], image[outer, at]
            for x in range(len(row)):
                row[x] = taps[reach] * middle[x]
            for k in range(1, reach + 1):
                if at - k < 0 and at + k >= length:
                    break
                before, after = image[outer, max(at - k, 0)], image[outer, min(at + k, length - 1)]
                first = taps[reach + k] * np.float32(at - k >= 0)
                second = taps[reach + k] * np.float32(at + k < length)
                for x in range(len(row)):
                    row[x] += first * before[x] + second * after[x]


@kernel
def _along(rows: Array, taps: Array, out: Array) -> None:
    reach, length = len(taps) // 2, rows.shape[1]
    padded = np.zeros(length + 2 * reach, np.float32)
    middle = padded[reach : reach + length]
    for number in range(len(rows)):
        row, source = out[number], rows[number]
        for x in range(length):
            middle[x] = source[x]
        for x in range(length):
            row[x] = taps[reach] * middle[x]
        for k in range(reach):
            tap, before, after = taps[k], padded[k : k + length], padded[2 * reach - k :]
            for x in range(length):
                row[x] += tap * (before[x] + after[x])


class Psf(Stored, ABC):
    """Beyond the array, the image is taken as zero."""

    @property
    @abstractmethod
    def image(self) -> Array:
        """Odd along each axis, with a sum of 1."""

    @abstractmethod
    def blur(self, image: Array, adjoint: bool = False) -> Array: ...

    @cached_property
    def widths(self) -> Array:
        """Its standard deviation along each axis."""
        offsets = np.indices(self.image.shape) - (np.array(self.image.shape) // 2)[:, None, None, None]
        return np.asarray(np.sqrt((offsets**2 * self.image).sum((1, 2, 3))))

    def seen(self, image: Array) -> Array:
        """Blurred, with the image going on beyond its border as it is just within."""
        return self.uncovered(self.blur(image))

    def uncovered(self, image: Array) -> Array:
        """Divided, in place, by the share of the blur that lies within the array."""
        image /= self.coverage(image.shape)
        return image

    def coverage(self, shape: tuple[int, ...]) -> Array:
        return self.blur(np.ones(shape, np.float32))


@dataclass(frozen=True)
class GaussianPsf(Psf):
    sigma: tuple[float, ...]

    @classmethod
    def of(cls, sigma: Array) -> GaussianPsf:
        return cls(tuple(np.asarray(sigma, float).tolist()))

    @cached_property
    def taps(self) -> list[Array]:
        taps = []
        for sigma in self.sigma:
            reach = math.ceil(_TRUNCATE * sigma - 0.5)
            heights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
            taps.append((heights / heights.sum()).astype(np.float32))
        return taps

    @cached_property
    def image(self) -> Array:
        return np.asarray(reduce(np.multiply.outer, self.taps))

    def blur(self, image: Array, adjoint: bool = False) -> Array:
        (depth, height, width), (z, y, x) = image.shape, self.taps
        image, out = np.ascontiguousarray(image, np.float32), np.empty(image.shape, np.float32)
        if len(z) > 1:
            _across(image.reshape(1, depth, -1), z, out.reshape(1, depth, -1))
            plane = np.empty((1, height, width), np.float32)
            for own in out:  # in place, to spare a copy of the volume
                _across(own[None], y, plane)
                own[:] = plane[0]
        else:
            _across(image, y, out)
        _along(out.reshape(-1, width), x, out.reshape(-1, width))
        return out

    def _lines(self, shape: tuple[int, ...]) -> list[Array]:
        pairs = zip(self.taps, shape, strict=True)
        return [np.convolve(np.ones(size, np.float32), taps)[len(taps) // 2 :][:size] for taps, size in pairs]

    def coverage(self, shape: tuple[int, ...]) -> Array:
        return np.asarray(reduce(np.multiply.outer, self._lines(shape)))

    def uncovered(self, image: Array) -> Array:
        z, y, x = self._lines(image.shape)
        for plane, share in zip(image, z, strict=True):
            plane /= share * y[:, None]
            plane /= x
        return image


@dataclass(frozen=True, eq=False)
class MeasuredPsf(Psf):
    pixels: Array

    @property
    def image(self) -> Array:
        return self.pixels

    def blur(self, image: Array, adjoint: bool = False) -> Array:
        from scipy.signal import fftconvolve

        taps = np.flip(self.pixels) if adjoint else self.pixels
        return np.ascontiguousarray(fftconvolve(image.astype(np.float32), taps, "same"))


def smoothed(image: Array, widths: Array, weights: Array | None = None) -> Array:
    """A Gaussian mean of the pixels that are there, or of those that have weight."""
    window = GaussianPsf.of(widths)
    if weights is None or (weights.dtype == bool and weights.all()):
        return window.seen(image)
    means, mass = window.blur(image * weights), window.blur(weights)
    means /= np.maximum(mass, np.float32(1e-20), out=mass)
    return means

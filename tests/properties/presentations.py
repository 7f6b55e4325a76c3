"""Ways to write down the same data, and to take an answer back to the plain way."""

from dataclasses import dataclass

import dask.array as da
import numpy as np
import zarr

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: np.repeat(array, 2, -1)[..., ::2],
}
CONTAINERS = {
    "array": lambda array: array,
    "dask": lambda array: da.from_array(array, chunks=20),
    "zarr": lambda array: zarr.create_array({}, data=array),
}


@dataclass(frozen=True)
class Change:
    dtype: str = "float64"  # of images and points, whose values are whole numbers from 0 to 255
    mask_dtype: str = "uint8"
    layout: str = "C"
    read_only: bool = False
    container: str = "array"  # of images and masks
    gain: float = 1.0
    offset: float = 0.0  # before the gain
    unit: float = 1.0  # new lengths in one old one
    origin: float = 0.0  # of points that lie on no image, before the unit
    flips: tuple[int, ...] = ()  # spatial axes, counted from the last
    permuted: bool = False

    @property
    def turns(self):
        return bool(self.flips) or self.permuted


class View:
    """One scene's arrays under a change. `given` holds each, beside a copy."""

    def __init__(self, change, shape, spacing=1.0, free=False):
        """`free` points lie on no image, so their origin may move."""
        self.change, self.ndim, self.given = change, len(shape), []
        self.unit, self.gain = change.unit, change.gain
        steps, signs = spacing * np.ones(self.ndim), np.ones(self.ndim)
        signs[list(change.flips)] = -1
        self.order = np.roll(np.arange(self.ndim), int(change.permuted))
        self.turn = np.diag(signs)[:, self.order]
        self.shift = ((signs < 0) * steps * (np.array(shape) - 1))[self.order] + free * change.origin
        self.spacing = self.stored(self.unit * steps[self.order])

    def stored(self, values, dtype="float64"):
        """In `dtype` if that holds the values exactly."""
        values = np.asarray(values, float)
        with np.errstate(all="ignore"):
            cast = values.astype(dtype)
        array = LAYOUTS[self.change.layout](cast if np.array_equal(cast, values, True) else values.copy())
        array.flags.writeable = not self.change.read_only
        self.given.append((array, array.copy()))
        return array

    def _axes(self, array, order):
        return array.transpose(*range(array.ndim - self.ndim), *(order + array.ndim - self.ndim))

    def _turned(self, array):
        return self._axes(np.flip(array, self.change.flips), self.order)

    def values(self, values):
        return self.stored(self.gain * (values + self.change.offset), self.change.dtype)

    def image(self, pixels):
        """Its last axes are the spatial ones."""
        return CONTAINERS[self.change.container](self.values(self._turned(pixels)))

    def mask(self, labels):
        return CONTAINERS[self.change.container](self.stored(self._turned(labels), self.change.mask_dtype))

    def points(self, points):
        return self.stored(self.unit * (np.asarray(points) @ self.turn + self.shift), self.change.dtype)

    def plain_image(self, array):
        return np.flip(self._axes(array, np.argsort(self.order)), self.change.flips)

    def plain_values(self, values):
        return values / self.gain - self.change.offset

    def plain_points(self, points):
        return (np.asarray(points) / self.unit - self.shift) @ self.turn.T

    def plain_map(self, warp, points):
        return self.plain_points(warp(self.points(points)))

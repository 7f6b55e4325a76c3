"""An image at several levels of detail, in coordinates that run over about -1 to 1."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from ..core.blocks import sample_blocks
from ..core.errors import Array, InputError
from ..core.grid import Grid
from ..core.images import ImageSource
from ..core.pixels import smoothed_and_thinned

MOST_PIXELS = 2**28
_FEWEST_PIXELS, _BLUR = 8, 0.7  # along an axis; and of a level's steps


def read_pixels(source: ImageSource, name: str) -> Array:
    """The mean of its channels, as float32, with NaN for what is missing."""
    shape = source.grid.shape
    if min(shape[-2:]) < _FEWEST_PIXELS or min(shape) < 5:
        raise InputError(
            f"{name} is too small, at {shape}. If an axis holds channels, name it with channel_axis."
        )
    if np.prod(shape, dtype=float) * len(source.channels) > MOST_PIXELS:
        raise InputError(f"{name} has over {MOST_PIXELS:.3g} pixels; bin or crop it.")
    pixels = source.read(tuple(slice(0, size) for size in shape)).mean(0, dtype=float)
    return np.where(np.isfinite(pixels), pixels, np.nan)


def is_blank(pixels: Array) -> bool:
    return not np.fmax.reduce(pixels, None) > np.fmin.reduce(pixels, None)


@dataclass(frozen=True, eq=False)
class Level:
    """Images on it are float32, and all but `values` are flat."""

    values: Array
    to_index: Array  # homogeneous, from the unit coordinates
    stride: int  # the most pixels from one sample to the next

    @cached_property
    def _from_index(self) -> Array:
        return np.linalg.inv(self.to_index)

    @cached_property
    def places(self) -> Array:
        """(ndim + 1, samples), homogeneous."""
        index = np.ones((self.values.ndim + 1, self.values.size), np.float32)
        index[:-1] = np.indices(self.values.shape, np.float32).reshape(self.values.ndim, -1)
        return np.asarray(self._from_index.astype(np.float32) @ index)

    @cached_property
    def lights(self) -> Array:
        return polynomials(self.places)

    @cached_property
    def own_slopes(self) -> Array:
        return self.slopes(self.values)

    @cached_property
    def busy(self) -> Array:
        """Where there is enough slope to show a misfit."""
        sizes = np.fmax(np.sqrt((self.own_slopes**2).sum(0)), 0)
        return np.asarray(sizes >= 0.5 * sizes.mean())

    @cached_property
    def _framed(self) -> Array:
        """(z, y, x), within a border of NaN."""
        framed = np.pad(self.values, 1, constant_values=np.nan)
        return framed.reshape((1, *framed.shape)[-3:])

    def carried(self, source: Level, pull: Array) -> Array:
        """`source` on this level's grid, or NaN. `pull` goes from these unit coordinates to its own."""
        lifted, out = np.zeros((4, 4)), np.empty((1, *(1, *self.values.shape)[-3:]), np.float32)
        lifted[-len(pull) :, -len(pull) :] = source.to_index @ pull @ self._from_index
        lifted[-len(pull) : -1, -1] += 1
        sample_blocks(source._framed, lifted[None, :3, 3].copy(), lifted[:3, :3].T[None].copy(), out)
        return out.ravel()

    def slopes(self, values: Array) -> Array:
        """(ndim, samples) of an image on this level's grid, by the unit coordinates."""
        by_index = np.reshape(np.gradient(values.reshape(self.values.shape)), (self.values.ndim, -1))
        return np.asarray(self.to_index[:-1, :-1].T.astype(np.float32) @ by_index)


def polynomials(places: Array) -> Array:
    """Up to the second degree, of homogeneous places. The last is 1."""
    return np.array([a * b for a, b in combinations_with_replacement(places, 2)])


class Pyramid:
    def __init__(self, pixels: Array, grid: Grid, length: float) -> None:
        """One unit of its coordinates is `length` in the image's world."""
        some = pixels.ravel()[:: pixels.size // 2**14 | 1]
        self.zero = float(np.nanmedian(some if np.isfinite(some).any() else pixels))
        self.unit = float(np.nanstd(pixels))
        self._pixels, self.grid, self._levels = (
            ((pixels - self.zero) / self.unit).astype(np.float32),
            grid,
            dict[float, Level](),
        )
        self.to_world = np.diag([*[length] * grid.ndim, 1.0])
        self.to_world[:-1, -1] = grid.to_world((np.array(grid.shape) - 1) / 2)
        self._steps = np.linalg.norm(grid.basis, axis=1) / length

    def level(self, step: float) -> Level:
        """With samples about `step` apart, or on every pixel."""
        if step not in self._levels:
            strides = np.clip(
                np.rint(step / self._steps), 1, np.maximum(np.array(self.grid.shape) // 6, 1)
            ).astype(int)
            picks = [slice(None, None, stride) for stride in strides]
            values = smoothed_and_thinned(self._pixels, _BLUR * strides, picks, 0.7)
            from_index = np.eye(self.grid.ndim + 1)
            from_index[:-1] = np.column_stack([self.grid.basis.T * strides, self.grid.origin])
            self._levels[step] = Level(
                np.ascontiguousarray(values), np.linalg.inv(from_index) @ self.to_world, int(strides.max())
            )
        return self._levels[step]

    def schedule(self, coarsest: int, finest: int) -> list[float]:
        """Steps that halve, from about `coarsest` samples to all pixels or `finest` samples."""
        volume, ndim = float(np.prod(self._steps * self.grid.shape)), self.grid.ndim
        steps = [float(self._steps.min())]
        while np.prod(np.ceil(self.grid.shape / np.maximum(np.rint(steps[0] / self._steps), 1))) > finest:
            steps[0] += self._steps.min()
        while volume / (2 * steps[0]) ** ndim > coarsest:
            steps.insert(0, 2 * steps[0])
        return steps

"""Kervrann and Heitz's evidence of motion: which pixels have changed by more than the noise allows.

Pixels change often inside a moving object and seldom outside it. The map of changes is fitted as an image
with two levels, which are those two rates; their count of changed pixels is the case of equal and opposite
log odds.
"""

from functools import cached_property, lru_cache

import numpy as np

from ..core.errors import Array, InputError
from ..robust.scale import median, robust_scale
from .blobs import Box, whole
from .inputs import Movie

# Squared differences in noise variances, averaged over a few pixels. The cap disarms a hot pixel.
_CAP, _THRESHOLD = 9.0, 4.0
_CLOSING = 5  # pixels: texture that happens to match leaves gaps this wide
_BACKGROUND_FRAMES = 15
_SMOOTHING = 0.8  # pixels


class Changes:
    """Reads a movie's channels, and then the map as one more."""

    def __init__(self, movie: Movie, reference: str) -> None:
        if len(movie.frames) < 3:
            raise InputError(f"changed_pixels needs at least 3 frames; the movie has {len(movie.frames)}.")
        self._movie, self._reference, self._map = movie, reference, lru_cache(maxsize=1)(self._changed)

    def _frame(self, number: int) -> Array:
        """Less its median, so that flicker is no change."""
        pixels = self._movie.read(number, whole(self._movie.grid.shape))[list(self._movie.steering)]
        return np.array([channel - median(channel) for channel in pixels.astype(float)], np.float32)

    @cached_property
    def _background(self) -> Array:
        """The middle of each pixel's closest third of values. A median would keep an object that lingers."""
        numbers = np.unique(np.linspace(0, len(self._movie.frames) - 1, _BACKGROUND_FRAMES).astype(int))
        frames = np.sort([self._frame(number) for number in numbers.tolist()], 0)  # NaN goes last
        span = max(len(frames) // 3, 1)
        lowest = np.nan_to_num(frames[span:] - frames[:-span], nan=np.inf).argmin(0, keepdims=True)
        return np.asarray(np.take_along_axis(frames, lowest + span // 2, 0)[0])

    def _changed(self, number: int) -> Array:
        from scipy.ndimage import gaussian_filter, grey_closing

        frame, last = self._frame(number), len(self._movie.frames) - 1
        if self._reference == "background":
            references = [self._background]
        else:  # where the object was in one neighbour, it is not in the other
            near = sorted(
                set(range(max(number - 2, 0), min(number + 2, last) + 1)) - {number},
                key=lambda k: abs(k - number),
            )
            references = [self._frame(k) for k in near[:2]]
        changed = np.ones(frame.shape[1:], bool)
        for reference in references:
            squares = [(own / (robust_scale(own) + 1e-30)).clip(-1e3, 1e3) ** 2 for own in frame - reference]
            capped = np.nan_to_num(np.max(squares, 0).clip(max=_CAP), nan=1)
            changed &= grey_closing(gaussian_filter(capped, _SMOOTHING) > _THRESHOLD, _CLOSING)
        smoothed = gaussian_filter(changed.astype(np.float32), _SMOOTHING)
        return np.where(np.isfinite(frame).all(0), smoothed, np.nan)

    def read(self, frame: int, box: Box) -> Array:
        return np.concatenate([self._movie.read(frame, box), self._map(frame)[box][None]])

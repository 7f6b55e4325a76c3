"""Read an image at a scale that suits its objects, as one channel in which they are bright."""

from collections.abc import Generator

import numpy as np
from scipy import ndimage

from ..core.errors import Array, InputError
from ..core.images import ImageSource
from ..core.pixels import known_block_means
from ..robust.scale import median
from .filters import smooth, some, white_noise

_MIDDLE_RADIUS = {2: 4.5, 3: 3.0}  # binning leaves a middling object at least this many pixels
_LEAST_RADIUS = 2.0
_VALUES_A_STEP = 2**23


def bin_factors(least: Array, ratio: float, shape: tuple[int, ...]) -> Array:
    """`least` is the least radius in pixels along each axis, and `ratio` the most over the least."""
    factors = np.minimum(least * np.sqrt(ratio) / _MIDDLE_RADIUS[len(shape)], least / _LEAST_RADIUS)
    return np.asarray(np.maximum(np.minimum(factors + 1e-6, np.array(shape) // 4), 1), np.int64)


def read_binned(source: ImageSource, factors: Array) -> Generator[float, None, Array]:
    """(channels, ...) block means, NaN where missing. Slabs are read in turn, so a lazy image stays lazy."""
    shape, slabs = source.grid.shape, []
    layer = int(np.prod(shape[1:])) * len(source.channels) * int(factors[0])
    thickness = max(_VALUES_A_STEP // layer, 1) * int(factors[0])
    for start in range(0, shape[0], thickness):
        yield start / shape[0]
        window = (slice(start, min(start + thickness, shape[0])), *(slice(0, size) for size in shape[1:]))
        pixels = source.read(window).astype(float)
        padding = [(0, 0), *((0, int(extra)) for extra in -np.array(pixels.shape[1:]) % factors)]
        pixels = np.pad(pixels, padding, constant_values=np.nan)
        slabs.append(known_block_means(pixels, factors))
    channels = np.concatenate(slabs, axis=1)
    present = np.isfinite(channels).reshape(len(channels), -1).any(1)
    if not present.any():
        raise InputError("image has no finite pixel.")
    return np.asarray(channels[present])


def blend(channels: Array, radii: Array, polarity: str) -> Generator[None, None, tuple[Array, Array]]:
    """One image with no gaps, and which of its pixels were seen. Channels count by their signal to noise."""
    total, anywhere = np.zeros(channels.shape[1:], np.float32), np.zeros(channels.shape[1:], bool)
    for channel in channels:
        seen = np.isfinite(channel)
        image = _standardised(channel, seen)
        yield
        if not seen.all():
            weights = smooth(seen.astype(np.float32), radii / 3)
            image = np.where(seen, image, smooth(image, radii / 3) / np.maximum(weights, 1e-6))
            yield
        noise = white_noise(image, seen, radii / 8)
        yield
        image = _without_spikes(image, noise)
        yield
        blobs = smooth(image, radii / 3)
        yield
        blobs = some((blobs - smooth(blobs, 2 * radii))[seen]).astype(float)
        # Objects cover less than their background does, so they make the longer tail.
        dark = np.mean((blobs - blobs.mean()) ** 3) < 0 if polarity == "auto" else polarity == "dark"
        signal = float(blobs.std())
        weight = signal / (noise**2 + signal**2) if len(channels) > 1 else 1.0
        total += np.float32(-weight if dark else weight) * image
        anywhere |= seen
        yield
    return _standardised(total, anywhere), anywhere


def _standardised(channel: Array, seen: Array) -> Array:
    """Free of gain and offset, and rounded so that their rounding errors go too. Missing pixels are 0."""
    values = some(channel[seen])
    middle = median(values)
    image = np.where(seen, channel - middle, 0)
    scale = np.quantile(abs(values - middle), 0.999, method="higher") or abs(image).max() or 1.0
    return np.asarray((np.clip(image / scale, -100, 100) * 2**14).round() / 2**14, np.float32)


def _without_spikes(image: Array, noise: float) -> Array:
    """No pixel may stand far beyond all its neighbours in its plane."""
    ring = np.ones((1,) * (image.ndim - 2) + (3, 3), bool)
    ring[..., 1, 1] = False
    low = ndimage.minimum_filter(image, footprint=ring, mode="mirror")
    high = ndimage.maximum_filter(image, footprint=ring, mode="mirror")
    return np.where((image < low - 5 * noise) | (image > high + 5 * noise), np.clip(image, low, high), image)

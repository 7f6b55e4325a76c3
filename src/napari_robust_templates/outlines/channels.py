"""Only independent evidence adds up. The colours of an RGB image often share most of their noise."""

import numpy as np

from ..core.errors import Array

_PIXELS_COMPARED = 20_000


def distinct_channels(pixels: Array) -> list[int]:
    """Of (channels, ...) pixels, the channels that do not repeat an earlier one."""
    return [
        number
        for number, channel in enumerate(pixels)
        if not any(np.allclose(channel, other, atol=1e-6, equal_nan=True) for other in pixels[:number])
    ]


def independence(pixels: Array) -> Array:
    """The share of each channel's evidence that counts: 1 for its own noise, 1/k for noise that k share."""
    if len(pixels) == 1:
        return np.ones(1)
    rows = pixels.reshape(len(pixels), -1, pixels.shape[-1])
    rows = rows[:, :: pixels[0].size // _PIXELS_COMPARED + 1]
    # The signs of second differences follow the noise, and hardly notice edges.
    signs = np.sign(np.nan_to_num(np.diff(rows, 2))).reshape(len(pixels), -1)
    agreement = signs @ signs.T + np.eye(len(pixels))
    sizes = np.sqrt(agreement.diagonal())
    correlation = np.sin(np.pi / 2 * abs(agreement) / np.outer(sizes, sizes))
    return np.asarray(1 / np.where(correlation > 0.15, correlation, 0).sum(1))

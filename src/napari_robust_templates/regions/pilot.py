"""A first look by smoothing: the scale of detail, the background, and where objects may be."""

import math
from typing import NamedTuple

import numpy as np

from ..core.errors import Array
from .background import opened
from .picture import Picture
from .psf import GaussianPsf, Psf, smoothed
from .scales import binned, enlarged, some
from .territories import nearest

_CLEAR = 15.0  # noise deviations that a smoothed image should span
_WIDEST = 3.0  # pixels of smoothing, unless the blur is wider
_FRINGE = 10.0  # blur widths that a spot's light spans
_LIGHT = 16.0  # pixels
_DETAIL = 8.0  # the objects' width, in scales


class Pilot(NamedTuple):
    smooth: Array
    opening: Array
    window: float  # the opening's
    scale: float
    noise: float  # of the smoothed image


def _detail(smooth: Array, picture: Picture) -> float:
    """The range of an image, without that of uneven light."""
    stride = np.maximum(picture.widths(_LIGHT), 1).astype(int)
    means = binned(smooth * picture.seen, stride) / np.maximum(
        binned(picture.seen.astype(np.float32), stride), 1
    )
    return float(
        np.ptp(
            np.quantile(some((smooth - enlarged(means, stride, smooth.shape))[picture.seen]), [0.2, 0.995])
        )
    )


def first_look(picture: Picture, psf: Psf, sigma: float, window: float | None) -> Pilot:
    blur = float((psf.widths * picture.steps)[1:].min())
    scale, widest = max(0.7, blur / 2), max(_WIDEST, blur)
    while True:
        smooth = smoothed(picture.pixels, picture.widths(scale), picture.seen)
        noise = sigma * float(np.linalg.norm(GaussianPsf.of(picture.widths(scale)).image))
        if scale >= widest or _detail(smooth, picture) > _CLEAR * noise:
            break
        scale = min(1.5 * scale, widest)
    if not picture.seen.all():  # a gap wider than the filter would be a pit
        numbers = np.arange(1, smooth.size + 1, dtype=np.int32).reshape(smooth.shape)
        smooth = smooth.ravel()[nearest(numbers * picture.seen)[0] - 1]
    opening, window = opened(
        smooth, picture.widths(scale), picture.steps, window, _FRINGE * math.hypot(blur, scale)
    )
    return Pilot(smooth, opening, window, max(scale, 0.8 * blur, 1.5, min(window / _DETAIL, _WIDEST)), noise)


def ground_level(heights: Array, noise: float) -> np.float32:
    """How far the background lies above the opening, which follows the noise's troughs.

    It is the median height, less what crowded objects add; and those show by a scatter beyond the noise's.
    """
    low, middle, high = np.quantile(heights, [0.25, 0.5, 0.75])
    crowding = math.sqrt(max(((high - low) / 1.349) ** 2 - noise**2, 0))
    return np.float32(np.clip(middle - 1.2 * crowding, min(noise / 2, middle), 6 * noise))


def peaks_above_half(
    heights: Array, pilot: Pilot, picture: Picture, psf: Psf, faintest: float
) -> tuple[Array, float]:
    """Where a pixel has half the height of the peak beside it; and a typical peak's height."""
    from scipy.ndimage import maximum_filter
    from skimage.filters import threshold_otsu

    reach = np.ceil(2.5 * np.hypot(picture.widths(pilot.scale), psf.widths)).astype(int)
    peaks = maximum_filter(heights, 2 * reach + 1)
    roots = np.sqrt(np.maximum(some(heights), 0))
    typical = max(float(np.median(some(peaks)[roots >= threshold_otsu(roots)])), 1e-6)
    return (heights > peaks / 2) & (heights > max(2 * pilot.noise, faintest * typical)), typical


def by_levels(heights: Array, phases: int) -> list[tuple[Array, float]]:
    """For each phase above the background: where it or a brighter one lies, and its step up."""
    from skimage.filters import threshold_multiotsu

    sample = some(heights)
    try:
        cuts = threshold_multiotsu(sample, phases, nbins=64)
    except ValueError:  # fewer distinct levels than phases
        cuts = np.linspace(sample.min(), sample.max(), phases + 1)[1:-1]
    classes = np.digitize(sample, cuts)
    levels = [0.0, *(np.median(sample[classes == k]) if k in classes else math.nan for k in range(1, phases))]
    return [
        (heights > cut, float(np.fmax(step, 1e-6))) for cut, step in zip(cuts, np.diff(levels), strict=True)
    ]

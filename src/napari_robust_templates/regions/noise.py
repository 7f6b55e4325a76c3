"""How the variance of a pixel grows with its level: models of it, and their estimates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError
from ..core.options import Choice, option
from ..core.storage import Stored
from ..robust.scale import robust_scale
from .psf import GaussianPsf, smoothed
from .scales import binned, enlarged, some

_MOST_SAMPLES = 2**18
_BINS, _FEWEST = 12, 40
_NEIGHBOURHOOD = 8.0  # scales over which texture is alike
_CLIP = 16.0  # variances: a square beyond it is structure


@dataclass(frozen=True)
class Variance(Stored):
    """gain × level + constant."""

    gain: float
    constant: float

    def __call__(self, level: Array) -> Array:
        return np.asarray(np.float32(self.gain) * level + np.float32(self.constant))

    @property
    def offset(self) -> float:
        """The level of no variance. It is the camera's offset, less its read variance over its gain."""
        return -self.constant / self.gain if self.gain else float("nan")


class Noise(Choice, ABC):
    """Base of the noise models."""

    @abstractmethod
    def variance(self, levels: Array, variances: Array, counts: Array) -> Variance:
        """From the variances measured at a few levels, each on so many pixels."""

    def check(self, least: float) -> None:
        """Refuse an image whose least value this noise cannot give."""


@dataclass(frozen=True)
class Camera(Noise):
    """Poisson-Gaussian: photon noise, amplified, plus read noise. With no gain it is Gaussian."""

    name = "camera"
    gain: float | None = option(None, "Counts for each photon. By default, estimated.", between=(1e-12, 1e12))

    def variance(self, levels: Array, variances: Array, counts: Array) -> Variance:
        fitted = np.full(len(levels), np.average(variances, weights=counts))
        gain, constant = 0.0, 0.0
        for _ in range(4):  # Fisher scoring, for variances that scatter in proportion to themselves
            weights = counts / np.maximum(fitted, 0.1 * variances + 1e-30) ** 2
            level, variance = (np.average(values, weights=weights) for values in (levels, variances))
            scatter = weights @ (levels - level) ** 2
            gain = self.gain or max(weights @ ((levels - level) * variances) / scatter if scatter else 0, 0)
            constant = variance - gain * level
            fitted = gain * levels + constant
        return Variance(float(gain), float(constant))


@dataclass(frozen=True)
class Gaussian(Noise):
    """The same variance everywhere."""

    name = "gaussian"
    sigma: float | None = option(
        None, "Its standard deviation. By default, estimated.", between=(1e-30, 1e30)
    )

    def variance(self, levels: Array, variances: Array, counts: Array) -> Variance:
        return Variance(0.0, self.sigma**2 if self.sigma else float(np.average(variances, weights=counts)))


@dataclass(frozen=True)
class Poisson(Noise):
    """The pixels are counts of photons."""

    name = "poisson"

    def variance(self, levels: Array, variances: Array, counts: Array) -> Variance:
        return Variance(1.0, 0.0)

    def check(self, least: float) -> None:
        if least < 0:
            raise InputError(
                f"noise: Poisson counts cannot be negative, but the image goes down to {least:g}. "
                "Use noise='camera' for an image whose background was subtracted."
            )


def measured_variances(image: Array) -> tuple[Array, Array, Array]:
    """(levels, variances, counts), from second differences along both axes of each plane. NaN is missing."""
    planes = image[:: max(len(image) // 8, 1)]
    stride = max(planes.size // _MOST_SAMPLES, 1)
    first, middle, last = (planes[:, k : planes.shape[1] - 2 + k : stride] for k in range(3))
    squares = (np.diff(first - 2 * middle + last, 2) / 6) ** 2
    rows = first + middle + last
    levels = (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9
    low, high = np.nanmin(image), np.nanmax(image)
    margin = 1e-6 * (high - low)
    usable = np.isfinite(squares)
    if np.mean(levels <= low + margin) < 0.5:  # else the ground is flat too, as in a drawing
        usable &= levels < high - margin  # the rest is saturated
    levels, squares = levels[usable], squares[usable]
    if len(levels) < _FEWEST:
        return np.zeros(1), np.zeros(1), np.ones(1)
    ends = np.quantile(levels[:: len(levels) // 4096 + 1], [0, 1]) + np.array([0, margin + 1e-30])
    bins = ((levels - ends[0]) * (_BINS / np.ptp(ends))).clip(0, _BINS - 1).astype(np.intp)
    counts = np.bincount(bins, minlength=_BINS)
    variances = np.full(_BINS, np.inf)
    for _ in range(4):
        clipped = np.minimum(squares, _CLIP * variances[bins])
        variances = np.bincount(bins, clipped, _BINS) / np.maximum(counts, 1)
    full = counts >= min(_FEWEST, int(counts.max()))
    return np.bincount(bins, levels, _BINS)[full] / counts[full], variances[full], counts[full]


def redundancy(standardised: Array, where: Array, widths: Array) -> float:
    """How many times more an image varies at this scale than unit white noise would; at least 1."""
    fine, coarse = GaussianPsf.of(widths), GaussianPsf.of(2 * widths)
    stride = max(standardised.size // _MOST_SAMPLES * 4, 1) | 1
    band = (fine.blur(standardised) - coarse.blur(standardised)).ravel()[::stride][where.ravel()[::stride]]
    if len(band) < _FEWEST:
        return 1.0
    middle = tuple(
        slice((b - a) // 2, (b + a) // 2) for a, b in zip(fine.image.shape, coarse.image.shape, strict=True)
    )
    response = coarse.image.copy()
    response[middle] -= fine.image
    return max(robust_scale(band) ** 2 / float((response**2).sum()), 1.0)


def roughness(standardised: Array, where: Array, widths: Array) -> Array:
    """How much an image varies at this scale round each pixel, over how much it usually does."""
    band = smoothed(standardised, widths) - smoothed(standardised, 2 * widths)
    stride = np.maximum(2 * widths, 1).astype(int)
    counts = binned(where.astype(np.float32), stride) + np.float32(1e-3)
    local = smoothed(binned(band**2 * where, stride) / counts, _NEIGHBOURHOOD * widths / stride, counts)
    return enlarged((local / (np.median(some(local)) + np.float32(1e-20))).clip(0.2, 10), stride, band.shape)

"""Simulated puncta in two channels, of which a known share coincide."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError, positive_per_axis, whole_number
from .checks import check_range, checked_shape, checked_spacing
from .drawing import Canvas, cover

_SHAPES = {2: (192, 192), 3: (24, 96, 96)}
_SIZES, _LEVELS = (0.8, 1.25), (0.75, 1.25)  # as shares of the typical radius and brightness
_APART, _SHIFT = 4.0, 0.15  # in radii: the least distance between sites, and that within a pair
_BACKGROUND = 0.25  # of a typical punctum's light
_TRIES = 200  # for each site


@dataclass(frozen=True, eq=False, repr=False)
class TwoChannelPuncta:
    image: Array  # photon counts, channels first
    masks: Array  # likewise: the pixels whose centres lie in a punctum
    colocalised: float  # the share of either channel's puncta that have a partner in the other
    psf_sigma: tuple[float, ...]  # in the units of `spacing`
    spacing: tuple[float, ...]

    def __repr__(self) -> str:
        shape = " × ".join(map(str, self.masks.shape[1:]))
        return f"<TwoChannelPuncta: {shape}, {self.colocalised:.0%} colocalised>"


def two_channel_puncta(
    ndim: int = 2,
    seed: int = 0,
    *,
    count: int = 30,
    colocalised: float = 0.4,
    snr: float = 5.0,
    psf_sigma: Sequence[float] | float = 1.2,
    radius: float = 3.0,
    shape: Sequence[int] | None = None,
    spacing: Sequence[float] | float = 1.0,
) -> TwoChannelPuncta:
    """`count` discs or balls in each channel, under Gaussian blur and photon noise.

    The share `colocalised` lie mostly in a partner, and the rest touch nothing. `snr` is a typical one's
    contrast before the blur, over the noise within it. `psf_sigma` is in the units of `spacing`, and the
    typical `radius` in the finest pixels. `shape` is 192² or 24 × 96² unless given.
    """
    from scipy.ndimage import gaussian_filter

    physical, rng = checked_spacing(spacing, ndim), np.random.default_rng(whole_number(seed, "seed", 0))
    blur, sides = positive_per_axis(psf_sigma, ndim, "psf_sigma"), checked_shape(shape, _SHAPES[ndim])
    count = whole_number(count, "count", 1)
    check_range(0, 1, colocalised=colocalised)
    check_range(0.1, 100, snr=snr)
    check_range(1, np.inf, radius=radius)
    step, pairs = physical / physical.min(), round(colocalised * count)
    canvas = Canvas(sides, step, np.subtract(sides, 1) * step / 2, rng)
    sites = _sites(2 * count - pairs, radius, canvas)
    radii = radius * rng.uniform(*_SIZES, len(sites))
    light, masks = np.full((2, *sides), _BACKGROUND), np.zeros((2, *sides), bool)
    for channel, own in enumerate((slice(0, count), slice(count - pairs, None))):
        for site, size in zip(sites[own], radii[own], strict=True):
            way = rng.standard_normal(ndim)
            distance = canvas.ball(site + channel * _SHIFT * size * way / np.linalg.norm(way), size)
            light[channel] += rng.uniform(*_LEVELS) * cover(distance)
            masks[channel] |= distance < 0
    photons = snr**2 * (1 + _BACKGROUND) * gaussian_filter(light, (0, *blur / physical))
    image = rng.poisson(photons).astype(np.uint16)
    return TwoChannelPuncta(image, masks, pairs / count, tuple(blur.tolist()), tuple(physical.tolist()))


def _sites(count: int, radius: float, canvas: Canvas) -> Array:
    """Clear of each other, and of the border where there is room."""
    margin, sites = np.minimum(2 * radius, canvas.middle), np.zeros((0, len(canvas.shape)))
    for _ in range(_TRIES * count):
        site = canvas.rng.uniform(margin, 2 * canvas.middle - margin)
        if (np.linalg.norm(sites - site, axis=1) > _APART * radius).all():
            sites = np.vstack([sites, site])
        if len(sites) == count:
            # Later sites fill the gaps between earlier ones, which would set the channels apart.
            return canvas.rng.permutation(sites)
    raise InputError("count: so many puncta do not fit. Take fewer, a smaller radius or a larger shape.")

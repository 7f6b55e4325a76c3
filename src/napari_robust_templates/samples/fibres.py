"""Simulated fibres: curved, partly crossing, blurred and noisy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, positive_per_axis, whole_number
from .checks import check_range, checked_shape, checked_spacing
from .drawing import Canvas, cover

BACKGROUND, CONTRAST = 200.0, 100.0
_SHAPES = {2: (256, 256), 3: (24, 96, 96)}
_STEP = 3.0  # between the points of a centre line, in the finest pixels
_SWAY, _WAVELENGTHS = 0.35, (90.0, 260.0)  # radians; and the finest pixels


@dataclass(frozen=True, eq=False, repr=False)
class BlurredFibres:
    image: Array  # float32
    mask: Array  # the pixels whose centres lie in a fibre
    psf_sigma: tuple[float, ...]  # in the units of `spacing`
    spacing: tuple[float, ...]

    def __repr__(self) -> str:
        return f"<BlurredFibres: {' × '.join(map(str, self.mask.shape))}>"


def blurred_fibres(
    ndim: int = 2,
    seed: int = 0,
    *,
    snr: float = 2.0,
    psf_sigma: Sequence[float] | float = 1.5,
    count: int = 7,
    radius: float = 2.5,
    shape: Sequence[int] | None = None,
    spacing: Sequence[float] | float = 1.0,
) -> BlurredFibres:
    """Equally bright fibres that run through the image, under Gaussian blur and Gaussian noise.

    `snr` is their contrast before the blur, over the noise's standard deviation. `psf_sigma` is in the units
    of `spacing`, and the typical `radius` in the finest pixels. `shape` is 256² or 24 × 96² unless given.
    """
    from scipy.ndimage import gaussian_filter

    physical, rng = checked_spacing(spacing, ndim), np.random.default_rng(whole_number(seed, "seed", 0))
    blur, sides = positive_per_axis(psf_sigma, ndim, "psf_sigma"), checked_shape(shape, _SHAPES[ndim])
    check_range(0.01, np.inf, snr=snr)
    check_range(0.5, np.inf, radius=radius)
    step = physical / physical.min()
    canvas, distance = Canvas(sides, step, np.subtract(sides, 1) * step / 2, rng), np.full(sides, np.inf)
    for _ in range(whole_number(count, "count", 0)):
        np.minimum(distance, canvas.stroke(_spine(canvas), radius * rng.uniform(0.8, 1.2)), out=distance)
    light = gaussian_filter(cover(distance), blur / physical) + rng.standard_normal(sides) / snr
    image = (BACKGROUND + CONTRAST * light).astype(np.float32)
    return BlurredFibres(image, distance < 0, tuple(blur.tolist()), tuple(physical.tolist()))


def _spine(canvas: Canvas) -> Array:
    """A swaying line through a point well within the image. In a stack, it keeps near the plane."""
    rng, reach = canvas.rng, 2 * float(np.linalg.norm(canvas.middle))
    along = np.arange(-reach, reach, _STEP)

    def sway() -> Array:
        waves = 2 * np.pi * (along[:, None] / rng.uniform(*_WAVELENGTHS, 2) + rng.random(2))
        return np.asarray(_SWAY * np.sin(waves).sum(1))

    angle, tilt = rng.uniform(0, np.pi) + sway(), 0.4 * sway() * (len(canvas.shape) == 3)
    ways = np.column_stack([np.sin(tilt), np.cos(tilt) * np.sin(angle), np.cos(tilt) * np.cos(angle)])
    points = _STEP * ways[:, -len(canvas.shape) :].cumsum(0)
    through = canvas.middle * rng.uniform(0.3, 1.7, len(canvas.shape))
    return np.asarray(points - points[len(points) // 2] + through)

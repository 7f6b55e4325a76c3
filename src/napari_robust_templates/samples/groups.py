"""Groups of images whose correspondence is known."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError, whole_number

_SHAPES = {2: (96, 112), 3: (32, 40, 40)}
# Each part's centre and radii as shares of the image's sides, along (z, y, x); and its brightness.
_PARTS = (
    ((0.5, 0.5, 0.5), (0.36, 0.35, 0.38), 0.45),
    ((0.5, 0.4, 0.36), (0.2, 0.13, 0.09), 0.95),
    ((0.5, 0.42, 0.64), (0.16, 0.1, 0.12), 0.15),
    ((0.5, 0.68, 0.52), (0.14, 0.06, 0.16), 0.75),
)
_WAVES = 24


@dataclass(frozen=True, eq=False, repr=False)
class ImageGroup:
    images: Array  # one after another
    labels: Array  # likewise
    sources: Array  # (images, *shape, ndim): the point of the common original that each pixel shows

    def __repr__(self) -> str:
        return f"<ImageGroup: {len(self.images)} of {' × '.join(map(str, self.images.shape[1:]))}>"


def _waves(points: Array, wavelength: float, rng: np.random.Generator) -> Array:
    """A smooth random function with a standard deviation of 1."""
    ways = rng.standard_normal((points.shape[-1], _WAVES)) * 2 * np.pi / wavelength / points.shape[-1] ** 0.5
    return np.asarray(sum(np.cos(points @ way + rng.uniform(0, 7)) for way in ways.T) * (2 / _WAVES) ** 0.5)


def deformed_cells(
    count: int = 12,
    ndim: int = 2,
    seed: int = 0,
    *,
    bend: float = 0.025,
    noise: float = 0.03,
    shape: tuple[int, ...] | None = None,
) -> ImageGroup:
    """One textured cell with three organelles, posed, bent and lit differently in each image.

    `bend` is the displacement's standard deviation over the image's side; `noise`, over its brightest part.
    """
    if ndim not in _SHAPES or len(size := np.array(shape or _SHAPES[ndim])) != ndim:
        raise InputError(
            f"ndim must be 2 or 3, and shape must have that many sides; got {ndim!r} and {shape!r}."
        )
    rng, side = np.random.default_rng(whole_number(seed, "seed", 0)), float(size.mean())
    pixels, made = np.moveaxis(np.indices(tuple(size), np.float32), 0, -1), []
    for _ in range(whole_number(count, "count", 1)):
        source = pixels + (pixels - size / 2) @ rng.normal(0, 0.04, (ndim, ndim)) + rng.normal(0, 0.02 * size)
        source += bend * side * np.stack([_waves(pixels, 1.2 * side, rng) for _ in range(ndim)], -1)
        image, labels = np.zeros(size), np.zeros(size, np.uint8)
        for label, (centre, radii, brightness) in enumerate(_PARTS, 1):
            radii_here = np.array(radii[-ndim:]) * size
            depth = (
                1 - np.linalg.norm((source - size * centre[-ndim:]) / radii_here, axis=-1)
            ) * radii_here.min()
            cover = (1 + np.tanh(depth)) / 2
            grain = 0.07 * _waves(source, side / 7, np.random.default_rng([seed, label]))
            image += cover * (brightness * rng.normal(1, 0.06) + grain - image)
            labels[depth > 0] = label
        made.append((rng.uniform(600, 1400) * rng.normal(image + 0.1, noise), labels, source))
    images, labels, sources = map(np.array, zip(*made, strict=True))
    return ImageGroup(images.astype(np.float32), labels, sources.astype(np.float32))


def bumps(count: int = 20, length: int = 200, seed: int = 0) -> ImageGroup:
    """In one dimension, of random place, width, height, lean and roundness. A source runs from -1 to 1."""
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    limits = (0.4, 0.12, 0.5, -0.3, 0.5), (0.6, 0.28, 1, 0.3, 0.8)
    drawn = rng.uniform(*limits, (whole_number(count, "count", 1), 5))
    places, widths, heights, leans, powers = drawn.T[..., None]
    sources = (np.linspace(0, 1, whole_number(length, "length", 20)) - places) / widths
    sources += leans * (1 - sources**2).clip(0)
    images = heights * (1 - sources**2).clip(0) ** powers
    return ImageGroup(images, (abs(sources) < 1).astype(np.uint8), sources[..., None])

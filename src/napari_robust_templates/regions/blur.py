"""The point-spread function: as it was given, or estimated from the regions' edges."""

import math
from typing import Any

import numpy as np

from ..core.errors import Array, InputError, finite_array, positive_per_axis
from ..core.images import pixels_of
from .picture import Picture
from .psf import GaussianPsf, MeasuredPsf, Psf
from .scales import binned
from .territories import labelled

_TAIL = 2e-3  # of a measured one's peak: what lies beyond is cut off
_LIT, _SURE = 4.0, 8.0  # median deviations of a bead's background: for a pixel, and for a patch of them
_CROP = {2: (1, 256, 256), 3: (48, 96, 96)}
_LEAST, _MOST = 0.3, 12.0  # pixels


def given_psf(sigma: Any, measured: Any, picture: Picture) -> Psf | None:
    grid = picture.grid
    if measured is not None and sigma is not None:
        raise InputError("Give psf or psf_sigma, not both.")
    if measured is not None:
        return _measured(finite_array(pixels_of(measured, "psf"), "psf"), grid.shape)
    if sigma is None:
        return None
    if getattr(sigma, "ndim", 0) > 1:
        raise InputError("psf_sigma is a width, or one for each axis. Give an image of the blur as psf=.")
    widths = positive_per_axis(sigma, grid.ndim, "psf_sigma") / grid.spacing
    if (2.355 * widths > grid.shape).any():
        raise InputError(
            "psf_sigma: the PSF is larger than the image, which spans "
            f"{(grid.spacing * grid.shape).tolist()}. "
            f"Give it in the image's own unit ({grid.unit})."
        )
    return GaussianPsf.of(np.append(np.zeros(3 - grid.ndim), widths.round(9)))


def _measured(pixels: Array, shape: tuple[int, ...]) -> MeasuredPsf:
    """Less its background, and centred on its light."""
    if pixels.ndim != len(shape) or not pixels.size:
        raise InputError(f"psf must be a {len(shape)}-D image, as the image is; its shape is {pixels.shape}.")
    if np.greater(pixels.shape, shape).any():
        raise InputError(f"psf is larger than the image: {pixels.shape} against {shape}. Crop it.")
    if min(pixels.shape[-2:]) >= 7:  # a smaller one is a kernel, with no background round it
        rim = np.concatenate([pixels[..., [0, -1], :].ravel(), pixels[..., [0, -1]].ravel()])
        ground = np.median(rim)
        pixels = _without_specks(pixels - ground, float(np.median(abs(rim - ground))))
    if not pixels.max() > 0:
        raise InputError("psf must show a bright spot, but has no pixel above its background.")
    pixels = pixels.clip(0).reshape((1, *pixels.shape)[-3:])
    core, lit = np.argwhere(pixels > 0.3 * pixels.max()), np.argwhere(pixels > _TAIL * pixels.max())
    if labelled(pixels > 0.3 * pixels.max())[1] > 1:
        raise InputError("psf shows several bright spots; crop it to one bead.")
    centre = np.rint(np.average(core, 0, pixels[tuple(core.T)])).astype(int)
    reach = abs(lit - centre).max(0)
    padded = np.pad(pixels, np.column_stack([reach, reach]))
    kernel = padded[tuple(slice(at, at + 2 * by + 1) for at, by in zip(centre, reach, strict=True))]
    return MeasuredPsf((kernel / kernel.sum()).astype(np.float32))


def _without_specks(heights: Array, deviation: float) -> Array:
    """The patches that noise could not have made. A few specks far out would widen the blur severalfold."""
    from scipy import ndimage

    patches, _ = ndimage.label(heights > _LIT * deviation)
    sums, sizes = (np.bincount(patches.ravel(), weights) for weights in (heights.ravel(), None))
    sure = sums > _SURE * deviation * np.sqrt(sizes)
    return np.where(sure[patches] & (patches > 0), heights, 0)


def estimated_psf(light: Array, data: Array, weights: Array, before: Psf, steps: Array) -> GaussianPsf:
    """The widths at which the regions' `light` best explains the data, with a free gain and offset.

    Axes with the same spacing in the plane share a width.
    """
    from scipy.optimize import minimize_scalar

    box = busiest(light)
    light, data, root = light[box], data[box], np.sqrt(weights[box]).ravel()
    widths = np.array(before.sigma) if isinstance(before, GaussianPsf) else before.widths

    def misfit(log_width: float, axes: list[int]) -> float:
        widths[axes] = math.exp(log_width)
        design = np.array([root * GaussianPsf.of(widths).seen(light).ravel(), root], float)
        moments = design @ (root * data.ravel())
        return -float(moments @ np.linalg.lstsq(design @ design.T, moments)[0])

    for axes in [[0]] * (len(light) > 1) + ([[1, 2]] if steps[1] == steps[2] else [[1], [2]]):
        limits = math.log(_LEAST), math.log(min(_MOST, light.shape[axes[0]] / 3))
        best = minimize_scalar(misfit, bounds=limits, args=(axes,), method="bounded", options={"xatol": 0.03})
        widths[axes] = math.exp(best.x)
    return GaussianPsf.of(widths)


def busiest(light: Array) -> tuple[slice, ...]:
    """A crop round the most edges."""
    sides = np.minimum(_CROP[2 + (len(light) > 1)], light.shape)
    stride = np.maximum(sides // 2, 1)
    edges = binned(abs(np.diff(light)), stride)
    middle = (np.array(np.unravel_index(edges.argmax(), edges.shape)) + 0.5) * stride
    starts = (middle - sides / 2).clip(0, light.shape - sides).astype(int)
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))

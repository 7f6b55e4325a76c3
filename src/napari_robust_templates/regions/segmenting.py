"""From an image to its `Regions`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.blas import on_one_blas_thread
from ..core.errors import InputError
from ..core.images import ImageSource, open_image
from ..core.running import Progress, Steps, finish, reported
from ..core.version import __version__
from ..robust.rho import Rho
from .alternation import Alternation
from .blur import given_psf
from .layer import Layer
from .noise import Noise, Variance, measured_variances
from .options import RegionOptions
from .picture import Picture, read_picture, without_spikes
from .priors import RegionPrior
from .result import Regions
from .scales import some
from .verdict import judge

_SHARPEST = 0.5  # pixels: under so little blur, a real spot looks like a hot pixel


def segment_regions(
    image: Any,
    psf_sigma: Any = None,
    spacing: Any = None,
    noise: Noise | str = RegionOptions.noise,
    prior: RegionPrior | str = RegionOptions.prior,
    rho: Rho | str = RegionOptions.rho,
    *,
    psf: Any = None,
    polarity: str = RegionOptions.polarity,
    phases: int = RegionOptions.phases,
    background: float | None = RegionOptions.background,
    faintest: float = RegionOptions.faintest,
    channel_axis: int | None = None,
    channel: int | None = None,
    time_axis: int | None = None,
    frame: int | None = None,
    plane: Mapping[int, int] | None = None,
) -> Regions:
    """Segment blurred, noisy objects of any shape in one channel of a 2-D or 3-D image.

    psf_sigma: a Gaussian blur's standard deviation in physical units; one number, or one for each axis.
    psf: instead, an image of the blur with the image's own spacing. With neither, it is estimated.
    noise: "camera" (Poisson-Gaussian), "gaussian" or "poisson"; or one of `rt.noises`.
    prior: "anisotropic", "length" or "geodesic"; or one of `rt.region_priors`, to change its weight.
    rho, polarity, phases, background, faintest: see `RegionOptions`.

    NaN pixels are missing. The arguments about axes are those of `fit_template`.
    """
    choices = psf_sigma, polarity, noise, prior, rho, phases, background, faintest
    options = RegionOptions(*choices)  # type: ignore[arg-type]
    source = open_image(image, None, spacing, channel_axis, channel, time_axis, frame, plane)
    return finish(segment_steps(source, options, psf))


def _variance(picture: Picture, noise: Noise) -> Variance:
    """In the image's own units."""
    levels, variances, counts = measured_variances(np.where(picture.seen, picture.pixels, np.float32(np.nan)))
    return noise.variance(picture.values(levels), variances * picture.unit**2, counts)


def _within(picture: Picture, variance: Variance) -> Variance:
    return Variance(
        variance.gain / picture.unit, (variance.gain * picture.zero + variance.constant) / picture.unit**2
    )


def segment_steps(source: ImageSource, options: RegionOptions, psf: Any = None) -> Steps[Regions]:
    """`segment_regions` as a generator of progress."""
    return on_one_blas_thread(_steps(source, options, psf))


def _steps(source: ImageSource, options: RegionOptions, psf: Any) -> Steps[Regions]:
    picture = read_picture(source, options.polarity == "dark")
    blur = given_psf(options.psf_sigma, psf, picture)
    if options.psf_sigma is not None:
        options = replace(options, psf_sigma=tuple(np.ravel(options.psf_sigma).astype(float).tolist()))
    if options.background is not None and options.background < 3 * picture.pixel:
        raise InputError(
            f"background must be at least 3 pixels ({3 * picture.pixel:g}); got {options.background:g}."
        )
    options.noise.check(min(picture.zero, picture.zero + picture.unit))
    yield Progress("Measuring the noise", 0.0)
    variance = _variance(picture, options.noise)
    if blur is None or blur.widths[1:].min() >= _SHARPEST:
        usual = _within(picture, variance)(np.quantile(some(picture.pixels[picture.seen]), 0.9))
        if (cleaned := without_spikes(picture, math.sqrt(max(float(usual), 1e-12)))) is not picture:
            picture, variance = cleaned, _variance(cleaned, options.noise)
    state = Alternation(picture, blur, _within(picture, variance), options)
    yield from reported(state.run(), lambda done: Progress("Segmenting", done))
    layers = tuple(
        Layer(phase.membership, phase.found.labels.astype(np.int32), phase.amplitude, phase.steering)  # type: ignore[arg-type]
        for phase in state.phases
    )
    for phase in state.phases:
        del phase.dual
    return Regions(
        picture=picture,
        layers=layers,
        ground=state.background,
        weights=state.weights,
        psf=state.psf,
        noise=variance,
        gap=max(phase.gap for phase in state.phases),
        verdict=judge(state),
        options=options,
        version=__version__,
    )

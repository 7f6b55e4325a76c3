"""The inner wall in one plane.

The outline fitter finds the pool of blood. Papillary muscles and trabeculae only ever dent that pool, so
the wall is the smooth envelope of the outermost blood.
"""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array, InputError
from ..outlines.fitting import fit_template
from ..outlines.likelihoods import Levels
from ..robust.scale import robust_scale
from ..shapes.template import Template
from .inputs import LEAST_RADIUS
from .rings import RAYS, points_of, profiles, radii_of, size_of, smooth_ring, through_pins

_BRIGHT = Levels(polarity="bright")
_STRIDE = 0.25  # of the grain
_FOOT = 0.2  # of the way from muscle to blood
_BLUR = 0.77  # grains: the standard deviation of a scanner's blur and of interpolation together


@dataclass(frozen=True)
class Cavity:
    centre: Array
    radii: Array
    blood: float
    muscle: float
    enclosed: float  # the share of the wall that is darker than the blood
    error: float  # the standard deviation of its mean radius
    dents: float  # the area of muscle inside it

    @property
    def size(self) -> float:
        return float(size_of(self.radii))

    @property
    def contrast(self) -> float:
        return self.blood - self.muscle

    @property
    def quality(self) -> float:
        """High for a bright, solid, enclosed pool. The whole heart is bright too, but has walls within."""
        return self.contrast * self.enclosed**2 * max(1 - self.dents / (np.pi * self.size**2), 0) ** 3


def grain_of(spacing: Array, radius: float) -> float:
    """The finest detail worth looking at: a pixel, unless the image is very finely sampled."""
    return max(float(np.sqrt(spacing.prod())), radius / 24)


def find_cavity(
    plane: Array, spacing: Array, centre: Array, radius: float, reach: float, pins: Array
) -> Cavity | None:
    """The cavity near that circle, or None if no bright pool is there."""
    radius = max(radius, LEAST_RADIUS * spacing.max())
    try:
        fit = fit_template(
            plane, Template.circle(centre, radius), spacing, likelihood=_BRIGHT, reach=reach, pins=pins
        )
    except InputError:  # the plane is blank there, or a pin is out of reach
        return None
    if not fit.supported and not len(pins):
        return None
    centre = (fit.vertices.min(0) + fit.vertices.max(0)) / 2
    radii = radii_of(fit.vertices, centre)
    grain = grain_of(spacing, float(radii.mean()))
    radii = _envelope(radii, np.ones(RAYS), grain)
    for _ in range(2):
        outline = points_of(centre, radii)
        centre = outline.mean(0)
        cavity = _outermost_blood(plane, spacing, centre, radii_of(outline, centre), grain, pins)
        if cavity is None:
            return None
        radii = cavity.radii
    return cavity


def _envelope(edges: Array, weights: Array, grain: float) -> Array:
    """Edges well inside the wall are dents, and count for little."""
    precision = weights / (0.7 * grain) ** 2
    radii = smooth_ring(edges, precision)
    for _ in range(8):
        misses = (edges - radii) / grain
        radii = smooth_ring(edges, precision / (1 + (misses / np.where(misses < 0, 0.5, 2.5)) ** 2) ** 1.5)
    return np.maximum(radii, 0.5 * grain)


def _outermost_blood(
    plane: Array, spacing: Array, centre: Array, radii: Array, grain: float, pins: Array
) -> Cavity | None:
    from scipy.ndimage import gaussian_filter1d, median_filter
    from scipy.special import ndtri

    stride, size = _STRIDE * grain, float(radii.mean())
    inward, outward = int(max(0.5 * size, grain) / stride), int(max(0.25 * size, 4 * grain) / stride)
    values = profiles(plane, spacing, centre, radii - inward * stride, stride, inward + outward + 1)
    if np.isnan(values).mean() > 0.5:
        return None
    values = np.where(np.isnan(values), np.nanmedian(values), values)
    values = gaussian_filter1d(values, 0.6, axis=0, mode="wrap")
    pools = np.quantile(values[:, :inward], 0.75, axis=1)
    floors = np.quantile(values[:, inward:], 0.3, axis=1)
    blood, muscle = float(np.median(pools)), float(np.median(floors))
    if not blood > muscle:
        return None
    # Both levels vary round the wall, with the coil's shading and with flow.
    beyond = values[:, inward + round(1.5 / _STRIDE) : inward + round(3 / _STRIDE) + 1].min(1)
    low = np.minimum(median_filter(beyond, RAYS // 4, mode="wrap"), muscle + 0.2 * (blood - muscle))
    low = np.maximum(low, muscle - 0.1 * (blood - muscle))
    high = np.maximum(median_filter(pools, RAYS // 3, mode="wrap"), (blood + muscle) / 2)
    full = (values - low[:, None]) / (high - low)[:, None]
    # The wall is the first dark stretch past the outline. Trabeculae finer than a pixel turn its edge into
    # a ramp, so take the ramp's foot, less the distance that blur alone would put it beyond a sharp edge.
    samples = np.arange(values.shape[1])
    band = full[:, inward + round(1.5 / _STRIDE) : inward + round(3 / _STRIDE)]
    foot = float(np.clip(2 * robust_scale((band - np.roll(band, 2, 0)).ravel()), _FOOT, 0.5))  # above noise
    dark = (full < foot) & (samples >= inward + 1 / _STRIDE)
    bright = (full >= foot) & (samples < dark.argmax(1)[:, None])
    seen, last = bright.any(1), np.where(bright, samples, 0).max(1)
    before, after = full[np.arange(RAYS), last], full[np.arange(RAYS), last + 1]
    crossing = last + ((before - foot) / np.maximum(before - after, 1e-9)).clip(0, 1)
    edges = np.where(seen, radii + (crossing - inward) * stride + ndtri(foot) * _BLUR * grain, radii)
    wall = _envelope(edges, np.where(seen, 1.0, 0.02), grain)
    # Rays a few pixels apart are independent, and a stretch with no edge could lie anywhere near.
    scatter = robust_scale((edges - wall)[seen]) if seen.any() else grain
    error = np.hypot(scatter / np.sqrt(1 + size / grain), (1 - seen.mean()) * 0.1 * size + 0.05 * grain)
    places = radii[:, None] + (samples - inward) * stride
    darker = (0.8 - full).clip(0, 0.8) / 0.8 * (places < wall[:, None] - grain) * places.clip(0)
    dents = 2 * np.pi * stride * float(darker.sum(1).mean())
    wall = np.maximum(through_pins(wall, centre, pins), 0.5 * grain)
    return Cavity(
        centre, wall, blood, muscle, float((full[:, inward:].min(1) < 0.35).mean()), float(error), dents
    )

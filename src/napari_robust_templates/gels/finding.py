"""Decide which spots a gel has: propose peaks, fit them together, and drop those that are not needed."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..core.errors import Array, InputError
from .background import first_background, noise_level
from .blobs import blurred, curvatures, local_maxima, noise_gain
from .gel import MISSING, SATURATED, Gel
from .spot_model import SpotModel, neighbours, rendered, volumes_of

MOST_SPOTS = 50_000
_SLACK = (1.0, 0.35)
_PROPOSE, _KEEP = 4.0, 7.0  # standard errors


def draft_spots(gel: Gel) -> SpotModel:
    """The spots that have a summit of their own: enough to match gels by."""
    background = first_background(gel)
    model = SpotModel(gel, background, noise_level(gel, gel.stain - background), _SLACK)
    model.add(_plateaus(model))
    model.add(_peaks(model, gel.stain - background, (0.55, 1.1, 2.2)))
    model.fit()
    model.fit_background()
    model.fit()
    _prune(model)
    return model


def find_spots(gel: Gel) -> SpotModel:
    model = draft_spots(gel)
    model.fit_background()
    model.fit()
    # Spots swell the first estimate of the noise, and hide their fainter neighbours.
    model.noise = noise_level(gel, model.residual)
    for _ in range(2):
        model.add(_peaks(model, model.residual, (0.8,), _tolerance(model)))
        model.fit()
        _prune(model)
        model.fit_background()
    model.fit()
    _prune(model)
    return model


def _tolerance(model: SpotModel) -> Array:
    """How large a bump may be, at each pixel, and still be a known spot's departure from a Gaussian."""
    tops = ndimage.maximum_filter(rendered(model.spots, model.rest.shape), 2 * round(2 * model.gel.width) + 1)
    strong = tops > np.quantile(tops[::3, ::3], 0.95)
    misfit = np.median(abs(blurred(model.residual, 1.0)[strong]) / tops[strong]) if strong.any() else 0
    return np.asarray(tops * np.clip(14 * misfit, 0.01, 0.35))


def _plateaus(model: SpotModel) -> Array:
    """A spot at each bulge of a saturated patch, whose rim would otherwise look like a ring of spots."""
    gel = model.gel
    if not (gel.state == SATURATED).any():
        return np.zeros((0, 5))
    depth = np.zeros(gel.stain.shape)
    for box in ndimage.find_objects(ndimage.label(gel.state == SATURATED)[0]):
        box = tuple(slice(max(part.start - 3, 0), part.stop + 3) for part in box)
        inside = ndimage.distance_transform_edt(gel.state[box] == SATURATED)
        depth[box] = np.maximum(depth[box], ndimage.gaussian_filter(inside, 1.0) * (inside > 0))
    places = local_maxima(depth, depth > 0.7)
    at = tuple(places.T)
    widths = np.log(np.maximum(0.7 * depth[at], gel.width))
    spots = np.column_stack([1.5 * model.rest[at], places, widths, widths])
    return np.asarray(spots[~_doubles(spots, 1.2)])


def _peaks(
    model: SpotModel, image: Array, scales: tuple[float, ...], tolerance: Array | None = None
) -> Array:
    """New spots, from the finest scale to the coarsest. Each must be higher than `tolerance`."""
    gel, found = model.gel, model.spots
    allowed = gel.state != MISSING
    for scale in np.maximum(gel.width * np.array(scales), 1.0):
        smooth = blurred(image, scale)
        mean, gap = curvatures(smooth, scale)
        least = _PROPOSE * model.noise * noise_gain(scale)
        places = local_maxima(smooth, allowed & (mean > least) & (mean - gap > 0.6 * least))
        at, width = tuple(places.T), max(scale, 0.8 * gel.width)
        heights = np.minimum(mean[at] * (width / scale + scale / width) ** 2, image[at].clip(model.noise))
        new = np.ones(len(places), bool) if tolerance is None else heights > tolerance[at]
        if len(found):
            distance, nearest = KDTree(found[:, 1:3]).query(places)
            is_plateau = (nearest < len(model.spots)) & (tolerance is None)
            new &= distance > np.where(is_plateau, 2 * np.exp(found[nearest, 3]), 1.6 * scale)
        spots = np.column_stack([heights, places, np.full((len(places), 2), np.log(width))])
        found = np.vstack([found, spots[new]])
    if len(found) > MOST_SPOTS:
        raise InputError(f"image has {len(found):,} spots, and the limit is {MOST_SPOTS:,}. Is it a gel?")
    return found[len(model.spots) :]


def _doubles(spots: Array, gap: float) -> Array:
    """The lesser of any two spots that lie within `gap` joint widths of each other."""
    groups, gaps = neighbours(spots)
    rank = np.argsort(np.argsort(volumes_of(spots), kind="stable"))
    return np.asarray(((gaps < gap) & (rank[groups] > rank[:, None])).any(1))


def _prune(model: SpotModel) -> None:
    spots = model.spots
    inside = ((spots[:, 1:3] >= 0) & (spots[:, 1:3] <= np.subtract(model.rest.shape, 1))).all(1)
    # Breadth earns no credit beyond the usual: a broad, low bump may be the background's.
    widths = np.minimum(np.exp(spots[:, 3:]), model.gel.width)
    strength = spots[:, 0] * np.sqrt(np.pi * widths.prod(1)) / model.noise
    speck = spots[:, 3:].max(1) < np.log(min(0.3 * model.gel.width, 0.7))
    streak = abs(spots[:, 3] - spots[:, 4]) > np.log(5)
    model.keep(inside & (strength > _KEEP) & ~speck & ~streak)
    model.keep(~_doubles(model.spots, 0.9))

"""A first warp between two gels, from the correlation of their patterns, coarse to fine.

Gels from different runs can be too distorted, and share too few spots, for positions alone to match them.
They are taken to lie the same way up. All work is in a square canvas over each gel's own pixels.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage
from scipy.special import softmax

from ..core.errors import Array
from ..core.pixels import block_means, offsets_within
from ..warps.base import Warp
from ..warps.linear import fit_linear
from ..warps.spline_model import SplineModel
from .blobs import blurred
from .spots import GelSpots

_NODES = 16  # along each side
_SIDES = (64, 128, 256)
_STRETCHES = 1.12 ** np.arange(-3, 4)
_POSES = 3
# Each round's canvas side, how many of its pixels to search, and the stiffness in nodes.
_COARSE, _FINE = ((64, 5, 2.0), (64, 3, 1.5)), ((128, 4, 1.2), (128, 3, 1.0), (256, 3, 0.8))

Patterns = dict[int, Array]


def patterns(spots: GelSpots) -> Patterns:
    """The spots on each canvas, with their contrast compressed so that a few large ones do not decide."""
    image = np.nan_to_num(spots.gel.stain - spots.background).clip(0)
    knee = max(3 * spots.noise, float(np.median(spots.parameters[:, 0])) if len(spots) else 0)
    image, side = np.log1p(image / np.float32(knee)), _SIDES[-1]
    steps = np.divide(image.shape, side)
    image = ndimage.gaussian_filter(image, steps / 2)
    image = ndimage.affine_transform(
        image, np.diag(steps), (steps - 1) / 2, (side, side), order=1, mode="nearest"
    )
    canvases = {size: block_means(image, [side // size] * 2) for size in _SIDES}
    bands = {size: blurred(canvas, 0.8) - blurred(canvas, 4.0) for size, canvas in canvases.items()}
    return {size: band / (band.std() + np.float32(1e-12)) for size, band in bands.items()}


def rough_warp(source: GelSpots, target: GelSpots, pins: Array) -> Warp:
    """`pins` is (k, 2, 2): world positions on each gel."""
    here, there = patterns(source), patterns(target)
    held = np.stack([_to_canvas(source, pins[:, 0]), _to_canvas(target, pins[:, 1])], 1)
    fields = _poses(here[_SIDES[0]], there[_SIDES[0]])
    if len(held):
        shifts = [(held[:, 1] - _sampled(field, held[:, 0])).mean(0) for field in fields]
        fields = [field + shift for field, shift in zip(fields, shifts, strict=True)]
    fields = [_refined(here, there, field, _COARSE, held) for field in fields]
    field = max(fields, key=lambda field: _correlation(here[128], there[128], field))
    field = _refined(here, there, field, _FINE, held)
    nodes, places = (
        _to_world(gel, x.reshape(-1, 2)) for gel, x in ((source, _centres(_NODES)), (target, field))
    )
    return smooth_through(nodes, places)


def smooth_through(nodes: Array, places: Array) -> Warp:
    """A spline that takes `nodes` very nearly to `places`."""
    model = SplineModel(nodes, fit_linear(nodes, places))
    precision = np.full(len(nodes), 200.0**2 / places.var(0).sum())
    model.fit(places, precision)
    return model.fit(places, precision, learn=False).warp


def _to_canvas(spots: GelSpots, world: Array) -> Array:
    return np.asarray((spots.gel.grid.to_index(world) + 0.5) / spots.gel.grid.shape)


def _to_world(spots: GelSpots, canvas: Array) -> Array:
    return spots.gel.grid.to_world(canvas * spots.gel.grid.shape - 0.5)


def _centres(side: int) -> Array:
    return (np.moveaxis(np.indices((side, side)), 0, -1) + 0.5) / side


def _hats(places: Array) -> Array:
    """(n, _NODES) weights that interpolate linearly between nodes, and extrapolate beyond them."""
    at = places * _NODES - 0.5
    low = np.floor(at).clip(0, _NODES - 2).astype(int)
    return np.asarray(
        np.eye(_NODES)[low] * (low + 1 - at)[:, None] + np.eye(_NODES)[low + 1] * (at - low)[:, None]
    )


def _sampled(field: Array, points: Array) -> Array:
    return np.asarray(np.einsum("ni,nj,ijk->nk", _hats(points[:, 0]), _hats(points[:, 1]), field))


def _pulled(pattern: Array, field: Array, margin: int = 0) -> Array:
    """The target's pattern on the source's canvas. `field` holds each node's place on the target's."""
    side = len(pattern)
    hats = _hats((np.arange(-margin, side + margin) + 0.5) / side)
    return np.asarray(
        ndimage.map_coordinates(pattern, hats @ np.moveaxis(field, 2, 0) @ hats.T * side - 0.5, order=1)
    )


def _correlation(here: Array, there: Array, field: Array) -> float:
    pulled = _pulled(there, field)
    return float((here * pulled).sum() / (np.linalg.norm(here) * np.linalg.norm(pulled) + 1e-12))


def _poses(here: Array, there: Array) -> list[Array]:
    """The best few different stretches and shifts, as fields."""
    side, centres, found = len(here), _centres(_NODES), []
    here, there = blurred(here, 1.0), blurred(there, 1.0)
    shape = (2 * side, 2 * side)
    spectrum = fft.rfft2(here, shape).conj()
    for stretch in product(_STRETCHES, repeat=2):
        field = (centres - 0.5) * stretch + 0.5
        pulled = _pulled(there, field, side // 4)
        scores = fft.irfft2(spectrum * fft.rfft2(pulled, shape), shape)[: side // 2 + 1, : side // 2 + 1]
        shift = (np.array(np.unravel_index(scores.argmax(), scores.shape)) - side // 4) / side
        found.append((-scores.max() * np.sqrt(np.prod(stretch)), field + shift * stretch))
    poses: list[Array] = []
    for _, field in sorted(found, key=lambda entry: entry[0]):
        if len(poses) < _POSES and all(abs(field - other).mean() > 0.03 for other in poses):
            poses.append(field)
    return poses


def _refined(
    here: Patterns, there: Patterns, field: Array, rounds: tuple[tuple[int, int, float], ...], pins: Array
) -> Array:
    nodes = _centres(_NODES)
    for side, reach, stiffness in rounds:
        scores = _local_scores(here[side], _pulled(there[side], field, reach), reach)
        shifts = _smooth_shifts(scores, reach, stiffness) / side
        field = _sampled(field, (nodes + shifts).reshape(-1, 2)).reshape(field.shape)
        field = _through_pins(field, pins)
    return field


def _local_scores(here: Array, there: Array, reach: int) -> Array:
    """(nodes, nodes, shifts) correlation round each node; near zero where either gel is empty."""
    cell, span = len(here) // _NODES, 2 * reach + 1
    blocks = here.reshape(_NODES, cell, _NODES, cell)

    def summed(first: Array, second: Array) -> Array:
        windows = sliding_window_view(second, here.shape).reshape(span, span, *blocks.shape)
        sums = np.einsum("iajb,uviajb->ijuv", first, windows).reshape(_NODES, _NODES, -1) / cell**2
        return np.asarray(ndimage.gaussian_filter(sums, (0.7, 0.7, 0)))

    power = ndimage.gaussian_filter((blocks**2).mean((1, 3)), 0.7)[..., None]
    return np.asarray(
        summed(blocks, there) / np.sqrt((power + 0.3) * (summed(np.ones_like(blocks), there**2) + 0.3))
    )


def _smooth_shifts(scores: Array, reach: int, stiffness: float) -> Array:
    """Each node picks a shift, ever more bound to its neighbours' average (coupled convex search)."""
    choices = offsets_within((reach, reach))
    shifts = np.zeros((_NODES, _NODES, 2))
    for bond in (0.1, 0.2, 0.5, 1.0, 2.0):
        distances = ((choices**2).sum(1) - 2 * shifts @ choices.T) / reach**2
        odds = softmax(20 * (scores - bond * distances), 2)
        trust = (odds * scores).sum(2, keepdims=True).clip(0) ** 2 + 1e-3
        pulls, weights = (
            ndimage.gaussian_filter(x, (stiffness, stiffness, 0)) for x in (trust * (odds @ choices), trust)
        )
        shifts = pulls / weights
    return shifts


def _through_pins(field: Array, pins: Array) -> Array:
    if not len(pins):
        return field

    def kinship(points: Array) -> Array:
        return np.asarray(np.exp(-((points[..., None, :] - pins[:, 0]) ** 2).sum(-1) / (2 * 0.2**2)))

    gaps = pins[:, 1] - _sampled(field, pins[:, 0])
    return np.asarray(
        field
        + kinship(_centres(_NODES)) @ np.linalg.solve(kinship(pins[:, 0]) + 0.02 * np.eye(len(pins)), gaps)
    )

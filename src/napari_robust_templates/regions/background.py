"""The smooth background: a first guess by opening, and then a fit to what the objects leave."""

import numpy as np

from ..core.errors import Array
from .psf import GaussianPsf, smoothed
from .scales import binned, enlarged, some, steepness

_SOFT = 0.3  # of the image's strong slopes: a background has none steeper
_GROWTH, _ROOM = 1.5, 1.2  # from one window to the next; and to the one that is used
_NONE = 0.003  # of the image's edges
_WORTH = 0.85  # a more supple background must cut the error to this share


def opened(
    pilot: Array, widths: Array, steps: Array, window: float | None, least: float
) -> tuple[Array, float]:
    """The opening of a smoothed image, and its window: by default the narrowest that takes the objects'
    edges.

    A few edges that outlast every window are the background's own, such as the rim of a well. One under
    `least` would leave a spot's faint fringe standing.
    """
    from scipy.ndimage import grey_opening

    stride = np.maximum(widths.astype(np.int64), 1)
    coarse, steps = binned(pilot, stride) / binned(np.ones_like(pilot), stride), steps * stride
    ramp = _ramp(coarse)
    coarse -= ramp
    span, soft = (steps * coarse.shape).max(), _SOFT * np.quantile(steepness(coarse, steps), 0.998)

    def opening(side: float) -> Array:
        sizes = 2 * np.minimum(np.ceil(side / steps / 2), np.array(coarse.shape) - 1).astype(int) + 1
        return smoothed(grey_opening(coarse, sizes), (np.array(coarse.shape) > 1) * 0.7)

    def edges(image: Array) -> float:
        return float(np.maximum(steepness(image, steps) - soft, 0).sum())

    if window is None:
        whole, sides = edges(coarse) + 1e-30, [5 * steps[1:].min()]
        left = [edges(opening(sides[0])) / whole]
        while left[-1] > _NONE and sides[-1] < 0.45 * span:
            sides.append(_GROWTH * sides[-1])
            left.append(edges(opening(sides[-1])) / whole)
        enough = np.less_equal(left, min(left) + 0.1 if min(left) > 0.05 else max(_NONE, 1.5 * min(left)))
        window = max(_ROOM * float(sides[enough.argmax()] if min(left) < 0.5 else 2 * span), least)
    return enlarged(opening(window) + ramp, stride, pilot.shape), window


def _ramp(image: Array) -> Array:
    """A plane with the median slope, which objects do not change. An opening would cut off its upper end."""
    ramp = np.zeros_like(image)
    for axis in np.flatnonzero(np.greater(image.shape, 8)).tolist():
        own = np.moveaxis(ramp, axis, -1)
        own += np.median(some(np.diff(image, axis=axis))) * np.arange(image.shape[axis], dtype=np.float32)
    return ramp


def fitted(rest: Array, weights: Array, opening: Array, window: float, steps: Array) -> Array:
    """A smooth fit to `rest`: as stiff as cross-validation allows, on top of the opening if that helps."""
    stride = np.clip(np.rint(window / 4 / steps), 1, np.maximum(np.array(rest.shape) // 4, 1)).astype(
        np.int64
    )
    mass = binned(weights, stride) + np.float32(1e-12)
    plain, lifted = (binned(image * weights, stride) / mass for image in (rest, rest - opening))
    mass, finest = (
        mass / mass.max() + np.float32(1e-9),
        window / 4 / steps / stride * (np.array(mass.shape) > 1),
    )
    (smooth, error), (lift, lift_error) = (_smooth_fit(means, mass, finest) for means in (plain, lifted))
    if lift_error < 0.5 * error:
        return np.asarray(opening + enlarged(lift, stride, rest.shape))
    return enlarged(smooth, stride, rest.shape)


def _smooth_fit(means: Array, mass: Array, finest: Array) -> tuple[Array, float]:
    # The trend goes first, because a local mean bends at the border.
    places = np.indices(means.shape, np.float32).reshape(3, -1).T / np.array(means.shape, np.float32) - 0.5
    design = np.column_stack([np.ones(len(places)), places])
    weighted = design.T * mass.ravel()
    trend = (design @ np.linalg.lstsq(weighted @ design, weighted @ means.ravel())[0]).reshape(means.shape)
    means = (means - trend).astype(np.float32)
    best, least = None, float((mass * means**2).sum())
    for factor in (8, 4, 2, 1):
        widths = np.minimum(factor * finest, means.shape)
        if (error := _left_out_error(means, mass, widths)) < _WORTH * least:
            best, least = widths, error
    local = np.zeros_like(means)
    if best is not None:
        local = _local_mean(means, mass, best)
        local += _local_mean(means - local, mass, best)  # this undoes most of the first mean's bias
    return (trend + local).astype(np.float32), least


def _local_mean(means: Array, mass: Array, widths: Array) -> Array:
    window = GaussianPsf.of(widths)
    return np.asarray(window.blur(means * mass) / (window.blur(mass) + np.float32(1e-6)))


def _left_out_error(means: Array, mass: Array, widths: Array) -> float:
    window = GaussianPsf.of(widths)
    own = window.image.max() * mass
    others = (window.blur(means * mass) - own * means) / (window.blur(mass) - own + np.float32(1e-6))
    return float((mass * (means - others) ** 2).sum())

"""From a membership to objects and their intensities."""

from dataclasses import dataclass

import numpy as np

from ..core.errors import Array
from .psf import GaussianPsf, Psf
from .scales import binned, enlarged
from .territories import labelled, nearest, spread, sums_over

_CUTS = np.arange(0.2, 0.91, 0.1)
# An outline's errors move a height too, so it varies this many times more than its information says.
_DOUBT = 20.0
_OWN_CUT = 1.0  # nats
_LEAST_PEAK = 0.3
_SCORINGS = 3


@dataclass(frozen=True)
class Evidence:
    """What one phase has to explain."""

    data: Array  # the image, less the background and the other phases
    weights: Array
    psf: Psf


@dataclass(frozen=True)
class Lit:
    """Objects, numbered from 1, and what is known of each."""

    labels: Array
    owners: Array  # the nearest one to each pixel
    heights: Array  # above the background
    information: Array  # the precision of each height, given the outlines

    @classmethod
    def of(cls, labels: Array, heights: Array, information: Array) -> Lit:
        kind = np.uint16 if len(heights) < 2**16 else np.int32
        return cls(labels.astype(kind), nearest(labels)[0].astype(kind), heights, information)

    @property
    def count(self) -> int:
        return len(self.heights)


def lit(mask: Array, evidence: Evidence) -> Lit:
    """By Fisher scoring. Each object's row sum stands for the information matrix, so all move at once."""
    labels, count = labelled(mask)
    psf, weights = evidence.psf, evidence.weights

    def gathered(image: Array) -> Array:
        """`image` is used up."""
        image *= weights
        return sums_over(labels, count, psf.blur(psf.uncovered(image), adjoint=True), mask)

    information = np.maximum(gathered(psf.seen(mask)), 1e-30)
    heights = gathered(evidence.data.copy()) / information
    for _ in range(_SCORINGS - 1):
        model = psf.seen(spread(heights, labels))
        heights += gathered(np.subtract(evidence.data, model, out=model)) / information
    del model
    return Lit.of(labels, heights, information)


def kept(found: Lit, keep: Array) -> Lit:
    if keep.all():
        return found
    labels = np.append(0, keep.cumsum() * keep).astype(np.int32)[found.labels]
    return Lit.of(labels, found.heights[keep], found.information[keep])


def best_cut(membership: Array, evidence: Evidence, before: Lit) -> Array:
    """The level set that explains the image best, with the heights free.

    Blur leaves a thin object's width and height hard to tell apart, and plain alternation would creep.
    """
    owners, count, weights = before.owners, before.count, evidence.weights
    total, level, sums = (
        float(weights.sum(dtype=float)),
        float((weights * evidence.data).sum(dtype=float)),
        [],
    )
    for cut in _CUTS:
        shape = evidence.psf.seen(membership > np.float32(cut))
        own = weights * shape
        sums.append(
            [
                sums_over(owners, count, *pair)
                for pair in ((own, evidence.data), (own, shape), (weights, shape))
            ]
        )
        del shape, own
    match, square, mass = np.moveaxis(np.array(sums), 1, 0)
    square += 1e-30
    # The background's offset is shared.
    offsets = (level - (match * mass / square).sum(1)) / np.maximum(
        total - (mass**2 / square).sum(1), 1e-3 * total
    )
    gains = (match**2 / square).sum(1) + offsets * (level - (match * mass / square).sum(1))
    best = int(gains.argmax())
    common = _CUTS[best]
    if 0 < best < len(_CUTS) - 1:
        low, middle, high = gains[best - 1 : best + 2]
        common += 0.05 * (high - low) / max(2 * middle - low - high, 1e-30)
    # An object that is brighter and smaller than it was taken for shows that by a higher cut of its own.
    own_gains = np.maximum(match - offsets[best] * mass, 0)[best:] ** 2 / square[best:] / 2
    cuts = np.where(own_gains.max(0) > own_gains[0] + _OWN_CUT, _CUTS[best + own_gains.argmax(0)], common)
    return np.asarray(membership > spread(cuts, owners, common))


def restore(membership: Array, before: Lit) -> None:
    """Scale each object's membership, in place, to reach 1.

    One that is dimmer than was thought would vanish.
    """
    peaks, inside = np.zeros(before.count + 1, np.float32), before.labels > 0
    np.maximum.at(peaks, owners := before.labels[inside], membership[inside])
    membership[inside] /= np.maximum(peaks, _LEAST_PEAK)[owners]


def shrunk(found: Lit) -> Array:
    """Heights drawn towards their mean, as far as their scatter is no more than their errors'."""
    if found.count < 3:
        return found.heights
    variances, weights = _DOUBT / found.information, found.information
    mean = np.average(found.heights, weights=weights)
    between = max(float(np.mean((found.heights - mean) ** 2 - variances)), 0.0)
    mean = np.average(found.heights, weights=1 / (variances + between))
    return np.asarray(mean + (found.heights - mean) * between / (between + variances))


def relief(found: Lit, evidence: Evidence, widths: Array) -> Array:
    """The nearest object's height at each pixel, varied where the image insists."""
    psf, weights, stride = evidence.psf, evidence.weights, np.maximum(widths // 2, 1).astype(int)
    window, inside = GaussianPsf.of(widths / stride), spread(found.heights, found.labels)

    def gathered(image: Array) -> Array:
        image *= weights
        image = psf.blur(image, adjoint=True)
        image *= inside
        return window.blur(binned(image, stride))

    information, score = gathered(psf.seen(inside)), gathered(evidence.data - psf.seen(inside))
    # A window's weighted sum has this many times its information as its variance.
    noise, mass = (
        _DOUBT * float((window.image**2).sum()),
        binned((found.labels > 0).astype(np.float32), stride),
    )
    information = np.maximum(information, np.float32(1e-12))
    variance = float((mass * (score**2 / information - noise)).sum() / (mass * information).sum())
    own = spread(found.heights, found.owners)
    if variance > 0:
        change = score / (information + np.float32(noise / variance))
        own *= enlarged(1 + change.clip(-0.7, 3), stride, own.shape)
    return own

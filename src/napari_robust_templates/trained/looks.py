"""How each site looks at one resolution, and what an image then says about where it lies.

Windows at a site and windows a few steps off it are taken as Gaussian, with their own means and the
covariance of the clutter there. The log of their likelihood ratio is then one linear filter for each site.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.errors import Array
from ..core.running import each_in_parts
from ..core.storage import Stored
from ..robust.conjugate import conjugate_gradients
from .lens import Lens
from .solver import Sightings

_DECOYS = {2: 24, 3: 10}  # windows off the site, from each example
_RIDGE = 0.5
_SITES_AT_ONCE = 2**22  # covariance entries
_SHARPEST = 1.5  # nats between a peak and its neighbours; a sharper one could not be placed between steps
# Held-out odds are flattened by the tracer's own scatter, which is no reason to doubt the image.
_CONFIDENCE = 2.5


class Reading(NamedTuple):
    frames: Array
    responses: Array  # (sites, offsets): about 1 on the site, and 0 off it
    shown: Array  # (sites,) whether the image has a pixel there

    @property
    def likeness(self) -> Array:
        """(sites,) the response where each site now is; NaN beyond the image."""
        here = self.responses[:, self.responses.shape[1] // 2]
        # A far stronger response than the examples' is some other, bolder thing.
        return np.where(self.shown, np.minimum(here, 2.4 - here).clip(-0.5, 1), np.nan)


@dataclass(frozen=True, eq=False)
class Look(Stored):
    lens: Lens
    filters: Array  # (sites, features)
    bases: Array  # (sites,) the mean response off the site
    strengths: Array  # (sites,) nats between a window on the site and one off it
    narrowing: Array  # (sites,) the ρ-function's scale, as a share of the usual

    def responses(self, blocks: Array, lens: Lens | None = None) -> Array:
        """`lens` may search farther than this look's own."""
        return np.asarray((lens or self.lens).responses(blocks, self.filters) - self.bases[:, None])

    def sightings(self, reading: Reading, leeway: float) -> Sightings:
        """For sites that lie within about `leeway` of the reach of their place.

        Each site's odds times that belief is matched by a Gaussian, and the belief is divided out again.
        """
        lens, offsets = self.lens, self.lens.offsets
        count, reach = offsets.shape[1], max(lens.reach)
        belief = -(offsets**2).sum(1) / (2 * (leeway * reach) ** 2)
        vague = np.average(offsets[:, 0] ** 2, weights=np.exp(belief))
        odds = _CONFIDENCE * self.strengths[:, None] * reading.responses
        drops = np.partition(odds.max(1, keepdims=True) - odds, 2 * count, 1)[:, 1 : 2 * count + 1].mean(1)
        odds = odds / np.maximum(drops / _SHARPEST, 1)[:, None] + belief
        chances = np.exp(odds - odds.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        means = chances @ offsets
        seconds = (chances @ (offsets[:, :, None] * offsets[:, None]).reshape(len(offsets), -1)).reshape(
            -1, count, count
        )
        variances, axes = np.linalg.eigh(seconds - means[:, :, None] * means[:, None])
        variances = np.maximum(variances, 0.05)
        precisions = np.maximum(1 / variances - 1 / vague, 0.3 / vague)
        gaps = (np.einsum("sa,sab->sb", means, axes) / variances / precisions).clip(-reach, reach)
        directions = axes.transpose(0, 2, 1) @ reading.frames[:, lens.searched]
        spreads = lens.step / np.sqrt(precisions)
        seen = Sightings.along(
            lens.sites, directions, lens.step * gaps, spreads, 1.0, spreads * self.narrowing[:, None]
        )
        return seen.take(np.repeat(reading.shown, count))


class Learned(NamedTuple):
    look: Look
    without: list[Look]  # learned without each fold
    gain: float  # nats that a held-out site's reading says about its place, for each axis
    clutter: Array  # (sites,) how often a false peak rivals the true one


def learn_look(lens: Lens, blocks: Array, folds: list[Array], span: Array | None) -> Learned:
    """From (examples, sites, channels, block) readings at the tracings. `span` limits the filters."""
    middle, rng = len(lens.offsets) // 2, np.random.default_rng(0)
    count = min(max(_DECOYS[len(lens.window)] * 30 // max(len(blocks), 10), 4), 2 * middle)
    decoys = [
        np.append(middle, rng.permutation(np.delete(np.arange(2 * middle + 1), middle))[:count])
        for _ in blocks
    ]
    features = lens.windows(blocks[0, :1], decoys[0]).shape[2]
    batches = np.array_split(
        np.arange(len(lens.sites)), max(len(lens.sites) * features**2 // _SITES_AT_ONCE * 4, 2)
    )

    solved = np.concatenate(
        each_in_parts(lambda own: _filters(lens, blocks[:, own], decoys, folds, span), batches), axis=1
    )
    filters, bases, ones = np.ascontiguousarray(solved[..., :-1]), solved[..., -1], np.ones(len(lens.sites))
    maps = np.zeros((len(blocks), len(lens.sites), len(lens.offsets)), np.float32)
    for number, fold in enumerate(folds):
        for example in fold:
            maps[example] = lens.responses(blocks[example], filters[number]) - bases[number, :, None]
    # On new images a filter separates less well than on those it was made from.
    heights: Array = maps[..., middle].mean(0)
    heights = np.maximum(heights, 0.25 * abs(heights).mean()) + 1e-9
    scale, gain = _calibration(maps)
    clutter, narrowing = _clutter(lens, scale * maps)
    looks = [
        Look(
            lens,
            (own / heights[:, None]).astype(np.float32),
            base / heights,
            scale * heights,
            narrowing * ones,
        )
        for own, base in zip(filters, bases, strict=True)
    ]
    return Learned(looks[-1], looks[:-1], gain / len(lens.searched), clutter)


def _filters(lens: Lens, blocks: Array, decoys: list[Array], folds: list[Array], span: Array | None) -> Array:
    """(folds + 1, sites, features + 1): each filter and its base, without each fold and then with all."""
    windows = np.stack([lens.windows(block, own) for block, own in zip(blocks, decoys, strict=True)], 1)
    windows = windows if span is None else windows @ span
    sites, examples, _, features = windows.shape
    true, false = windows[:, :, 0], windows[:, :, 1:]
    # A true window weighs as much as a quarter of its decoys: the filter should also ignore how those vary.
    weights = np.array([false.shape[2] / 4, false.shape[2]], np.float32)
    means = np.stack([true, false.mean(2)], 2)  # (sites, examples, 2, features)
    centres = means.mean(1)
    spread = windows - np.repeat(centres, [1, false.shape[2]], axis=1)[:, None]
    spread[:, :, 0] *= weights[0] ** 0.5
    scatters = []
    for fold in folds:
        rows = spread[:, fold].reshape(sites, -1, features)
        scatters.append(rows.transpose(0, 2, 1) @ rows)
    total, diagonal = sum(scatters), np.arange(features)
    out = []
    for fold, scatter in [*zip(folds, scatters, strict=True), (folds[0][:0], 0)]:
        kept = np.delete(np.arange(examples), fold)
        own = means[:, kept].mean(1)
        # About the kept examples' own means, or the filter would learn to ignore the held-out ones' quirks.
        shifts = (own - centres) * np.sqrt(weights / weights.sum())[:, None]
        covariance: Any = (total - scatter) / (len(kept) * weights.sum()) - shifts.transpose(0, 2, 1) @ shifts
        level = covariance[:, diagonal, diagonal].mean(1, keepdims=True)
        covariance[:, diagonal, diagonal] += (_RIDGE if span is None else 0.05) * np.maximum(level, 0.05)
        off = own[:, 1]
        # The ridge makes these converge far sooner than a factorisation.
        filters = conjugate_gradients(partial(np.matvec, covariance), own[:, 0] - off, 20)
        out.append(np.column_stack([filters if span is None else filters @ span.T, (filters * off).sum(1)]))
    return np.array(out)


def _calibration(maps: Array) -> tuple[float, float]:
    """The factor that makes held-out responses the best log odds of the true offset, and its gain."""
    rows = maps.reshape(-1, maps.shape[2])
    rows = rows[:: rows.size // 200_000 + 1]
    rows = rows - rows.max(1, keepdims=True)
    scales = np.geomspace(0.1, 100, 19) / (rows.std() + 1e-9)
    # One window in fifty shows something else.
    gains = [
        np.log(0.02 + 0.98 * (p := np.exp(s * rows))[:, rows.shape[1] // 2] / p.mean(1)).mean()
        for s in scales.astype(np.float32)
    ]
    return float(scales[np.argmax(gains)]), float(max(gains))


def _clutter(lens: Lens, odds: Array) -> tuple[Array, Array]:
    """How often each site has a rival peak, and a ρ-function's scale that gives such a peak little weight."""
    distances = np.linalg.norm(lens.offsets, axis=1)
    near, far = odds[..., distances < 1.5], odds[..., distances >= 2]
    rim = odds[..., (distances >= 1) & (distances < 2)].max(2)
    # A rival stands above the ground between it and the truth; a broad peak's shoulder does not.
    rivalled = (far.max(2) > near.max(2) - 1) & (far.max(2) > rim - 0.1 * (far.max(2) > near.max(2)))
    often = (rivalled.sum(0) + 2 * rivalled.mean()) / (len(odds) + 2)
    return often, 1 / (1 + 2 * often)
